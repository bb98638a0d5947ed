/*
 * Calls that are timed, but that own none of a thread's time, which samples share out as if they
 * were not traced. A coroutine comes and goes on its thread unseen, and some calls end unseen.
 * Private to src/aggregate; aggregate.h describes each function.
 */
#ifndef AGGREGATE_LOOSE_CALLS_H
#define AGGREGATE_LOOSE_CALLS_H

#include "aggregate/matching.h"

/* NULL unless one is open at that frame address. */
struct call *loose_calls_find(const struct process_account *process, uint64_t frame);
void loose_calls_open(const struct moment *at, uint32_t node, const struct probe_hit *hit,
		      const struct call_entry *entry);
void loose_calls_end(const struct moment *at, struct call *call, const struct probe_hit *hit,
		     enum ending ending);
void loose_calls_suspend(struct call *call, struct paths *paths, const struct stack *inside,
			 uint64_t ns);

#endif
