/*
 * Which functions take part in bursts, and, from what those have shown, which could have a better
 * method or cannot afford a trial. Private to src/policy.
 */
#ifndef POLICY_METHODS_H
#define POLICY_METHODS_H

#include "policy/rates.h"

struct method_review {
	const struct governor_options *options;
	struct subjects *subjects;
	struct rates *rates;
	uint64_t now;
	double busy_cpus;
	double room_share; /* what lasting probes may grow by, as a fraction like the budget */
	decision_list *decisions;
};

/* Not during a burst. Returns whether a function that the user named relies on bursts. */
bool methods_review(const struct method_review *review);

#endif
