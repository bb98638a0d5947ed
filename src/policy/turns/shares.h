/*
 * Shares out the debug registers and the budget among scripts' functions, tier by tier.
 *
 * A function's error falls with the number of calls that its turns see. So within a tier, one that
 * is seldom called is watched for more of the time, and one that is dear for less. One that would
 * be watched for most of the time gets a lasting watch, and so exact figures.
 */
#ifndef POLICY_TURNS_SHARES_H
#define POLICY_TURNS_SHARES_H

#include "policy/turns/contender.h"

#define TURN_REGISTERS 4
/* Where hits take more of a thread, what is left tells too little of how it runs without them. */
#define MOST_TURN_LOAD 0.6

typedef VEC(struct contender *) contender_list;

/* Loads are in CPUs. */
struct share_terms {
	double named_room;
	double automatic_room;
	double armed_load; /* what any watch costs, whether it is hit or not */
	double busy_cpus;
	uint64_t now;
};

/* Sets each one's `duty` and `is_to_last`. */
void shares_allot(const contender_list *contenders, const struct subjects *subjects,
		  const struct share_terms *terms);

#endif
