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

/* The first comes between the tree and the operators, and the second relies on it. */
void profile_estimate_tree(struct profile *profile);
struct call_estimate profile_estimate_operator(const struct profile *profile,
					       const struct row *row);
/* The estimate for some of the calls that were counted. */
struct call_estimate call_estimate_share(struct call_estimate whole, uint64_t counted,
					 uint64_t of_counted, bool has_bursts);

#endif
