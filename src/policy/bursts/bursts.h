/*
 * Plans bursts: which function, of what kind, and how long. No clock and no I/O.
 *
 * Every burst starts from a timer sample, which the kernel picks at random. So it falls on threads,
 * processes and phases as their CPU time does, however many there are and however seldom they run.
 * A lottery then chooses among the bursts that could start there, by their needs (needs.h), and
 * favours the overdue. Weights make up for the stacks on which a burst seldom wins (study.h).
 *
 * - A timing burst is for a function on the sample's stack, and watches the place that called it.
 *   Such bursts fall on its callers and phases as its time does, and need only one exit.
 * - A counting burst is for any function, and watches its entry. It sees the callers that take no
 *   time. If the calls are too close together for their rate to be told, it watches an anchor too.
 * - A checking burst is a counting burst for a function on the sample's stack.
 *
 * burst_log.h turns the hits into evidence, and model/evidence.h turns that into counts.
 */
#ifndef POLICY_BURSTS_BURSTS_H
#define POLICY_BURSTS_BURSTS_H

#include "policy/bursts/burst_log.h"
#include "policy/decision.h"

struct bursts;
struct interval;

/* A sample that the kernel has picked. */
struct burst_chance {
	const struct frame *frames; /* its whole stack */
	size_t count;
	uint64_t time;
	uint64_t weight_ns;
	uint64_t hit_ns;
	uint64_t run_ns; /* for how long its thread has lately worked between two waits */
	/* The nearest caller that nearly all of a function's calls are under, or NO_FUNCTION. */
	uint32_t (*find_anchor)(void *context, uint32_t function);
	void *context;
	bool is_barred; /* its thread cannot have a burst now, so a later one must stand for it */
};

/* The chance with which the kernel is to pick each sample. */
double bursts_pick_chance(const struct bursts *bursts);
/* Returns whether a burst is to start. `frame` gets the place of a timing burst's call. */
bool bursts_plan(struct bursts *bursts, const struct burst_chance *chance, struct burst_plan *plan,
		 size_t *frame);
bool bursts_may_need_anchor(const struct bursts *bursts, uint32_t function);
/* The function cannot have bursts of that kind. */
void bursts_refuse(struct bursts *bursts, const struct burst_plan *plan);
/* Takes what burst_log_read() has made of a burst. */
void bursts_learn(struct bursts *bursts, const struct burst_log *log,
		  const evidence_list *evidence);
/* Whether the calls that bursts see of it are to be shown, because it has no lasting probes. */
bool bursts_stand_in(const struct bursts *bursts, uint32_t function);
/* For the calls of such a function that have been put in paths. */
void bursts_count(struct bursts *bursts, uint32_t function, uint64_t calls);
/* Adds the estimates, as of the last tick. */
void bursts_close_interval(struct bursts *bursts, struct interval *interval);

/* The rest is for the governor. */

struct subjects;

/* The subjects must outlive it. */
struct bursts *bursts_create(struct subjects *subjects);
void bursts_destroy(struct bursts *bursts);
void bursts_note_sample(struct bursts *bursts, uint64_t cpu_ns);
/* Follows each new ranking. */
void bursts_review(struct bursts *bursts);
/* `wealth` is account_wealth() of the whole target, and `fade` is for the time since the last call.
 */
void bursts_set_pace(struct bursts *bursts, double wealth, double busy_cpus, double fade);
/* Whether the budget has lately left busy rows without the bursts that they need. */
bool bursts_are_starved(const struct bursts *bursts);

#endif
