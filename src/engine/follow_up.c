#include "engine/follow_up.h"

#include "base/clock.h"
#include "engine/dispatch.h"

#define REFRESH_GAP (20 * MILLISECOND)
/* dlclose is seen as it begins, so the mappings are read at gaps that double from a millisecond. */
#define UNLOAD_CHECKS 6
/* Most children exec or exit sooner than this, and need no sweep. */
#define SWEEP_DELAY (10 * MILLISECOND)

void follow_up_free(struct follow_up *follow_up)
{
	map_free(&follow_up->children);
}

void follow_up_note_signs(struct follow_up *follow_up, unsigned signs, uint64_t now)
{
	follow_up->is_refresh_wanted |= signs != 0;
	if (signs & SIGN_UNLOAD) {
		follow_up->unload_checks = UNLOAD_CHECKS;
		follow_up->next_refresh_allowed =
			MIN(follow_up->next_refresh_allowed, now + MILLISECOND);
	}
	if (signs & SIGN_EXEC)
		follow_up->next_refresh_allowed = now;
}

uint64_t follow_up_next_refresh(const struct follow_up *follow_up)
{
	return follow_up->is_refresh_wanted ? follow_up->next_refresh_allowed : UINT64_MAX;
}

bool follow_up_take_refresh(struct follow_up *follow_up, uint64_t now)
{
	uint64_t gap = REFRESH_GAP;

	if (now < follow_up_next_refresh(follow_up))
		return false;
	follow_up->is_refresh_wanted = follow_up->unload_checks;
	if (follow_up->unload_checks)
		gap = MILLISECOND << (UNLOAD_CHECKS - follow_up->unload_checks--);
	follow_up->next_refresh_allowed = now + gap;
	return true;
}

void follow_up_child_starts(struct follow_up *follow_up, uint32_t pid, uint64_t now)
{
	map_put(&follow_up->children, pid, now + SWEEP_DELAY);
}

void follow_up_child_ends(struct follow_up *follow_up, uint32_t pid)
{
	map_remove(&follow_up->children, pid);
}

/* One sweep reaches every child. */
bool follow_up_take_sweep(struct follow_up *follow_up, uint64_t now)
{
	bool is_due = false;

	if (follow_up->children.count)
		map_each(child, &follow_up->children)
			is_due |= now >= child->value;
	if (is_due)
		map_free(&follow_up->children);
	return is_due;
}
