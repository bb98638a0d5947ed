/*
 * Everything known about a run: the newest intervals, the sum of all of them since the last
 * reset, and the sample columns. No clock and no I/O, so a recording fills it as a live run does.
 * One thread owns it. Another may read `catalog`, `first` and the sample columns under its lock.
 */
#ifndef HISTORY_HISTORY_H
#define HISTORY_HISTORY_H

#include <pthread.h>

#include "history/catalog.h"
#include "history/columns.h"
#include "history/ended_threads.h"
#include "history/packed.h"
#include "history/retired.h"
#include "history/source_index.h"
#include "history/tally.h"
#include "model/observer.h"

#define RECENT_WINDOW_NS 10000000000ULL

struct run_info {
	int32_t pid;
	char *command;
	char *program; /* the main module's name */
	char *host;
	uint64_t started_unix_ns;
	uint64_t slow_ns;
	uint64_t cpu_hz;   /* nominal; 0 if unknown */
	uint64_t capacity; /* of the sample columns */
	string_list counters;
	string_list phases;
	bool lacks_runqueue; /* time in the run queue was not measured */
	/* As in format 1: threads' lives, processes and the whole target's cost were not measured.
	 */
	bool lacks_ledger;
	/*
	 * As in formats 1 and 2: bursts left only estimates, and a quiet target's cost was a share
	 * of its CPU time.
	 */
	bool lacks_evidence;
};

struct run_info run_info_copy(const struct run_info *run);
void run_info_free(struct run_info *run);

struct history {
	struct run_info run;
	struct catalog catalog;
	struct source_index sources;
	struct tally since_reset;
	struct columns columns;
	struct map first_rows; /* operator to the row in which it appeared, plus one */
	/* Intervals are numbered as the columns' rows are. These are [first, columns.end_row). */
	struct packed_interval **intervals;
	size_t room;
	size_t bytes; /* of the intervals */
	/* Past this the oldest are dropped early, but never the recent window's. 0 is no limit. */
	size_t max_bytes;
	bool has_hit_max_bytes; /* when the last one was dropped */
	uint64_t first;
	struct ended_threads ended_threads;
	retired_list retired;
	struct observer observer; /* for intervals that come with changes but no observations */
	/* NULL unless it is being compared. The history only holds it, and destroys it at the end.
	 */
	struct baseline *baseline;
	void (*destroy_baseline)(struct baseline *baseline);
	pthread_mutex_t lock;
};

/* Takes the run's strings. It keeps `room` intervals, which may be more than the columns hold. */
struct history *history_create(const struct run_info *run, size_t room);
void history_destroy(struct history *history);

/* Takes the interval. */
void history_add(struct history *history, struct interval *interval);
void history_reset(struct history *history);
/* Adds the lines and inlined functions of up to `most` instructions to the catalog. */
void history_find_sources(struct history *history, struct source_finder finder, size_t most);

static inline void history_lock(struct history *history)
{
	pthread_mutex_lock(&history->lock);
}

static inline void history_unlock(struct history *history)
{
	pthread_mutex_unlock(&history->lock);
}

static inline uint64_t history_end(const struct history *history)
{
	return history->columns.end_row;
}

static inline const struct packed_interval *history_interval(const struct history *history,
							     uint64_t number)
{
	return history->intervals[number % history->room];
}

/* With a command and a program, whatever the catalog lacks. The strings are borrowed. */
struct process_info history_process(const struct history *history, uint32_t number);

/* What to tell a user who wants an interval that is no longer kept. Any thread, under the lock. */
static inline const char *history_remedy(const struct history *history)
{
	return history->has_hit_max_bytes ? "-w records them all" : "--history keeps more";
}

/* A cell of the sample columns, or NO_DATA where it was not measured. */
uint64_t history_sample(const struct history *history, uint32_t operator_id, uint32_t measure,
			uint64_t row);
/* The same, but NO_DATA for the call figures of an interval that was mostly untraced. */
uint64_t history_typical_sample(const struct history *history, uint32_t operator_id,
				uint32_t measure, uint64_t row);
/* The same, or the estimate from bursts where there is one. */
uint64_t history_best_sample(const struct history *history, uint32_t operator_id, uint32_t measure,
			     uint64_t row);
/* For how long the operator was traced in a row that the columns hold. */
uint64_t history_traced_ns(const struct history *history, uint32_t operator_id, uint64_t row);

#endif
