/* How many calls each row has for one of its caller's, which is what shows a query in a loop. */
#include "view/build/steps.h"

#include <math.h>

/* With fewer, a call that began before the window weighs too much, unless there was none. */
#define FEWEST_CALLER_CALLS 4
#define FEWEST_REPEATS 2 /* for the column to be worth its room */

static bool has_count(const struct row *row)
{
	return row->kind == KIND_FUNCTION && row->estimate.is_known && row_counts(row)->calls;
}

static struct calls_ratio find_ratio(const struct profile *profile, const struct row *row,
				     const struct row *caller)
{
	double error = hypot(row->estimate.error, caller->estimate.error);

	if (error > MOST_COUNT_ERROR ||
	    (caller->estimate.calls < FEWEST_CALLER_CALLS && !row_is_exact(caller, profile)))
		return (struct calls_ratio){ 0 };
	return (struct calls_ratio){ row->estimate.calls / caller->estimate.calls, error > 0 };
}

void profile_add_calls_per_caller(struct profile *profile)
{
	struct table *tree = &profile->tree;
	/* For each row, the nearest at or above it that is the user's own and has a count. */
	uint32_t *counted = memory_zeroed(tree->rows.count, sizeof(*counted));

	for (uint32_t i = 1; i < tree->rows.count; i++) {
		struct row *row = &tree->rows.items[i];
		uint32_t caller = counted[row->parent];

		counted[i] = has_count(row) && row->function->info.is_own ? i : caller;
		if (caller && has_count(row))
			row->per_caller = find_ratio(profile, row, &tree->rows.items[caller]);
		profile->has_repeats |= row->per_caller.calls >= FEWEST_REPEATS;
	}
	free(counted);
}
