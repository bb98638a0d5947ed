/*
 * The unwinders, one for each distinct set of regions. Forked processes have the same regions, and
 * sharing spares each of them the work of finding every rule again.
 */
#ifndef ANALYSIS_PROCESSES_LAYOUTS_H
#define ANALYSIS_PROCESSES_LAYOUTS_H

#include "unwind/unwinder.h"

struct layout {
	struct unwinder *unwinder;
	uint32_t users;
};

/* All zeroes but for the host is empty. */
struct layouts {
	struct unwinder_host host;
	VEC(struct layout *) all;
};

/* Every layout must have been released. */
void layouts_free(struct layouts *layouts);

/* Returns the layout of these regions in place of `old`, which may be NULL. */
struct layout *layouts_change(struct layouts *layouts, struct layout *old,
			      const region_list *regions);
struct layout *layout_share(struct layout *layout);
void layouts_release(struct layouts *layouts, struct layout *layout);
/* Late names can join a function's cold parts to it. */
void layouts_forget_code(struct layouts *layouts);

#endif
