/*
 * Decides what to trace and what to park. Figures in, decisions out; no clock and no I/O.
 *
 * The budget is per thread. Automatic probes and sampling may cost a share of the thread's own
 * CPU time, and functions that the user named that share of wall time. Each has a leaky bucket,
 * so a short burst is free and a sustained excess parks the worst functions within a few ticks.
 * Threads that are too short-lived to fill a bucket of their own also share one.
 *
 * A function's call rate is unknown until it is traced, so each automatic one starts with a
 * trial, in which it is parked as soon as it shows itself too hot. Failed trials are paid for
 * from a small allowance, which paces them. A parked function is retried ever more rarely.
 */
#ifndef POLICY_GOVERNOR_H
#define POLICY_GOVERNOR_H

#include "base/memory.h"

struct governor_options {
	double budget; /* a fraction; 0 parks nothing */
	bool automatic;
	bool detaches_slowly;
	size_t max_automatic; /* functions */
};

enum wish {
	WISH_HELPER,   /* proftop needs it for itself */
	WISH_EXPANDED, /* it is below a row that the user opened */
	WISH_NAMED,
};

enum action {
	ACTION_TRACE,
	ACTION_PARK,
	ACTION_DROP, /* it is not too hot, but its place is needed */
};

struct decision {
	enum action action;
	uint32_t function;
	double load;  /* for a park: the share of a thread that it cost */
	bool crowded; /* for a park: it would have fitted alone */
};

typedef VEC(struct decision) decision_list;

enum sample_cost {
	SAMPLE_BASIC,	 /* would be paid if sampling were always on */
	SAMPLE_EXTRA,	 /* comes of sampling in bursts */
	SAMPLE_STANDING, /* paid between bursts too, unless sampling rests */
	SAMPLE_AVOIDED,	 /* the same, when a rest has saved it */
};

struct governor;

struct governor *governor_create(const struct governor_options *options);
void governor_destroy(struct governor *governor);

/* Returns whether the caller should attach it now. Other wishes wait for a decision. */
bool governor_wish(struct governor *governor, uint32_t function, enum wish wish);
void governor_attached(struct governor *governor, uint32_t function, uint64_t time);
/* It is not traced, and is never to be chosen. Naming it lifts that. */
void governor_bar(struct governor *governor, uint32_t function);

/* Sampled time with this function on the stack. Call governor_next_stack() before each stack. */
void governor_next_stack(struct governor *governor, uint64_t weight);
void governor_warm(struct governor *governor, uint32_t function);

struct charge {
	uint64_t time;
	uint32_t tid;
	uint32_t function;
	uint64_t ns;
};

/* A function that is not traced can cost too, when one that is has borrowed its exits. */
void governor_charge(struct governor *governor, struct charge charge);
/* For placing and removing probes, and for hits on those that are on their way out. */
void governor_charge_leftover(struct governor *governor, uint32_t tid, uint64_t ns);
void governor_charge_sample(struct governor *governor, uint32_t tid, uint64_t ns,
			    enum sample_cost kind);

struct sighting {
	uint64_t time;
	uint32_t tid;
	uint64_t cpu_time;
};

void governor_note_thread(struct governor *governor, struct sighting sighting);

/* `sampled_ns` is how long sampling has been on since the last tick. Appends decisions. */
void governor_tick(struct governor *governor, uint64_t time, uint64_t sampled_ns,
		   decision_list *decisions);
/* The next tick is due after this long, or once probes have cost the alarm's, unless that is 0. */
uint64_t governor_tick_period(const struct governor *governor);
uint64_t governor_alarm_cost(const struct governor *governor);
/* The share of the time for which sampling can be afforded. */
double governor_sampling_duty(const struct governor *governor);
/* The share of the time for which the standing cost can be afforded. */
double governor_standing_duty(const struct governor *governor);
/* Whether bursts are so rare that each should take as many samples as it can. */
bool governor_wants_dense_bursts(const struct governor *governor);
/* The worst-hit thread's cost since the last call, as a share of what its budget is a share of. */
double governor_take_overhead(struct governor *governor, uint64_t elapsed_ns);

#endif
