/* Picks the functions of the next burst, and its length. Private to src/policy. */
#ifndef POLICY_BURST_CHOICE_H
#define POLICY_BURST_CHOICE_H

#include "policy/rates.h"

struct burst_outlook {
	uint64_t now;
	double busy;	     /* how many CPUs the burst's process keeps busy */
	double most_cost_ns; /* so that the next is not long in coming */
	double chance;	     /* a random number from 0 to 1 */
	bool is_timed;
};

/* Whether some function that matters is still in its first bursts, and has no figure. */
bool burst_counting_is_urgent(const struct rates *rates);
/* Returns false if no function wants one. `burst` gets the functions, and how they are treated. */
bool burst_choose(const struct rates *rates, const struct burst_outlook *outlook,
		  struct burst_plan *plan, struct observed_burst *burst);

#endif
