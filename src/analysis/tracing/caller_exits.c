#include "analysis/tracing/caller_exits.h"

#include "base/clock.h"

#define HOT_CALLS 256
#define HOT_GAP (2 * MILLISECOND)
#define FEWEST_CALLS 8
/* A move takes a scan of the module's code. This much of that costs as much as a stepped exit. */
#define SCANNED_PER_EXIT 16384
#define REST_PER_EXIT MILLISECOND

/*
 * Orders to park wait for a scan, so under a budget a named function must first have shown that it
 * can stay. The automatic ones compete for the budget, and move as soon as they have paid for a
 * scan.
 */
static struct move_terms find_terms(const struct tracer *tracer, const struct traced *traced)
{
	if (!tracing_has_budget(tracer))
		return (struct move_terms){ HOT_CALLS, 100 * MILLISECOND, HOT_GAP,
					    20 * MILLISECOND };
	if (traced->named)
		return (struct move_terms){ HOT_CALLS, SECOND, HOT_GAP, 200 * MILLISECOND };

	const struct module *module = traced->module;
	uint64_t exits = (vec_last(&module->functions)->start - module->functions.items->start) /
			 SCANNED_PER_EXIT;

	return (struct move_terms){ (uint32_t)MAX(exits, FEWEST_CALLS), 50 * MILLISECOND,
				    50 * MILLISECOND, exits * REST_PER_EXIT };
}

static void go_back(const struct caller_exits *exits, struct traced *traced)
{
	bool has_left = traced->exits.wish == EXITS_IN_CALLERS;

	traced->exits.wish = EXITS_OWN;
	if (has_left)
		tracing_move_exits(exits->tracer, traced);
}

bool caller_exits_admit(struct caller_exits *exits, struct traced *traced,
			const struct record *record, struct location return_to)
{
	struct exit_choice *choice = &traced->exits;
	bool has_own_exits = record->time >= choice->own_since;

	if (choice->wish == EXITS_OWN && has_own_exits)
		return true;

	const struct move_terms terms = find_terms(exits->tracer, traced);
	bool is_covered = exit_choice_covers(choice, return_to, traced->module, traced->function);

	if (!is_covered || traced_needs_results(traced))
		go_back(exits, traced);
	if (exit_choice_count_call(choice, record->time, &terms) &&
	    choice->wish == EXITS_UNDECIDED && record->time >= exits->next_move) {
		choice->wish = EXITS_IN_CALLERS;
		choice->rejects_throwers = exits->has_seen_throw;
		exits->next_move = record->time + terms.rest_ns;
		tracing_move_exits(exits->tracer, traced);
	}
	if (is_covered || has_own_exits)
		return true;
	tracing_mark_lossy(exits->tracer, traced);
	return false;
}

uint32_t caller_exits_end_call(struct caller_exits *exits, const struct after_call *after,
			       const struct record *record, struct probe_hit *hit)
{
	struct traced *callee = tracing_find(exits->tracer, after->callee);
	struct frame frame = { .address = record->sp - (uint64_t)after->popped,
			       .function = after->callee };
	struct probe_hit first_half = { .at = hit->at, .cost_before = hit->cost_before };
	const uint64_t no_result = 0;
	bool is_thrown_at;

	if (!aggregate_find_call(exits->aggregate, record->pid, &frame, &is_thrown_at)) {
		if (!callee->exits.is_in_callers)
			return NO_FUNCTION;
		if (exit_choice_count_stray(&callee->exits))
			go_back(exits, callee);
		return after->callee;
	}
	/*
	 * A handler has most likely jumped here, but the call may have caught the throw itself. An
	 * exit with another return address proves the call at its frame dead.
	 */
	if (is_thrown_at && after->is_joined) {
		frame.return_address++;
		if (callee->exits.own_since > record->time)
			tracing_mark_lossy(exits->tracer, callee);
		go_back(exits, callee);
	}
	aggregate_exit(exits->aggregate, &first_half, &frame, &no_result);
	hit->cost_before = 0;
	return after->callee;
}
