/*
 * The aggregator's state, shared by its files. Private to src/aggregate.
 *
 *   matching.c   finds the call that an event or a sample belongs to, and those it proves dead
 *   calls.c      opens and ends calls, and charges each span of a thread's time to one
 *   threads.c    threads' lives, and their time off the CPU
 *   operators.c  counters, single- and multi-threaded calls, and the slowest calls
 *   pools.c      shares out each pool when an interval closes
 */
#ifndef AGGREGATE_STATE_H
#define AGGREGATE_STATE_H

#include "aggregate/paths.h"

#define THREAD_NAME_SIZE 16

/* One thread's figures for one traced node, or for ROOT_NODE, in the open interval. */
struct pool {
	struct thread *thread;
	uint32_t node;
	uint32_t users; /* open calls and waits that point here */
	struct call_counts counts;
	struct histogram latencies;
	struct counter_total *counters; /* NULL until one is used */
	uint64_t slow_floor;		/* a shorter call cannot be among the slowest */
	uint64_t time_ns; /* as the innermost call of a thread, less the probes' cost */
	uint64_t away_ns; /* while its fiber was not on any thread */
	/*
	 * Nodes to sample weights, and to nanoseconds off the CPU. An interval that brings no new
	 * evidence uses the last one's.
	 */
	struct map samples;
	struct map waits;
	struct map sampling_costs; /* nodes to sample weight that is proftop's own doing */
	bool samples_are_old;
};

/* Which threads are inside an operator. */
struct occupancy {
	uint32_t operator_id;
	uint32_t threads;
	uint64_t meetings; /* how often a thread has come in to find another there */
	struct concurrency ended;
};

struct visit {
	struct occupancy *occupancy;
	uint64_t meetings; /* at the start, or one less if it did not start alone */
	bool is_outermost;
};

struct call {
	struct frame frame;
	uint32_t split; /* a split is a call of its own, in the frame of the one that it names */
	const struct call_role *role;
	struct call *parent; /* the nearest traced call above it on its stack */
	struct call *child;
	struct pool *pool;
	/* An innermost call is either run by a thread, or away since some time. */
	struct thread *runner;
	uint64_t away_since;
	struct thread_state start;
	uint32_t seen_switches; /* its thread's, at the start */
	uint64_t own_weight;	/* of the samples and waits that were in no callee */
	uint64_t waited_ns;	/* since its start, children included */
	uint64_t thrown_at;
	uint64_t stack_top; /* of an outermost call, if its stack's end was found */
	uint64_t spent_ns;  /* not yet settled with the pool */
	uint64_t away_ns;
	uint64_t debt_ns;	/* probe cost still to take out of spent_ns */
	uint64_t unreported_ns; /* settled, children included, but not yet in measured_ns */
	uint64_t subtracted_ns; /* since its start, children included */
	uint32_t index;		/* in aggregate.calls */
	enum stack_end stack_end;
	bool is_stranded; /* its thread has exited */
	bool may_end_unseen;
	bool has_split;
	/* These keep their memory when the call is reused. */
	VEC(struct visit) visits;
	callee_list callees;
};

/* A thread has left the CPU. Its next switch tells for how long, from its CPU time. */
struct wait {
	struct pool *pool; /* NULL if there is none */
	uint32_t node;
	uint32_t callee; /* the function that the open call went into to wait */
	uint64_t start;
	uint64_t charged_to;
	uint64_t confirmed_to;
	uint64_t over_by;     /* 0 until the thread is seen running */
	uint64_t likely_over; /* a guess, for an interval that closes before the next switch */
	uint64_t cpu_time;
};

struct thread {
	uint32_t tid;
	uint32_t number;
	char name[THREAD_NAME_SIZE];
	bool name_is_reported;
	bool has_exited;
	bool has_state;
	bool missed_switches; /* in the open interval */
	bool waits_are_old;
	uint64_t clock; /* all its time up to here is charged */
	uint64_t last_sign;
	uint64_t in_probe_until;
	uint64_t interval_start;
	uint64_t interval_cpu_time;
	uint64_t cpu_time;
	uint32_t switches;
	uint32_t seen_switches;
	uint32_t last_node;
	struct call base; /* stands for "in no traced call" */
	struct call *current;
	struct wait wait;
	/* Oldest first. That is their order in memory too, so going through them is quick. */
	VEC(struct pool *) pools;
	struct map pools_by_node;
	struct map depths; /* by operator: how many of its calls are open */
};

struct aggregate {
	struct aggregate_options options;
	struct paths paths;
	struct map live_threads; /* by tid */
	VEC(struct thread *) threads;
	struct thread *last_thread;
	uint32_t thread_numbers;
	VEC(struct call *) calls;
	VEC(struct call *) spare_calls;
	struct map calls_by_slot;		  /* the innermost, where tail calls share a slot */
	struct map outermost_by_stack;		  /* by stack top */
	struct map occupancies;			  /* by operator */
	VEC(struct occupancy *) used_occupancies; /* in the open interval */
	slow_list slowest;
	uint64_t interval_start;
	uint64_t last_scan;
};

/* The function, or the split, that a call is a call of. */
static inline uint32_t call_identity(const struct call *call)
{
	return call->split ? call->split : call->frame.function;
}

struct thread *threads_find(struct aggregate *aggregate, uint32_t tid, uint64_t time);
/* Notes that the thread was on the CPU at this time. */
struct thread *threads_running(struct aggregate *aggregate, uint32_t tid, uint64_t time);
void threads_charge_wait(struct thread *thread, uint64_t time);
void threads_free(struct thread *thread);

enum ending {
	END_RETURNED,
	END_CUT,
	END_UNWOUND,
	END_UNSEEN,
	END_ABANDONED,
};

void calls_advance(struct thread *thread, uint64_t time);
/* The thread is now in `call`, an innermost call or its base, which may be on another stack. */
void calls_switch_to(struct thread *thread, struct call *call, uint64_t time);
/* Its parent takes over: its child if it has one, or else its thread. */
void calls_end(struct aggregate *aggregate, struct call *call, enum ending ending,
	       const struct thread_state *end);
/* The call and those inside it are dead. They ended at the throw, if one was seen. */
void calls_unwind(struct aggregate *aggregate, struct call *dead, uint64_t proof_time);
/* A throw marks the calls that will survive it too, so an old mark means nothing. */
bool calls_may_be_unwinding(const struct call *call, uint64_t time);
struct call *calls_open(struct aggregate *aggregate, struct thread *thread, uint32_t node,
			const struct probe_hit *hit, const struct call_entry *entry);
void calls_thread_exits(struct aggregate *aggregate, struct thread *thread, uint64_t time);
/* Moves the time of the calls that are still open into their pools. */
void calls_flush(struct aggregate *aggregate, uint64_t time);
void calls_settle(struct call *call);

/* Makes thread->current the call that a sample is in, and returns the sample's node. */
uint32_t matching_locate(struct aggregate *aggregate, struct thread *thread, uint64_t time,
			 const struct stack *stack);

void operators_enter(struct aggregate *aggregate, struct call *call, const uint64_t *arguments);
void operators_return(struct aggregate *aggregate, struct call *call, uint64_t result);
/* `end` is the ending thread's state, or NULL unless the call finished. */
void operators_leave(struct aggregate *aggregate, struct call *call, uint64_t latency,
		     const struct thread_state *end);
/* Notes time that the call spent in a function that it called. */
void operators_add_callee(struct call *call, struct callee callee);
void operators_report(struct aggregate *aggregate, struct interval *interval);

struct pool *pools_find(struct thread *thread, uint32_t node);
void pools_add_sample(struct pool *pool, uint32_t node, uint64_t weight);
void pools_add_wait(struct pool *pool, uint32_t node, uint64_t ns);
/* Old evidence may point into functions whose time is now measured. */
void pools_forget_old(struct thread *thread);
void pools_report(struct aggregate *aggregate, struct thread *thread, struct interval *interval);
void pools_free(struct thread *thread);

#endif
