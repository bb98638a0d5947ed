#include "policy/state.h"

#include <math.h>

#define CHOICE_PERIOD (40 * MILLISECOND)
#define HEAT_MEMORY (4 * SECOND)
#define MIN_SHARE 0.005 /* of all sampled time */
#define MIN_HEAT (200.0 * MICROSECOND)
#define BATCH 8
#define FORGIVEN_AFTER MINUTE /* within the budget, after which earlier parks do not count */
#define SILENT_FOR (3 * SECOND)

void governor_next_stack(struct governor *governor, uint64_t weight)
{
	governor->stack_number++;
	governor->stack_weight = weight;
	governor->total_heat += (double)weight;
}

void governor_warm(struct governor *governor, uint32_t function)
{
	struct subject *subject = governor_subject(governor, function);

	if (subject->stack_number != governor->stack_number)
		subject->heat += (double)governor->stack_weight;
	subject->stack_number = governor->stack_number;
}

double choice_worth(const struct governor *governor, const struct subject *subject)
{
	double share = subject->heat / fmax(governor->total_heat, 1);

	if (subject->named)
		return share + 4;
	return share + (subject->helper ? 2 : 0) + (subject->expanded_until > governor->now);
}

static bool is_candidate(const struct governor *governor, const struct subject *subject)
{
	bool may_retry = subject->state == SUBJECT_PARKED && governor->now >= subject->retry_at;
	bool is_hot = subject->heat >= fmax(governor->total_heat * MIN_SHARE, MIN_HEAT);

	if (subject->state != SUBJECT_IDLE && !may_retry)
		return false;
	return subject->named || subject->helper || subject->expanded_until > governor->now ||
	       (governor->options.automatic && is_hot);
}

struct ranked {
	struct subject *subject;
	double worth;
};

typedef VEC(struct ranked) ranked_list;

static int compare_ranked(const void *first, const void *second)
{
	const struct ranked *a = first, *b = second;

	return a->worth != b->worth ? COMPARE(b->worth, a->worth)
				    : COMPARE(a->subject->function, b->subject->function);
}

/* A function that is never called again, as main is not, is worth nothing traced. */
static double worth_keeping(const struct governor *governor, const struct subject *subject)
{
	return governor->now > subject->last_cost_at + SILENT_FOR && governor->options.budget > 0
		       ? 0
		       : choice_worth(governor, subject);
}

static void survey(struct governor *governor, double fade, ranked_list *candidates,
		   ranked_list *chosen)
{
	governor->total_heat *= fade;
	map_each(entry, &governor->subjects) {
		struct subject *subject = entry->pointer;
		bool attached = subject->state == SUBJECT_ON || subject->state == SUBJECT_PENDING;

		subject->heat *= fade;
		if (subject->state == SUBJECT_ON && governor->now > subject->since + FORGIVEN_AFTER)
			subject->strikes = 0;
		if (is_candidate(governor, subject))
			vec_push(candidates, { subject, choice_worth(governor, subject) });
		else if (attached && !subject->named && !subject->helper)
			vec_push(chosen, { subject, subject->state == SUBJECT_ON
							    ? worth_keeping(governor, subject)
							    : INFINITY });
	}
	vec_sort(candidates, compare_ranked);
	vec_sort(chosen, compare_ranked);
}

/* Only for one that is clearly better, or two would keep changing places. */
static bool make_room(struct governor *governor, ranked_list *chosen, double worth,
		      decision_list *decisions)
{
	if (!chosen->count || vec_last(chosen)->worth * 2 >= worth)
		return false;

	struct subject *loser = chosen->items[--chosen->count].subject;

	loser->state = SUBJECT_PARKED;
	loser->on_trial = false;
	loser->since = governor->now;
	loser->retry_at = governor->now + MINUTE;
	vec_push(decisions, { .action = ACTION_DROP, .function = loser->function });
	return true;
}

void choice_tick(struct governor *governor, decision_list *decisions)
{
	const struct governor_options *options = &governor->options;
	uint64_t elapsed = governor->now - governor->last_choice;
	ranked_list candidates = { 0 }, chosen = { 0 };
	size_t started = 0, batch = options->detaches_slowly ? 1 : BATCH;

	if (elapsed < CHOICE_PERIOD)
		return;
	governor->last_choice = governor->now;
	survey(governor, exp(-(double)elapsed / HEAT_MEMORY), &candidates, &chosen);
	vec_each(candidate, &candidates) {
		struct subject *subject = candidate->subject;
		bool needs_room = !subject->named && !subject->helper &&
				  chosen.count + started >= options->max_automatic;

		if (started == batch || governor->trial_funds_ns < governor->trial_stakes_ns ||
		    (governor->is_crowded && !subject->named) ||
		    (needs_room && !make_room(governor, &chosen, candidate->worth, decisions)))
			break;
		subject->state = SUBJECT_PENDING;
		vec_push(decisions, { .action = ACTION_TRACE, .function = subject->function });
		started++;
	}
	vec_free(&candidates);
	vec_free(&chosen);
}
