/* Passes the analysis's orders on to the kernel and to the other threads. */
#ifndef ENGINE_LIVE_EFFECTS_H
#define ENGINE_LIVE_EFFECTS_H

#include "engine/burst_runner.h"
#include "engine/discovery.h"
#include "engine/lookup.h"
#include "kernel/thread_scan.h"
#include "probes/attacher.h"

struct effect_targets {
	const struct kernel *kernel;
	struct thread_scan *scan;
	struct attacher *attacher;
	struct discovery *discovery;
	struct events *events;
	struct lookup *lookup;
	struct burst_runner *bursts;
};

/* `targets` must outlive the effects. */
struct effects live_effects(struct effect_targets *targets);

#endif
