/*
 * What the numbers in intervals stand for: functions, paths, threads, processes and modules; and
 * when each function was traced. All zeroes is empty.
 */
#ifndef HISTORY_CATALOG_H
#define HISTORY_CATALOG_H

#include "base/map.h"
#include "base/numbered.h"
#include "model/interval.h"

enum trace_state {
	STATE_SAMPLED,
	STATE_TRACED,
	STATE_PARKED
};

/*
 * A function's observation, with running totals up to it. Consecutive intervals that differ in
 * nothing share one record, or a steady loss would grow the list for ever.
 */
struct change_record {
	uint64_t start_ns;
	uint64_t end_ns;
	struct observation observation;
	uint64_t traced_before_ns; /* from the start of the run to start_ns */
	uint64_t lossy_until_ns;   /* the end of the last interval with a loss */
	uint64_t named_until_ns;   /* the end of the interval in which it last ceased to be named */
	uint64_t lost_before;	   /* calls, from the start of the run to start_ns */
};

/* Its address never changes, but its strings can when a name arrives late. */
struct function_record {
	struct function_info info;
	VEC(struct change_record) changes; /* oldest first */
	id_list members;		   /* of a group */
	/* Of a split value: the span in which some of its calls went to [other]. */
	uint64_t rowless_from_ns;
	uint64_t rowless_until_ns;
};

struct catalog {
	struct map functions;
	VEC(struct function_record *) changed; /* those that have changes */
	/* Forgotten records are used again, but not the last ones: a profile may point to those. */
	VEC(struct function_record *) lately_forgotten;
	VEC(struct function_record *) spare;
	/* These four are in order of number, and may have gaps. */
	VEC(struct numbered_node) nodes;
	VEC(struct thread_info) threads; /* the first is OTHER_THREADS */
	VEC(struct process_info) processes;
	VEC(struct module_info) modules;
	struct map locations; /* by number */
	struct map chains;    /* by number, to the pair of a parent and a location */
	uint32_t last_node;
	bool has_interpreter; /* some function is one's own */
};

/* Moves what the interval introduces, and its observations, into the catalog. */
void catalog_absorb(struct catalog *catalog, struct interval *interval);
void catalog_free(struct catalog *catalog);

/* Never NULL: an ID that was not introduced gets a placeholder. */
const struct function_record *catalog_function(const struct catalog *catalog, uint32_t id);

/* Never NULL. One that was not introduced is in no function. Its strings can be replaced. */
const struct code_location *catalog_location(const struct catalog *catalog, uint32_t number);

static inline struct call_chain catalog_chain(const struct catalog *catalog, uint32_t number)
{
	uint64_t pair = map_get(&catalog->chains, number);

	return (struct call_chain){ number, (uint32_t)(pair >> 32), (uint32_t)pair };
}

/* Where a node is in `nodes`. One that has been forgotten has the root's place. */
static inline size_t catalog_node_index(const struct catalog *catalog, uint32_t node)
{
	return vec_index_of(&catalog->nodes, node);
}

static inline struct node_info catalog_node(const struct catalog *catalog, uint32_t node)
{
	return catalog->nodes.items[catalog_node_index(catalog, node)].info;
}

/* A thread that is unknown or forgotten counts as OTHER_THREADS. */
const struct thread_info *catalog_thread(const struct catalog *catalog, uint32_t number);
/* NULL if it is unknown or forgotten. A run in format 1 has none. */
const struct process_info *catalog_process(const struct catalog *catalog, uint32_t number);
/* Both are sets of numbers. */
void catalog_forget(struct catalog *catalog, const struct map *threads,
		    const struct map *processes);

/* The nodes are a set. A profile that still points to such a function finds it nameless. */
void catalog_forget_code(struct catalog *catalog, const struct map *nodes,
			 const id_list *functions);

/* A thread that names no process is the first one's. */
static inline uint32_t process_of_thread(const struct thread_info *thread)
{
	return MAX(thread->process, FIRST_PROCESS);
}

/* How a function was traced from the start of one interval to the end of another. */
struct tracing {
	uint64_t traced_ns;
	enum trace_state state; /* `state`, `named`, `skipped` and `reason` are as of the end */
	bool named;
	bool skipped;
	const char *reason; /* may be NULL */
	bool lossy;
	uint64_t lost_calls; /* at most; of a split value, those of its function */
	bool lacked_row;     /* a split value, for a part of the time; so it is lossy too */
	bool was_named;	     /* at any time */
	bool has_bursts;     /* only a profile sets it, and counts their time as traced */
	bool has_evidence;   /* only a profile sets it: its calls have weights */
	bool has_turns;	     /* only a profile sets it: its bursts are a script's turns */
};

/* As of the end. A traced function has a reason only if it has no exits. */
static inline enum observation_method tracing_method(struct tracing tracing)
{
	if (tracing.state == STATE_TRACED)
		return tracing.reason ? METHOD_COUNTED : METHOD_TIMED;
	return tracing.has_bursts ? METHOD_BURSTS : METHOD_SAMPLES;
}

/* How much of a span of time some figures rest on, best first. */
enum coverage {
	COVERAGE_WHOLE,
	COVERAGE_MOST,	 /* two thirds or more: they are about right */
	COVERAGE_LITTLE, /* they are only bounds */
};

static inline enum coverage coverage_of(uint64_t traced_ns, uint64_t length_ns)
{
	if (traced_ns >= length_ns)
		return COVERAGE_WHOLE;
	return 3 * traced_ns >= 2 * length_ns ? COVERAGE_MOST : COVERAGE_LITTLE;
}

/* A split is traced as its function is, and a group as much as its least traced member. */
struct tracing catalog_tracing(const struct catalog *catalog, uint32_t id, uint64_t start,
			       uint64_t end);

/* A function is an operator, unless it is in groups: then they are. Returns how many IDs. */
static inline size_t operators_of_function(const struct function_info *info, const uint32_t **ids)
{
	*ids = info->groups.count ? info->groups.items : &info->id;
	return MAX(info->groups.count, 1);
}

/* Replaces the list with the function IDs on a path, outermost first. */
void catalog_path(const struct catalog *catalog, uint32_t node, id_list *functions);

#endif
