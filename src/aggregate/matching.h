/*
 * Finds the open call that a probe hit or a sample belongs to, and those that it proves dead.
 * Private to src/aggregate.
 */
#ifndef AGGREGATE_MATCHING_H
#define AGGREGATE_MATCHING_H

#include "aggregate/calls.h"
#include "aggregate/paths.h"

/* A thread at the instant of an event, with the tables that the event changes. */
struct moment {
	struct calls *calls;
	struct paths *paths;
	struct thread *thread;
	uint64_t time;
};

bool matching_is_open(const struct process_account *process, const struct frame *frame);
/* The open call of the frame's function at its address, whatever its return address, or NULL. */
const struct call *matching_find_call(const struct process_account *process,
				      const struct frame *frame);
/* Makes the call that a sample is in the thread's current one, and returns the sample's node. */
uint32_t matching_locate(const struct moment *at, const struct stack *stack);

/* These are as aggregate.h describes them. */
uint32_t matching_enter(const struct moment *at, const struct probe_hit *hit,
			const struct call_entry *entry);
uint32_t matching_exit(const struct moment *at, const struct probe_hit *hit,
		       const struct frame *frame, enum ending ending, const uint64_t *result);
void matching_throw(const struct moment *at, const struct stack *stack);
void matching_stray_hit(struct thread *thread, const struct probe_hit *hit);

#endif
