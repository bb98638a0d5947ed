/* The steps of building a profile. build.c has their order. Private to src/view. */
#ifndef VIEW_BUILD_STEPS_H
#define VIEW_BUILD_STEPS_H

#include "view/compare/baseline.h"

/* From the tally of all processes, whichever the options show. */
void profile_build_processes(struct profile *profile, const struct tally *tally,
			     const struct profile_options *options);
void profile_free_processes(struct profile *profile);
void profile_build_tree(struct profile *profile, const struct tally *tally,
			const struct profile_options *options);
void profile_build_operators(struct profile *profile, const struct tally *tally,
			     const struct profile_options *options);
void profile_add_teams(struct profile *profile);
void profile_add_calls_per_caller(struct profile *profile);
void profile_build_named(struct profile *profile);
void profile_build_lock_waits(struct profile *profile, const blocker_list *blockers);

/* Sums only the calls of the last minute. It adds nothing if the window has all of those. */
void profile_tally_longer_calls(const struct profile *profile, struct tally *tally);
/* From the profile of that tally. */
void profile_borrow_percentiles(struct profile *profile, const struct profile *longer);
void profile_estimate_tree(struct profile *profile);
void profile_estimate_operator(const struct profile *profile, struct row *row);
/* For a row that has some of the calls of another, on whatever paths. */
void profile_estimate_share(struct row *part, const struct row *whole);

#endif
