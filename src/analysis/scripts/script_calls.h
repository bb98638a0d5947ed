/*
 * Turns the hits on scripts' functions into calls, and keeps those in step with what samples show.
 *
 * A plain call is open as a native one is, and the aggregator finds it by its frame's address. One
 * that can be suspended is loose (aggregate/loose_calls.h), and is looked at from time to time, to
 * see what it awaits. So is a plain one whose function's ends come late: a runtime may not let go
 * of a frame while a stored exception refers to it.
 */
#ifndef ANALYSIS_SCRIPTS_SCRIPT_CALLS_H
#define ANALYSIS_SCRIPTS_SCRIPT_CALLS_H

#include "analysis/scripts/watching.h"

/* Whether script_calls_take_hit() needs the stack of this record. */
bool script_calls_want_stack(const struct watching *watching, const struct record *record,
			     uint64_t time);
/* The stack has the runtime's frames, or is empty. */
void script_calls_take_hit(struct watching *watching, const struct record *record,
			   const struct thread_state *state, struct stack *stack);

/* What a sample stands for. All zeroes is for the stack of a probe. */
struct sample_weight {
	uint64_t ns;
	uint64_t slowed_ns; /* of that; see script_calls_find_slowing() */
	bool is_wait;
};

/*
 * For every stack that the aggregator is given, once it has the runtimes' frames. This ends it at
 * its innermost open call. The frames are valid until the next call.
 */
void script_calls_trim(struct watching *watching, const struct record *record,
		       struct sample_weight weight, struct stack *stack);
/* For a timer's sample: how much of its time the watches have added. That is charged. */
uint64_t script_calls_find_slowing(struct watching *watching, const struct record *record,
				   uint64_t time);
/* For every record that shows where a thread is. A watch costs at each switch of threads. */
void script_calls_note_thread(struct watching *watching, const struct record *record,
			      uint64_t time);
/* At the end of a scan. */
void script_calls_poll(struct watching *watching, uint64_t time);

#endif
