/* The table of call paths. Private to src/aggregate. */
#ifndef AGGREGATE_PATHS_H
#define AGGREGATE_PATHS_H

#include "aggregate/aggregate.h"
#include "base/map.h"

struct path {
	struct node_info info;
	uint32_t depth;
	uint32_t overflow; /* the [deeper calls] or [other paths] node that it is in, or 0 */
};

struct paths {
	VEC(struct path) nodes;
	struct map by_parent_and_function;
	uint32_t reported; /* how many nodes earlier intervals have introduced */
	uint32_t max_nodes;
	uint32_t max_depth;
};

void paths_init(struct paths *paths, const struct aggregate_limits *limits);
void paths_free(struct paths *paths);

/* Direct recursion stays in one node. */
uint32_t paths_child(struct paths *paths, uint32_t parent, uint32_t function);
/* The node below `parent` for frames[count - 1] down to frames[0]. */
uint32_t paths_descend(struct paths *paths, uint32_t parent, const struct frame *frames,
		       size_t count);
/* The function just below `ancestor` on the path to `node`, or NO_FUNCTION. */
uint32_t paths_callee(const struct paths *paths, uint32_t ancestor, uint32_t node);
void paths_report(struct paths *paths, struct interval *interval);

#endif
