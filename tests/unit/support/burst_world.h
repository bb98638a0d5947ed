/* The governor, with one thread that runs a simulated program, and the bursts on that thread. */
#ifndef UNIT_BURST_WORLD_H
#define UNIT_BURST_WORLD_H

#include "base/histogram.h"
#include "cycles.h"
#include "policy/budget/governor.h"

#define BUDGET 0.05

/* Since the start. */
struct function_outcome {
	double true_calls;
	double sampled_ns;
	struct evidence_sums evidence;
	struct histogram lengths; /* of the calls that bursts timed, by their weights */
	uint64_t timed_calls;
	bool has_probes; /* just now */
	bool is_only_counted;
};

struct world {
	const struct program *program;
	struct governor *governor;
	unsigned short seed[3];
	size_t processes;
	double busy; /* the share of the time in which the program runs */
	uint64_t now, cpu_ns, own_ns, paid_ns;
	uint64_t progress_ns; /* the program's own time */
	uint64_t next_sample;
	uint64_t last_tick;
	bool has_alarm;
	struct function_outcome functions[FUNCTIONS];
};

struct world *world_create(const struct program *program, int seed, bool automatic);
void world_destroy(struct world *world);
void world_name(struct world *world, uint32_t function);
void world_run(struct world *world, int seconds);
/* What a report of the whole run would make of the function's bursts. */
struct call_estimate world_judge(const struct world *world, uint32_t function);

#endif
