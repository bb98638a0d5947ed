/*
 * Runs the two kinds of sampling, at the pace that the budget allows: timers for the threads that
 * are on a CPU, and scans for those that are blocked. Neither ever pauses to save cost. For one
 * thread. Times are those of clock_now().
 */
#ifndef LIVE_SAMPLER_H
#define LIVE_SAMPLER_H

#include "kernel/thread_scan.h"

struct sampler;

struct sampler_options {
	const struct kernel *kernel;
	struct thread_scan *scan;
	double budget;
	/* Reads the records of a scan that has just run, whose cost includes that. */
	void (*drain)(void *context);
	/* Appends the threads whose CPUs need timers. */
	void (*list_threads)(void *context, id_list *tids);
	void *context;
};

struct sampler *sampler_create(const struct sampler_options *options);
void sampler_destroy(struct sampler *sampler);

/* The timers are off at first. Returns a negative errno if one cannot be opened. */
int sampler_start_timers(struct sampler *sampler, uint64_t timer_cost_ns);
void sampler_stop_timers(struct sampler *sampler);
/* A scan has found that a thread last ran on this CPU. */
void sampler_note_cpu(struct sampler *sampler, pid_t tid, uint32_t cpu);
/* A sample took this long in its program. Walking the kernel's stack makes that vary. */
void sampler_note_spent(struct sampler *sampler, uint64_t ns);
/* The CPU time that sleeping until the next scan takes. */
void sampler_note_waking(struct sampler *sampler, uint64_t ns);
/* Both times are since the run began. */
void sampler_note_own_time(struct sampler *sampler, uint64_t now, uint64_t own_cpu_time);
/* Call it at each of the governor's ticks. */
void sampler_adjust(struct sampler *sampler, uint64_t timer_cost_ns, double busy_cpus);

void sampler_scan(struct sampler *sampler);
uint64_t sampler_next_scan(const struct sampler *sampler);
/* The CPU time that a scan has lately taken. */
uint64_t sampler_scan_cost(const struct sampler *sampler);

#endif
