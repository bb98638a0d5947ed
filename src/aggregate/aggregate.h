/*
 * Probe events and stack samples in, intervals out. No clock and no I/O.
 *
 * Probes cut a thread's wall time into spans, and each span belongs to the innermost traced call
 * that is open, or to the thread itself. That gives every traced node an exact pool of time.
 * Samples only decide how a pool is shared between its node and the untraced functions below
 * it. So a traced node's total is what its probes measured, children never add up to more than
 * their parent, and a function that is traced for part of the time is estimated for the rest.
 *
 * Open calls are found by their frame's address, and parents by unwinding. Which thread an event
 * came from says nothing about nesting, because fibers and goroutines move between threads.
 *
 * Each thread's events must come in order. Times count from the start of the run.
 */
#ifndef AGGREGATE_AGGREGATE_H
#define AGGREGATE_AGGREGATE_H

#include "model/interval.h"
#include "model/stack.h"
#include "model/value.h"

struct aggregate_limits {
	uint32_t nodes;	     /* later paths go under [other paths] */
	uint32_t depth;	     /* deeper frames go under [deeper calls] */
	uint32_t threads;    /* later threads share one number */
	uint32_t open_calls; /* see aggregate_is_full() */
};

#define AGGREGATE_LIMITS            \
	((struct aggregate_limits){ \
		.nodes = 500000, .depth = 512, .threads = 20000, .open_calls = 1000000 })

struct aggregate_options {
	struct aggregate_limits limits;
	uint64_t slow_ns;
	uint32_t counters;
	finished_list *sink; /* if set, every call is appended as it ends */
};

/* The scheduler's view of a thread at one instant. */
struct thread_state {
	uint64_t time;
	uint64_t cpu_time;
	uint32_t switches;
	uint32_t tid;
};

struct probe_hit {
	struct thread_state at;
	uint32_t cost_before; /* the probe's own cost on each side of its timestamp */
	uint32_t cost_after;
};

/* What an entry at the very frame of an open call of this function means. */
enum call_flag {
	CALL_LOOPS = 1 << 0,	  /* of the same function: it went round a loop */
	CALL_TAIL_CALLS = 1 << 1, /* it made a tail call. With neither, the open call is dead. */
};

struct counter_source {
	uint32_t counter;
	struct value value;
};

/* How a function's calls are counted. It must outlive them. */
struct call_role {
	uint32_t flags; /* enum call_flag */
	id_list groups;
	VEC(struct counter_source) counters;
};

struct call_entry {
	const struct stack *stack; /* its first frame is the function entered */
	const struct call_role *role;
	const uint64_t *arguments; /* NULL if they were not read */
	uint32_t split;		   /* the ID of this call's split row, or NO_FUNCTION */
};

struct aggregate;

struct aggregate *aggregate_create(const struct aggregate_options *options);
void aggregate_destroy(struct aggregate *aggregate);

bool aggregate_is_open(const struct aggregate *aggregate, const struct frame *frame);

/* Whether so many calls are open that the caller should abandon them. */
bool aggregate_is_full(const struct aggregate *aggregate);
/* Some function's time is measured from now on, so earlier samples of it must not be reused. */
void aggregate_tracing_changed(struct aggregate *aggregate);

void aggregate_enter(struct aggregate *aggregate, const struct probe_hit *hit,
		     const struct call_entry *entry);
/*
 * Ends the calls at this frame, as cut if there is no result. Returns the outermost one's
 * function, or NO_FUNCTION.
 */
uint32_t aggregate_exit(struct aggregate *aggregate, const struct probe_hit *hit,
			const struct frame *frame, const uint64_t *result);
/* A throw or longjmp begins. The calls that turn out not to survive it end at this time. */
void aggregate_throw(struct aggregate *aggregate, const struct probe_hit *hit,
		     const struct stack *stack);
/* A hit that means nothing, but whose cost is still subtracted. */
void aggregate_stray_hit(struct aggregate *aggregate, const struct probe_hit *hit);
/*
 * The exits of these functions' open calls will not be seen, so stop timing them. NULL means
 * all. The function of each call is appended to `abandoned`, unless that is NULL.
 */
void aggregate_abandon(struct aggregate *aggregate, const id_list *functions, uint64_t time,
		       id_list *abandoned);

/*
 * These functions' exits have changed, so an open call that is inside a tail callee may end
 * unseen. If it does, it counts as cut.
 */
void aggregate_exits_changed(struct aggregate *aggregate, const id_list *functions);

/* Both return the node that the thread is in. `weight` is the CPU time that a sample stands for. */
uint32_t aggregate_running(struct aggregate *aggregate, const struct thread_state *state,
			   const struct stack *stack, uint64_t weight);
/* `cost` is what sampling the switch takes, which samples will find there and must not count. */
uint32_t aggregate_waiting(struct aggregate *aggregate, const struct thread_state *state,
			   const struct stack *stack, uint64_t cost);
/* No switch was missed until now, but the next ones may be. */
void aggregate_sampling_pauses(struct aggregate *aggregate, uint64_t time);

/* A thread is alive. Returns whether, should it be off the CPU, its stack there is unknown. */
bool aggregate_thread_seen(struct aggregate *aggregate, const struct thread_state *state,
			   const char *name);
/* Ends the threads that have given no sign since `scan_time`, when the last scan began. */
void aggregate_end_unseen_threads(struct aggregate *aggregate, uint64_t scan_time);
/* After an exec, no open call can return. */
void aggregate_unwind_all(struct aggregate *aggregate, uint64_t time);

struct node_info aggregate_node(const struct aggregate *aggregate, uint32_t node);

/* Ends the interval, and fills in its times, nodes, threads and rows. */
void aggregate_close(struct aggregate *aggregate, uint64_t time, struct interval *interval);

#endif
