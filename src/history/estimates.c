#include "history/estimates.h"

#include <math.h>

/* What an operator's counts in the interval lack, in calls. */
struct shortfall {
	double unseen;
	uint64_t observed_ns;
	bool is_unknown;
};

static struct shortfall *find_shortfall(struct map *shortfalls, uint32_t id)
{
	if (!map_get(shortfalls, id))
		map_put_pointer(shortfalls, id, NEW(struct shortfall));
	return map_get_pointer(shortfalls, id);
}

static void set_estimate(struct columns *columns, uint32_t id, uint32_t measure, double value)
{
	columns_set(columns, id, measure | COLUMN_ESTIMATED,
		    (uint64_t)fmin(value + 0.5, 0x1p62) + 1);
}

static void fill_operator(struct columns *columns, uint32_t id, const struct call_figures *calls,
			  double scale)
{
	set_estimate(columns, id, COLUMN_CALLS, (double)calls->counts.calls * scale);
	for (uint32_t i = 0; i < calls->counters.count; i++)
		set_estimate(columns, id, COLUMN_COUNTERS + i,
			     (double)calls->counts.calls * scale *
				     call_figures_counter_mean(calls, i));
}

/* A split value's share of its function's calls. */
static double share_of_source(const operator_sum_list *sums, const struct operator_sum *value,
			      const struct estimate_row *source)
{
	double whole = (double)source->counted_calls;

	vec_each(sum, sums)
		if (sum->id == source->function && sum->calls)
			whole = call_counts_weight(&sum->calls->counts);
	return fmin(call_counts_weight(&value->calls->counts) / whole, 1);
}

void estimates_fill_columns(struct columns *columns, const struct catalog *catalog,
			    const struct interval *interval, const operator_sum_list *sums)
{
	struct map shortfalls = { 0 }, rows = { 0 };
	const uint32_t *ids;

	vec_each(row, &interval->estimates) {
		const struct function_info *info = &catalog_function(catalog, row->function)->info;

		map_put_pointer(&rows, row->function, (void *)row);
		for (size_t i = 0, count = operators_of_function(info, &ids); i < count; i++) {
			struct shortfall *shortfall = find_shortfall(&shortfalls, ids[i]);

			shortfall->unseen += (double)(row->calls - row->counted_calls);
			shortfall->observed_ns = MAX(shortfall->observed_ns, row->observed_ns);
			shortfall->is_unknown |= row->is_lower_bound;
		}
	}
	map_each(entry, &shortfalls) {
		const struct shortfall *shortfall = entry->pointer;

		columns_set(columns, (uint32_t)entry->key, COLUMN_IN_BURSTS,
			    shortfall->observed_ns);
		if (!shortfall->is_unknown)
			set_estimate(columns, (uint32_t)entry->key, COLUMN_CALLS,
				     shortfall->unseen);
	}
	for (size_t i = 0; rows.count && i < sums->count; i++) {
		const struct operator_sum *sum = &sums->items[i];
		const struct function_info *info = &catalog_function(catalog, sum->id)->info;
		const struct estimate_row *source =
			info->kind == KIND_SPLIT ? map_get_pointer(&rows, info->source) : NULL;
		const struct shortfall *shortfall = map_get_pointer(&shortfalls, sum->id);

		if (!sum->calls || !sum->calls->counts.calls)
			continue;
		if (shortfall && !shortfall->is_unknown)
			fill_operator(columns, sum->id, sum->calls,
				      1 + shortfall->unseen / (double)sum->calls->counts.calls);
		else if (source && !source->is_lower_bound && source->counted_calls)
			fill_operator(columns, sum->id, sum->calls,
				      (double)source->calls * share_of_source(sums, sum, source) /
					      (double)sum->calls->counts.calls);
	}
	map_free_values(&shortfalls);
	map_free(&rows);
}
