/*
 * What one thread pays, or the whole target, and which functions it can therefore not afford.
 * Private to src/policy.
 */
#ifndef POLICY_ACCOUNT_H
#define POLICY_ACCOUNT_H

#include "policy/subjects.h"

#define RECENT_MEMORY (500 * MILLISECOND) /* how fast the recent figures fade */

/* Automatic probes may cost a share of CPU time, and named ones a share of wall time. */
enum cost_class {
	COST_AUTOMATIC,
	COST_NAMED,
	COST_CLASSES
};

/* All zeroes is that of a thread that has paid nothing. */
struct account {
	bool is_whole_target;
	bool has_ended;
	uint64_t last_active;
	uint64_t cpu_time; /* the thread's, as last seen */
	/* Since the last tick. */
	uint64_t tick_cpu_ns;
	uint64_t tick_sampling_ns;
	uint64_t tick_leftover_ns;
	uint64_t tick_burst_ns;
	/* Fading. */
	double recent_cpu_ns;
	double recent_sampling_ns;
	double recent_leftover_ns;
	double recent_burst_ns;
	/* As of the last tick. Loads are shares of wall time. */
	double base[COST_CLASSES]; /* the load that the budget is a share of */
	double fixed_load;	   /* of sampling and of proftop itself */
	/* Of leaky buckets, which overflow when the budget is spent. */
	double level_ns[COST_CLASSES];
	double lending_level_ns;
	uint64_t interval_cost_ns[COST_CLASSES];
	uint64_t interval_cpu_ns;
	struct map uses; /* by function */
};

/* One tick of the governor, and what the accounts add to it. */
struct tick {
	const struct governor_options *options;
	const struct subjects *subjects;
	decision_list *decisions;
	uint64_t now;
	double elapsed_ns;
	double fade;
	double recent_ns;     /* all time, fading as the accounts' figures do */
	double recent_own_ns; /* proftop's CPU time, likewise */
	/* These three are in nanoseconds of a fully busy thread. The last two are the worst. */
	double failed_trials_ns;
	double running_trials_ns;
	double leftover_ns;
	double probe_load;  /* on the whole target; 0 if that is over its budget */
	double spare_share; /* what is left for bursts, as a fraction like the budget */
	double room_share;  /* what the automatic probes may grow by, likewise */
	double burst_price_ns;
	bool bursts_must_wait;
	bool is_crowded; /* some account is over its limit */
};

void account_free(struct account *account);
void account_charge(struct account *account, struct subject *subject, struct charge charge);

/* A tick updates every account, and then judges each. Judging parks functions. */
void account_update(struct account *account, struct tick *tick);
void account_judge(struct account *account, struct tick *tick);

/* A thread's cost since the last call, in the budget's terms. */
double account_take_overhead(struct account *account, uint64_t elapsed_ns);

#endif
