/*
 * The thread that places and removes probes: on orders, for a debugger, and on what the patrol
 * finds (patrol.h).
 */
#ifndef PROBES_ATTACHER_H
#define PROBES_ATTACHER_H

#include "base/worker.h"
#include "probes/order.h"
#include "process/debugger.h"

/* These are called on the attacher's thread, and their arguments last only for the call. */
struct attacher_listener {
	void *context;
	void (*on_results)(void *context, const attach_result_list *results);
	void (*on_callees)(void *context, const id_list *functions);
	void (*on_joined)(void *context, const struct join_result *result);
	/* One has attached, and every probe is about to come off; or it has left. */
	void (*on_debugger)(void *context, const struct debugger *debugger);
	/* For the first module in which probes that can wait are held back for long. */
	void (*on_slow_changes)(void *context, const struct module *module);
};

struct attacher_options {
	struct probe_target target;
	struct attacher_listener listener;
	uint64_t patrol_period_ns;
	bool parks_nothing; /* so functions can share links, which is quicker */
};

struct attacher *attacher_create(const struct attacher_options *options);
/* Both are for when the thread has stopped, and neither waits for the kernel. */
void attacher_remove_probes(struct attacher *attacher);
void attacher_destroy(struct attacher *attacher);
struct worker *attacher_worker(struct attacher *attacher);

/* These post a job, and may be called from any thread. */
void attacher_post_orders(struct attacher *attacher, const order_list *orders);
/* The process is to have every probe that lies in these regions, from now on. */
void attacher_post_layout(struct attacher *attacher, const struct process_layout *layout);
void attacher_post_release(struct attacher *attacher, struct process_id id);
/* A forked child keeps the breakpoints and their cost until they are swept from it. */
void attacher_post_sweep(struct attacher *attacher);
void attacher_post_detach_all(struct attacher *attacher);
/* Later jobs wait until the links of earlier orders are closed. */
void attacher_post_barrier(struct attacher *attacher);

#endif
