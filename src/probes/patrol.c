#include "probes/patrol.h"

#include "base/clock.h"

#define PATROL_LENGTH (50 * MICROSECOND) /* it goes on next time from where it stopped */
/* Times a round's CPU time, since one function in many processes takes far longer. */
#define PATROL_REST 500
#define SWEEP_PERIOD (100 * MILLISECOND)
#define SWEEP_REST 50 /* times a sweep's length, because every fork on the host waits for one */

void patrol_free(struct patrol *patrol)
{
	vec_free(&patrol->waiting);
}

void patrol_recheck_all(const struct patrol *patrol, struct recheck recheck,
			attach_result_list *results)
{
	id_list functions = { 0 };

	attachments_list(patrol->attachments, &functions);
	vec_each(function, &functions)
		attachments_recheck(patrol->attachments, *function, recheck, results);
	vec_free(&functions);
}

/* For a round that began at these readings of the two clocks. */
static uint64_t end_of_rest(uint64_t start, uint64_t cpu_time)
{
	return start + MIN((clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time) * PATROL_REST, SECOND);
}

void patrol_go_on(struct patrol *patrol, bool is_whole, attach_result_list *results)
{
	uint64_t start = clock_now(), until = is_whole ? UINT64_MAX : start + PATROL_LENGTH;
	uint64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	id_list *waiting = &patrol->waiting;

	if (!is_whole && start < patrol->rests_until)
		return;
	if (is_whole || !waiting->count) {
		waiting->count = 0;
		attachments_list(patrol->attachments, waiting);
	}
	probe_guard_forget(patrol->guard);
	while (waiting->count) {
		attachments_recheck(patrol->attachments, waiting->items[--waiting->count],
				    (struct recheck){ CHECK_CODE | CHECK_BREAKPOINTS, NULL },
				    results);
		if (clock_now() >= until)
			break;
	}
	patrol->rests_until = end_of_rest(start, cpu_time);
}

void patrol_review_covers(struct patrol *patrol)
{
	uint64_t start = clock_now(), cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);

	if (start < patrol->covers_rest_until)
		return;
	site_links_review_covers(patrol->links);
	patrol->covers_rest_until = end_of_rest(start, cpu_time);
}

void patrol_want_sweep(struct patrol *patrol)
{
	patrol->is_sweep_wanted = true;
}

uint64_t patrol_next_sweep(const struct patrol *patrol)
{
	return patrol->is_sweep_wanted ? patrol->next_sweep_allowed : UINT64_MAX;
}

void patrol_sweep_if_due(struct patrol *patrol)
{
	uint64_t start = clock_now();

	if (start < patrol_next_sweep(patrol))
		return;
	site_links_sweep_children(patrol->links);
	patrol->is_sweep_wanted = false;
	patrol->next_sweep_allowed = start + MAX(SWEEP_PERIOD, (clock_now() - start) * SWEEP_REST);
}
