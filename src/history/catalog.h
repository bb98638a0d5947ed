/* What the numbers in intervals stand for: functions, paths and threads. All zeroes is empty. */
#ifndef HISTORY_CATALOG_H
#define HISTORY_CATALOG_H

#include "base/map.h"
#include "model/interval.h"

enum trace_state {
	STATE_SAMPLED,
	STATE_TRACED,
	STATE_PARKED
};

/* Losses in consecutive intervals are one record, or a steady loss would grow the list for ever. */
struct change_record {
	struct function_change first;
	uint64_t last_time;
};

/* Its address never changes, but its strings can when a name arrives late. */
struct function_record {
	struct function_info info;
	VEC(struct change_record) changes; /* oldest first */
	id_list members;		   /* of a group */
};

struct catalog {
	struct map functions;
	VEC(struct function_record *) changed; /* those that have changes */
	VEC(struct node_info) nodes;
	VEC(struct thread_info) threads; /* by number */
	uint64_t newest_start_ns;	 /* of the intervals absorbed */
};

/* Moves the interval's functions, nodes, threads and changes into the catalog. */
void catalog_absorb(struct catalog *catalog, struct interval *interval);
void catalog_free(struct catalog *catalog);

/* Never NULL: an ID that was not introduced gets a placeholder. */
const struct function_record *catalog_function(const struct catalog *catalog, uint32_t id);

/* How a function was traced between two times. */
struct tracing {
	uint64_t traced_ns;
	enum trace_state state; /* these four are as of the end */
	bool named;
	bool skipped;
	const char *reason; /* may be NULL */
	bool lossy;
};

/* A split is traced as its function is, and a group as much as its least traced member. */
struct tracing catalog_tracing(const struct catalog *catalog, uint32_t id, uint64_t start,
			       uint64_t end);

/* Replaces the list with the function IDs on a path, outermost first. */
void catalog_path(const struct catalog *catalog, uint32_t node, id_list *functions);

#endif
