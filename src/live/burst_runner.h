/*
 * Arms and closes the debug registers of bursts, on the capture thread. It keeps what came of each
 * order until that thread can feed it to the analysis.
 */
#ifndef LIVE_BURST_RUNNER_H
#define LIVE_BURST_RUNNER_H

#include "analysis/burst_order.h"
#include "live/watch_points.h"

/* All zeroes but for the kernel and the points' modules is empty. */
struct burst_runner {
	const struct kernel *kernel;
	struct watch_points points;
	struct map running; /* by number */
	/* News for the capture thread, which empties the lists. */
	VEC(struct burst_order) begun;
	VEC(struct burst_result) ended;
};

void burst_runner_start(struct burst_runner *runner, const struct burst_order *order,
			const region_list *regions);
/* It does nothing unless that burst is running. */
void burst_runner_end(struct burst_runner *runner, uint32_t number);
void burst_runner_end_all(struct burst_runner *runner);
void burst_runner_free(struct burst_runner *runner);

#endif
