/*
 * Decides when to act on changes in the target: when to read its mappings again, and when to sweep
 * breakpoints from its forked children. No clock and no I/O. All zeroes is the start of a run.
 */
#ifndef ENGINE_FOLLOW_UP_H
#define ENGINE_FOLLOW_UP_H

#include "base/map.h"
#include "base/memory.h"

struct follow_up {
	bool is_refresh_wanted;
	uint32_t unload_checks; /* still to come */
	uint64_t next_refresh_allowed;
	struct map children; /* those not yet swept, to the time when that is due */
};

void follow_up_free(struct follow_up *follow_up);

/* `signs` is a set of enum mapping_sign. */
void follow_up_note_signs(struct follow_up *follow_up, unsigned signs, uint64_t now);
void follow_up_child_starts(struct follow_up *follow_up, uint32_t pid, uint64_t now);
void follow_up_child_ends(struct follow_up *follow_up, uint32_t pid);

/* Both return whether to do it now. */
bool follow_up_take_refresh(struct follow_up *follow_up, uint64_t now);
bool follow_up_take_sweep(struct follow_up *follow_up, uint64_t now);
/* When the next refresh is due, or UINT64_MAX. */
uint64_t follow_up_next_refresh(const struct follow_up *follow_up);

#endif
