/*
 * An earlier run to compare with. Its functions, threads and processes are matched to the
 * newer run's once. Those that the newer run lacks are added to its catalog, so that what has gone
 * still gets a row.
 */
#ifndef VIEW_COMPARE_BASELINE_H
#define VIEW_COMPARE_BASELINE_H

#include "view/compare/basis.h"

struct baseline {
	struct history *history;
	/* Of the whole run, by the kinds of frame. Each is built when it is first needed. */
	struct profile *profiles[1 << FRAME_KINDS][GROUPINGS];
	/* From the earlier run's numbers to the newer one's. */
	struct map functions;
	struct map threads;
	struct map processes;
	uint32_t first_added_process; /* those from here on ran only in the earlier run */
	struct basis earlier;
	struct basis newer;
};

/*
 * Takes `earlier`. The history must get no more intervals, and owns the baseline. `per` is as in
 * struct basis, and must outlive it. It fails if either run has not counted that.
 */
int baseline_attach(struct history *history, struct history *earlier, const char *per,
		    enum sizing time, struct error *error);

#endif
