/* The steps of building a profile. Private to src/view. */
#ifndef VIEW_PROFILE_PARTS_H
#define VIEW_PROFILE_PARTS_H

#include "view/baseline.h"

/* From the tally of all processes, whichever the options show. */
void profile_build_processes(struct profile *profile, const struct tally *tally,
			     const struct profile_options *options);
void profile_free_processes(struct profile *profile);
void profile_build_tree(struct profile *profile, const struct tally *tally,
			const struct profile_options *options);
/* Needs the tree with each row's own counters, before they are summed upwards. */
void profile_build_operators(struct profile *profile, const struct tally *tally,
			     const struct profile_options *options);
/* Between those two. */
void profile_add_teams(struct profile *profile);
/* After them. */
void profile_build_named(struct profile *profile);
void profile_build_lock_waits(struct profile *profile, const blocker_list *blockers);

#endif
