#include "view/measures/marks.h"

#include "view/latencies.h"
#include "view/missing_time.h"

static enum coverage coverage(const struct cell *cell)
{
	return row_coverage(cell->row, cell->profile);
}

static bool is_incomplete(const struct row *row, const struct profile *profile)
{
	return row->tracing.lossy || row_coverage(row, profile) != COVERAGE_WHOLE;
}

static bool is_small_beside_probes(const struct row *row)
{
	return row->subtracted_ns > row->measured_ns / 2;
}

static bool latency_is_estimate(const struct cell *cell)
{
	const struct row *row = cell->row;

	return is_small_beside_probes(row) || row_counts(row)->cut ||
	       is_incomplete(row, cell->profile) || row_is_timed_in_part(row);
}

static const char *estimate_if(bool is_estimate)
{
	return is_estimate ? "~" : "";
}

/* "At least none" says nothing. */
static const char *lower_bound(double value)
{
	return value > 0 ? ">" : NULL;
}

static const char *mark_time(const struct cell *cell, double value, enum total_kind kind)
{
	const struct row *row = cell->row;

	if (kind != TOTAL_IS_FIGURE)
		return lower_bound(value);
	return estimate_if(value > 0 &&
			   (!row_was_traced(row) || row->measured_ns < row_total(row) ||
			    latency_is_estimate(cell)));
}

const char *mark_total(const struct cell *cell, double value)
{
	return mark_time(cell, value, row_total_kind(cell->row));
}

const char *mark_self(const struct cell *cell, double value)
{
	enum total_kind kind = row_self_kind(cell->row);

	return value > 0 && cell->row->has_callees && kind == TOTAL_IS_FIGURE
		       ? "~"
		       : mark_time(cell, value, kind);
}

const char *mark_count(const struct cell *cell, double value)
{
	const struct call_estimate *estimate = &cell->row->estimate;

	return estimate->is_known ? estimate_if(estimate->error > 0 &&
						(value > 0 || coverage(cell) != COVERAGE_WHOLE))
				  : lower_bound(value);
}

const char *mark_rate(const struct cell *cell, double value)
{
	return row_rate_is_own(cell->row) ? "~" : mark_count(cell, value);
}

const char *mark_slow(const struct cell *cell, double value)
{
	return row_extremes_are_bounds(cell->row, cell->profile) ? lower_bound(value)
								 : mark_ratio(cell, value);
}

const char *mark_ratio(const struct cell *cell, double value)
{
	return estimate_if(coverage(cell) != COVERAGE_WHOLE ||
			   (value > 0 && cell->row->tracing.lossy));
}

const char *mark_latency(const struct cell *cell, double value)
{
	(void)value;
	return estimate_if(latency_is_estimate(cell));
}

const char *mark_p50(const struct cell *cell, double value)
{
	return row_latency(cell->row, 50).is_upper_bound ? "<" : mark_latency(cell, value);
}

const char *mark_p99(const struct cell *cell, double value)
{
	return row_latency(cell->row, 99).is_upper_bound ? "<" : mark_latency(cell, value);
}

/* A few timed calls say nothing about calls that are shorter than their probes. */
static bool is_too_short(const struct row *row, double value)
{
	return row_is_timed_in_part(row) && value < SHORTEST_TIMED;
}

const char *mark_min(const struct cell *cell, double value)
{
	if (is_too_short(cell->row, value))
		return NULL;
	return row_extremes_are_bounds(cell->row, cell->profile) ? "<" : mark_latency(cell, value);
}

const char *mark_max(const struct cell *cell, double value)
{
	if (is_too_short(cell->row, value))
		return NULL;
	return row_extremes_are_bounds(cell->row, cell->profile) ? lower_bound(value)
								 : mark_latency(cell, value);
}

const char *mark_counter(const struct cell *cell, double value)
{
	const struct profile *profile = cell->profile;
	const struct row *row = cell->row;
	/* A row of the tree includes its descendants, and an untraced one leaves no trace there. */
	bool may_lack_callees = profile->probes.counters_are_partial && row->has_callees &&
				cell->table != &profile->operators;

	if (row->counter_coverage == COVERAGE_LITTLE)
		return lower_bound(value);
	return estimate_if(row->counter_coverage == COVERAGE_MOST ||
			   (value > 0 && (profile->span.vitals.lost_events || row->tracing.lossy ||
					  may_lack_callees)));
}

const char *mark_change(const struct cell *cell, double value)
{
	(void)value;
	return estimate_if(is_incomplete(cell->row, cell->profile) ||
			   is_incomplete(cell->row->baseline, cell->profile->baseline));
}
