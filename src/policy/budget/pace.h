/* How often to sample, so that sampling keeps to its share of the budget. */
#ifndef POLICY_BUDGET_PACE_H
#define POLICY_BUDGET_PACE_H

#include "base/memory.h"

/* Once the first tree is there, sampling slows until proftop's own CPU time is this much of the
 * budget. */
#define OWN_SHARE 0.4

struct pace_inputs {
	double budget; /* a fraction; 0 if there is none */
	double busy_cpus;
	size_t timers;
	uint64_t sample_ns;   /* what one timer sample costs the target and proftop together */
	uint64_t scan_ns;     /* the CPU time that proftop spends on one scan */
	uint64_t waking_ns;   /* and on sleeping until it, as measured */
	uint64_t quiet_ns;    /* since any thread last ran */
	double blocked_share; /* of the recent scans, those that found a new wait */
	double slowing; /* from 0 to 1: how far sampling has slowed, to spare proftop's own CPU */
};

struct pace {
	uint64_t timer_period_ns;
	uint64_t scan_gap_ns;
	double stack_share; /* of the stacks of new waits that a scan would usually copy */
};

struct pace pace_choose(const struct pace_inputs *inputs);
/* Updates `slowing`, now that proftop has used `own_ns` in the last `elapsed_ns` of the run. */
void pace_note_own_time(struct pace_inputs *inputs, uint64_t now, uint64_t elapsed_ns,
			uint64_t own_ns);

/* The shortest period that keeps this many timers within the cap on a host's interrupts. */
uint64_t pace_least_period(size_t timers);

/* The time between routine checks of the target, which a small budget stretches. */
uint64_t pace_of_checks(double budget);

#endif
