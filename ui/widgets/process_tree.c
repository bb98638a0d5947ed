#include "ui/widgets/process_tree.h"

#include <stdio.h>

#include "ui/widgets/search.h"

/* Node 0 is the root, and the census's processes follow. */
struct family {
	size_t parent;
	size_t first_child; /* `first_child` and `next_sibling` are 0 if there is none */
	size_t next_sibling;
	double share; /* with its descendants' */
	bool matches;
	bool shows;
};

static bool matches(const struct process_choice *process, const char *filter)
{
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", process->pid);
	return !*filter || search_matches(pid, filter) || search_matches(process->name, filter) ||
	       (process->title && search_matches(process->title, filter)) ||
	       (process->user && search_matches(process->user, filter));
}

static bool descends_from(const struct family *nodes, size_t node, size_t ancestor)
{
	while (node && node != ancestor)
		node = nodes[node].parent;
	return node;
}

/* A census is not taken at one instant, so reused PIDs could make parents seem to form a circle. */
static void find_parents(const process_choice_list *census, struct family *nodes)
{
	struct map by_pid = { 0 };

	for (size_t i = 0; i < census->count; i++)
		map_put(&by_pid, (uint64_t)census->items[i].pid, i + 1);
	for (size_t i = 0; i < census->count; i++) {
		size_t parent = map_get(&by_pid, (uint64_t)census->items[i].parent);

		if (!descends_from(nodes, parent, i + 1))
			nodes[i + 1].parent = parent;
	}
	map_free(&by_pid);
}

/* The least busy first, and among equals the last in the census. */
static int compare_families(const void *first, const void *second, void *context)
{
	const struct family *nodes = context;
	size_t a = *(const size_t *)first, b = *(const size_t *)second;

	return nodes[a].share != nodes[b].share ? COMPARE(nodes[a].share, nodes[b].share)
						: COMPARE(b, a);
}

static void link_families(struct family *nodes, size_t count)
{
	size_t *order = memory_zeroed(count, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		order[i] = i + 1;
	qsort_r(order, count, sizeof(*order), compare_families, nodes);
	for (size_t i = 0; i < count; i++) {
		struct family *node = &nodes[order[i]];

		if (!node->shows)
			continue;
		node->next_sibling = nodes[node->parent].first_child;
		nodes[node->parent].first_child = order[i];
	}
	free(order);
}

process_line_list process_tree_lines(const process_choice_list *census, const double *shares,
				     const char *filter)
{
	struct family *nodes = memory_zeroed(census->count + 1, sizeof(*nodes));
	process_line_list lines = { 0 };
	uint32_t depth = 0;

	find_parents(census, nodes);
	for (size_t i = 0; i < census->count; i++) {
		nodes[i + 1].matches = matches(&census->items[i], filter);
		for (size_t at = i + 1; at && nodes[i + 1].matches; at = nodes[at].parent) {
			nodes[at].share += shares[i];
			nodes[at].shows = true;
		}
	}
	link_families(nodes, census->count);
	for (size_t at = nodes->first_child; at;) {
		vec_push(&lines, { at - 1, depth, nodes[at].matches });
		if (nodes[at].first_child) {
			at = nodes[at].first_child;
			depth++;
			continue;
		}
		for (; at && !nodes[at].next_sibling; at = nodes[at].parent)
			depth--;
		at = nodes[at].next_sibling;
	}
	free(nodes);
	return lines;
}
