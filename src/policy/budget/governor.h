/*
 * Decides how each function is observed. Figures in, decisions out; no clock and no I/O.
 *
 * THE BUDGET is one rule. No thread loses more than a share of its elapsed time. Nor does the whole
 * target, with proftop's own CPU time, lose more than that share of its CPU time or of one core,
 * whichever is more. Each thread has an account, and so has the whole (account.h).
 *
 * ONE RANKING says who gets it: named functions, then those on the screen, then the user's own
 * code, then the rest by their time (subjects.h).
 *
 * ONE STATE MACHINE says where each function stands (trace_state.h). There are two ways to see its
 * calls:
 *
 * - Lasting probes see every call (choice.h). A named function gets them at once, and keeps them
 *   while the budget holds. Any other gets them if bursts show that its calls are long and few.
 * - Bursts see a few calls at a time, at a cost that does not depend on the function (bursts.h).
 *   They get what sampling and lasting probes leave. A function that relies on them is parked.
 *
 * A script's function gets neither. It is watched in a debug register, for good or in turns
 * (turns.h), and that comes before the probes which nobody named.
 *
 * Each tick charges the accounts, which park what they cannot afford. A review, every few ticks,
 * ranks the functions and places new probes.
 *
 * tests/unit/test_governor.c and test_bursts.c run all this against simulated programs. A rule
 * belongs here only if one of their scores gets worse without it.
 */
#ifndef POLICY_BUDGET_GOVERNOR_H
#define POLICY_BUDGET_GOVERNOR_H

#include "policy/bursts/bursts.h"
#include "policy/trace_state.h"
#include "policy/turns/turns.h"

struct governor;

struct governor *governor_create(const struct governor_options *options);
void governor_destroy(struct governor *governor);
struct bursts *governor_bursts(const struct governor *governor);
struct turns *governor_turns(const struct governor *governor);

enum wish {
	WISH_HELPER,   /* proftop needs it for itself */
	WISH_EXPANDED, /* it is below a row that the user opened */
	WISH_ON_SCREEN,
	WISH_OWN, /* it is the user's code */
	WISH_NAMED,
	WISH_EXITS, /* its results are wanted, so it is never only counted */
};

enum function_state governor_state(const struct governor *governor, uint32_t function);
/* Returns whether the caller should attach it now. Other wishes wait for a decision. */
bool governor_wish(struct governor *governor, uint32_t function, enum wish wish);
void governor_attached(struct governor *governor, uint32_t function, uint64_t time);
/* For the events that come from outside: hindered, released and barred. */
void governor_apply(struct governor *governor, uint32_t function, enum function_event event);

struct sampled_frame {
	bool is_hidden; /* it has a row only on request, or is a script's and nameless */
	bool is_new;	/* the thread's sample before was not in this call */
	bool is_own_script;
};

/* Call it before each sampled stack, with the time that the stack stands for. One of them is 0. */
void governor_next_stack(struct governor *governor, uint64_t cpu_ns, uint64_t wait_ns);
/* For each function on that stack. */
void governor_warm(struct governor *governor, uint32_t function, struct sampled_frame frame);
/* For the calls that a lasting probe counts. */
void governor_count(struct governor *governor, uint32_t function, uint64_t calls);
void governor_end_call(struct governor *governor, uint32_t function, uint64_t length_ns);

/* A function that is not traced can cost too, when one that is has borrowed its exits. */
void governor_charge(struct governor *governor, struct charge charge);
/* For what no parking would save: bursts, placing probes, and hits on those that are leaving. */
void governor_charge_passing(struct governor *governor, uint32_t tid, uint64_t ns);
/* For timer samples and hooks. */
void governor_charge_sampling(struct governor *governor, uint32_t tid, uint64_t ns);
bool governor_can_afford_burst(const struct governor *governor, uint32_t tid);
void governor_end_thread(struct governor *governor, uint32_t tid);

/* Appends decisions. */
void governor_tick(struct governor *governor, struct clocks clocks, decision_list *decisions);
/* The next tick is due after this long, or once probes have cost the alarm's, unless that is 0. */
uint64_t governor_tick_period(const struct governor *governor);
uint64_t governor_alarm_cost(const struct governor *governor);
/* How many CPUs the target has lately kept busy. */
double governor_busy_cpus(const struct governor *governor);

struct overhead {
	uint64_t worst_thread_ns;
	uint64_t paid_ns; /* by the whole target */
};

/* From the last call to the last tick. */
struct overhead governor_take_overhead(struct governor *governor);

#endif
