#include "aggregate/paths.h"

void paths_init(struct paths *paths, const struct aggregate_limits *limits)
{
	*paths = (struct paths){ .reported = 1,
				 .max_nodes = limits->nodes,
				 .max_depth = limits->depth };
	vec_push(&paths->nodes, { .info = { ROOT_NODE, NO_FUNCTION } });
}

void paths_free(struct paths *paths)
{
	vec_free(&paths->nodes);
	map_free(&paths->by_parent_and_function);
}

static uint32_t find_or_add(struct paths *paths, uint32_t parent, uint32_t function)
{
	uint32_t node =
		(uint32_t)map_get(&paths->by_parent_and_function, map_pair(parent, function));

	if (node)
		return node;

	const struct path *above = &paths->nodes.items[parent];
	bool is_marker = function == DEEPER_CALLS || function == OTHER_PATHS;

	node = (uint32_t)paths->nodes.count;
	vec_push(&paths->nodes, { .info = { parent, function },
				  .depth = above->depth + 1,
				  .overflow = is_marker ? node : above->overflow });
	map_put(&paths->by_parent_and_function, map_pair(parent, function), node);
	return node;
}

/*
 * Past a limit, functions lie side by side under one marker. They lose their callers there, but
 * each keeps its own counts and times.
 */
uint32_t paths_child(struct paths *paths, uint32_t parent, uint32_t function)
{
	const struct path above = paths->nodes.items[parent];

	if (above.info.function == function)
		return parent;
	if (above.overflow)
		parent = above.overflow;

	uint32_t node =
		(uint32_t)map_get(&paths->by_parent_and_function, map_pair(parent, function));

	if (node)
		return node;
	if (paths->nodes.count >= paths->max_nodes)
		parent = find_or_add(paths, ROOT_NODE, OTHER_PATHS);
	else if (!above.overflow && above.depth >= paths->max_depth)
		parent = find_or_add(paths, parent, DEEPER_CALLS);
	return find_or_add(paths, parent, function);
}

uint32_t paths_descend(struct paths *paths, uint32_t parent, const struct frame *frames,
		       size_t count)
{
	while (count-- > 0)
		parent = paths_child(paths, parent, frames[count].function);
	return parent;
}

uint32_t paths_callee(const struct paths *paths, uint32_t ancestor, uint32_t node)
{
	for (; ancestor != ROOT_NODE && node > ancestor;
	     node = paths->nodes.items[node].info.parent)
		if (paths->nodes.items[node].info.parent == ancestor)
			return paths->nodes.items[node].info.function;
	return NO_FUNCTION;
}

void paths_report(struct paths *paths, struct interval *interval)
{
	for (; paths->reported < paths->nodes.count; paths->reported++)
		vec_push(&interval->nodes, paths->nodes.items[paths->reported].info);
}
