/*
 * A queue of jobs for one thread. A job is a function and a copy of some plain data, so nothing
 * is shared and nothing is left to free if it never runs. Until the thread is started, whoever
 * holds the worker can run its jobs directly, which is how a run is set up step by step.
 */
#ifndef BASE_WORKER_H
#define BASE_WORKER_H

#include <stdatomic.h>

#include "base/mailbox.h"

typedef void job_function(void *owner, const void *items, size_t count);
/* Called after every batch of jobs. Returns how long the thread may sleep. */
typedef uint64_t worker_routine(void *owner);

struct worker {
	struct mailbox mailbox;
	void *owner;
	worker_routine *routine; /* may be NULL */
	int wake_fd;		 /* also ends a sleep; -1 if there is none */
	bool is_urgent;		 /* its thread is to run as soon as it wakes, and to wake on time */
	uint64_t sleeps;
	uint64_t sleep_cost_ns; /* the thread's CPU time for going to sleep and waking, lately */
	pthread_t thread;
	bool started;
	_Atomic bool stopping;
};

void worker_init(struct worker *worker, void *owner, worker_routine *routine);
void worker_start(struct worker *worker, const char *name);
/* Waits for the job in hand, and leaves the rest. */
void worker_stop(struct worker *worker);
/* Waits for every job that has been posted. */
void worker_finish(struct worker *worker);
void worker_destroy(struct worker *worker);

void worker_post(struct worker *worker, job_function *function, const void *items, size_t count,
		 size_t item_size);
/* Returns once the running thread has done the jobs that were posted before. */
void worker_wait(struct worker *worker);
/* Returns whether there were any. */
bool worker_run_jobs(struct worker *worker);

#define worker_post_one(worker, function, item) \
	worker_post(worker, function, item, 1, sizeof(*(item)))
#define worker_post_list(worker, function, list) \
	worker_post(worker, function, (list)->items, (list)->count, sizeof(*(list)->items))

#endif
