/*
 * Finds stalls: a thread making no visible progress for far longer than is usual.
 *
 * A stay is a stretch with no progress of one kind: a traced call, a run of samples that all pass
 * through one node, or a silence, in which the thread neither reads, writes nor begins a wait. Each
 * is compared with the earlier stays of its kind as it ends (stall_rules.h). A thread's time counts
 * for the place where it was last seen, and the ledger says how much of it was on a CPU, in the run
 * queue and blocked. Stays that overlap come out as one incident (incidents.h). Private to
 * src/aggregate.
 */
#ifndef AGGREGATE_STALLS_STALLS_H
#define AGGREGATE_STALLS_STALLS_H

#include "aggregate/stalls/stall_rules.h"
#include "aggregate/thread.h"

/* All zeroes but for the rules is empty. */
struct stalls {
	uint64_t disturbed_until; /* see aggregate_expect_probe_change() */
	struct stall_rules rules;
	struct stall_log found; /* in the open interval */
	id_list scratch;
};

void stalls_free(struct stalls *stalls);

/* Takes in the time that the thread's ledger has gained. It must come before each of the others. */
void stalls_pass_time(struct stalls *stalls, struct thread *thread);
void stalls_note_running(struct stalls *stalls, struct thread *thread, uint32_t node,
			 enum stack_end end);
/* That sample was in a system call that asks for work, though it did not block. */
void stalls_note_poll(struct stalls *stalls, struct thread *thread);
/* That sample was in a system call that reads or writes. */
void stalls_note_io(struct thread *thread);
/* The thread's wait has its node and its cause. */
void stalls_note_wait(struct stalls *stalls, struct thread *thread);
/* After an entry probe, and after an exit probe that has ended a call of this function. */
void stalls_note_entry(struct stalls *stalls, struct thread *thread);
void stalls_note_exit(struct stalls *stalls, struct thread *thread, uint32_t function);

/* At an interval's end. */
void stalls_release(struct stalls *stalls, struct thread *thread);
/* The thread or the run has ended, so a stall that is still going on is reported as it stands. */
void stalls_finish(struct stalls *stalls, struct thread *thread);
/* It may add a node. */
void stalls_report(struct stalls *stalls, struct paths *paths, struct interval *interval);

#endif
