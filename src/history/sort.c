#include "history/measures.h"

#include <math.h>
#include <string.h>

struct sort_item {
	double value; /* rises in sort order */
	const struct row *row;
	int name_order; /* 0 unless the name decides first */
};

static int compare_items(const void *first, const void *second)
{
	const struct sort_item *a = first, *b = second;
	int names = 0;

	if (a->row->is_idle_group != b->row->is_idle_group)
		return a->row->is_idle_group ? 1 : -1;
	if (a->name_order && (names = strcasecmp(row_name(a->row), row_name(b->row))))
		return names * a->name_order;
	if (a->value != b->value)
		return COMPARE(a->value, b->value);
	if (row_total(a->row) != row_total(b->row))
		return COMPARE(row_total(b->row), row_total(a->row));
	names = strcmp(row_name(a->row), row_name(b->row));
	return names ? names : COMPARE(a->row->key, b->row->key);
}

static struct sort_item make_item(const struct cell *cell, struct ordering ordering)
{
	struct sort_item item = { .row = cell->row };

	if (ordering.field.measure->style == STYLE_NAME) {
		item.name_order = ordering.inverted ? -1 : 1;
		return item;
	}

	double value = ordering.field.measure->value(cell);

	value = fabs(value); /* only changes have a sign, and the largest go first */
	/* Rows without a value come last either way. */
	item.value = ordering.inverted ? value : -value;
	if (isnan(value))
		item.value = INFINITY;
	return item;
}

const uint32_t *table_sorted_children(const struct profile *profile, struct table *table,
				      uint32_t row, struct ordering ordering)
{
	struct row *parent = &table->rows.items[row];
	uint32_t *children = table->children + parent->first_child;

	if (!field_equal(ordering.field,
			 (struct field){ table->sort_measure, table->sort_counter }) ||
	    ordering.inverted != table->sort_inverted) {
		table->sort_measure = ordering.field.measure;
		table->sort_counter = ordering.field.counter;
		table->sort_inverted = ordering.inverted;
		table->sort_number++;
	}
	if (parent->sorted_by == table->sort_number || parent->child_count < 2)
		return children;

	struct sort_item *items = memory_resize(NULL, parent->child_count, sizeof(*items));

	for (uint32_t i = 0; i < parent->child_count; i++)
		items[i] =
			make_item(&(struct cell){ profile, table, &table->rows.items[children[i]],
						  ordering.field.counter },
				  ordering);
	qsort(items, parent->child_count, sizeof(*items), compare_items);
	for (uint32_t i = 0; i < parent->child_count; i++)
		children[i] = (uint32_t)(items[i].row - table->rows.items);
	free(items);
	parent->sorted_by = table->sort_number;
	return children;
}
