#include "model/observer.h"

struct watched {
	enum change_kind state;
	bool named;
	char *reason;
	size_t place;	  /* of its observation plus one, while an interval is being filled */
	uint64_t counted; /* the time up to which that observation is complete */
};

static char *copy_if_any(const char *text)
{
	return text ? string_copy(text) : NULL;
}

static struct watched *find_or_add(struct observer *observer, uint32_t function)
{
	struct watched *watched = map_get_pointer(&observer->functions, function);

	if (!watched) {
		watched = NEW(struct watched);
		watched->state = CHANGE_DROPPED;
		map_put_pointer(&observer->functions, function, watched);
	}
	return watched;
}

static void count_until(struct watched *watched, struct observation *observation, uint64_t time)
{
	if (watched->state == CHANGE_TRACED) {
		observation->method = watched->reason ? METHOD_COUNTED : METHOD_TIMED;
		observation->observed_ns += saturating_sub(time, watched->counted);
	}
	watched->counted = MAX(watched->counted, time);
}

static void apply(struct watched *watched, struct observation *observation,
		  const struct function_change *change, uint64_t end)
{
	if (change->kind == CHANGE_LOSS) {
		observation->lossy = true;
		return;
	}
	count_until(watched, observation, MIN(change->time, end));
	watched->state = change->kind;
	watched->named = change->named;
	free(watched->reason);
	watched->reason = copy_if_any(change->reason);
}

void observer_fill(struct observer *observer, struct interval *interval)
{
	uint64_t end = interval->start_ns + interval->length_ns;
	size_t first = interval->observations.count;

	vec_each(change, &interval->changes) {
		struct watched *watched = find_or_add(observer, change->function);

		if (!watched->place) {
			vec_push(&interval->observations, { .function = change->function });
			watched->place = interval->observations.count;
			watched->counted = interval->start_ns;
		}
		apply(watched, &interval->observations.items[watched->place - 1], change, end);
	}
	for (size_t i = first; i < interval->observations.count; i++) {
		struct observation *observation = &interval->observations.items[i];
		struct watched *watched = find_or_add(observer, observation->function);

		count_until(watched, observation, end);
		observation->state = watched->state;
		observation->named = watched->named;
		observation->reason = copy_if_any(watched->reason);
		watched->place = 0;
	}
}

void observer_free(struct observer *observer)
{
	map_each(entry, &observer->functions)
		free(((struct watched *)entry->pointer)->reason);
	map_free_values(&observer->functions);
}
