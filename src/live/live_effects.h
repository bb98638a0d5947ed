/* Passes the analysis's orders on to the kernel and to the other threads. */
#ifndef LIVE_LIVE_EFFECTS_H
#define LIVE_LIVE_EFFECTS_H

#include "kernel/thread_scan.h"
#include "live/burst_runner.h"
#include "live/discovery.h"
#include "live/lookup.h"
#include "live/script_search.h"
#include "live/watch_runner.h"
#include "probes/attacher.h"

struct effect_targets {
	const struct kernel *kernel;
	struct thread_scan *scan;
	struct attacher *attacher;
	struct discovery *discovery;
	struct events *events;
	struct lookup *lookup;
	struct script_search *search;
	struct burst_runner *bursts;
	struct watch_runner *watches;
};

/* `targets` must outlive the effects. */
struct effects live_effects(struct effect_targets *targets);

#endif
