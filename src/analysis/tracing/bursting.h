/*
 * Starts bursts from samples, ends them, and passes on the evidence and the calls that they
 * leave. Several can run at once, each on a thread of its own. Times count from the run's start.
 */
#ifndef ANALYSIS_TRACING_BURSTING_H
#define ANALYSIS_TRACING_BURSTING_H

#include "analysis/processes/process_set.h"
#include "analysis/tracing/running_burst.h"

/* All of it must outlive the bursting. */
struct bursting_parts {
	const struct effects *effects;
	const struct costs *costs;
	struct governor *governor;
	struct aggregate *aggregate;
	struct tracer *tracer;
};

struct bursting *bursting_create(const struct bursting_parts *parts);
void bursting_destroy(struct bursting *bursting);

/* Whether a sample has found its thread in the handler of one of a burst's hits. */
bool bursting_is_in_hit(const struct bursting *bursting, const struct record *sample);
/* Whether bursting_take_sample() needs all of this sample's frames, past any traced call. */
bool bursting_wants_frames(const struct bursting *bursting, const struct record *sample);
/* For each timer sample that has a path. It may plan a burst. */
void bursting_take_sample(struct bursting *bursting, const struct record *sample, uint64_t time,
			  const struct stack *stack, uint32_t node);
/* For every record that shows where a thread is. `cost_ns` is for one that interrupted it. */
void bursting_note_thread(struct bursting *bursting, const struct record *record, uint64_t cost_ns);
/* Call it before the aggregator learns of that. */
void bursting_end_thread(struct bursting *bursting, const struct record *record, uint64_t time);

/* Scripts' watches take so many registers in these processes. The set must outlive the bursting. */
void bursting_leave_registers(struct bursting *bursting, const struct map *pids, unsigned count);
/* Once every record so far has been read: orders bursts to end and to begin. */
void bursting_act(struct bursting *bursting, const struct process_set *processes, uint64_t now);
/* When that is to be done again at the latest; UINT64_MAX if it can wait. */
uint64_t bursting_next_due(const struct bursting *bursting, uint64_t now);
void bursting_begin(struct bursting *bursting, const struct burst_order *order);
void bursting_end(struct bursting *bursting, const struct burst_result *result, uint64_t now);

/* The burst that a debug register's record is from; NULL if it is over. */
const struct burst_order *bursting_find(const struct bursting *bursting,
					const struct record *record);
/* With what the hit costs its thread. */
struct probe_hit bursting_price(const struct bursting *bursting, const struct record *record,
				const struct thread_state *state);

/* For a record that bursting_find() knows. */
void bursting_take_hit(struct bursting *bursting, const struct record *record, uint64_t time,
		       const struct watched_call *call);

#endif
