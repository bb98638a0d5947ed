/*
 * Bursts time only some tens of a row's calls in a second, and a p99 needs a thousand. So the
 * recent window borrows it from a longer one, for each row whose calls have not changed since.
 */
#include "view/build/steps.h"

#include <math.h>

#include "view/latencies.h"

#define MOST_CHANGE 0.25 /* of the p50 */

void profile_tally_longer_calls(const struct profile *profile, struct tally *tally)
{
	const struct history *history = profile->history;
	struct interval *interval = NEW(struct interval);
	uint64_t first = profile->span.first,
		 end_ns = profile->span.start_ns + profile->span.elapsed_ns;

	while (first > history->first &&
	       history_interval(history, first - 1)->start_ns + PERCENTILE_MEMORY >= end_ns)
		first--;
	for (uint64_t i = first; first < profile->span.first && i < profile->span.end; i++) {
		interval_unpack_table(history_interval(history, i), TABLE_CALLS, interval);
		tally_add(tally, interval);
	}
	interval_destroy(interval);
}

static void borrow(struct table *table, const struct table *longer)
{
	vec_each(row, &table->rows) {
		const struct row *other =
			row->tracing.has_evidence ? table_find(longer, row->key) : NULL;

		if (!other || !other->calls || !row->calls || !isnan(row_timed_latency(row, 99).ns))
			continue;

		struct row whole = *row;

		whole.calls = other->calls;

		double median = (double)row_percentile(&whole, 50);

		if (!isnan(row_timed_latency(row, 50).ns) &&
		    fabs((double)row_percentile(row, 50) - median) <=
			    MOST_CHANGE * fmax(median, SHORTEST_TIMED))
			row->earlier_p99 = row_timed_latency(&whole, 99);
	}
}

void profile_borrow_percentiles(struct profile *profile, const struct profile *longer)
{
	borrow(&profile->tree, &longer->tree);
	borrow(&profile->operators, &longer->operators);
	borrow(&profile->named, &longer->named);
}
