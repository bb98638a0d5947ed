#include "engine/caller_exits.h"

#include "base/clock.h"

/*
 * A move takes a scan of the module's code, and orders to park wait for that. So under a budget a
 * function must first have shown that it can stay, and moves are further apart.
 */
#define HOT_SPAN (100 * MILLISECOND)
#define HOT_SPAN_IN_BUDGET SECOND
#define MOVES_PER_SPAN 5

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
	uint64_t span = tracing_has_budget(exits->tracer) ? HOT_SPAN_IN_BUDGET : HOT_SPAN;

	if (choice->wish == EXITS_OWN && has_own_exits)
		return true;

	bool is_covered = exit_choice_covers(choice, return_to, traced->module, traced->function);

	if (!is_covered || traced_needs_results(traced))
		go_back(exits, traced);
	if (exit_choice_count_call(choice, record->time, span) && choice->wish == EXITS_UNDECIDED &&
	    record->time >= exits->next_move) {
		choice->wish = EXITS_IN_CALLERS;
		choice->fears_throws = exits->has_seen_throw;
		exits->next_move = record->time + span / MOVES_PER_SPAN;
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
	struct frame frame = { .slot = record->sp - (uint64_t)after->popped - sizeof(uint64_t),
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
	 * exit with another return address proves the call at its slot dead.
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
