#include "base/worker.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/waiting.h"

#define MEASURED_EVERY 7     /* sleeps */
#define SLEEP_COST_MEMORY 16 /* sleeps */

struct job {
	job_function *function;
	size_t count;
	max_align_t items[];
};

void worker_init(struct worker *worker, void *owner, worker_routine *routine)
{
	*worker = (struct worker){ .owner = owner, .routine = routine, .wake_fd = -1 };
	mailbox_init(&worker->mailbox);
}

void worker_post(struct worker *worker, job_function *function, const void *items, size_t count,
		 size_t item_size)
{
	struct job *job = memory_zeroed(1, sizeof(*job) + count * item_size);

	job->function = function;
	job->count = count;
	if (count)
		memcpy(job->items, items, count * item_size);
	mailbox_post(&worker->mailbox, job);
}

static void on_wait(void *owner, const void *items, size_t count)
{
	(void)owner;
	(void)count;
	sem_post(*(sem_t *const *)items);
}

void worker_wait(struct worker *worker)
{
	sem_t semaphore, *done = &semaphore;

	sem_init(done, 0, 0);
	worker_post_one(worker, on_wait, &done);
	wait_for_post(done);
	sem_destroy(done);
}

bool worker_run_jobs(struct worker *worker)
{
	bool any = false;

	for (struct job *job; !worker->stopping && (job = mailbox_take(&worker->mailbox));
	     any = true) {
		if (job->function)
			job->function(worker->owner, job->items, job->count);
		free(job);
	}
	return any;
}

/*
 * From Linux 6.12, a short slice lets a thread run as soon as it wakes. Without slack, its timers
 * are not rounded to those of other threads. Threads that it starts inherit all this.
 */
static void make_urgent(void)
{
	/* The start of struct sched_attr, whose header clashes with the C library's. */
	const struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attributes = { .size = sizeof(attributes), .nice = -10, .runtime = 100 * MICROSECOND };

	syscall(SYS_sched_setattr, 0, &attributes, 0);
	prctl(PR_SET_TIMERSLACK, 1);
}

static void sleep_for(struct worker *worker, uint64_t ns)
{
	/* Reading this clock is a system call, and two cost half as much as the sleep. */
	bool is_measured = worker->sleeps++ % MEASURED_EVERY == 0;
	uint64_t cpu_time = is_measured ? clock_read(CLOCK_THREAD_CPUTIME_ID) : 0;

	mailbox_wait(&worker->mailbox, worker->wake_fd, ns);
	if (!is_measured)
		return;

	uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;

	worker->sleep_cost_ns =
		(worker->sleep_cost_ns * (SLEEP_COST_MEMORY - 1) + cost) / SLEEP_COST_MEMORY;
}

static void *run(void *argument)
{
	struct worker *worker = argument;

	if (worker->is_urgent)
		make_urgent();
	while (worker_run_jobs(worker), !worker->stopping) {
		uint64_t sleep = worker->routine ? worker->routine(worker->owner) : HOUR;

		if (sleep)
			sleep_for(worker, sleep);
	}
	return NULL;
}

void worker_start(struct worker *worker, const char *name)
{
	if (pthread_create(&worker->thread, NULL, run, worker) != 0)
		memory_exhausted();
	worker->started = true;
	pthread_setname_np(worker->thread, name);
}

void worker_stop(struct worker *worker)
{
	worker->stopping = true;
	if (!worker->started)
		return;
	worker_post(worker, NULL, NULL, 0, 0);
	pthread_join(worker->thread, NULL);
	worker->started = false;
}

void worker_finish(struct worker *worker)
{
	worker_stop(worker);
	worker->stopping = false;
	worker_run_jobs(worker);
}

void worker_destroy(struct worker *worker)
{
	for (void *job; (job = mailbox_take(&worker->mailbox));)
		free(job);
	mailbox_destroy(&worker->mailbox);
}
