/* The sum of some consecutive intervals, by node and thread. All zeroes is empty. */
#ifndef HISTORY_TALLY_H
#define HISTORY_TALLY_H

#include "history/line_sums.h"
#include "history/node_index.h"
#include "model/blocker_sums.h"
#include "model/stall_log.h"

/* Past this many entries, new ones lose their thread. */
#define TALLY_MAX_ENTRIES 2000000

struct call_figures {
	struct call_counts counts;
	struct histogram latencies;
	VEC(struct counter_total) counters; /* as long as the highest one used needs */
	VEC(double) counter_estimates;	    /* in a profile: with the calls that were not counted */
};

/* A function's estimate rows. */
struct estimate_sum {
	/* `calls`, `error_calls`, `cpu_ns` and `length_ns` are of the intervals that have more than
	 * a bound. */
	double calls;
	double error_calls;
	uint64_t cpu_ns;
	uint64_t length_ns;
	double least_calls;  /* of the others */
	uint64_t all_cpu_ns; /* from here on, of both */
	uint64_t all_length_ns;
	uint64_t counted_calls;
	uint64_t observed_ns;
	uint64_t traced_ns;
};

struct tally_entry {
	uint32_t node;
	uint32_t thread;
	uint64_t cpu_ns;
	uint64_t wait_ns;
	uint64_t runqueue_ns;
	uint64_t kernel_ns;
	struct call_figures *calls; /* NULL if it was only sampled */
};

/* Of the intervals that began after STARTING_TIME. */
struct settled_vitals {
	uint64_t length_ns;
	struct vitals vitals;
};

struct tally {
	uint64_t start_ns;
	uint64_t length_ns;
	uint64_t intervals;
	struct vitals vitals;
	struct settled_vitals settled;
	uint32_t live_threads;
	VEC(struct tally_entry) entries;
	struct node_index places; /* in `entries`, plus one */
	id_list running;	  /* the entries that had open calls at the end */
	struct map concurrency;	  /* operator to struct concurrency */
	struct map estimates;	  /* function to struct estimate_sum */
	struct map evidence;	  /* function to struct evidence_sums */
	struct map process_cpu;	  /* process to nanoseconds */
	struct line_sums lines;
	slow_list slowest;
	struct stall_log stalls;
	struct blocker_sums blockers;
};

void tally_add(struct tally *tally, const struct interval *interval);
/* Moves the figures of some threads and processes to others. Both maps give a number plus one. */
void tally_fold(struct tally *tally, const struct map *threads, const struct map *processes);
/* Moves the figures of the paths that the interval retires, less their lines, to their heirs. */
void tally_follow_heirs(struct tally *tally, const struct interval *interval);
void tally_free(struct tally *tally);

void call_figures_add_counter(struct call_figures *into, size_t counter,
			      struct counter_total total);
void call_figures_add_counters(struct call_figures *into, const struct call_figures *from);
/* A counter's value for each call. There must be calls. */
double call_figures_counter_mean(const struct call_figures *figures, size_t counter);
/* Adds the counts and the latencies, but not the counters. */
void call_figures_add_row(struct call_figures *into, const struct interval *interval,
			  const struct call_row *row);
/* 0 if no call has finished. */
uint64_t call_figures_percentile(const struct call_figures *figures, unsigned percent);
/* Whether that is within a quarter of the percentile of all calls, however long the cut ones were.
 */
bool call_figures_know_percentile(const struct call_figures *figures, unsigned percent);
/* Whether calls have finished, and so few were cut that the finished ones can stand for all. */
bool finished_calls_are_typical(uint64_t finished, uint64_t cut);
void call_figures_destroy(struct call_figures *figures);

#endif
