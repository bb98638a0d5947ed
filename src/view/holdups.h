/* A profile's stalls and its waits for locks, worked out for showing. */
#ifndef VIEW_HOLDUPS_H
#define VIEW_HOLDUPS_H

#include "base/units.h"
#include "view/profile.h"

/* "on a CPU", "in the run queue" or "blocked": whichever held the most of it. */
const char *stall_main_state(const struct stall *stall);
/* Its own call tree. The caller calls table_free(). */
void stall_tree(const struct profile *profile, const struct stall_record *record,
		struct table *tree);
/* Whether most of a call lies in one of the profile's stalls, and so is the same incident. */
bool slow_call_is_stall(const struct profile *profile, const struct slow_call *call);
/* A moment of the run on the local clock, as 14:05:30.25. */
struct short_text run_time_of_day(const struct run_info *run, uint64_t ns);

/* What stands for the path of a holder that is not known. */
struct short_text unknown_holder_text(const struct blocker_row *row);

#endif
