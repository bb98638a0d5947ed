/*
 * Probe events and stack samples in, intervals out. No clock and no I/O.
 *
 * Every event carries the scheduler's counts for its thread, so the time between two events is
 * known exactly, and so is how much of it was on a CPU, in the run queue and blocked (ledger.h).
 * That span belongs to the innermost traced call that is open, or to the thread itself. Samples
 * only decide how such time is shared with the untraced functions below. So a thread's rows add
 * up to its life, a traced node's total is what its probes measured, and no stack, however
 * broken, can count time twice.
 *
 * Open calls are found by their frame's address, and parents by unwinding. Which thread an event
 * came from says nothing about nesting, because fibers and goroutines move between threads.
 *
 * Each thread's events must come in order. Times count from the start of the run.
 */
#ifndef AGGREGATE_AGGREGATE_H
#define AGGREGATE_AGGREGATE_H

#include "aggregate/ledger.h"
#include "aggregate/wait_cause.h"
#include "base/map.h"
#include "model/interval.h"
#include "model/stack.h"
#include "model/value.h"

struct aggregate_limits {
	uint32_t nodes;		/* alive at once; see paths.h */
	uint32_t depth;		/* deeper frames go under [deeper calls] */
	uint32_t threads;	/* alive at once; later ones share one number */
	uint32_t brief_threads; /* later new threads share it too, until they have lived a while */
	uint32_t open_calls;	/* see aggregate_is_full() */
};

#define AGGREGATE_LIMITS                                   \
	((struct aggregate_limits){ .nodes = 400000,       \
				    .depth = 512,          \
				    .threads = 20000,      \
				    .brief_threads = 1000, \
				    .open_calls = 1000000 })

/* An interpreter's own, which a script's slow calls do not list as callees. All zeroes is none. */
struct hidden_functions {
	bool (*has)(const void *context, uint32_t function);
	const void *context;
};

struct aggregate_options {
	struct aggregate_limits limits;
	uint64_t slow_ns;
	finished_list *sink; /* if set, every call but a cut one is appended as it ends */
	struct hidden_functions hidden;
};

struct probe_hit {
	struct thread_state at;
	uint32_t cost_before; /* the probe's own cost on each side of its timestamp */
	uint32_t cost_after;
};

/* The first two say what an entry at the very frame of an open call of this function means. */
enum call_flag {
	CALL_LOOPS = 1 << 0,	   /* of the same function: it went round a loop */
	CALL_TAIL_CALLS = 1 << 1,  /* it made a tail call. With neither, the open call is dead. */
	CALL_LACKS_EXITS = 1 << 2, /* so its calls may end unseen; see aggregate_exits_changed() */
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
	const struct call_arguments *arguments; /* NULL if they were not read */
	uint32_t split;		   /* the ID of this call's split row, or NO_FUNCTION */
	uint64_t *split_weight_ns; /* if set, the call's length is added to it at its end */
	bool is_only_counted;	   /* no exit has a probe, so the call does not stay open */
	bool has_unknown_exits;	   /* so none could have one, and the call counts as cut */
	bool is_loose; /* it is timed, but samples give its row's time; see loose_calls.h */
	uint64_t task; /* of a loose call that can be suspended: its outermost frame */
};

/* A call that a burst has seen. It never counts as open, so its time comes from samples. */
struct burst_call {
	uint32_t node;
	uint32_t split; /* as in struct call_entry */
	uint64_t start_ns;
	const struct call_role *role;
	const struct call_arguments *arguments;
	bool is_counted_already; /* by a lasting probe */
	bool is_cut;
	/* How many calls it stands for, in the counts and among the latencies. Either may be 0. */
	uint64_t counted_weight;
	uint64_t timed_weight;
	/* `end_ns`, `latency_ns` and `result` are for one that was timed. */
	uint64_t end_ns;
	uint64_t latency_ns;
	uint64_t result;
};

struct aggregate;

struct aggregate *aggregate_create(const struct aggregate_options *options);
void aggregate_destroy(struct aggregate *aggregate);

bool aggregate_is_open(const struct aggregate *aggregate, uint32_t pid, const struct frame *frame);
/*
 * Whether a call of the frame's function is open at its address. If so, it fills in the return
 * address, and whether a throw or longjmp has begun inside that call.
 */
bool aggregate_find_call(const struct aggregate *aggregate, uint32_t pid, struct frame *frame,
			 bool *is_thrown_at);

/* Whether so many calls are open that the caller should abandon them. */
bool aggregate_is_full(const struct aggregate *aggregate);

/* Returns the node of the call. */
uint32_t aggregate_enter(struct aggregate *aggregate, const struct probe_hit *hit,
			 const struct call_entry *entry);
/*
 * The node's function can leave by a jump to `callee`, or to anywhere for UNKNOWN_CODE, and samples
 * would then put the callee beside it. The note is a path through TAIL_CALLS that has no figures.
 */
void aggregate_note_tail_calls(struct aggregate *aggregate, uint32_t node, uint32_t callee);
/* For an entry that a burst has seen. Returns the node of the call, and counts nothing yet. */
uint32_t aggregate_locate(struct aggregate *aggregate, const struct probe_hit *hit,
			  const struct stack *stack);
/* Both do nothing if the thread has ended. */
void aggregate_add_burst_call(struct aggregate *aggregate, uint32_t tid,
			      const struct burst_call *call);
void aggregate_add_evidence(struct aggregate *aggregate, uint32_t tid, const evidence_list *rows);
/*
 * Ends the calls at this frame, as cut if there is no result. Returns the outermost one's
 * function, or NO_FUNCTION.
 */
uint32_t aggregate_exit(struct aggregate *aggregate, const struct probe_hit *hit,
			const struct frame *frame, const uint64_t *result);
/* The same for a script's call, loose or not. One that has raised counts as unwound. */
uint32_t aggregate_exit_script(struct aggregate *aggregate, const struct probe_hit *hit,
			       uint64_t frame, bool has_raised);
/* A script's call has been found to be over, and counts as unwound. */
void aggregate_drop_call(struct aggregate *aggregate, uint32_t pid, uint64_t frame, uint64_t time);
/* A sample of a loose call, for the list of slow calls. NO_FUNCTION is the call's own time. */
void aggregate_sample_loose(struct aggregate *aggregate, uint32_t pid, uint64_t frame,
			    struct callee callee, bool is_wait);
/* A loose call has been suspended for this long, in these frames below its own. */
void aggregate_suspend_loose(struct aggregate *aggregate, uint32_t pid, uint64_t frame,
			     const struct stack *inside, uint64_t ns);
/* The length of the call that has just returned, with the probes' cost and without. */
uint64_t aggregate_last_length(const struct aggregate *aggregate);
uint64_t aggregate_last_latency(const struct aggregate *aggregate);
/* A throw or longjmp begins. The calls that turn out not to survive it end at this time. */
void aggregate_throw(struct aggregate *aggregate, const struct thread_state *state,
		     const struct stack *stack);
/* A hit that means nothing, but whose cost is still subtracted. */
void aggregate_stray_hit(struct aggregate *aggregate, const struct probe_hit *hit);
/*
 * The exits of these functions' open calls will not be seen, so stop timing them. NULL means
 * all. The function of each call is appended to `abandoned`, unless that is NULL.
 */
void aggregate_abandon(struct aggregate *aggregate, const id_list *functions, uint64_t time,
		       id_list *abandoned);
/* The same, but they count as cut, so that those which did end are not taken for all. */
void aggregate_cut(struct aggregate *aggregate, const id_list *functions, uint64_t time);

/*
 * These functions' exits have changed, so an open call that is inside a tail callee may end
 * unseen. If it does, it counts as cut.
 */
void aggregate_exits_changed(struct aggregate *aggregate, const id_list *functions);

/*
 * Samples. Both return the node that the thread is in. `weight` is the time that the sample stands
 * for: on the CPU, or blocked in waits other than this one. An empty stack is a sample that failed.
 */
uint32_t aggregate_running(struct aggregate *aggregate, const struct thread_state *state,
			   const struct stack *stack, uint64_t weight);
uint32_t aggregate_blocked(struct aggregate *aggregate, const struct thread_state *state,
			   const struct stack *stack, uint64_t weight);
/* Follows aggregate_running(), whose weight left this out: probes have slowed the thread by it. */
void aggregate_note_slowing(struct aggregate *aggregate, uint32_t tid, uint64_t ns);
/* Follows aggregate_running(), if the thread was in epoll_wait or its like. */
void aggregate_note_poll(struct aggregate *aggregate, uint32_t tid);
/* Follows aggregate_running(), if the thread was in read, write or their like. */
void aggregate_note_io(struct aggregate *aggregate, uint32_t tid);
/*
 * A thread that hits a probe while others are being placed or removed waits for its memory's lock.
 * So a few short waits just after this time are not taken for an event loop's, which would end a
 * stall.
 */
void aggregate_expect_probe_change(struct aggregate *aggregate, uint64_t time);
/* Follows aggregate_blocked(), unless that sample failed. */
void aggregate_explain_wait(struct aggregate *aggregate, uint32_t tid, struct wait_cause cause);
/* Before a scan ends: asks who holds each mutex that a thread waits for. */
void aggregate_find_holders(struct aggregate *aggregate, holder_finder *find, void *context);

/*
 * With no name it has its parent's, as after a fork. A process that is not announced is added with
 * its first event, and named after that thread.
 */
void aggregate_process_starts(struct aggregate *aggregate, uint32_t pid, uint32_t parent,
			      const char *name);
void aggregate_set_title(struct aggregate *aggregate, uint32_t pid, const char *title);
/* It has exited, or is no longer profiled. */
void aggregate_process_ends(struct aggregate *aggregate, uint32_t pid, uint64_t time);
bool aggregate_process_has_threads(const struct aggregate *aggregate, uint32_t pid);
/* Since it was first seen. */
uint64_t aggregate_process_cpu_time(const struct aggregate *aggregate, uint32_t pid);

void aggregate_thread_starts(struct aggregate *aggregate, const struct thread_state *state,
			     const char *name);
void aggregate_thread_seen(struct aggregate *aggregate, const struct thread_state *state,
			   const char *name);
void aggregate_thread_exits(struct aggregate *aggregate, const struct thread_state *state,
			    const char *name);
/* The state's CPU time is what the kernel took to end the thread, after its exit. */
void aggregate_thread_freed(struct aggregate *aggregate, const struct thread_state *state);
/* No open call of its process can return now, and no other thread is left. */
void aggregate_exec(struct aggregate *aggregate, const struct thread_state *state,
		    const char *name);
/*
 * Every thread that had run since the last scan has been seen since `began`. A thread that two
 * full scans in a row have not seen is taken to have ended.
 */
void aggregate_scan_ends(struct aggregate *aggregate, uint64_t began, bool is_full);

/* That of all threads since the start, by the kernel's count. */
uint64_t aggregate_cpu_time(const struct aggregate *aggregate);
/* Appends the IDs of those that are alive. */
void aggregate_list_threads(const struct aggregate *aggregate, id_list *tids);
struct node_info aggregate_node(const struct aggregate *aggregate, uint32_t node);

/* Has cold paths retired at the end of this interval, if any are old enough. */
void aggregate_ask_for_room(struct aggregate *aggregate);
/* Puts 1 in the map for each function that is on a path. */
void aggregate_put_functions(const struct aggregate *aggregate, struct map *functions);
/* Whether new paths must earn their places just now. */
bool aggregate_is_short_of_paths(const struct aggregate *aggregate);
/* The open interval is the last, so it must have the stalls that are still going on. */
void aggregate_expect_end(struct aggregate *aggregate);
/* Ends the interval, no earlier than its last event, and fills in its rows and their subjects. */
void aggregate_close(struct aggregate *aggregate, uint64_t time, struct interval *interval);

#endif
