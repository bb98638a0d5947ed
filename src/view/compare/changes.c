#include "view/compare/changes.h"

#include <math.h>

#include "view/latencies.h"
#include "view/missing_time.h"

/*
 * Two runs of one build differ by more than their intervals do, as the machine's state drifts. So
 * a change must also be this share of the row's time, and this share of all the time.
 */
#define LEAST_SHARE_OF_ROW 0.10
#define LEAST_SHARE_OF_ALL 0.01

double time_per_unit(const struct row *row, const struct profile *profile)
{
	if (!(profile->units > 0) || (row && row_total_kind(row) != TOTAL_IS_FIGURE))
		return NAN;
	return row ? (double)row_compared_size(row, profile) / profile->units : 0;
}

static double time_now(const struct cell *cell)
{
	return time_per_unit(cell->row, cell->profile);
}

static double time_before(const struct cell *cell)
{
	return time_per_unit(cell->row->baseline, cell->profile->baseline);
}

static double all_time(const struct profile *profile)
{
	return fmax(time_per_unit(profile->tree.rows.items, profile),
		    time_per_unit(profile->baseline->tree.rows.items, profile->baseline));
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
	return time_now(cell) - time_before(cell);
}

double change_in_time_percent(const struct cell *cell)
{
	return isnan(change_in_time(cell)) ? NAN : percent(time_now(cell), time_before(cell));
}

double change_noise(const struct cell *cell)
{
	/* Student's t for 99.9%, two-sided, from 2 degrees of freedom. Many rows are tested. */
	static const double limits[] = { 31.6, 12.9, 8.61, 6.87, 5.96, 5.41, 5.04, 4.78, 4.59,
					 4.44, 4.32, 4.22, 4.14, 4.07, 4.02, 3.97, 3.92 };
	const struct profile *now = cell->profile, *before = now->baseline;
	const struct row *row = cell->row;

	if (isnan(change_in_time(cell)) || now->batches < 2 || before->batches < 2)
		return NAN;
	return limits[MIN(now->batches + before->batches - 4, ARRAY_SIZE(limits) - 1)] *
	       sqrt(row->variance + (row->baseline ? row->baseline->variance : 0));
}

double change_noise_percent(const struct cell *cell)
{
	double noise = change_noise(cell);

	return !isnan(noise) && time_before(cell) > 0 ? 100 * noise / time_before(cell) : NAN;
}

bool change_is_significant(const struct cell *cell)
{
	double size = fabs(change_in_time(cell));

	return size > change_noise(cell) && size >= LEAST_SHARE_OF_ROW * time_before(cell) &&
	       size >= LEAST_SHARE_OF_ALL * all_time(cell->profile);
}

/* From 0 to 1, or from 1 to 2 if it is significant. */
double change_weight(const struct cell *cell)
{
	double size = fabs(change_in_time(cell));

	if (!(size > 0))
		return size;
	/* Its callers gain as much time as it does, but that is less of their own. */
	if (cell->table == &cell->profile->operators)
		size *= sqrt(size / fmax(time_now(cell), time_before(cell)));
	return size / all_time(cell->profile) + change_is_significant(cell);
}

static double call_rate(const struct row *row, const struct profile *profile)
{
	return row && profile->units > 0 && row->estimate.is_known
		       ? row->estimate.calls / profile->units
		       : NAN;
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

	if (isnan(change_in_calls(cell)))
		return NAN;

	const struct latency now = row_latency(row, 99), earlier = row_latency(before, 99);

	if (isnan(now.ns) || isnan(earlier.ns) || now.is_upper_bound || earlier.is_upper_bound)
		return NAN;
	return percent(now.ns, earlier.ns);
}
