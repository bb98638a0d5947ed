/*
 * The thread that places and removes probes. It plans a function, takes a share in each site
 * that the plan needs, and keeps the kernel's links in step with the sites that are in use.
 * Results go to the pipeline.
 */
#ifndef APP_ATTACHER_H
#define APP_ATTACHER_H

#include <semaphore.h>

#include "app/session.h"

enum order_kind {
	ORDER_ATTACH,
	ORDER_DETACH,
	ORDER_PARK, /* detach it, and stop following tail calls into it */
	ORDER_FIND_CALLEES,
};

struct order {
	enum order_kind kind;
	uint32_t function;
	bool keeps_arguments;
};

typedef VEC(struct order) order_list;

struct attacher *attacher_create(struct session *session);
/* Once the thread has stopped. It does not wait for the kernel. */
void attacher_close_links(struct attacher *attacher);
void attacher_destroy(struct attacher *attacher);
struct worker *attacher_worker(struct attacher *attacher);

/* These post a job, and may be called from any thread. */
void attacher_post_orders(struct attacher *attacher, const order_list *orders);
void attacher_post_regions(struct attacher *attacher, const region_list *regions);
/* A forked child keeps the breakpoints and their cost until they are swept from it. */
void attacher_post_fork(struct attacher *attacher);
void attacher_post_close(struct attacher *attacher);
/* Posts the semaphore once earlier orders are done and their links are closed. */
void attacher_post_barrier(struct attacher *attacher, sem_t *done);

#endif
