/*
 * Stack samples: a timer that runs while a thread is on the CPU, and an event each time that it
 * leaves. New threads inherit both, so none is missed however short its life. Forked children
 * do not.
 */
#ifndef KERNEL_SAMPLER_H
#define KERNEL_SAMPLER_H

#include "kernel/kernel.h"

struct sampler_events {
	pid_t tid;
	uint64_t period_set_at; /* the thread's CPU time then, for the caller to keep */
	int timer;
	int switches;
};

/* All zeroes is empty. */
struct sampler {
	VEC(struct sampler_events) events;
};

/* Starts switched off. Returns a negative errno, which is -ESRCH if the thread is gone. */
int sampler_add_thread(struct sampler *sampler, const struct kernel *kernel, pid_t tid,
		       uint64_t period_ns);
void sampler_switch(const struct sampler *sampler, bool on);
/* It restarts the timer, and does not reach the threads that have inherited it. */
void sampler_set_period(const struct sampler_events *events, uint64_t period_ns);
void sampler_close(struct sampler *sampler);

/*
 * The scheduler has hooks for perf events only while some exist, and for a second more. Putting
 * them in waits for every CPU, which no burst has time for, so this event holds them in. While they
 * are in, any thread that has ever had an event pays a little at each switch. Returns a descriptor,
 * or a negative errno.
 */
int sampler_hold_hooks(const struct kernel *kernel);

typedef VEC(struct thread_record) thread_scan;

/* Returns a descriptor for sampler_scan(), or a negative errno. */
int sampler_open_scan(const struct kernel *kernel, pid_t pid);
/* Replaces the list with the target's live threads. False if that failed. */
bool sampler_scan(int scan_fd, thread_scan *threads);

#endif
