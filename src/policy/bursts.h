/*
 * The part of the governor that gets figures for functions which are too hot to trace. It plans
 * bursts with what the budget has left, and turns what they saw into estimates for each interval.
 * There is one burst at a time. No clock and no I/O.
 */
#ifndef POLICY_BURSTS_H
#define POLICY_BURSTS_H

#include "model/burst.h"
#include "model/interval.h"
#include "policy/decision.h"

struct bursts;

/* The processes that a burst can go to, and the one that the next would. */
struct burst_place {
	double busy;	     /* how many CPUs that one keeps busy */
	double unseen_share; /* of the target's CPU time, in the processes that can have none */
};

/* Returns whether a burst is to start now. If so, bursts_end() must follow. */
bool bursts_plan(struct bursts *bursts, uint64_t now, struct burst_place place,
		 struct burst_plan *plan);
/* The process's work so far, at each edge of the window. */
void bursts_open_window(struct bursts *bursts, uint64_t time, struct work work);
void bursts_close_window(struct bursts *bursts, uint64_t time, struct work work);

struct burst_call {
	uint32_t function;
	uint32_t tid;
	uint32_t reads; /* these two are the thread's so far */
	uint32_t writes;
	uint32_t cost_ns; /* calibrated */
};

/* These two are for inside the window. Each sample is added for NO_FUNCTION, and for its own. */
void bursts_add_call(struct bursts *bursts, const struct burst_call *call);
void bursts_add_window_sample(struct bursts *bursts, uint32_t function);
/* Leave `has_run` unset if records were lost. */
void bursts_end(struct bursts *bursts, uint64_t now, const struct burst_result *result);

/* For every call that is counted in a path, by whatever probe. */
void bursts_count(struct bursts *bursts, uint32_t function);
/* CPU time with this function on the stack, once for each sample. */
void bursts_add_sample(struct bursts *bursts, uint32_t function, uint64_t weight);

/* Fills in the estimates, as of the last tick. */
void bursts_close_interval(struct bursts *bursts, struct interval *interval);

/* The rest is for the governor. */

struct subjects;

struct burst_tick {
	uint64_t now;
	struct work work; /* of the whole target since the start, less what bursts have cost */
	double busy_cpus;
	double income_ns;  /* these two are in nanoseconds of what the budget is a share of */
	double price_ns;   /* of their hits since the last tick, and of failed trials */
	double room_share; /* what lasting probes may grow by, as a fraction like the budget */
	bool must_wait;	   /* some thread has paid too much lately */
};

/* Both must outlive it. */
struct bursts *bursts_create(const struct governor_options *options, struct subjects *subjects);
void bursts_destroy(struct bursts *bursts);
/* Appends decisions. Returns proftop's own CPU time for bursts since the last tick. */
uint64_t bursts_tick(struct bursts *bursts, const struct burst_tick *tick,
		     decision_list *decisions);

#endif
