#include "policy/subjects.h"

#include <math.h>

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
	vec_free(&subjects->trials);
}

bool subject_apply(struct subject *subject, enum function_event event)
{
	enum function_state before = subject->state;

	subject->state = function_state_after(before, event);
	subject->on_trial &= subject->state == FUNCTION_TRACED;
	return subject->state != before;
}

double subject_worth(const struct subjects *subjects, const struct subject *subject, uint64_t now)
{
	double share = subject->heat / fmax(subjects->total_heat, 1);

	if (subject->named)
		return share + 4;
	return share + (subject->helper ? 2 : 0) + (subject->expanded_until > now) +
	       (subject->on_screen_until > now);
}

void subjects_end_trials(struct subjects *subjects, uint64_t now)
{
	size_t kept = 0;

	vec_each(trial, &subjects->trials) {
		(*trial)->on_trial &= now < (*trial)->since + TRIAL_LENGTH;
		if ((*trial)->on_trial)
			subjects->trials.items[kept++] = *trial;
	}
	subjects->trials.count = kept;
}
