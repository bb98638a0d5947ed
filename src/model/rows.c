/* What can be done to any table's rows, and to whole intervals, by their descriptions. */
#include "model/tables.h"

#include "base/bytes.h"

#include <string.h>

void *table_add_row(const struct interval_table *table, void *holder)
{
	raw_list *rows = table_rows(table, holder);

	if (rows->count == rows->capacity)
		rows->items =
			vec_grow(rows->items, &rows->capacity, rows->count + 1, table->row_size);
	return memset(rows->items + rows->count++ * table->row_size, 0, table->row_size);
}

/* Most tables, and all the long ones, have rows that own nothing. */
static bool owns_memory(const struct interval_table *table)
{
	each_column(column, table)
		if (column->type == COLUMN_TEXT)
			return true;
	each_table(part, table)
		return true;
	return false;
}

/* NOLINTBEGIN(misc-no-recursion): into the lists that a row owns */
void table_clear(const struct interval_table *table, void *holder)
{
	if (table_rows(table, holder)->count && owns_memory(table))
		each_row(row, table, holder)
			row_release(table, row);
	table_rows(table, holder)->count = 0;
}

static void release_lists(const struct interval_table *owner, void *holder)
{
	each_table(table, owner) {
		table_clear(table, holder);
		vec_free(table_rows(table, holder));
	}
}

void row_release(const struct interval_table *table, void *row)
{
	each_column(column, table)
		if (column->type == COLUMN_TEXT)
			free(*(char **)column_in(column, row));
	release_lists(table, row);
}

static void unshare_lists(const struct interval_table *owner, void *holder)
{
	each_table(table, owner) {
		raw_list *rows = table_rows(table, holder);

		rows->capacity = rows->count;
		rows->items = rows->count ? memory_copy(rows->items, rows->count * table->row_size)
					  : NULL;
		if (owns_memory(table))
			each_row(row, table, holder)
				row_unshare(table, row);
	}
}

void row_unshare(const struct interval_table *table, void *row)
{
	each_column(column, table) {
		char **text = column_in(column, row);

		if (column->type == COLUMN_TEXT)
			*text = string_copy_if_any(*text);
	}
	unshare_lists(table, row);
}

void table_visit(const struct interval_table *table, void *holder, column_visitor *visit,
		 void *context)
{
	each_row(row, table, holder)
		each_column(column, table)
			visit(context, column, column_in(column, row));
	each_table(part, table)
		each_row(row, table, holder)
			table_visit(part, row, visit, context);
}
/* NOLINTEND(misc-no-recursion) */

void interval_visit_references(struct interval *interval, enum table_id target,
			       void (*visit)(void *context, uint32_t *number), void *context)
{
	each_table(table, NULL)
		each_column(column, table)
			if (table->role == MEASURES && column->type == COLUMN_REFERENCE &&
			    column->target == target)
				each_row(row, table, interval)
					visit(context, column_in(column, row));
}

void interval_destroy(struct interval *interval)
{
	if (!interval)
		return;
	release_lists(NULL, interval);
	vec_free(&interval->histograms);
	free(interval);
}

struct interval *interval_copy(const struct interval *interval)
{
	struct interval *copy = memory_copy(interval, sizeof(*interval));

	unshare_lists(NULL, copy);
	copy->histograms = (byte_list){ 0 };
	bytes_append(&copy->histograms, interval->histograms.items, interval->histograms.count);
	return copy;
}

struct function_info function_info_copy(const struct function_info *info)
{
	struct function_info copy = *info;

	row_unshare(&interval_tables[TABLE_FUNCTIONS], &copy);
	return copy;
}

void function_info_free(struct function_info *info)
{
	row_release(&interval_tables[TABLE_FUNCTIONS], info);
}
