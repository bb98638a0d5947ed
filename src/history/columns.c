#include "history/columns.h"

/* It grows to the capacity as rows come, since most functions of a long run are in only a few. */
struct column {
	uint64_t first_row; /* that was set */
	uint64_t end_row;   /* rows from here on are zero, whatever `values` still holds */
	size_t room;	    /* and so are those more than this many before it */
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

static uint64_t value_at(const struct column *column, uint64_t row)
{
	return column && row < column->end_row && column->end_row - row <= column->room
		       ? column->values[row % column->room]
		       : 0;
}

void columns_set(struct columns *columns, uint32_t operator_id, uint32_t measure, uint64_t value)
{
	struct column *column = map_get_pointer(&columns->cells, map_pair(operator_id, measure));
	uint64_t end = columns->end_row;

	if (!column && !value)
		return;
	size_t needed = column ? MIN(end - column->first_row, columns->capacity) : 1;

	if (!column || needed > column->room) {
		size_t room = column ? MIN(2 * needed, columns->capacity) : 1;
		struct column *larger = memory_zeroed(1, sizeof(*larger) + room * sizeof(uint64_t));

		*larger = (struct column){ column ? column->first_row : end - 1, end, room };
		for (uint64_t row = end - needed; row < end; row++)
			larger->values[row % room] = value_at(column, row);
		free(column);
		map_put_pointer(&columns->cells, map_pair(operator_id, measure), column = larger);
	}
	for (uint64_t row = MAX(column->end_row, end - needed); row < end; row++)
		column->values[row % column->room] = 0;
	column->values[(end - 1) % column->room] = value;
	column->end_row = end;
}

uint64_t columns_get(const struct columns *columns, uint32_t operator_id, uint32_t measure,
		     uint64_t row)
{
	return value_at(map_get_pointer(&columns->cells, map_pair(operator_id, measure)), row);
}

uint64_t columns_start(const struct columns *columns, uint64_t row)
{
	return columns->start_ns[row % columns->capacity];
}

uint64_t columns_length(const struct columns *columns, uint64_t row)
{
	return columns->length_ns[row % columns->capacity];
}
