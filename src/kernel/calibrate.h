/*
 * What probes and samples cost the thread that they interrupt. It differs between CPUs,
 * hypervisors and kernels, and drifts with load, so proftop keeps measuring it on itself.
 */
#ifndef KERNEL_CALIBRATE_H
#define KERNEL_CALIBRATE_H

#include "kernel/links.h"

enum probe_class {
	PROBE_EMULATED,
	PROBE_STEPPED,
	PROBE_RETURN,
	PROBE_CLASSES,
};

/* Nanoseconds, apart from the time that a record reports as spent on its stack. */
struct probe_costs {
	uint32_t before;	       /* from the breakpoint to the timestamp */
	uint32_t after[PROBE_CLASSES]; /* from there until the thread goes on */
};

struct sample_costs {
	uint32_t timer;
	uint32_t context_switch;
	uint32_t standing; /* at each switch, sampled or not: see sampler_hold_hooks() */
};

struct costs {
	struct probe_costs probes;
	struct sample_costs samples;
};

#define SAMPLE_COST_MEMORY 5 /* measurements, of which the median counts */

struct calibration {
	const struct kernel *kernel;
	VEC(int) links;
	struct costs costs;
	uint64_t measured_at;
	uint64_t measured_at_hits;
	struct sample_costs sample_results[SAMPLE_COST_MEMORY];
	uint64_t sample_count;
	uint64_t samples_due_at;
	_Atomic bool samples_must_wait; /* any thread may set it: no perf event is to be opened */
	uint64_t opened_at;
	uint64_t opened_at_tick;
};

/* Probes a function of proftop's own and takes the first measurement. */
int calibration_open(struct calibration *calibration, const struct kernel *kernel,
		     struct error *error);
void calibration_close(struct calibration *calibration, struct link_closer *closer);
/* If it is time to, measures again and moves `costs` towards the result. Returns whether it did. */
bool calibration_refresh(struct calibration *calibration);

/* The CPU's nominal rate, at which its time-stamp counter runs. */
uint64_t calibration_cpu_hz(const struct calibration *calibration);

/* Samples threads of proftop's own, for a few milliseconds. Refreshing repeats it from then on. */
void calibration_measure_samples(struct calibration *calibration);

#endif
