/*
 * Chooses the processes that have probes, and marks the functions whose calls the others may have
 * made unseen. Each hit goes past the links of every process, and each link takes time to open, so
 * there is a limit on how many have them, and on how often one is added. No clock and no I/O.
 */
#ifndef ANALYSIS_PROCESSES_PROBED_SET_H
#define ANALYSIS_PROCESSES_PROBED_SET_H

#include "analysis/processes/profiled.h"
#include "analysis/tracing/tracing.h"

/* By this age a process is taken to be one that will stay. */
#define SETTLED_AGE (200 * MILLISECOND)

/* All zeroes but for the first five is empty. What it points to must outlive it. */
struct probed_set {
	const struct effects *effects;
	struct tracer *tracer;
	size_t most;
	double budget;
	bool has_names;	   /* so a new process is not left to settle first */
	bool counts_calls; /* some row rests on lasting probes just now */
	VEC(struct profiled *) list;
	struct map departed_modules; /* those of processes that have left the list */
	double spent_joins;	     /* it drains with time */
	uint64_t drained_at;
	bool has_warned;
};

void probed_set_free(struct probed_set *set);

/* Gives the process probes if it can have them. Returns when to ask again, or UINT64_MAX. */
uint64_t probed_set_offer(struct probed_set *set, struct profiled *profiled, uint64_t now);
/* Whether a process that forked now would get them at once. */
bool probed_set_is_eager(const struct probed_set *set);
/* Its whole layout has come, or has changed. */
void probed_set_follow_layout(struct probed_set *set, struct profiled *profiled);
void probed_set_note_result(struct probed_set *set, struct profiled *profiled,
			    const struct join_result *result);
/* Call it at the end of each interval and of the process, with its CPU time. */
void probed_set_check(struct probed_set *set, struct profiled *profiled, uint64_t cpu_time,
		      uint64_t now);
void probed_set_remove(struct probed_set *set, struct profiled *profiled);

#endif
