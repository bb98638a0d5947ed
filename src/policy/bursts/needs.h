/*
 * How many bursts of each kind a function needs. Needs are in bursts a second, and say who gets how
 * much of the bursts that there are. Private to src/policy.
 */
#ifndef POLICY_BURSTS_NEEDS_H
#define POLICY_BURSTS_NEEDS_H

#include "policy/bursts/burst_log.h"
#include "policy/bursts/study.h"

#define BUSY_SHARE 0.02 /* of the CPU time */
#define COUNT_NEED 2.5	/* of each kind that a count rests on, until it is known */
#define MINOR_NEED 0.1	/* of a need: for a row that is not busy, and to keep a count */

/* What one burst's hits may cost, which is the most that it delays a request. */
#define DELAY_NS (150.0 * MICROSECOND)

/* Of all functions together. */
struct demand {
	size_t leading_rows;
	size_t hurried_rows; /* of those: they lack a p99 */
	double total;
	double rarest;	   /* the picks a second that would find every leading row often enough */
	bool is_stretched; /* they need about all the bursts that there can be */
};

/* Sets the needs of the next function in the ranking, and adds them to the demand. */
void needs_assess(struct study *study, const struct subjects *subjects, struct demand *demand);

/* Of the target's recent CPU time. */
double study_share(const struct subjects *subjects, const struct study *study);
/* Whether its calls are too short for their length to give their count. */
bool study_is_short(const struct study *study);
/* Whether they are too close together for their rate to give it, either. */
bool study_needs_anchor(const struct study *study);
/* Whether its count waits for more timing bursts. */
bool study_needs_lengths(const struct study *study, const struct subjects *subjects);

#endif
