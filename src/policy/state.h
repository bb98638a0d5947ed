/*
 * The governor's state. budget.c parks, choice.c picks, duty.c rations sampling, and young.c pools
 * new threads. Private to src/policy.
 */
#ifndef POLICY_STATE_H
#define POLICY_STATE_H

#include "base/clock.h"
#include "base/map.h"
#include "policy/governor.h"

/* Shares of the budget. It is a ceiling, and probes cost more than calibration can see. */
#define AIM 0.6
#define AUTOMATIC_LIMIT 0.75
#define ONE_FUNCTION_LIMIT 0.4
#define SAMPLING_LIMIT 0.3 /* or what probes leave of the aim, if that keeps it always on */
#define TRIAL_INCOME 0.15

/* The least CPU that a thread is credited with, so that a quiet service is still traced. */
#define CPU_FLOOR 0.2
#define TRIAL_LENGTH (300 * MILLISECOND)
#define TRIAL_SAVINGS (150 * MILLISECOND) /* of the whole budget */
#define TRIAL_SLACK (10 * MILLISECOND)	  /* likewise: what a trial may cost before it is judged */

enum subject_state {
	SUBJECT_IDLE,
	SUBJECT_PENDING,
	SUBJECT_ON,
	SUBJECT_PARKED,
	SUBJECT_BARRED,
};

struct subject {
	uint32_t function;
	enum subject_state state;
	bool named;
	bool helper;
	bool on_trial;
	uint32_t strikes;
	double heat; /* sampled nanoseconds, fading */
	uint64_t stack_number;
	uint64_t since;
	uint64_t last_cost_at;
	uint64_t retry_at;
	uint64_t expanded_until;
};

/* What one function costs one thread. */
struct use {
	struct subject *subject;
	uint64_t since;	   /* the subject's, to notice that it was attached anew */
	uint64_t first_at; /* the time of the first cost since then */
	uint64_t tick_ns;
	uint64_t total_ns;
	double recent_ns; /* fading */
	double load;	  /* as of this tick */
};

enum {
	AUTOMATIC,
	NAMED,
	CLASSES
};

struct account {
	uint32_t tid;
	uint64_t opened_at;
	uint64_t seen_at;
	uint64_t last_active;
	uint64_t cpu_time;
	uint64_t tick_cpu_ns;
	uint64_t tick_life_ns; /* for which the thread is known to have been alive */
	uint64_t tick_leftover_ns;
	uint64_t tick_sampling_ns;
	uint64_t tick_basic_ns;	   /* the SAMPLE_BASIC part of it */
	uint64_t tick_standing_ns; /* paid or avoided */
	double recent_standing_ns; /* these four fade */
	double recent_cpu_ns;
	double recent_sampling_ns;
	double recent_basic_ns;
	double level_ns[CLASSES];
	uint64_t interval_cost_ns[CLASSES];
	uint64_t interval_cpu_ns;
	struct map uses; /* by function */
};

struct governor {
	struct governor_options options;
	struct map subjects; /* by function */
	struct map accounts; /* by tid */
	struct account *last_account;
	struct account young; /* the mean of the threads whose accounts are new */
	VEC(struct subject *) trials;
	uint64_t now;
	double recent_ns; /* these two fade as the accounts' figures do */
	double recent_sampled_ns;
	double duty;
	double standing_duty;
	double basic_duty;   /* the most that would fit, if bursts had no extra costs */
	bool is_crowded;     /* some thread is over its limit, so no trial may start */
	double settled_load; /* what probes cost all threads together, leaving out any over budget
			      */
	double trial_funds_ns;
	double trial_stakes_ns; /* what the running trials have cost so far */
	double total_heat;
	uint64_t stack_number;
	uint64_t stack_weight;
	uint64_t last_choice;
	uint64_t last_attach;
};

/* Of all but the named functions. Without the automatic choice, all is there for their sake. */
static inline int common_class(const struct governor *governor)
{
	return governor->options.automatic ? AUTOMATIC : NAMED;
}

/* Starts afresh if its function has been parked since, or attached anew. */
static inline void renew_use(struct account *account, struct use *use)
{
	if (use->since == use->subject->since)
		return;
	account->tick_leftover_ns += use->tick_ns;
	*use = (struct use){ .subject = use->subject, .since = use->subject->since };
}

struct subject *governor_subject(struct governor *governor, uint32_t function);
struct use *governor_use(struct account *account, struct subject *subject, uint64_t time);
/* Fills in this tick of the young threads' account. */
void young_gather(struct governor *governor, uint64_t elapsed_ns);
/*
 * Lowers the duties to what one thread can afford. Its budget and what probes cost it are shares
 * of wall time.
 */
void duty_limit(struct governor *governor, const struct account *account, double budget,
		double probes);
/* How much the user would miss it, from 0 up. */
double choice_worth(const struct governor *governor, const struct subject *subject);
void choice_tick(struct governor *governor, decision_list *decisions);
void budget_tick(struct governor *governor, uint64_t elapsed_ns, uint64_t sampled_ns,
		 decision_list *decisions);

#endif
