/*
 * Traces scripts' functions, which have no machine code to probe. Their runtime says which data a
 * call touches (runtime.h), and debug registers watch that. This applies the user's rules, carries
 * out the orders of policy/turns, and notes each change in the open interval. script_calls.h turns
 * the hits into calls. Times count from the start of the run.
 */
#ifndef ANALYSIS_SCRIPTS_WATCHING_H
#define ANALYSIS_SCRIPTS_WATCHING_H

#include "analysis/runtime_set.h"
#include "analysis/tracing/bursting.h"

/* All of it must outlive the watching. */
struct watching_parts {
	const struct selection *selection;
	const struct costs *costs;
	const struct effects *effects;
	struct governor *governor;
	struct aggregate *aggregate;
	struct describer *describer;
	struct tracer *tracer;
	struct bursting *bursting;
	const uint64_t *now;
	const uint64_t *origin; /* of the run, by the records' clock; 0 until it begins */
};

struct watching *watching_create(const struct watching_parts *parts);
void watching_destroy(struct watching *watching);

/* These are for the runtimes. A process has no runtime from its exec or its end. */
void watching_set_runtime(struct watching *watching, uint32_t pid, struct runtime_state runtime);
/* The code at this place has been named, with the description's ID unless that is NO_FUNCTION. */
void watching_note_code(struct watching *watching, const struct function_info *info,
			struct script_code code, bool is_function);

/* For the start of a thread or a process, once the runtimes know of it, and for a thread's end. */
void watching_note_milestone(struct watching *watching, const struct record *record);
void watching_add_codes(struct watching *watching, const struct found_codes *found);
void watching_serve(struct watching *watching, struct request request);
/* Records have been lost. */
void watching_note_gap(struct watching *watching);

/* Orders the searches that are due. */
void watching_search(struct watching *watching, const struct process_set *processes);
/* Once every record so far has been read: does that, and orders watches to end and to begin. */
void watching_act(struct watching *watching, const struct process_set *processes);
/* Ends the watches that have cost too much, even if their hits leave a backlog. */
void watching_tick(struct watching *watching);
/* When that is to be done again at the latest; UINT64_MAX if it can wait. */
uint64_t watching_next_due(const struct watching *watching);
void watching_begin(struct watching *watching, const struct watch_result *result);

/* Whether it can be watched, for all that is known, and fills in what else the governor wants. */
bool watching_knows(const struct watching *watching, uint32_t function,
		    struct sampled_frame *frame);
/* How many functions the user has named. */
size_t watching_count(const struct watching *watching);
/* Adds to the set those that must keep their IDs, and forgets the others that it lacks. */
void watching_retire(struct watching *watching, struct map *functions);

#endif
