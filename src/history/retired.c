#include "history/retired.h"

void retired_note(retired_list *list, const struct interval *interval, uint64_t number)
{
	struct retired_batch batch = { .interval = number };

	if (!interval->retired.count)
		return;
	vec_each(row, &interval->retired) {
		if (row->node)
			map_put(&batch.nodes, row->node, 1);
		if (row->function)
			vec_push(&batch.functions, row->function);
	}
	vec_push(list, batch);
}

static void free_batch(struct retired_batch *batch)
{
	map_free(&batch->nodes);
	vec_free(&batch->functions);
}

void retired_forget(retired_list *list, struct catalog *catalog, struct map *first_rows,
		    uint64_t first_kept_interval)
{
	while (list->count && list->items->interval < first_kept_interval) {
		catalog_forget_code(catalog, &list->items->nodes, &list->items->functions);
		vec_each(function, &list->items->functions)
			map_remove(first_rows, *function);
		free_batch(list->items);
		memmove(list->items, list->items + 1, --list->count * sizeof(*list->items));
	}
}

void retired_free(retired_list *list)
{
	vec_each(batch, list)
		free_batch(batch);
	vec_free(list);
}
