#include "analysis/processes/follow_up.h"

#include "base/clock.h"

#define LEAST_GAP (20 * MILLISECOND)
#define SERIES_LENGTH 6
/* A reading can take a millisecond. So many may come close together, and then they slow down. */
#define MOST_AT_ONCE 100
#define LASTING_GAP (125 * MILLISECOND)

void follow_up_want(struct follow_up *follow_up)
{
	follow_up->is_wanted = true;
}

void follow_up_want_series(struct follow_up *follow_up, uint64_t first_at)
{
	follow_up->is_wanted = true;
	follow_up->checks_left = SERIES_LENGTH;
	follow_up->next_allowed = MIN(follow_up->next_allowed, first_at);
}

uint64_t follow_up_due(const struct follow_up *follow_up)
{
	return follow_up->is_wanted
		       ? MAX(follow_up->next_allowed,
			     saturating_sub(follow_up->paid_until, MOST_AT_ONCE * LASTING_GAP))
		       : UINT64_MAX;
}

void follow_up_done(struct follow_up *follow_up, uint64_t now)
{
	uint64_t gap = LEAST_GAP;

	follow_up->is_wanted = follow_up->checks_left;
	if (follow_up->checks_left)
		gap = MILLISECOND << (SERIES_LENGTH - follow_up->checks_left--);
	follow_up->next_allowed = now + gap;
	follow_up->paid_until = MAX(follow_up->paid_until, now) + LASTING_GAP;
}
