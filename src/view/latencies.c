#include "view/latencies.h"

#include <math.h>

#define CALLS_BEYOND 10	  /* that a percentile must have on its rarer side */
#define MOST_CUT_SHARE 50 /* one part in this many */

bool row_is_timed_in_part(const struct row *row)
{
	return row->tracing.state == STATE_PARKED ||
	       tracing_method(row->tracing) == METHOD_COUNTED ||
	       (row->tracing.state != STATE_TRACED && row->tracing.has_bursts);
}

bool row_extremes_are_bounds(const struct row *row, const struct profile *profile)
{
	return row_coverage(row, profile) == COVERAGE_LITTLE ||
	       tracing_method(row->tracing) == METHOD_COUNTED ||
	       tracing_method(row->tracing) == METHOD_BURSTS;
}

/* A trial's rate is from a moment in which its probes were slowing it. */
bool row_rate_is_own(const struct row *row)
{
	return !row->estimate.is_known && row->tracing.state != STATE_PARKED &&
	       !row->tracing.has_bursts && !row->tracing.lossy;
}

struct latency row_latency(const struct row *row, unsigned percent)
{
	const struct call_counts *counts = row_counts(row);
	uint64_t ns = row_percentile(row, percent);

	if (!row_is_timed_in_part(row))
		return (struct latency){ counts->finished ? (double)ns : NAN, false };
	if (counts->finished * (100 - percent) < 100ULL * CALLS_BEYOND ||
	    counts->cut * MOST_CUT_SHARE > counts->finished)
		return (struct latency){ NAN, false };
	return (struct latency){ (double)MAX(ns, SHORTEST_TIMED), ns < SHORTEST_TIMED };
}

/* Sampled time over calls needs nothing taken away, so it holds far below a probe's cost. */
double row_mean_estimate(const struct row *row)
{
	const struct call_counts *counts = row_counts(row);

	if (!row_is_timed_in_part(row))
		return counts->finished ? (double)counts->latency_ns / (double)counts->finished
					: NAN;
	return row->estimate.is_known && row->estimate.calls >= 1 && row_total(row)
		       ? (double)row_total(row) / row->estimate.calls
		       : NAN;
}
