/*
 * A look at the targets' threads, which does not disturb them. It writes to the ring each thread
 * that has changed since the last scan, with the stacks of some of the blocked ones, and then a
 * RECORD_SCAN_END. For one thread at a time.
 */
#ifndef KERNEL_THREAD_SCAN_H
#define KERNEL_THREAD_SCAN_H

#include "kernel/kernel.h"

struct thread_scan;

/* For after members_admit(). NULL on failure. */
struct thread_scan *thread_scan_open(const struct kernel *kernel, struct error *error);
void thread_scan_close(struct thread_scan *scan);

struct scan_request {
	/* The time that a stack stands for: since the last scan, unless that was far too long ago.
	 */
	uint64_t gap_ns;
	/* Within these bounds, it copies half of the stacks that are not known. */
	uint32_t least_stacks;
	uint32_t most_stacks;
	bool is_full; /* report the unchanged threads too */
};

struct scan_findings {
	uint32_t changed_threads; /* that have run since the last scan */
	uint32_t new_waits;
};

struct scan_findings thread_scan_run(struct thread_scan *scan, struct scan_request request);
/* Makes later scans copy the stacks that earlier ones have sent already. */
void thread_scan_forget_stacks(struct thread_scan *scan);

#endif
