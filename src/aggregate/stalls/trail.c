#include "aggregate/stalls/trail.h"

static uint64_t total_of(const struct stall_time *row)
{
	return row->cpu_ns + row->wait_ns;
}

static void add_row(struct stall_time *into, const struct stall_time *from)
{
	into->cpu_ns += from->cpu_ns;
	into->wait_ns += from->wait_ns;
	into->runqueue_ns += from->runqueue_ns;
}

void trail_add(stall_time_list *trail, size_t sealed, struct stall_time row)
{
	if (trail->count > sealed && vec_last(trail)->node == row.node)
		add_row(vec_last(trail), &row);
	else
		vec_push(trail, row);
}

/* A stretch's nodes and their callers, with every node before its parent. */
struct branches {
	stall_time_list rows;
	struct map places; /* by node: its index plus one */
	uint64_t total_ns;
};

static int compare_nodes(const void *first, const void *second)
{
	const struct stall_time *a = first, *b = second;

	return COMPARE(b->node, a->node);
}

/* NULL for the top, and for a node that has no caller. */
static struct stall_time *parent_of(const struct paths *paths, struct branches *branches,
				    const struct stall_time *row)
{
	uint64_t place = map_get(&branches->places, paths_at(paths, row->node)->info.parent);

	return place && row->node != ROOT_NODE ? &branches->rows.items[place - 1] : NULL;
}

static struct branches gather(const struct paths *paths, struct stretch stretch)
{
	struct branches branches = { 0 };

	for (const struct stall_time *row = stretch.rows; row < stretch.rows + stretch.count;
	     row++) {
		for (uint32_t node = row->node; !map_get(&branches.places, node);) {
			vec_push(&branches.rows, { .node = node });
			map_put(&branches.places, node, branches.rows.count);
			if (node != stretch.top && paths_at(paths, node)->depth > 1)
				node = paths_at(paths, node)->info.parent;
		}
		add_row(&branches.rows.items[map_get(&branches.places, row->node) - 1], row);
		branches.total_ns += total_of(row);
	}
	vec_sort(&branches.rows, compare_nodes);
	for (size_t i = 0; i < branches.rows.count; i++)
		map_put(&branches.places, branches.rows.items[i].node, i + 1);
	return branches;
}

static void free_branches(struct branches *branches)
{
	vec_free(&branches->rows);
	map_free(&branches->places);
}

void trail_condense(const struct paths *paths, struct stretch stretch, stall_time_list *into)
{
	struct branches branches = gather(paths, stretch);

	vec_each(row, &branches.rows) {
		struct stall_time *parent = parent_of(paths, &branches, row);

		if (parent && total_of(row) * MAX_CONDENSED_ROWS < branches.total_ns)
			add_row(parent, row);
		else if (total_of(row))
			vec_push(into, *row);
	}
	free_branches(&branches);
}

uint32_t trail_find_cause(const struct paths *paths, const stall_time_list *rows)
{
	struct branches branches =
		gather(paths, (struct stretch){ rows->items, rows->count, ROOT_NODE });
	struct stall_time heaviest = { 0 };

	vec_each(row, &branches.rows) {
		struct stall_time *parent = parent_of(paths, &branches, row);

		if (total_of(row) > total_of(&heaviest))
			heaviest = *row;
		if (total_of(row) * 2 > branches.total_ns)
			break;
		if (parent)
			add_row(parent, row);
	}
	free_branches(&branches);
	return heaviest.node;
}
