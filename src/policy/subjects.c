#include "policy/subjects.h"

#include <math.h>

#include "model/stack.h"

#define LEAST_SHARE 0.005 /* of all heat, to be ranked for that alone; half of it, to stay */
#define LEAST_OWN_SHARE 0.00005

struct subject *subjects_find(struct subjects *subjects, uint32_t function)
{
	struct subject *subject = map_get_pointer(&subjects->by_function, function);

	if (!subject) {
		subject = NEW(struct subject);
		subject->function = function;
		map_put_pointer(&subjects->by_function, function, subject);
	}
	return subject;
}

void subjects_free(struct subjects *subjects)
{
	map_free_values(&subjects->by_function);
	vec_free(&subjects->ranking);
	vec_free(&subjects->scripts);
}

/* Probes that come in mid-call are first hit at an exit, which counts no call. */
bool subject_was_hit(const struct subject *subject)
{
	return subject->timed_calls || subject->timed_cost_ns;
}

double subject_worth(const struct subjects *subjects, const struct subject *subject)
{
	double share = subject->heat / (subjects->total_heat + 1);
	bool is_in_sight =
		MAX(subject->expanded_until, subject->on_screen_until) > subjects->clocks.time;

	if (subject->named || subject->helper || is_in_sight)
		return share + (subject->named ? 3 : subject->helper ? 2 : 1);
	/* An own function that has shown no sign of running waits for a free place. */
	return subject->is_own && (subject->heat > 0 || subject_was_hit(subject)) ? (1 + share) / 2
										  : share;
}

bool subject_deserves_bursts(const struct subjects *subjects, const struct subject *subject)
{
	double least_heat =
		subjects->total_heat * LEAST_SHARE / (subject->study || subject->contender ? 2 : 1);

	if (subject->state == FUNCTION_BARRED)
		return false;
	if (subject->named || subject->helper ||
	    MAX(subject->expanded_until, subject->anchors_until) > subjects->clocks.time)
		return true;
	return subjects->options->automatic &&
	       (subject->heat > least_heat || subject->on_screen_until > subjects->clocks.time);
}

bool subject_proved_short(const struct subject *subject)
{
	return (double)subject->ended_ns * (double)subject->timed_calls <
	       (double)subject->ended_calls * (double)subject->timed_cost_ns * LEAST_LENGTH_RATIO /
		       2;
}

/* An own function is ranked until its probes show that it is never called, or is too short. */
static bool awaits_trial(const struct subject *subject)
{
	if (subject->state == FUNCTION_PARKED)
		return subject->is_own && subject_was_hit(subject) &&
		       !subject_proved_short(subject);
	return subject->is_own && subject->state != FUNCTION_BARRED;
}

/* A script can make functions without end, so one that only a sample has met soon drops out. */
static bool is_ranked(const struct subjects *subjects, const struct subject *subject)
{
	if (subject_deserves_bursts(subjects, subject))
		return true;
	if (!id_is_scripts(subject->function))
		return awaits_trial(subject);
	return subjects->options->automatic && awaits_trial(subject) &&
	       (subject->is_listed || subject->heat > subjects->total_heat * LEAST_OWN_SHARE);
}

/* Only samples have met it, and their time has faded away. */
static bool is_forgettable(const struct subject *subject)
{
	return subject->state == FUNCTION_UNTRACED && subject->heat < 1 && !subject->study &&
	       !subject->contender && !subject->was_charged && !subject->needs_exits &&
	       !subject->since;
}

static int compare_worth(const void *first, const void *second, void *subjects)
{
	const struct subject *a = *(struct subject *const *)first,
			     *b = *(struct subject *const *)second;
	double worth_a = subject_worth(subjects, a), worth_b = subject_worth(subjects, b);

	return worth_a != worth_b ? COMPARE(worth_b, worth_a) : COMPARE(a->function, b->function);
}

void subjects_rank(struct subjects *subjects, uint64_t elapsed_ns)
{
	double fade = exp(-(double)elapsed_ns / HEAT_MEMORY);
	id_list forgotten = { 0 };

	subjects->elapsed_ns = (subjects->elapsed_ns + (double)elapsed_ns) * fade;
	subjects->total_heat *= fade;
	subjects->total_cpu_ns *= fade;
	subjects->ranking.count = subjects->scripts.count = 0;
	map_each(entry, &subjects->by_function) {
		struct subject *subject = entry->pointer;

		subject->beginnings *= fade;
		subject->heat *= fade;
		subject->wall_ns *= fade;
		subject->cpu_ns *= fade;
		if (is_ranked(subjects, subject))
			vec_push(id_is_scripts(subject->function) ? &subjects->scripts
								  : &subjects->ranking,
				 subject);
		else if (is_forgettable(subject))
			vec_push(&forgotten, subject->function);
	}
	vec_each(function, &forgotten) {
		free(map_get_pointer(&subjects->by_function, *function));
		map_remove(&subjects->by_function, *function);
	}
	vec_free(&forgotten);
	if (subjects->ranking.count)
		qsort_r(subjects->ranking.items, subjects->ranking.count, sizeof(struct subject *),
			compare_worth, subjects);
	if (subjects->scripts.count)
		qsort_r(subjects->scripts.items, subjects->scripts.count, sizeof(struct subject *),
			compare_worth, subjects);
}

bool subject_apply(struct subject *subject, enum function_event event)
{
	enum function_state before = subject->state;

	subject->state = function_state_after(before, event);
	return subject->state != before;
}

bool subject_is_timed(const struct subject *subject)
{
	return function_state_has_probes(subject->state) && !subject->is_only_counted;
}

void subject_park(struct subject *subject, uint64_t now, struct decision decision,
		  decision_list *decisions)
{
	decision.action = ACTION_PARK;
	decision.function = subject->function;
	decision.load = fmin(decision.load, 1);
	vec_push(decisions, decision);
	subject->failures += !decision.had_no_probes;
	subject->since = now;
	subject->borrowers = decision.borrowers;
	subject_apply(subject, decision.had_no_probes ? FUNCTION_IS_SPARED : FUNCTION_IS_PARKED);
}
