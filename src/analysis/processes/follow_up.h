/* Decides when to read a process's mappings again. No clock and no I/O. All zeroes is a start. */
#ifndef ANALYSIS_PROCESSES_FOLLOW_UP_H
#define ANALYSIS_PROCESSES_FOLLOW_UP_H

#include "base/memory.h"

struct follow_up {
	bool is_wanted;
	uint32_t checks_left; /* of a series */
	uint64_t next_allowed;
	uint64_t
		paid_until; /* each reading moves it on, so it runs ahead while they are frequent */
};

/* Soon, but not too soon after the last time. */
void follow_up_want(struct follow_up *follow_up);
/* A loader is at work, so they are read at gaps that double from a millisecond. */
void follow_up_want_series(struct follow_up *follow_up, uint64_t first_at);

/* When the next reading is due, or UINT64_MAX. */
uint64_t follow_up_due(const struct follow_up *follow_up);
void follow_up_done(struct follow_up *follow_up, uint64_t now);

#endif
