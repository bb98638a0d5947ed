#include "view/changes.h"

#include <math.h>

#include "base/clock.h"

static double time_per_second(const struct row *row, const struct profile *profile)
{
	return row ? (double)row_total(row) * SECOND / (double)MAX(profile->elapsed_ns, 1) : 0;
}

static double percent(double now, double before)
{
	if (before > 0)
		return 100 * (now - before) / before;
	return now > 0 ? INFINITY : NAN;
}

double change_in_time(const struct cell *cell)
{
	if (!cell->profile->baseline || cell->table->keeps_chains)
		return NAN;
	return time_per_second(cell->row, cell->profile) -
	       time_per_second(cell->row->baseline, cell->profile->baseline);
}

double change_in_time_percent(const struct cell *cell)
{
	if (isnan(change_in_time(cell)))
		return NAN;
	return percent(time_per_second(cell->row, cell->profile),
		       time_per_second(cell->row->baseline, cell->profile->baseline));
}

/*
 * A rate from a small part of a run says little about the rest. A parked function's is also from
 * a moment in which its probes were slowing it.
 */
static double call_rate(const struct row *row, const struct profile *profile)
{
	if (!row || !row->tracing.traced_ns || row->tracing.state == STATE_PARKED ||
	    row_coverage(row, profile) == COVERAGE_LITTLE)
		return NAN;
	return (double)row_counts(row)->calls / (double)row->tracing.traced_ns;
}

double change_in_calls(const struct cell *cell)
{
	double now = call_rate(cell->row, cell->profile);
	double before = call_rate(cell->row->baseline, cell->profile->baseline);

	return isnan(now) || isnan(before) ? NAN : percent(now, before);
}

double change_in_p99(const struct cell *cell)
{
	const struct row *row = cell->row, *before = row->baseline;

	if (isnan(change_in_calls(cell)) || !row_counts(row)->finished ||
	    !row_counts(before)->finished)
		return NAN;
	return percent((double)row_percentile(row, 99), (double)row_percentile(before, 99));
}
