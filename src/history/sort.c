#include "history/measures.h"

#include <math.h>
#include <string.h>

/* It holds all that most comparisons need, because a row is a cache miss away. */
struct sort_item {
	double value;	  /* rises in sort order */
	const char *name; /* NULL unless the name decides first */
	uint32_t row;
	uint32_t tie_rank;
};

static int compare_ties(const void *first, const void *second, void *rows)
{
	const struct row *a = (const struct row *)rows + *(const uint32_t *)first;
	const struct row *b = (const struct row *)rows + *(const uint32_t *)second;

	if (row_total(a) != row_total(b))
		return COMPARE(row_total(b), row_total(a));

	int names = strcmp(row_name(a), row_name(b));

	return names ? names : COMPARE(a->key, b->key);
}

static void rank_ties(struct table *table, uint32_t *children, uint32_t count)
{
	qsort_r(children, count, sizeof(*children), compare_ties, table->rows.items);
	for (uint32_t i = 0; i < count; i++)
		table->rows.items[children[i]].tie_rank = i;
}

static int compare_items(const void *first, const void *second, void *inverted)
{
	const struct sort_item *a = first, *b = second;

	if (a->value != b->value)
		return COMPARE(a->value, b->value);

	int names = a->name && b->name ? strcasecmp(a->name, b->name) : 0;

	if (names)
		return *(const bool *)inverted ? -names : names;
	return COMPARE(a->tie_rank, b->tie_rank);
}

static struct sort_item make_item(const struct cell *cell, struct ordering ordering)
{
	struct sort_item item = { .row = (uint32_t)(cell->row - cell->table->rows.items),
				  .tie_rank = cell->row->tie_rank };

	if (cell->row->is_idle_group)
		return (struct sort_item){ INFINITY, NULL, item.row, UINT32_MAX };
	if (ordering.field.measure->style == STYLE_NAME) {
		item.name = row_name(cell->row);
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
	if (!parent->sorted_by)
		rank_ties(table, children, parent->child_count);

	/* A table of one level can be read straight through, which spares the cache misses. */
	if (parent->child_count == table->rows.count - 1)
		for (uint32_t i = 0; i < parent->child_count; i++)
			children[i] = i + 1;

	struct sort_item *items = memory_resize(NULL, parent->child_count, sizeof(*items));

	for (uint32_t i = 0; i < parent->child_count; i++)
		items[i] =
			make_item(&(struct cell){ profile, table, &table->rows.items[children[i]],
						  ordering.field.counter },
				  ordering);
	qsort_r(items, parent->child_count, sizeof(*items), compare_items, &ordering.inverted);
	for (uint32_t i = 0; i < parent->child_count; i++)
		children[i] = items[i].row;
	free(items);
	parent->sorted_by = table->sort_number;
	return children;
}
