/*
 * Decides what to trace and what to park. Figures in, decisions out; no clock and no I/O.
 *
 * The budget bounds what each thread pays, and what the whole target pays: its threads and forked
 * children together, with proftop's own CPU time. Automatic probes and sampling may cost a share of
 * CPU time, and functions that the user named that share of wall time. Each has a leaky bucket, so
 * a short burst is free and a sustained excess parks the worst functions within a few ticks.
 *
 * A function's call rate is unknown until it is traced, so each automatic one starts with a
 * trial, in which it is parked as soon as it shows itself too hot. Failed trials are paid for
 * from a small allowance, which paces them. A parked function gets its figures from bursts, which
 * also tell when it could be counted, or timed again. Otherwise it is retried ever more rarely.
 */
#ifndef POLICY_GOVERNOR_H
#define POLICY_GOVERNOR_H

#include "policy/bursts.h"
#include "policy/trace_state.h"

struct governor;

struct governor *governor_create(const struct governor_options *options);
void governor_destroy(struct governor *governor);
struct bursts *governor_bursts(const struct governor *governor);

enum wish {
	WISH_HELPER,   /* proftop needs it for itself */
	WISH_EXPANDED, /* it is below a row that the user opened */
	WISH_ON_SCREEN,
	WISH_NAMED,
	WISH_EXITS, /* its results are wanted, so it is never only counted */
};

enum function_state governor_state(const struct governor *governor, uint32_t function);
/* Returns whether the caller should attach it now. Other wishes wait for a decision. */
bool governor_wish(struct governor *governor, uint32_t function, enum wish wish);
/* `link_ns` is how long placing its probes took, for which every fork on the host waited. */
void governor_attached(struct governor *governor, uint32_t function, uint64_t time,
		       uint64_t link_ns);
/* For the events that come from outside: hindered, released and barred. */
void governor_apply(struct governor *governor, uint32_t function, enum function_event event);

/* Sampled time with this function on the stack. Call governor_next_stack() before each stack. */
void governor_next_stack(struct governor *governor, uint64_t weight);
/*
 * Returns false if the function has been on this stack already. One that is hidden unless the user
 * asks, as an interpreter's are, is counted in bursts, and gets lasting probes only if those see no
 * call.
 */
bool governor_warm(struct governor *governor, uint32_t function, bool is_hidden);

/* A function that is not traced can cost too, when one that is has borrowed its exits. */
void governor_charge(struct governor *governor, struct charge charge);
/* For placing and removing probes, and for hits on those that are on their way out. */
void governor_charge_leftover(struct governor *governor, uint32_t tid, uint64_t ns);
void governor_charge_burst(struct governor *governor, uint32_t tid, uint64_t ns);
/* For timer samples and hooks. */
void governor_charge_sampling(struct governor *governor, uint32_t tid, uint64_t ns);

void governor_note_thread(struct governor *governor, struct sighting sighting);
void governor_end_thread(struct governor *governor, uint32_t tid);

/* Appends decisions. */
void governor_tick(struct governor *governor, struct clocks clocks, decision_list *decisions);
/* The next tick is due after this long, or once probes have cost the alarm's, unless that is 0. */
uint64_t governor_tick_period(const struct governor *governor);
uint64_t governor_alarm_cost(const struct governor *governor);
/* How many CPUs the target has lately kept busy. */
double governor_busy_cpus(const struct governor *governor);

struct overhead {
	double worst_thread; /* as a share of what its budget is a share of */
	uint64_t paid_ns;    /* by the whole target */
};

/* From the last call to the last tick. */
struct overhead governor_take_overhead(struct governor *governor, uint64_t elapsed_ns);

#endif
