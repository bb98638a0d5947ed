/* A table of rows in the order of the screen. Rows are sorted only when they are asked for. */
#ifndef UI_WIDGETS_SORTED_TABLE_H
#define UI_WIDGETS_SORTED_TABLE_H

#include "view/measures/measures.h"

struct sorted_table {
	const struct profile *profile;
	struct table *table;
	struct ordering ordering;
};

static inline const struct row *sorted_row(const struct sorted_table *rows, uint32_t index)
{
	return &rows->table->rows.items[index];
}

static inline uint32_t sorted_index(const struct sorted_table *rows, const struct row *row)
{
	return (uint32_t)(row - rows->table->rows.items);
}

static inline const uint32_t *sorted_children(const struct sorted_table *rows, uint32_t index)
{
	return table_sorted_children(rows->profile, rows->table, index, rows->ordering);
}

#endif
