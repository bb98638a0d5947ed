/*
 * One thread's time, divided by the kernel's own counts. The scheduler knows how long a thread has
 * run and how long it has been ready to, and the rest of its life it was blocked. Whatever probes
 * and samples say, they only share these totals out.
 */
#ifndef AGGREGATE_LEDGER_H
#define AGGREGATE_LEDGER_H

#include "base/memory.h"

enum activity {
	ACTIVITY_ON_CPU,
	ACTIVITY_RUNNABLE,
	ACTIVITY_BLOCKED,
};

/* The scheduler's view of a thread at one instant. */
struct thread_state {
	uint64_t time;
	uint32_t pid;
	uint32_t tid;
	uint64_t cpu_time;
	uint64_t runqueue_time;
	uint32_t sleeps;
	uint32_t preemptions;
	enum activity activity;
	uint64_t blocked_for; /* so far, if it is blocked; it may be too low */
	uint64_t queued_for;  /* so far, if it is runnable */
	uint32_t io_calls;    /* reads and writes */
};

enum time_kind {
	TIME_CPU,
	TIME_PREEMPTED, /* ready to run: in the run queue, or on a CPU that the host had taken */
	TIME_WAKING,	/* in the run queue at the end of a wait */
	TIME_BLOCKED,
	TIME_KINDS,
};

struct time_split {
	uint64_t ns[TIME_KINDS];
};

uint64_t split_total(const struct time_split *split);
void split_add(struct time_split *into, const struct time_split *from);
/* Takes this much out of a split, from each kind in proportion. */
struct time_split split_take(struct time_split *from, uint64_t ns);

struct ledger {
	/* As last seen, except that its three times are those that have been accounted for. */
	struct thread_state state;
	uint64_t guessed_ns;	 /* by which its time is later than the last sighting */
	uint64_t run_ns;	 /* how long the thread has lately stayed on a CPU at a time */
	struct time_split total; /* of all that it has returned */
};

/*
 * Returns the time since the last call. The parts add up to exactly that. Where the kernel's counts
 * do not fit into it, the difference is made up in later calls.
 */
struct time_split ledger_advance(struct ledger *ledger, const struct thread_state *state);
/* The same with no news of the thread, which is taken to have gone on as it was. */
struct time_split ledger_extend(struct ledger *ledger, uint64_t time);
/*
 * Takes the thread off its CPU if a sign of it is overdue. Every record up to `time` has been read,
 * and `sample_ns` is how far apart the thread's samples have been.
 */
void ledger_check_silence(struct ledger *ledger, uint64_t time, uint64_t sample_ns);
/* How many waits have ended between the ledger's state and this one. */
uint32_t ledger_count_wakes(const struct ledger *ledger, const struct thread_state *state);

#endif
