#include "analysis/tracing/exit_choice.h"

#define STRAYS_PER_CALL 3 /* they cost about what an emulated exit saves */
#define MAX_STRAYS 1024

void exit_choice_note_result(struct exit_choice *choice, const struct attach_result *result)
{
	bool is_in_callers = result->flags & PLAN_ENDS_IN_CALLERS;

	if (!is_in_callers && (choice->is_in_callers || result->only_moves_exits))
		choice->wish = EXITS_OWN;
	if (is_in_callers)
		choice->own_since = UINT64_MAX;
	else if (choice->is_in_callers)
		choice->own_since = result->placed_at;
	choice->is_in_callers = is_in_callers;
}

void exit_choice_note_stop(struct exit_choice *choice)
{
	*choice = (struct exit_choice){ .wish = choice->wish == EXITS_OWN ? EXITS_OWN
									  : EXITS_UNDECIDED };
}

bool exit_choice_covers(struct exit_choice *choice, struct location return_to,
			const struct module *module, uint32_t function)
{
	if (return_to.module != module)
		return false;
	for (uint32_t i = 0; i < choice->direct_count; i++)
		if (choice->direct[i] == return_to.address)
			return true;
	if (choice->direct_count == MAX_CALL_SITES ||
	    !arch_returns_from(module, return_to.address,
			       &module->functions.items[function - module->first_id]))
		return false;
	choice->direct[choice->direct_count++] = return_to.address;
	return true;
}

bool exit_choice_count_call(struct exit_choice *choice, uint64_t time,
			    const struct move_terms *terms)
{
	choice->strays = (uint32_t)saturating_sub(choice->strays, STRAYS_PER_CALL);
	if (!choice->window_calls++)
		choice->window_start = time;

	uint64_t length = saturating_sub(time, choice->window_start);

	if (choice->window_calls < terms->calls || length < terms->span_ns)
		return false;

	bool is_hot = length < choice->window_calls * terms->gap_ns;

	choice->window_calls = 0;
	return is_hot;
}

bool exit_choice_count_stray(struct exit_choice *choice)
{
	return ++choice->strays > MAX_STRAYS;
}
