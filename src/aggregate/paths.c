#include "aggregate/paths.h"

#define NEW_PATHS_PER_SECOND 50 /* in the long run; numbers then last for over a year */
/* Up to this price, a path that is turned away stays inside its traced call, whose total is exact.
 */
#define MOST_PRICE_IN_CALL 256

void paths_init(struct paths *paths, const struct aggregate_limits *limits)
{
	*paths = (struct paths){ .admission = { limits->nodes / 2, NEW_PATHS_PER_SECOND, 0, NULL },
				 .next_number = 1,
				 .reported = 1,
				 .max_nodes = limits->nodes,
				 .max_depth = limits->depth };
	vec_push(&paths->nodes, { .info = { ROOT_NODE, NO_FUNCTION } });
}

void paths_free(struct paths *paths)
{
	vec_free(&paths->nodes);
	map_free(&paths->by_parent_and_function);
	admission_free(&paths->admission);
}

static uint32_t find(const struct paths *paths, uint32_t parent, uint32_t function)
{
	return (uint32_t)map_get(&paths->by_parent_and_function, map_pair(parent, function));
}

static uint32_t find_or_add(struct paths *paths, uint32_t parent, uint32_t function)
{
	uint32_t node = find(paths, parent, function);

	if (node)
		return node;
	const struct path *above = paths_at(paths, parent);
	bool is_marker = function == DEEPER_CALLS || function == OTHER_PATHS;

	node = paths->next_number++;
	paths->admission.spent++;
	map_put(&paths->by_parent_and_function, map_pair(above->number, function), node);
	vec_push(&paths->nodes, { node,
				  { above->number, function },
				  above->depth + 1,
				  .overflow = is_marker ? node : above->overflow,
				  .used_at = UINT32_MAX });
	return node;
}

/* Under a marker, functions lie side by side. Returns 0 if the node is new and may not be added. */
static uint32_t step(struct paths *paths, uint32_t parent, uint32_t function, bool may_add)
{
	const struct path *above = paths_at(paths, parent);

	if (above->info.function == function)
		return above->number;
	parent = above->overflow ? above->overflow : above->number;
	if (!above->overflow && above->depth >= paths->max_depth)
		parent = find_or_add(paths, parent, DEEPER_CALLS);
	return may_add ? find_or_add(paths, parent, function) : find(paths, parent, function);
}

uint32_t paths_other(struct paths *paths, uint32_t parent, uint32_t function)
{
	uint32_t marker = find_or_add(paths, parent, OTHER_PATHS);

	return function == OTHER_PATHS ? marker : find_or_add(paths, marker, function);
}

static bool is_full(const struct paths *paths)
{
	return paths->nodes.count >= paths->max_nodes;
}

/*
 * How many frames below a node have earned their places, from frames[count - 1] down. A frame is
 * counted only once its caller has been seen before, so a path that is never repeated costs one.
 */
static size_t count_earned(struct paths *paths, uint32_t node, const struct frame *frames,
			   size_t count)
{
	uint32_t price = admission_price(&paths->admission), seen = UINT32_MAX;
	uint64_t key = node;
	size_t earned = 0;

	for (size_t i = count; i-- > 0 && seen > 1;) {
		key = map_mix(key) + frames[i].function;
		seen = admission_see(&paths->admission, key);
		earned += seen >= price && earned == count - 1 - i;
	}
	return earned;
}

/*
 * Below the nearest of a node's callers where the function has earned a place. Failing that, below
 * the open call that the path began in, or the root.
 */
static uint32_t find_refuge(struct paths *paths, uint32_t node, uint32_t call, uint32_t function)
{
	uint32_t price = admission_price(&paths->admission);

	for (; node != ROOT_NODE; node = paths_at(paths, node)->info.parent) {
		uint32_t marker = find(paths, node, OTHER_PATHS);

		if (paths_at(paths, node)->overflow)
			continue;
		if ((marker && find(paths, marker, function)) ||
		    (!is_full(paths) && node <= call && price <= MOST_PRICE_IN_CALL) ||
		    (!is_full(paths) &&
		     admission_see(&paths->admission,
				   map_mix(map_mix(node) + OTHER_PATHS) + function) >= price))
			break;
	}
	return paths_other(paths, node, function);
}

uint32_t paths_descend(struct paths *paths, uint32_t parent, const struct frame *frames,
		       size_t count)
{
	const uint32_t call = parent;
	size_t allowed = 0;

	for (uint32_t node; count > 0; parent = node, count--) {
		uint32_t function = frames[count - 1].function;

		if ((node = step(paths, parent, function, false)))
			continue;
		if (!allowed && !is_full(paths))
			allowed = admission_is_open(&paths->admission)
					  ? count
					  : count_earned(paths, parent, frames, count);
		if (!allowed--)
			return find_refuge(paths, parent, call, frames[0].function);
		node = step(paths, parent, function, true);
	}
	return parent;
}

/* A row in brackets says something of its parent, so it is never turned away. */
uint32_t paths_child(struct paths *paths, uint32_t parent, uint32_t function)
{
	return function < FIRST_FUNCTION_ID && (!is_full(paths) || parent == ROOT_NODE)
		       ? step(paths, parent, function, true)
		       : paths_descend(paths, parent, &(struct frame){ .function = function }, 1);
}

uint32_t paths_callee(const struct paths *paths, uint32_t ancestor, uint32_t node)
{
	const struct hidden_functions *hidden = &paths->hidden;
	bool hides = hidden->has && id_is_scripts(paths_at(paths, ancestor)->info.function);
	uint32_t callee = NO_FUNCTION;

	for (const struct path *path; ancestor != ROOT_NODE && node > ancestor;
	     node = path->info.parent) {
		path = paths_at(paths, node);
		if (!hides || !hidden->has(hidden->context, path->info.function))
			callee = path->info.function;
		if (path->info.parent == ancestor)
			return callee;
	}
	return NO_FUNCTION;
}

void paths_report(struct paths *paths, struct interval *interval)
{
	for (; paths->reported < paths->next_number; paths->reported++)
		vec_push(&interval->nodes, paths_at(paths, paths->reported)->info);
}
