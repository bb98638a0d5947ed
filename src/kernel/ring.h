/* Reading the ring that the BPF programs write, and being woken by them. For one thread. */
#ifndef KERNEL_RING_H
#define KERNEL_RING_H

#include "kernel/kernel.h"

struct ring;

/* The record is valid during the call. */
typedef void record_handler(void *context, const struct record *record);

/* NULL on failure. The kernel must outlive it. */
struct ring *ring_open(const struct kernel *kernel, record_handler *handler, void *context,
		       struct error *error);
void ring_close(struct ring *ring);
/* Readable when the ring is filling fast, or the alarm rings. */
int ring_wake_fd(const struct ring *ring);

enum ring_state {
	RING_EMPTY, /* every record that had been begun before the call has been read */
	RING_HAS_MORE,
	RING_HELD_UP, /* the next record is still being written, perhaps by a preempted thread */
};

enum ring_state ring_drain(struct ring *ring, size_t most_records);

/*
 * The alarm rings after this many more probe hits, or never for 0. It also rings at any hit of an
 * entry that wakes the reader.
 */
void ring_set_alarm(struct ring *ring, uint64_t hits);
/* The same, but it never puts the alarm off. */
void ring_hasten_alarm(struct ring *ring, uint64_t hits);
/*
 * Whether it is to ring when a target forks or execs, or a process joins. For children that
 * are not followed, it rings only once after each WAKE_ONCE.
 */
void ring_expect_forks(struct ring *ring, enum fork_wakes wakes);
/* The chance, from 0 to 1, that a sample gets RECORD_IS_PICKED. */
void ring_set_pick_chance(struct ring *ring, double chance);
/* Whether much is waiting to be read. */
bool ring_is_filling(const struct ring *ring);
/* As of the last drain. */
bool ring_alarm_has_rung(const struct ring *ring);

/* Records that did not fit or whose hook was skipped, since the programs were loaded. */
struct ring_losses {
	uint64_t probes;
	uint64_t others;
};

struct ring_losses ring_losses(const struct ring *ring);

#endif
