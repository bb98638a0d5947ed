/*
 * Puts scripts' watches in the debug registers of whole processes, on the capture thread. It keeps
 * what came of each order until that thread can feed it to the analysis.
 */
#ifndef LIVE_WATCH_RUNNER_H
#define LIVE_WATCH_RUNNER_H

#include "analysis/scripts/watch_order.h"
#include "kernel/kernel.h"

/* All zeroes but for the kernel is empty. */
struct watch_runner {
	const struct kernel *kernel;
	struct map running;		/* by tag */
	VEC(struct watch_result) begun; /* news for the capture thread, which empties the list */
};

void watch_runner_start(struct watch_runner *runner, const struct watch_order *order);
/* In all processes. It does nothing unless that watch is running. */
void watch_runner_end(struct watch_runner *runner, uint32_t tag);
void watch_runner_end_all(struct watch_runner *runner);
void watch_runner_free(struct watch_runner *runner);

#endif
