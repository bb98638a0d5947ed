#include "history/columns.h"

struct column {
	uint64_t end_row; /* rows from here on are zero, whatever `values` still holds */
	uint64_t values[];
};

void columns_init(struct columns *columns, size_t capacity)
{
	*columns = (struct columns){ .capacity = capacity,
				     .start_ns = memory_zeroed(capacity, sizeof(uint64_t)),
				     .length_ns = memory_zeroed(capacity, sizeof(uint64_t)) };
}

void columns_free(struct columns *columns)
{
	map_free_values(&columns->cells);
	free(columns->start_ns);
	free(columns->length_ns);
}

void columns_clear(struct columns *columns)
{
	map_free_values(&columns->cells);
	columns->first_row = columns->end_row;
}

static void drop_empty_columns(struct columns *columns)
{
	struct map kept = { 0 };

	map_each(entry, &columns->cells) {
		struct column *column = entry->pointer;

		if (column->end_row > columns->first_row)
			map_put_pointer(&kept, entry->key, column);
		else
			free(column);
	}
	map_free(&columns->cells);
	columns->cells = kept;
}

void columns_add_row(struct columns *columns, uint64_t start_ns, uint64_t length_ns)
{
	size_t at = columns->end_row++ % columns->capacity;

	columns->first_row =
		MAX(columns->first_row, saturating_sub(columns->end_row, columns->capacity));
	columns->start_ns[at] = start_ns;
	columns->length_ns[at] = length_ns;
	if (columns->end_row % 64 == 0)
		drop_empty_columns(columns);
}

void columns_set(struct columns *columns, uint32_t operator_id, uint32_t measure, uint64_t value)
{
	struct column *column = map_get_pointer(&columns->cells, map_pair(operator_id, measure));

	if (!column && !value)
		return;
	if (!column) {
		column = memory_zeroed(1, sizeof(*column) + columns->capacity * sizeof(uint64_t));
		column->end_row = columns->end_row;
		map_put_pointer(&columns->cells, map_pair(operator_id, measure), column);
	}
	for (uint64_t row = MAX(column->end_row, columns->first_row); row < columns->end_row; row++)
		column->values[row % columns->capacity] = 0;
	column->values[(columns->end_row - 1) % columns->capacity] = value;
	column->end_row = columns->end_row;
}

uint64_t columns_get(const struct columns *columns, uint32_t operator_id, uint32_t measure,
		     uint64_t row)
{
	const struct column *column =
		map_get_pointer(&columns->cells, map_pair(operator_id, measure));

	return column && row < column->end_row ? column->values[row % columns->capacity] : 0;
}

uint64_t columns_start(const struct columns *columns, uint64_t row)
{
	return columns->start_ns[row % columns->capacity];
}

uint64_t columns_length(const struct columns *columns, uint64_t row)
{
	return columns->length_ns[row % columns->capacity];
}
