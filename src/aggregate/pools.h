/*
 * A pool is one thread's figures for one traced node in the open interval, or for ROOT_NODE, which
 * stands for being in no traced call. Its time is known exactly. Samples are the evidence by which
 * that time is shared among the node and the paths below it. Private to src/aggregate.
 */
#ifndef AGGREGATE_POOLS_H
#define AGGREGATE_POOLS_H

#include "aggregate/ledger.h"
#include "aggregate/places.h"
#include "base/map.h"
#include "model/interval.h"

/* What samples say about one path. */
struct evidence {
	uint32_t node;
	uint64_t cpu_weight;
	uint64_t known_wait_ns; /* for which the thread is known to have been blocked there */
	int64_t wait_weight; /* an estimate of its other waits there, whose error has either sign */
	uint64_t brief_weight;	/* the part of that from waits under BRIEF_WAIT old */
	uint64_t fresh_weight;	/* the part from waits under FRESH_WAIT old, which goes by their
				   number */
	uint64_t waking_weight; /* an estimate of its time in the run queue after those waits */
};

struct pool {
	struct pool_set *set;
	uint32_t node;
	uint32_t users; /* open calls that point here */
	struct call_counts counts;
	struct histogram latencies;
	VEC(struct counter_total) counters;
	uint64_t slow_floor;	/* a shorter call cannot be among the slowest */
	struct time_split time; /* as the innermost call of a thread, less the probes' cost */
	uint64_t suspended_ns;	/* while its fiber was on no thread */
	uint64_t slowed_ns;	/* of its CPU time, what samples show that probes have added */
	uint32_t wakes;
	VEC(struct evidence) evidence;
	struct map evidence_by_node; /* to an index plus one */
};

/* One thread's pools. All zeroes is empty. */
struct pool_set {
	/* Oldest first. That is their order in memory too, so going through them is quick. */
	VEC(struct pool *) pools;
	struct map by_node;
	struct map depths;  /* by operator: how many of its calls are open */
	uint64_t sample_ns; /* the weight of the thread's latest CPU sample */
	evidence_list burst_evidence;
};

/* Rows of self time, one for each node. All zeroes is empty. */
struct time_sheet {
	VEC(struct time_row) rows;
	struct map by_node; /* to an index plus one */
	struct places places;
};

struct pool *pools_find(struct pool_set *set, uint32_t node);
/* The result is valid until the next call for that pool. */
struct evidence *pool_evidence(struct pool *pool, uint32_t node);
void pool_count(struct pool *pool, uint32_t counter, struct counter_total total);
bool pools_have_open_calls(const struct pool_set *set);
void pools_free(struct pool_set *set);

/* Moves the time into sheets. What no evidence places stays with its pool, even at ROOT_NODE. */
void pools_share_time(struct pool_set *set, struct time_sheet *sheet, struct time_sheet *suspended);
/*
 * Moves the CPU time that is in no traced call, and its evidence, into another set. Together, the
 * samples of many short threads place the time of those that no sample fell on.
 */
void pools_merge_untraced_cpu(struct pool_set *set, struct pool_set *into);
/* Moves the call figures into another set, to be reported with its own. */
void pools_merge_calls(struct pool_set *set, struct pool_set *into);
/* Moves the call figures into an interval. */
void pools_report_calls(struct pool_set *set, uint32_t thread, struct interval *interval);

void time_sheet_add(struct time_sheet *sheet, uint32_t node, enum time_kind kind, uint64_t ns);
/* Moves the rows into an interval. */
void time_sheet_report(struct time_sheet *sheet, uint32_t thread, struct interval *interval);
void time_sheet_free(struct time_sheet *sheet);

#endif
