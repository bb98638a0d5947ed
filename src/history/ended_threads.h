/*
 * Keeps a long run's memory from growing with the threads and processes that have ended. The
 * newest stay apart. In the tally, an older thread is folded into its process's shared thread, and
 * with its last thread a process is folded into a stand-in for its program. They leave the catalog
 * once no kept interval mentions them. Folding depends only on the intervals, so a replay equals
 * its run.
 * All zeroes is empty.
 */
#ifndef HISTORY_ENDED_THREADS_H
#define HISTORY_ENDED_THREADS_H

#include "history/catalog.h"
#include "history/tally.h"

#define ENDED_THREADS_KEPT 1000
/* Folding rebuilds the tally, so it waits for this many more. */
#define ENDED_THREADS_BATCH 250
/* The stand-ins are numbered from here, far above any real process. */
#define FIRST_ENDED_STAND_IN (1U << 29)
#define ENDED_PROCESSES_FORMAT "[ended %s processes]"

struct ended_thread {
	uint64_t interval; /* the number of the one that told of its end */
	uint64_t ended_ns;
	uint32_t number;
	uint32_t folded_process; /* the one that was folded along with it, or 0 */
};

struct ended_threads {
	VEC(struct ended_thread) list; /* oldest first */
	size_t folded;		       /* how many of the first have been */
	struct map stand_ins;	       /* a hash of a program's name to its stand-in's number */
};

/* Call before the catalog takes the interval's threads. */
void ended_threads_note(struct ended_threads *ended, const struct interval *interval,
			uint64_t number);
/* The catalog must be given the threads and processes that this puts in `additions`. */
void ended_threads_fold(struct ended_threads *ended, const struct catalog *catalog,
			struct tally *tally, struct interval *additions);
void ended_threads_forget(struct ended_threads *ended, struct catalog *catalog,
			  uint64_t first_kept_interval);
void ended_threads_free(struct ended_threads *ended);

#endif
