/*
 * A window of the history, worked out for showing: the call tree, the operators, the phases and
 * the slowest calls. A profile is a snapshot, and borrows only the history's catalog and run.
 */
#ifndef VIEW_PROFILE_H
#define VIEW_PROFILE_H

#include "history/history.h"

#define TREND_LENGTH 12

enum window_kind {
	WINDOW_RECENT,
	WINDOW_ALL,
	WINDOW_INTERVAL,
	WINDOW_KINDS
};

struct window {
	enum window_kind kind;
	uint64_t end; /* the number after its last interval; 0 follows the newest */
};

/* Which time rows are sized by. */
enum sizing {
	SIZE_BY_WALL,
	SIZE_BY_CPU,
	SIZE_BY_WAIT,
	SIZINGS
};

extern const char *const sizing_names[SIZINGS];

/* What gets a tree of its own. */
enum grouping {
	ALL_MERGED,
	BY_PROGRAM,
	BY_PROCESS,
	BY_THREAD,
	GROUPINGS
};

extern const char *const grouping_names[GROUPINGS];

/* The kinds of frame that are hidden unless they are asked for; see frames.h. */
enum extra_frames {
	FRAMES_KERNEL = 1 << 0,
	FRAMES_INLINE = 1 << 1,
	FRAMES_INTERPRETER = 1 << 2,
};

#define FRAME_KINDS 3

/* The parts of a profile. build/build.c has the order in which they are built. */
enum profile_part {
	PART_BURSTS = 1 << 0,
	PART_TREE = 1 << 1, /* with each row's times and counted calls */
	PART_TEAMS = 1 << 2,
	PART_ESTIMATES = 1 << 3,
	PART_OPERATORS = 1 << 4,
	PART_FINAL_CALLS = 1 << 5, /* the tree's rows have their descendants' counters too */
	PART_LINES = 1 << 6,
	PART_NAMED = 1 << 7,
	PART_HOLDUPS = 1 << 8,
	PART_PHASES = 1 << 9,
	PART_PER_CALLER = 1 << 10,
};

struct profile_options {
	unsigned parts; /* those that are wanted, besides what they rest on; 0 is all */
	struct window window;
	enum grouping grouping;
	uint32_t process;      /* the number of the only one to show, or 0; not in a comparison */
	bool with_all_samples; /* of that process; otherwise it has only enough for the trends */
	unsigned frames;       /* enum extra_frames */
	bool groups_idle_threads;
	bool with_trends;
	enum sizing time;
	const struct basis *basis; /* for the earlier run of a comparison; otherwise NULL */
};

struct latency {
	double ns; /* NAN if there is no figure */
	bool is_upper_bound;
};

struct calls_ratio {
	double calls; /* 0 if it is unknown */
	bool is_estimate;
};

struct row {
	uint64_t key; /* names the same row in every profile of a run */
	uint32_t parent;
	uint32_t node;	      /* in the tree: its path; ROOT_NODE if it has none of its own */
	uint32_t first_child; /* in the table's `children` */
	uint32_t child_count;
	uint32_t sorted_by; /* the ordering that its children are in */
	uint32_t tie_rank;  /* among its siblings, once they have been sorted */
	enum row_kind kind;
	int32_t tid;				/* 0 unless threads are apart */
	int32_t pid;				/* 0 unless they or processes are */
	const struct function_record *function; /* NULL for a row that is no function or operator */
	char *label;				/* the name of such a row */
	uint64_t cpu_ns;			/* with its children's */
	uint64_t wait_ns;
	uint64_t runqueue_ns;  /* a part of wait_ns */
	uint64_t kernel_ns;    /* a part of cpu_ns */
	uint64_t suspended_ns; /* the part of wait_ns that was on no thread; only in the tree */
	uint64_t self_ns;
	uint64_t self_cpu_ns;
	uint64_t team_ns; /* the CPU time that a pool's workers spent on its work, on other threads
			   */
	uint64_t spin_ns; /* what its own threads and those workers spent spinning */
	uint64_t measured_ns; /* by its own probes */
	uint64_t covered_ns;  /* by its own or its descendants' */
	uint64_t subtracted_ns;
	uint64_t missing_ns; /* time in other rows that may be its own; see missing_time.h */
	struct tracing tracing;
	struct call_estimate estimate; /* its calls in the whole window */
	/* In the tree: for each call of its nearest own caller that has a count. */
	struct calls_ratio per_caller;
	double recursive_ns; /* time that is in the lengths of its calls twice or more; NAN if
				unknown */
	struct latency earlier_p99; /* from a longer window, if this one has too few calls; or 0 */
	struct call_figures *calls; /* NULL if it has neither calls nor counters */
	struct concurrency *concurrency;
	const struct row *baseline; /* the same row in the earlier run, or NULL */
	uint64_t idle_wait_ns;	    /* the part of wait_ns that a comparison leaves out */
	double variance; /* in a comparison: of its time per unit, judged by the batches */
	enum coverage counter_coverage; /* the worst of the functions that fed its counters */
	bool has_rough_counters;	/* they are good only as a part of its function's */
	bool is_idle_group;
	bool has_callees;
	bool shares_calls;    /* inlined callers divide its path, so its calls are not known */
	bool has_named_calls; /* here or below */
};

/* A tree of rows. Row 0 is the root, which is not shown, and a parent comes before its children. */
struct table {
	VEC(struct row) rows;
	struct map by_key;
	uint32_t *children;
	/* The last ordering asked for, and a number for it that rows can compare. */
	const struct measure *sort_measure;
	uint32_t sort_counter;
	bool sort_inverted;
	uint32_t sort_number;
	bool keeps_chains;	       /* its rows are never folded */
	float (*trends)[TREND_LENGTH]; /* by row: threads in it, oldest first; < 0 is no data */
};

/* The part of a row's own time that samples found at one place in the code. */
struct row_part {
	uint32_t row; /* in the tree */
	struct code_place place;
	uint64_t cpu_ns;
	uint64_t wait_ns;
	uint64_t runqueue_ns;
};

/* A process that had time in the window, or a stand-in for many if its PID is 0. */
struct process_figures {
	uint32_t number;
	int32_t pid;
	char *command;	       /* its latest title */
	uint32_t live_threads; /* at the window's end */
	/* `cpu_ns`, `wait_ns` and `runqueue_ns` are summed over its threads. */
	uint64_t cpu_ns;
	uint64_t wait_ns;
	uint64_t runqueue_ns;
};

typedef VEC(struct process_figures) process_figures_list;

/* The stretch of the run that a profile covers. */
struct profile_span {
	uint64_t first; /* its intervals */
	uint64_t end;
	bool is_since_reset; /* it covers older intervals too, which are no longer kept */
	uint64_t start_ns;
	uint64_t elapsed_ns;
	struct vitals vitals;
	struct settled_vitals settled;
	uint32_t live_threads;
};

struct profile_processes {
	process_figures_list all;    /* even if it shows only one; in order of number */
	struct process_figures only; /* its number is 0 if it shows all */
	uint32_t live;
	struct map cpu;		/* a process's number to the kernel's count */
	struct columns samples; /* of the only one; see profile_sample() */
	bool has_all_samples;	/* see with_all_samples */
};

/* What bursts have shown, by function. */
struct profile_bursts {
	struct map estimates;	   /* to struct estimate_sum */
	struct map evidence;	   /* to struct evidence_sums */
	struct map function_calls; /* private to build/estimates.c */
};

struct shown_node {
	uint32_t node;
	uint32_t shown;
};

/* How rows lie on paths and on places in the code; see frames.h. */
struct profile_places {
	VEC(struct shown_node) shown_nodes; /* in order; empty unless frames are folded away */
	struct map untimed_splits; /* the functions whose values have rows for calls, but no time */
	VEC(struct row_part) parts;
	struct map parts_by_operator; /* to an id_list of places in those */
};

/* How functions were traced. */
struct profile_probes {
	uint32_t traced_functions; /* `traced_functions` and `parked_functions` at the end */
	uint32_t parked_functions;
	/* The functions that the user named and that have neither time nor calls. */
	uint32_t absent_functions;
	const struct function_record *first_absent;
	bool counters_are_partial; /* a named function was untraced for some of the window */
};

struct profile_holdups {
	slow_list slowest;
	uint64_t shared_slow_calls; /* of the rows that share their calls */
	struct stall_log stalls;
	/* `lock_waits` and `main_lock_waits` are in the order to show them. */
	blocker_list lock_waits;
	blocker_list main_lock_waits; /* without the small ones, and with fewer paths of holders */
};

struct profile {
	const struct history *history;
	enum sizing time;
	enum grouping grouping;
	unsigned frames; /* enum extra_frames */
	struct profile_span span;

	struct profile_processes processes;
	struct profile_bursts bursts;
	struct profile_places places;
	struct profile_probes probes;
	struct profile_holdups holdups;
	struct table tree;
	uint64_t idle_ns;	/* the size of the idle threads' row */
	bool has_teams;		/* a thread pool is in use */
	bool has_repeats;	/* a row has several calls for each of its caller's */
	struct table operators; /* one level */
	/* Those that the user named, if any. Their self time includes unnamed callees'. */
	struct table named;
	uint64_t *phase_ns; /* by the run's phases */

	/* `baseline`, `units` and `batches` are for a comparison. */
	const struct profile *baseline; /* otherwise NULL */
	double units;			/* what its time is divided by; see basis.h */
	uint32_t batches;		/* into how many runs of intervals it was divided */
};

/* A window that has stopped following the newest interval loses those that the history drops. */
bool window_is_kept(const struct history *history, struct window window);

struct profile *profile_build(const struct history *history, const struct profile_options *options);
/* Of intervals that the caller has summed, which the history need not keep. It has no samples. */
struct profile *profile_of_tally(const struct history *history, const struct tally *tally,
				 const struct profile_options *options);
void profile_destroy(struct profile *profile);

/* How a function or operator was traced in the window. */
struct tracing profile_tracing(const struct profile *profile, uint32_t id);
/* A copy of the function's row among the operators, or an empty row for it. It owns nothing. */
struct row profile_named_row(const struct profile *profile, const struct function_record *function);
double profile_cpu_percent(const struct profile *profile);
/* The cost to the worst-hit thread. */
double profile_overhead_percent(const struct profile *profile);
/* The cost to the whole target, with proftop's own CPU; NAN if it was not measured. */
double profile_target_overhead_percent(const struct profile *profile);
/* The larger of the costs to the worst-hit thread and to the whole target. */
double profile_shown_overhead_percent(const struct profile *profile);
/* For how much of the window a row's thread was alive; NO_DATA if it is not one real thread. */
uint64_t profile_thread_life(const struct profile *profile, const struct row *row);
uint64_t profile_phase_total(const struct profile *profile);
uint64_t profile_slow_calls(const struct profile *profile);
/* Whether a function with slow calls may have had more while it was not traced. */
bool profile_slow_calls_are_partial(const struct profile *profile);
/* As history_sample() and history_typical_sample(), but of the processes that it shows. */
uint64_t profile_sample(const struct profile *profile, uint32_t operator_id, uint32_t measure,
			uint64_t row);
uint64_t profile_typical_sample(const struct profile *profile, uint32_t operator_id,
				uint32_t measure, uint64_t row);
/* The first interval of the window that the sample columns still hold. */
uint64_t profile_first_sample(const struct profile *profile);
/*
 * One of an operator's columns over the window, in at most `room` steps, and returns how many.
 * A step is the highest p99, or else the sum per second; negative where there is no data.
 */
size_t profile_trend(const struct profile *profile, uint32_t operator_id, uint32_t measure,
		     float *values, size_t room);

/* The tree upside down from one operator. The caller calls table_free(). */
void profile_callers(const struct profile *profile, uint32_t operator_id, struct table *callers);

/* The row with this key; added under `parent` if there is none. Adding moves the rows. */
uint32_t table_find_or_add(struct table *table, uint64_t key, uint32_t parent,
			   const struct function_record *function);
/* The same for a row of the tree that has no path of its own: its key is made up. */
uint32_t table_find_or_add_child(struct table *table, uint32_t parent,
				 const struct function_record *function);
/* Call once all rows are in. */
void table_link(struct table *table);
/* NULL if there is none. */
const struct row *table_find(const struct table *table, uint64_t key);
void table_free(struct table *table);

struct call_figures *row_calls(struct row *row);
void row_add_calls(struct row *row, const struct call_figures *from);
void row_add_counters(struct row *row, const struct row *from);

static inline bool profile_has_named(const struct profile *profile)
{
	return profile->named.rows.count > 1;
}

static inline uint64_t row_total(const struct row *row)
{
	return row->cpu_ns + row->wait_ns;
}

static inline uint64_t time_of_kind(enum sizing kind, uint64_t cpu_ns, uint64_t wait_ns)
{
	return (kind == SIZE_BY_WAIT ? 0 : cpu_ns) + (kind == SIZE_BY_CPU ? 0 : wait_ns);
}

/* These three are in the profile's kind of time. */
static inline uint64_t row_size(const struct row *row, const struct profile *profile)
{
	return time_of_kind(profile->time, row->cpu_ns, row->wait_ns);
}

static inline uint64_t row_self_size(const struct row *row, const struct profile *profile)
{
	return time_of_kind(profile->time, row->self_cpu_ns, row->self_ns - row->self_cpu_ns);
}

static inline uint64_t row_compared_size(const struct row *row, const struct profile *profile)
{
	return time_of_kind(profile->time, row->cpu_ns, row->wait_ns - row->idle_wait_ns);
}

/* In the tree, the upper half of a row's key says whose tree it is in. */
enum {
	MERGED_TREE,
	IDLE_TREE,
	FIRST_OWN_TREE /* plus its owner's number */
};

/* Added for the second tree of a process or a program, which its idle threads are in. */
#define IDLE_PART (1U << 31)

/* The number of the thread or process whose tree a row is in, where those are apart. */
static inline uint32_t row_owner(const struct row *row)
{
	return ((uint32_t)(row->key >> 32) & ~IDLE_PART) - FIRST_OWN_TREE;
}

/* The ID that goes with the name of a thread's or a process's own row; otherwise 0. */
static inline int32_t row_shown_id(const struct row *row)
{
	if (row->kind == KIND_PROCESS)
		return row->pid;
	return row->kind == KIND_THREAD ? row->tid : 0;
}

/* Of a row of the tree. */
static inline uint32_t row_node(const struct row *row)
{
	return row->node;
}

static inline const char *row_name(const struct row *row)
{
	return row->function ? row->function->info.name : row->label;
}

/* Whether it has call counts, even if they are zero. */
bool row_was_traced(const struct row *row);
/* How much of the window its call figures rest on. */
enum coverage row_coverage(const struct row *row, const struct profile *profile);
/* All zeroes for a row without calls. */
const struct call_counts *row_counts(const struct row *row);
struct counter_total row_counter(const struct row *row, size_t counter);
/* With the calls that were not counted, or at least that much where its coverage is little. */
double row_counter_estimate(const struct row *row, size_t counter);
/* 0 if no call has finished. */
uint64_t row_percentile(const struct row *row, unsigned percent);
bool row_is_exact(const struct row *row, const struct profile *profile);

#endif
