#include "policy/subjects.h"

#include <math.h>

#define LEAST_SHARE 0.005 /* of all heat, to be ranked for that alone; half of it, to stay */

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
}

double subject_worth(const struct subjects *subjects, const struct subject *subject)
{
	double share = subject->heat / (subjects->total_heat + 1);
	bool is_in_sight =
		MAX(subject->expanded_until, subject->on_screen_until) > subjects->clocks.time;

	return share + (subject->named ? 3 : subject->helper ? 2 : is_in_sight);
}

static bool deserves_figures(const struct subjects *subjects, const struct subject *subject)
{
	double least_heat = subjects->total_heat * LEAST_SHARE / (subject->study ? 2 : 1);

	if (subject->state == FUNCTION_BARRED)
		return false;
	if (subject->named || subject->helper ||
	    MAX(subject->expanded_until, subject->anchors_until) > subjects->clocks.time)
		return true;
	return subjects->options->automatic &&
	       (subject->heat > least_heat || subject->on_screen_until > subjects->clocks.time);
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

	subjects->elapsed_ns = (subjects->elapsed_ns + (double)elapsed_ns) * fade;
	subjects->total_heat *= fade;
	subjects->total_cpu_ns *= fade;
	subjects->ranking.count = 0;
	map_each(entry, &subjects->by_function) {
		struct subject *subject = entry->pointer;

		subject->beginnings *= fade;
		subject->heat *= fade;
		subject->wall_ns *= fade;
		subject->cpu_ns *= fade;
		if (deserves_figures(subjects, subject))
			vec_push(&subjects->ranking, subject);
	}
	if (subjects->ranking.count)
		qsort_r(subjects->ranking.items, subjects->ranking.count, sizeof(struct subject *),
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
