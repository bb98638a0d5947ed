/*
 * The table of call paths. Private to src/aggregate.
 *
 * A run can last for weeks, and a program can take a new path at every sample. So a new path must
 * earn its place once they come too fast (model/admission.h), and old, cold ones are retired when
 * the table is full (retirement.h). The time of both goes under an [other paths] below as many of
 * its callers as have room, where each function keeps its own counts and times. No number is ever
 * used again.
 */
#ifndef AGGREGATE_PATHS_H
#define AGGREGATE_PATHS_H

#include "aggregate/aggregate.h"
#include "base/map.h"
#include "base/numbered.h"
#include "model/admission.h"

struct path {
	uint32_t number;
	struct node_info info;
	uint32_t depth;
	uint32_t overflow; /* the [deeper calls] or [other paths] node that it is in, or 0 */
	uint32_t used_at;  /* in seconds: the end of the last interval that mentioned it */
	float self_ns;
	float self_cpu_ns;
	float longest_ns; /* of the stalls and slow calls that it was in */
	bool has_calls;
};

struct paths {
	VEC(struct path) nodes; /* in order of number */
	struct map by_parent_and_function;
	struct admission admission;
	uint32_t next_number;
	uint32_t reported; /* the first number that no interval has introduced */
	uint32_t max_nodes;
	uint32_t max_depth;
	struct hidden_functions hidden;
	uint32_t retired_at; /* in seconds */
};

void paths_init(struct paths *paths, const struct aggregate_limits *limits);
void paths_free(struct paths *paths);

/* The root's, for a node that has been retired. It is valid until a node is added. */
static inline struct path *paths_at(const struct paths *paths, uint32_t node)
{
	return &paths->nodes.items[vec_index_of(&paths->nodes, node)];
}

/* Direct recursion stays in one node. */
uint32_t paths_child(struct paths *paths, uint32_t parent, uint32_t function);
/* The node below `parent` for frames[count - 1] down to frames[0]. */
uint32_t paths_descend(struct paths *paths, uint32_t parent, const struct frame *frames,
		       size_t count);
/* The function's node in the [other paths] below `parent`, whatever the limits. */
uint32_t paths_other(struct paths *paths, uint32_t parent, uint32_t function);
/* The function just below `ancestor` on the path to `node`, or NO_FUNCTION. */
uint32_t paths_callee(const struct paths *paths, uint32_t ancestor, uint32_t node);
/* Introduces the nodes that are new. */
void paths_report(struct paths *paths, struct interval *interval);

#endif
