/*
 * While a site moves to a new link it has several probes, and exactly one must report each hit.
 * The kernel runs them from the newest to the oldest, but a thread can be preempted at any point
 * of that for as long as a whole move takes. It then misses a probe that came after its hit began,
 * or one that has gone since. So the first probe that does run reports the hit, and each leaves a
 * note for the next.
 */
#ifndef BPF_HANDOVER_H
#define BPF_HANDOVER_H

#include <stdbool.h>

#include "records.h"

struct probe_run {
	__u32 tid;
	__u32 site;
	__u8 generation; /* the probe's, and never 0 */
	__u8 live;	 /* the site's, and never 0 */
};

/* A new link's probes run before their sites' generations go up. They have an age of 0 then. */
static inline __u32 generation_age(__u32 generation, __u32 live)
{
	return (live + 1 + LAST_GENERATION - generation) % LAST_GENERATION;
}

static inline bool is_first_at_hit(volatile __u64 *note, const struct probe_run *run)
{
	__u64 last = *note, hit = (__u64)run->tid << 32 | run->site << 8;
	__u32 age = generation_age(run->generation, run->live);

	*note = hit | run->generation;
	/* Another thread has the same note. A probe that has been replaced is seldom the first. */
	if (last && last >> 32 != run->tid)
		return age <= 1;
	return last >> 8 != hit >> 8 || generation_age((__u8)last, run->live) >= age;
}

/* Threads with neighbouring IDs get notes in different cache lines. */
static inline __u32 note_of_thread(__u32 tid)
{
	return tid * 9 % HANDOVER_NOTES;
}

#endif
