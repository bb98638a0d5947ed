/*
 * What one thread pays, or the whole target, and which functions it can therefore not afford.
 * Private to src/policy.
 */
#ifndef POLICY_BUDGET_ACCOUNT_H
#define POLICY_BUDGET_ACCOUNT_H

#include "policy/subjects.h"

/* Shares of the budget. It is a ceiling, and costs are only estimates, so all spending aims lower.
 */
#define SPENDING_AIM 0.85
#define AUTOMATIC_SHARE 0.4 /* for the lasting probes that nobody named, together */

/* All zeroes is that of a thread that has paid nothing. */
struct account {
	bool is_whole_target;
	bool has_ended;
	uint64_t last_active;
	uint64_t paid_ns; /* in the open interval */
	/* Since the last tick. */
	uint64_t tick_steady_ns; /* for sampling, and proftop's own CPU time */
	uint64_t tick_passing_ns;
	double recent_steady_ns; /* fading */
	/* What is left of its income after all costs. Nothing new starts while this is negative. */
	double balance_ns;
	/* By how much lasting probes have overspent. If that passes a limit, some are parked. */
	double excess_ns;
	/* As of the last tick, in CPUs. */
	double allowance;
	double steady_load;
	double named_load;
	double automatic_load;
	double scripts_load; /* of their watches; only the whole target has it */
	struct map uses;     /* by function */
};

struct tick {
	const struct subjects *subjects;
	decision_list *decisions;
	double elapsed_ns;
	double fade;
	double recent_ns; /* all time so far, faded as the accounts' figures are */
	double busy_cpus;
};

void account_free(struct account *account);
void account_charge(struct account *account, struct subject *subject, struct charge charge);
/* Books the costs since the last tick, and parks the functions that it cannot afford. */
void account_settle(struct account *account, const struct tick *tick);
/* What the lasting probes that nobody named may cost together, in CPUs. */
double account_automatic_limit(const struct account *account);
/* From 0, if it is in debt, to 1, if it has saved up all that it may. */
double account_wealth(const struct account *account);

#endif
