/* The calls of one burst, and how they pair with each possible anchor. Private to src/policy. */
#ifndef POLICY_BURST_LOG_H
#define POLICY_BURST_LOG_H

#include "base/map.h"
#include "model/burst.h"
#include "policy/ratio.h"

/* The anchors that cost no probe. The burst's functions follow, in order. */
enum {
	TICKS_READS,
	TICKS_WRITES,
	TICKS_FIRST_FUNCTION,
};

struct logged_call {
	uint32_t thread;			     /* numbered from 0 within the burst */
	uint32_t place;				     /* of its function in the burst */
	uint32_t system_calls[TICKS_FIRST_FUNCTION]; /* the thread's so far */
};

/* All zeroes is empty. */
struct burst_log {
	VEC(struct logged_call) calls;
	struct map threads; /* a thread's ID to its number plus one */
	uint32_t totals[TICKS_FIRST_FUNCTION + MAX_BURST_FUNCTIONS]; /* of each anchor */
};

void burst_log_add(struct burst_log *log, uint32_t tid, struct logged_call call);
/* Fills in a pairing with this anchor for each of the burst's places. */
void burst_log_pair(const struct burst_log *log, uint32_t anchor,
		    struct pairing pairings[MAX_BURST_FUNCTIONS]);
void burst_log_free(struct burst_log *log);

#endif
