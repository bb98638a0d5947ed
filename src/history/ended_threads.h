/*
 * Keeps a long run's memory from growing with the threads that have ended. The newest stay apart.
 * Older ones are folded into OTHER_THREADS in the tally, and leave the catalog once no kept
 * interval mentions them. Folding depends only on the intervals, so a replay equals its run.
 * All zeroes is empty.
 */
#ifndef HISTORY_ENDED_THREADS_H
#define HISTORY_ENDED_THREADS_H

#include "history/catalog.h"
#include "history/tally.h"

#define ENDED_THREADS_KEPT 1000
/* Folding rebuilds the tally, so it waits for this many more. */
#define ENDED_THREADS_BATCH 250

struct ended_thread {
	uint64_t interval; /* the number of the one that told of its end */
	uint64_t ended_ns;
	uint32_t number;
};

struct ended_threads {
	VEC(struct ended_thread) list; /* oldest first */
	size_t folded;		       /* how many of the first have been */
};

/* Call before the catalog takes the interval's threads. */
void ended_threads_note(struct ended_threads *ended, const struct interval *interval,
			uint64_t number);
void ended_threads_fold(struct ended_threads *ended, struct tally *tally);
void ended_threads_forget(struct ended_threads *ended, struct catalog *catalog,
			  uint64_t first_kept_interval);
void ended_threads_free(struct ended_threads *ended);

#endif
