/* What probes and samples cost the thread that they interrupt, in nanoseconds. */
#ifndef MODEL_COSTS_H
#define MODEL_COSTS_H

#include <stdint.h>

enum probe_class {
	PROBE_EMULATED,
	PROBE_STEPPED,
	PROBE_RETURN,
	PROBE_CLASSES,
};

/* These leave out the time that a record reports as spent on its stack. */
struct costs {
	uint32_t before;	       /* from a probe's breakpoint to its timestamp */
	uint32_t after[PROBE_CLASSES]; /* from there until the thread goes on */
	uint32_t timer;
	uint32_t breakpoint; /* a hit in a debug register; 0 if those cannot be used */
	bool can_watch_data;
	uint32_t data_hit; /* one on a script's function; 0 if those cannot be watched */
	/* Some CPUs copy memory slowly while data is watched. A copy then loses this much. */
	uint32_t copy_loss_percent;
};

#endif
