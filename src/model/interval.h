/*
 * An interval: what happened between two instants, and the only thing that capture hands on.
 * It is never revised. It also introduces the functions, paths and threads that it is the first
 * to mention, so a series of intervals explains itself without the target.
 *
 * Times are nanoseconds since the run began, and all text is already safe to show. An interval
 * owns everything that it points to.
 */
#ifndef MODEL_INTERVAL_H
#define MODEL_INTERVAL_H

#include "base/histogram.h"
#include "model/evidence.h"
#include "model/stack.h"

#include <string.h>

/* A node is a call path. Node 0 is the empty path, and a parent always has a lower number. */
#define ROOT_NODE 0
/* Threads, processes and modules are numbered from 1. */
#define FIRST_PROCESS 1
/* Each process has one number for its threads past a limit. This is the first process's. */
#define OTHER_THREADS 0
#define SHARED_THREADS (1U << 30) /* plus its own number, for the other processes */
#define OTHER_THREADS_NAME "[other threads]"
/* The command of the stand-in, with PID 0, for a program's processes past a limit. */
#define OTHER_PROCESSES_FORMAT "[other %s processes]"

static inline uint32_t shared_thread_of(uint32_t process)
{
	return process <= FIRST_PROCESS ? OTHER_THREADS : SHARED_THREADS + process;
}

static inline bool thread_is_shared(uint32_t thread)
{
	return thread == OTHER_THREADS || thread >= SHARED_THREADS;
}

enum row_kind {
	KIND_FUNCTION,
	KIND_GROUP,
	KIND_SPLIT,
	KIND_THREAD,
	KIND_OTHER,
	KIND_PROCESS,
	KIND_PROGRAM,
};

/* Such a row is the top of a tree of its own, and is no function. */
static inline bool kind_owns_tree(enum row_kind kind)
{
	return kind == KIND_THREAD || kind == KIND_PROCESS || kind == KIND_PROGRAM;
}

/* By kind, and then NULL. */
extern const char *const row_kind_names[];

/* The languages that are no runtime's own. */
#define NATIVE_LANGUAGE "native"
#define JIT_LANGUAGE "jit"
#define KERNEL_LANGUAGE "kernel"
#define INLINE_LANGUAGE "inline"

struct process_info {
	uint32_t number;
	int32_t pid;
	int32_t parent; /* a PID; 0 if unknown */
	char *command;	/* its title, as ps shows it */
	char *program;	/* the name that it was executed by */
};

struct module_info {
	uint32_t number;
	char *name;
	char *path;	/* as its process sees it */
	char *build_id; /* in hexadecimal; NULL if it has none */
};

struct function_info {
	uint32_t id;
	enum row_kind kind;
	char *name;
	char *full_name; /* `full_name`, `module` and `symbol` may be NULL */
	char *module;
	char *symbol;
	uint64_t offset;
	id_list groups;	     /* the IDs of the groups that it is counted in */
	uint32_t phase;	     /* an index in the run's phases plus one, or 0 */
	uint32_t source;     /* of a split: the function that was split */
	char *language;	     /* NULL for NATIVE_LANGUAGE */
	char *runtime;	     /* as reports name the one that runs it; NULL if none does */
	bool is_own;	     /* the user's code, and no library's */
	bool is_interpreter; /* native code that runs another language, and is hidden by default */
	uint32_t module_number; /* 0 if it is in no file */
	char *file;		/* where it is defined; NULL and 0 if unknown */
	uint32_t line;
	string_list aliases; /* other names of the same code; a new description only appends */
};

static inline bool function_is_in(const struct function_info *info, const char *language)
{
	return strcmp(info->language ? info->language : NATIVE_LANGUAGE, language) == 0;
}

#define KERNEL_MODULE_NAME "[kernel]"
/* Stands for all the kernel's functions where it does not tell their addresses. */
#define HIDDEN_KERNEL_NAME "[kernel, names hidden]"
#define HIDDEN_KERNEL_REMEDY "set kernel.kptr_restrict to 1 or less, and give proftop CAP_SYSLOG"
/* The calls of inlined functions are numbered down from this, the outermost first. */
#define LAST_INLINED_CALL INT32_MAX

/*
 * An instruction that a sample or one of its callers was at, a function of the kernel, or the call
 * of an inlined function. The first two kinds are numbered from 1. An instruction is defined again
 * once its source is known.
 */
struct code_location {
	uint32_t number;
	uint32_t module_number; /* 0 if it is in no file */
	uint64_t offset;	/* of an instruction, in that file */
	uint32_t function;	/* whose source it comes from, which may be an inlined one */
	uint32_t inlined_at;	/* the location of that function's call, a higher number; or 0 */
	char *file;		/* NULL and 0 if unknown */
	uint32_t line;
};

/* A list of locations, from the innermost outwards. Chains are numbered from 1. */
struct call_chain {
	uint32_t number;
	uint32_t parent; /* the rest of the list, a lower number; or 0 */
	uint32_t location;
};

struct node_info {
	uint32_t parent;
	uint32_t function;
};

/* As tables keep it, where retired nodes leave gaps. */
struct numbered_node {
	uint32_t number;
	struct node_info info;
};

struct thread_info {
	uint32_t number;
	int32_t tid; /* 0 for the stand-in that holds the time of suspended fibers' open calls */
	char *name;
	uint32_t process;
	uint64_t started_ns; /* from when its time is under this number */
	uint64_t ended_ns;   /* 0 while it is alive */
	uint64_t ended_in;   /* only in a recording: the interval that told of its end */
};

enum change_kind {
	CHANGE_TRACED,
	CHANGE_PARKED,
	CHANGE_DROPPED, /* back to being sampled */
	CHANGE_SKIPPED, /* it cannot be traced */
	CHANGE_LOSS,	/* some of its calls were missed; its state stays */
};

struct function_change {
	uint32_t function;
	enum change_kind kind;
	uint64_t time;
	bool named;   /* the user asked for it */
	char *reason; /* may be NULL */
};

enum observation_method {
	METHOD_SAMPLES, /* no probes */
	METHOD_TIMED,	/* the entry and the exits of every call */
	METHOD_COUNTED, /* the entry of every call */
	METHOD_BURSTS,	/* probes for moments at a time */
};

/* By method, and then NULL. */
extern const char *const method_names[];

/*
 * How a function was observed in one interval. Only a function with a change has one. In other
 * intervals it stays as its last observation left it: observed throughout if that state is
 * CHANGE_TRACED, and otherwise not at all.
 */
struct observation {
	uint32_t function;
	enum observation_method method;
	uint64_t observed_ns; /* for how long, by that method */
	bool lossy;	      /* some calls were missed in that time */
	/* `named`, `state` and `reason` are as of the interval's end. */
	bool named;
	enum change_kind state; /* never CHANGE_LOSS */
	char *reason;		/* may be NULL */
	uint64_t lost_calls; /* of the missed calls, those whose records had no room in the ring */
};

/* No later interval mentions this node, or this function of a script. The other is 0. */
struct retired_row {
	uint32_t node;
	uint32_t heir; /* the node that takes its figures */
	uint32_t function;
};

/* A split value got a row of its own, or gave it up to a busier value. */
struct split_change {
	uint32_t function; /* the value's */
	bool has_row;
	uint64_t time;
};

/* A node's own time, without its children's. Totals are sums of these, so they always add up. */
struct time_row {
	uint32_t node;
	uint32_t thread;
	uint64_t cpu_ns;
	uint64_t wait_ns;
	uint64_t runqueue_ns; /* the part of wait_ns in which the thread was ready to run */
	uint64_t kernel_ns;   /* the part of cpu_ns that was spent in the kernel */
	uint64_t idle_ns;     /* the part of wait_ns that was spent waiting for work */
};

/* The kernel's count of a process's CPU time, which includes what probes cost. */
struct process_row {
	uint32_t process;
	uint64_t cpu_ns;
};

/* The part of a time row that was spent at one place. */
struct line_row {
	uint32_t node;
	uint32_t thread;
	struct code_place place;
	uint64_t cpu_ns;
	uint64_t wait_ns;
	uint64_t runqueue_ns;
};

/* A function's calls in the whole interval, by the bursts of the last few seconds. */
struct estimate_row {
	uint32_t function;
	uint64_t calls;
	uint64_t error_calls;	/* the half-width of its 95% interval */
	uint64_t counted_calls; /* those of them that are in call rows */
	uint64_t observed_ns;	/* in bursts, which its observation leaves out */
	uint64_t traced_ns;	/* with lasting probes, as its observation has it */
	bool is_lower_bound;	/* no estimate was possible */
};

/* One incident in which a thread was held up, however many calls were nested in it. */
struct stall {
	uint32_t thread;
	uint32_t node; /* the deepest that held most of it */
	uint64_t start_ns;
	uint64_t duration_ns;
	uint64_t cpu_ns;
	uint64_t runqueue_ns;
	bool is_estimated; /* samples gave its length, not probes */
};

/* A node's own time within one stall. Together these are that stall's tree. */
struct stall_time {
	uint32_t place; /* of the stall among the interval's */
	uint32_t node;
	uint64_t cpu_ns;
	uint64_t wait_ns;
	uint64_t runqueue_ns;
};

typedef VEC(struct stall_time) stall_time_list;

/* Time in which one path was blocked on a lock that another held, or on a disk. */
struct blocker_row {
	uint32_t waiter; /* both are nodes */
	uint32_t holder; /* ROOT_NODE if unknown */
	uint64_t wait_ns;
	uint64_t lock; /* its address, if the holder is unknown; otherwise 0 */
	bool is_disk;
};

typedef VEC(struct blocker_row) blocker_list;

enum waited_kind {
	WAITED_OTHER,
	WAITED_FILE,
	WAITED_SOCKET,
	WAITED_PIPE,
	WAITED_POLL,
	WAITED_CHILD,
	WAITED_SLEEP,
	WAITED_LOCK,
	WAITED_THREAD,
	WAITED_PAGE,
};

/* By kind, and then NULL. */
extern const char *const waited_kind_names[];

/* The part of a time row that was spent on one file, socket or the like. */
struct wait_row {
	uint32_t node;
	uint32_t thread;
	enum waited_kind kind;
	int32_t peer_pid; /* of the local process at the other end, or 0 */
	char *object;	  /* a path or an address; may be NULL */
	uint64_t cpu_ns;
	uint64_t wait_ns;
};

/* Time in one path's waits, other than for locks, which another path ended. */
struct waker_row {
	uint32_t waiter; /* both are nodes */
	uint32_t waker;	 /* ROOT_NODE if unknown */
	uint64_t wait_ns;
};

/* One step of a circle of threads that each wait for a lock which the next holds. */
struct deadlock_row {
	uint32_t node;
	uint32_t thread;
	uint32_t holding_thread;
	uint64_t lock;
};

struct call_counts {
	uint64_t calls; /* that began */
	uint64_t finished;
	uint64_t unwound;
	uint64_t cut;
	uint64_t slow;
	uint64_t running;	/* at the end; does not add up over time */
	uint64_t measured_ns;	/* with a call open, children included */
	uint64_t subtracted_ns; /* probe cost taken from the node's own time */
	/* `latency_ns`, `min_ns` and `max_ns` are over the finished calls. */
	uint64_t latency_ns;
	uint64_t min_ns;
	uint64_t max_ns;
	uint64_t weighed_calls; /* those that bursts saw as a fair sample of all */
	uint64_t unseen_calls;	/* that they stand for, beyond themselves */
	/* Over the finished calls: the square of how many each stands for, less one. */
	uint64_t weight_squares;
};

/* How many calls those that began stand for. With bursts, that is good only for shares. */
static inline double call_counts_weight(const struct call_counts *counts)
{
	return (double)counts->calls + (double)counts->unseen_calls;
}

/* A stretch of the interval's `histograms`. */
struct packed_histogram {
	uint32_t at;
	uint32_t size;
};

struct call_row {
	uint32_t node;
	uint32_t thread;
	struct call_counts counts;
	struct packed_histogram histogram; /* a burst's call is in it as often as it stands for */
};

struct counter_total {
	uint64_t sum;
	uint64_t errors;
	uint64_t unseen_sum; /* of the unseen_calls */
};

struct counter_row {
	uint32_t node;
	uint32_t thread;
	uint32_t counter;
	struct counter_total total;
};

/* Calls that have ended: [0] alone in their operator, and [1] with another thread in it. */
struct concurrency {
	uint64_t calls[2];
	uint64_t total_ns[2];
};

struct concurrency_row {
	uint32_t operator_id;
	struct concurrency concurrency;
};

struct callee {
	uint32_t function;
	uint64_t calls; /* 0 if the time comes from samples */
	uint64_t total_ns;
};

typedef VEC(struct callee) callee_list;

struct slow_call {
	uint32_t node;
	uint32_t function;
	int32_t tid;
	uint64_t start_ns;
	uint64_t duration_ns;
	uint64_t wait_ns;
	uint64_t subtracted_ns; /* from the time that it really took */
	callee_list callees;	/* longest first */
};

/* Longest first. It owns its calls' callees. */
typedef VEC(struct slow_call) slow_list;

/* No one function may fill a list, or an event loop's sleeps would crowd out all else. */
struct slow_limits {
	size_t calls;
	size_t calls_per_function;
};

/* The duration that a call of this function must exceed to get in. */
uint64_t slow_list_floor(const slow_list *list, uint32_t function, struct slow_limits limits);
/* Copies the call in, if it is long enough. */
void slow_list_offer(slow_list *list, const struct slow_call *call, struct slow_limits limits);
void slow_list_free(slow_list *list);

/* Intervals hold no single calls but the slowest. These are for --format trace. */
struct finished_call {
	uint32_t function;
	uint32_t tid;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t net_ns; /* less the probes' cost */
	uint64_t fiber;	 /* its stack's identity; 0 for the thread's own, or if unknown */
	uint32_t pid;	 /* 0 in a recording, which has only the thread */
};

typedef VEC(struct finished_call) finished_list;

/* At first proftop reads its target's files. Its own CPU time is held to the budget after this. */
#define STARTING_TIME 2000000000ULL

/* About the run as a whole. */
struct vitals {
	uint64_t events;
	uint64_t lost_events;
	uint64_t cpu_ns;
	uint64_t overhead_ns;  /* the worst-hit thread's overhead, as that share of the interval */
	uint64_t life_ns;      /* for how long threads were alive, summed over them */
	uint64_t suspended_ns; /* the time of open calls whose fibers were on no thread */
	uint64_t paid_ns;      /* all that proftop cost the target and its forked children */
	uint64_t children_cpu_ns; /* of those children, while they could have inherited probes */
	uint64_t own_cpu_ns;	  /* proftop's */
};

/* Each list is described in tables.c. */
struct interval {
	uint64_t start_ns;
	uint64_t length_ns;
	struct vitals vitals;
	uint32_t live_threads;
	VEC(struct process_info) processes;  /* new or renamed */
	VEC(struct module_info) modules;     /* new */
	VEC(struct function_info) functions; /* new or renamed */
	VEC(struct node_info) nodes;	     /* new, numbered on from the last */
	VEC(struct thread_info) threads;     /* new, renamed or ended */
	VEC(struct function_change) changes;
	VEC(struct time_row) times;
	VEC(struct process_row) process_times;
	VEC(struct call_row) calls;
	VEC(struct counter_row) counters;
	VEC(struct concurrency_row) concurrency;
	slow_list slowest;
	byte_list histograms;
	VEC(struct observation) observations; /* see model/observer.h */
	VEC(struct code_location) locations;  /* new or resolved */
	VEC(struct call_chain) chains;	      /* new */
	VEC(struct split_change) split_changes;
	VEC(struct retired_row) retired;
	VEC(struct line_row) lines;
	VEC(struct estimate_row) estimates;
	evidence_list evidence;
	VEC(struct stall) stalls; /* that ended */
	stall_time_list stall_times;
	blocker_list blockers;
	VEC(struct wait_row) waits;
	VEC(struct waker_row) wakers;
	VEC(struct deadlock_row) deadlocks;
};

void interval_destroy(struct interval *interval);
struct interval *interval_copy(const struct interval *interval);
/* Adds the row's latencies to a histogram. False if they are damaged. */
bool interval_read_histogram(const struct interval *interval, const struct call_row *row,
			     struct histogram *into);
struct function_info function_info_copy(const struct function_info *info);
void function_info_free(struct function_info *info);
/* Adds everything, `running` too: that is right across nodes and threads, but not across time. */
void call_counts_add(struct call_counts *into, const struct call_counts *from);
/* Of one call, which stands for so many more. A negative value is an error. */
struct counter_total counter_total_of(int64_t value, uint64_t unseen_calls);
void counter_total_add(struct counter_total *into, struct counter_total from);
void concurrency_add(struct concurrency *into, const struct concurrency *from);
void vitals_add(struct vitals *into, const struct vitals *from);

#endif
