/*
 * A burst: breakpoints in the debug registers of one thread, for a few dozen hits of one function.
 * policy/bursts.h says why each kind exists.
 */
#ifndef MODEL_BURST_H
#define MODEL_BURST_H

#include <stdbool.h>
#include <stdint.h>

enum burst_kind {
	BURST_TIMING,	/* the calls from one place, starting where a sample found the function */
	BURST_COUNTING, /* all its calls, starting at any sample */
	BURST_CHECKING, /* all its calls, starting where a sample found the function */
	BURST_CALIBRATING, /* its first two instructions, between which lies only a hit's cost */
	BURST_KINDS,
};

/* What a register watches. */
enum watch {
	WATCH_ENTRY,
	WATCH_EXIT,   /* a return address; in calibration, the instruction after the entry */
	WATCH_ANCHOR, /* the entry of a caller, against whose calls the function's are counted */
	WATCHES,      /* one fewer than the CPU has, which leaves a debugger its first watchpoint */
};

struct burst_plan {
	enum burst_kind kind;
	uint32_t function;
	uint32_t anchor;	     /* NO_FUNCTION unless it is watched */
	uint32_t most_hits[WATCHES]; /* 0 for a register that is not used */
	uint64_t return_address;     /* of the calls to be timed; 0 for none */
	/* The rest is in CPU time. */
	uint64_t stands_for_ns; /* of the target, that has passed since the last such burst */
	uint64_t window_ns;	/* over which a rate is taken; 0 if a good length is unknown yet */
	uint64_t long_ns;	/* what a call takes beyond this is left to samples */
	uint64_t usual_ns;	/* the mean call so far; 0 if unknown */
};

/* The watch whose limit stops them all. The others stop only themselves. */
static inline enum watch burst_leader(const struct burst_plan *plan)
{
	return plan->most_hits[WATCH_ANCHOR] ? WATCH_ANCHOR : WATCH_ENTRY;
}

#endif
