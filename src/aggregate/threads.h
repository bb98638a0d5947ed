/* The live threads and their processes, and their rows in each interval. Private to src/aggregate.
 */
#ifndef AGGREGATE_THREADS_H
#define AGGREGATE_THREADS_H

#include "aggregate/thread.h"

/* All zeroes but for the limits is empty. */
struct threads {
	struct aggregate_limits limits;
	struct map live;  /* by tid */
	struct map ended; /* by tid: those with a number that have exited in this interval */
	VEC(struct thread *) all; /* with those that have exited, but are still needed */
	struct thread *last_found;
	uint32_t numbers;	/* given out so far */
	uint32_t live_numbers;	/* of those */
	uint32_t brief_numbers; /* given to threads at their start */
	uint64_t life_ns;
	struct processes processes;
	struct time_sheet scratch;
};

void threads_free(struct threads *threads);

/* NULL unless it is alive. */
struct thread *threads_find(struct threads *threads, uint32_t tid);
/* Its time counts from that of the state. One that is new may turn out to be short-lived. */
struct thread *threads_add(struct threads *threads, struct process_account *process,
			   const struct thread_state *state, bool is_new);
void threads_rename(struct thread *thread, const char *name);
/* All its time must have been charged. It may be freed, which moves the last of `all`. */
void threads_end(struct threads *threads, struct thread *thread);
/* For aggregate_thread_freed(). Returns the CPU time that it has added to the interval. */
uint64_t threads_add_ending(struct threads *threads, const struct thread_state *state,
			    uint32_t node);

/* All time up to the interval's end must have been charged. Its rows may name ROOT_NODE. */
void threads_report(struct threads *threads, uint64_t time, bool is_last,
		    struct interval *interval);

#endif
