/*
 * Carries out the bursts that the governor plans: it picks the process, orders the probes, and
 * follows each burst through its records. Times count from the start of the run.
 */
#ifndef ENGINE_BURSTING_H
#define ENGINE_BURSTING_H

#include "engine/process_set.h"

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

void bursting_start_if_due(struct bursting *bursting, const struct process_set *processes,
			   uint64_t now);
/* Ends the burst if it has cost too much, or if the calls that it is timing have ended. */
void bursting_watch(struct bursting *bursting, uint64_t now);
/* When that is next due; UINT64_MAX if only a record can make it so. */
uint64_t bursting_next_due(const struct bursting *bursting);
void bursting_end(struct bursting *bursting, const struct burst_result *result, uint64_t now);

void bursting_pass_edge(struct bursting *bursting, const struct record *record, uint64_t time);
/* For a burst's probe. Returns the function, if this is a call that is to be counted in a path. */
struct traced *bursting_note_hit(struct bursting *bursting, const struct record *record,
				 const struct site *site, const struct probe_hit *hit);
/* Call it before that. Hits that follow each other closely cost no more than the time between. */
uint64_t bursting_limit_cost(const struct bursting *bursting, const struct thread_state *state,
			     uint64_t cost);
/* Whether a call that begins now will have its exits seen by the burst. */
bool bursting_is_timing(const struct bursting *bursting, uint32_t pid, uint32_t function);
void bursting_note_fork(struct bursting *bursting, struct profiled *parent, uint64_t time);
void bursting_note_scanned(struct profiled *process, const struct record *record, uint64_t time);
void bursting_note_loss(struct bursting *bursting);

/* For each timer sample. It is false while a burst would make the sample untypical. */
bool bursting_admits_sample(struct bursting *bursting, const struct profiled *process,
			    uint64_t time);
/* For each function on that sample's stack, and for NO_FUNCTION, if it has one. */
void bursting_note_function(struct bursting *bursting, const struct record *sample,
			    uint32_t function);

#endif
