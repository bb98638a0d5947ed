#include "aggregate/stalls/stays.h"

#define LEAST_ROWS_TO_CONDENSE 128

/* The watched stay that began first at or after a row of the trail; NULL if there is none. */
static const struct stay *next_watched(const struct stays *stays, size_t row)
{
	const stay_list *lists[] = { &stays->sampled, &stays->timed, &stays->pulse.silence };
	const struct stay *first = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		vec_each(stay, lists[i])
			if (stay->is_watched && stay->mark >= row &&
			    (!first || stay->mark < first->mark))
				first = stay;
	return first;
}

static void move_marks(stay_list *list, size_t from, size_t to)
{
	vec_each(stay, list)
		if (stay->mark == from)
			stay->mark = (uint32_t)to;
}

/* Rows before the first watched stay are dropped, and those between two are condensed. */
static void condense_trail(struct stays *stays, const struct paths *paths)
{
	stall_time_list rows = { 0 };

	for (const struct stay *stay = next_watched(stays, 0), *next; stay; stay = next) {
		size_t from = stay->mark;

		next = next_watched(stays, from + 1);
		move_marks(&stays->sampled, from, rows.count);
		move_marks(&stays->timed, from, rows.count);
		move_marks(&stays->pulse.silence, from, rows.count);
		trail_condense(paths,
			       (struct stretch){ stays->trail.items + from,
						 (next ? next->mark : stays->trail.count) - from,
						 stay->node },
			       &rows);
	}
	vec_free(&stays->trail);
	stays->trail = rows;
	stays->sealed = stays->condensed_rows = rows.count;
}

void stays_extend_trail(struct stays *stays, const struct paths *paths, struct stall_time row)
{
	trail_add(&stays->trail, stays->sealed, row);
	if (stays->trail.count > MAX(LEAST_ROWS_TO_CONDENSE, 2 * stays->condensed_rows))
		condense_trail(stays, paths);
}
