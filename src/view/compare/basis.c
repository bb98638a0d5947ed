#include "view/compare/basis.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"

#define MOST_UNIT_ERROR 0.25

static bool find_counter(const struct profile *profile, const char *name, size_t *index)
{
	const string_list *counters = &profile->history->run.counters;

	for (*index = 0; *index < counters->count; ++*index)
		if (strcmp(counters->items[*index], name) == 0)
			return true;
	return false;
}

static bool is_named(const struct row *row, const char *name)
{
	return row->function && strcmp(row_name(row), name) == 0;
}

static double count_calls(const struct profile *profile, const char *name)
{
	double calls = 0;

	vec_each(row, &profile->operators.rows) {
		if (!is_named(row, name) || (!row_total(row) && !row_counts(row)->calls))
			continue;
		if (!row->estimate.is_known || row->tracing.lossy ||
		    (row->tracing.has_bursts && row->estimate.error > MOST_UNIT_ERROR))
			return NAN;
		calls += row->estimate.calls;
	}
	return calls;
}

double basis_units(const struct basis *basis, const struct profile *profile)
{
	const struct row *root = profile->tree.rows.items;
	size_t counter;

	if (!basis->per)
		return (double)profile->span.elapsed_ns / SECOND;
	if (!find_counter(profile, basis->per, &counter))
		return count_calls(profile, basis->per);
	if (root->counter_coverage != COVERAGE_WHOLE || profile->span.vitals.lost_events)
		return NAN;
	return (double)row_counter(root, counter).sum;
}

int basis_explain(const struct basis *basis, const struct profile *profile, const char *side,
		  struct error *error)
{
	if (isnan(profile->units))
		return error_set(
			error, EINVAL,
			"--per '%.120s': it was not counted throughout the %s run; choose a "
			"rarer one, or record it with -f and --overhead off",
			basis->per, side);
	return error_set(error, EINVAL,
			 "--per '%.120s': the %s run has no calls or counts of that name; give a "
			 "traced operator or a counter, as its report names them",
			 basis->per, side);
}
