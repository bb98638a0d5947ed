/* What the governor knows of each function, and the one ranking. Private to src/policy. */
#ifndef POLICY_SUBJECTS_H
#define POLICY_SUBJECTS_H

#include "base/clock.h"
#include "base/map.h"
#include "policy/decision.h"
#include "policy/trace_state.h"

/* For so long after an automatic function gets probes, the least excess parks it. */
#define TRIAL_LENGTH (300 * MILLISECOND)
/* A call must be this many times longer than its probes, so that a quiet server stays quick. */
#define LEAST_LENGTH_RATIO 10
/* How fast sampled time fades, and for how long an account that pays nothing is kept. */
#define HEAT_MEMORY (4 * SECOND)

struct subject {
	uint32_t function;
	enum function_state state;
	enum borrowers borrowers;
	bool named;
	bool helper;
	bool is_own;	/* the user's code */
	bool is_listed; /* as that, so it is to be tried even if no sample meets it */
	bool is_hidden;
	bool was_charged; /* so an account may point here */
	bool needs_exits;
	bool is_only_counted; /* while it has probes */
	uint32_t failures;    /* how often its probes have lately been taken off */
	uint64_t since;	      /* when they last came on or went off */
	uint64_t expanded_until;
	uint64_t on_screen_until;
	uint64_t anchors_until; /* another function's count rests on its own */
	uint64_t stack_number;	/* of the last sampled stack that it was on */
	/* `beginnings`, `heat`, `wall_ns` and `cpu_ns` fade. */
	double beginnings; /* how often samples have shown that it was called anew */
	double heat;	   /* sampled time, in which a wait counts for little */
	double wall_ns;	   /* sampled time, with all of its waits */
	double cpu_ns;
	/* Of the last time that lasting probes timed it. */
	uint64_t timed_calls;
	uint64_t timed_cost_ns;
	uint64_t ended_calls;
	uint64_t ended_ns; /* their lengths */
	/* Since the last review. */
	uint64_t new_calls;
	uint64_t new_cpu_ns;
	uint64_t new_samples;
	struct study *study; /* NULL unless it is among the first in the ranking; see study.h */
	struct contender *contender; /* NULL unless it is a script's, and has turns; see turns.h */
};

typedef VEC(struct subject *) subject_list;

/* All zeroes but for the options is empty. */
struct subjects {
	const struct governor_options *options;
	struct clocks clocks; /* as of the last tick */
	bool are_bursts_starved;
	struct map by_function;
	subject_list ranking; /* as of the last review: all that deserve call figures */
	subject_list scripts; /* the same for scripts' functions, which get no probes */
	/* `total_heat`, `total_cpu_ns` and `elapsed_ns` fade as each subject's figures do. */
	double total_heat;
	double total_cpu_ns;
	double elapsed_ns;
};

struct subject *subjects_find(struct subjects *subjects, uint32_t function);
void subjects_free(struct subjects *subjects);
/* Lets this much time pass over the figures, and ranks the functions anew. */
void subjects_rank(struct subjects *subjects, uint64_t elapsed_ns);
/* How much the user would miss its figures: its share of the time, plus its tier. */
double subject_worth(const struct subjects *subjects, const struct subject *subject);

/* Whether samples have shown enough of it, or the user has, for bursts to be spent on it. */
bool subject_deserves_bursts(const struct subjects *subjects, const struct subject *subject);
/* Whether it ran while probes last timed it. */
bool subject_was_hit(const struct subject *subject);
/* Whether its calls, when probes last timed them, were clearly too short for those. */
bool subject_proved_short(const struct subject *subject);
/* Returns whether its state has changed. */
bool subject_apply(struct subject *subject, enum function_event event);
/* Whether lasting probes time it, or are about to. */
bool subject_is_timed(const struct subject *subject);
/* Appends the decision, of which the caller has filled in the reason, load and borrowers. */
void subject_park(struct subject *subject, uint64_t now, struct decision decision,
		  decision_list *decisions);

#endif
