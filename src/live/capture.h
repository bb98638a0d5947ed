/*
 * The capture thread. It joins the analysis to the kernel and the clock: it reads the ring, paces
 * the sampling, ticks the governor and closes the intervals.
 */
#ifndef LIVE_CAPTURE_H
#define LIVE_CAPTURE_H

#include "analysis/analysis.h"
#include "kernel/calibration.h"
#include "live/live_effects.h"
#include "live/settings.h"

/* All of it must outlive the capture. The calibration and the scan become the capture thread's. */
struct capture_parts {
	const struct engine_settings *settings;
	const char *cgroup; /* the folder of the one that is followed, or NULL */
	const struct module_store *modules;
	const struct kernel_symbols *kernel_symbols;
	struct site_feed *feed;
	struct calibration *calibration;
	struct effect_targets others;
	/* Takes each EVENT_INTERVAL, and then the EVENT_END, on the capture thread. */
	void (*deliver)(void *context, struct event event);
	void *context;
};

/* NULL on failure. */
struct capture *capture_create(const struct capture_parts *parts, struct error *error);
void capture_destroy(struct capture *capture);
struct worker *capture_worker(struct capture *capture);

/* Asks for the first processes' layouts. Only before the thread starts. */
void capture_prepare(struct capture *capture);
/* Only before the thread starts. */
const struct analysis *capture_analysis(const struct capture *capture);
/* Starts the thread, sampling and the run's clock, whose origin it gives as Unix time. */
int capture_begin(struct capture *capture, uint64_t *started_unix_ns, struct error *error);

/* These post a job, and may be called from any thread. */
void capture_post_input(struct capture *capture, enum input_kind kind, const void *data,
			size_t size);
void capture_post_file(struct capture *capture, const struct found_file *found);
void capture_post_debugger(struct capture *capture, const struct debugger *debugger);
/* Every probe is off once this thread, and then the attacher, have done their jobs. */
void capture_post_suspend(struct capture *capture);
void capture_post_resume(struct capture *capture);
/* Asks for the last interval. */
void capture_post_finish(struct capture *capture);

#endif
