/*
 * The capture thread. It joins the analysis to the kernel and the clock: it reads the ring, paces
 * the sampling, ticks the governor and closes the intervals.
 */
#ifndef ENGINE_CAPTURE_H
#define ENGINE_CAPTURE_H

#include "engine/discovery.h"
#include "engine/events.h"
#include "engine/settings.h"
#include "kernel/calibration.h"
#include "kernel/thread_scan.h"
#include "probes/attacher.h"

/* All of it must outlive the capture. The calibration and the scan become the capture thread's. */
struct capture_parts {
	const struct engine_settings *settings;
	const struct probe_target *target;
	struct calibration *calibration;
	struct thread_scan *scan;
	struct attacher *attacher;
	struct discovery *discovery;
	struct events *events; /* for warnings */
	/* Takes each EVENT_INTERVAL, and then the EVENT_END, on the capture thread. */
	void (*deliver)(void *context, struct event event);
	void *context;
};

/* NULL on failure. */
struct capture *capture_create(const struct capture_parts *parts, struct error *error);
void capture_destroy(struct capture *capture);
struct worker *capture_worker(struct capture *capture);

/* Both are for before the thread starts. This one starts sampling, and the run's clock. */
int capture_begin(struct capture *capture, struct error *error);
size_t capture_count_traced(const struct capture *capture);

/* These post a job, and may be called from any thread. */
void capture_post_regions(struct capture *capture, const region_list *regions);
void capture_post_matches(struct capture *capture, const function_match_list *matches);
void capture_post_results(struct capture *capture, const attach_result_list *results);
void capture_post_requests(struct capture *capture, const struct request *requests, size_t count);
void capture_post_renamed(struct capture *capture, const struct module *module);
void capture_post_debugger(struct capture *capture, const struct debugger *debugger);
/* Posts the semaphore once every probe is off. */
void capture_post_suspend(struct capture *capture, sem_t *done);
void capture_post_resume(struct capture *capture);
/* Asks for the last interval. */
void capture_post_finish(struct capture *capture);

#endif
