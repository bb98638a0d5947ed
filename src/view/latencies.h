/* What can honestly be said of a row's calls' lengths, when only some of them were timed. */
#ifndef VIEW_LATENCIES_H
#define VIEW_LATENCIES_H

#include "base/clock.h"
#include "view/profile.h"

/* A shorter call is mostly its probes' cost, which is not known well enough to take away. */
#define SHORTEST_TIMED (3 * MICROSECOND)

/* Whether its timed calls are only a part of all, such as those of bursts or of a trial. */
bool row_is_timed_in_part(const struct row *row);
/* Whether it has a shortest call, a longest one and a histogram to show. */
bool row_has_lengths(const struct row *row);
/* Whether a call that was not timed may have been longer, or shorter, than all that were. */
bool row_extremes_are_bounds(const struct row *row, const struct profile *profile);
/* Whether its calls over its traced time say more of its rate than its estimate does. */
bool row_rate_is_own(const struct row *row);
/* From the timed calls alone; and from all that is known, which may be only a bound. */
struct latency row_timed_latency(const struct row *row, unsigned percent);
struct latency row_latency(const struct row *row, unsigned percent);
/* Of the calls that were timed, and of all calls. Both are NAN if there is no figure. */
double row_timed_mean(const struct row *row);
double row_mean_estimate(const struct row *row);
/* Of its timed calls, each by its weight, whether or not that is fit to be shown. */
double row_weighed_mean(const struct row *row);
/* What bursts may have taken from the wait in a call that is longer than this share of all. */
double row_lost_wait_ns(const struct row *row, double share);

#endif
