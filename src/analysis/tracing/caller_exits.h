/*
 * Exits in the caller. A return is single-stepped, but a jump or a call soon after the call site is
 * emulated, so a hot function's calls are ended there instead, for as long as that is exact.
 */
#ifndef ANALYSIS_TRACING_CALLER_EXITS_H
#define ANALYSIS_TRACING_CALLER_EXITS_H

#include "analysis/tracing/tracing.h"
#include "bpf/records.h"

/* All zeroes but for the first two is how it starts. */
struct caller_exits {
	struct tracer *tracer;
	struct aggregate *aggregate;
	bool has_seen_throw;
	uint64_t next_move;
};

/* For each entry of a function that has lasting exits. False if no probe would see it return. */
bool caller_exits_admit(struct caller_exits *exits, struct traced *traced,
			const struct record *record, struct location return_to);
/*
 * For a hit on a site that follows a call. It pays the cost before the hit, and takes that out of
 * `hit`. Returns the function that the probe is there for, or NO_FUNCTION.
 */
uint32_t caller_exits_end_call(struct caller_exits *exits, const struct after_call *after,
			       const struct record *record, struct probe_hit *hit);

#endif
