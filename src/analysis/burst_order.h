/* What the analysis and the runner of bursts tell each other. */
#ifndef ANALYSIS_BURST_ORDER_H
#define ANALYSIS_BURST_ORDER_H

#include "kernel/kernel.h"
#include "model/burst.h"

/* A record's tag is its burst's number and its watch. */
#define BURST_TAG(number, watch) ((number) << 2 | (watch))
#define TAG_NUMBER(tag) ((tag) >> 2)
#define TAG_WATCH(tag) ((enum watch)((tag)&3))

enum burst_outcome {
	BURST_ARMED,
	BURST_FAILED,	/* the thread has gone, or a debugger has left it too few registers */
	BURST_REFUSED,	/* the function cannot be watched in this way */
	BURST_UNMAPPED, /* the thread's process does not have the function */
};

/* It comes back as an input, so that a burst's records explain themselves in a replay too. */
struct burst_order {
	uint32_t number; /* from 1 */
	uint32_t pid;
	uint32_t tid;
	struct burst_plan plan;
	struct entry_settings entry; /* for the arguments */
	bool is_callee;		     /* see watch_points_call() */
	/* Of the sample that it starts from. */
	uint64_t time;
	uint64_t cpu_time;
	uint32_t switches;
	bool is_crowded; /* the thread has lately waited for a CPU for longer than it ran */
	uint64_t frame;
	/* If not 0: watch the call's stack slot, at this address, in place of two instructions. */
	uint64_t slot_address;
	/* The runner fills in the rest, and takes the watches that it cannot have out of the plan.
	 */
	enum burst_outcome outcome;
	uint64_t addresses[WATCHES];
	bool is_at_call; /* the entry's watch is on the instruction that calls the function */
	uint32_t refused_anchor; /* the plan had this one, which no burst can watch */
};

/* The kernel's own counts, once the registers are off. */
struct burst_result {
	uint32_t number;
	bool is_read;
	uint64_t armed_ns;
	uint64_t hits[WATCHES];
};

#endif
