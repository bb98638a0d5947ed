#include "view/profile.h"

#include <math.h>

uint32_t table_find_or_add(struct table *table, uint64_t key, uint32_t parent,
			   const struct function_record *function)
{
	uint32_t index = (uint32_t)map_get(&table->by_key, key);

	if (index)
		return index;
	if (!table->rows.count)
		vec_push(&table->rows, { .kind = KIND_OTHER });
	index = (uint32_t)table->rows.count;
	vec_push(&table->rows, { .key = key,
				 .parent = parent,
				 .kind = function ? function->info.kind : KIND_OTHER,
				 .tid = table->rows.items[parent].tid,
				 .pid = table->rows.items[parent].pid,
				 .function = function });
	map_put(&table->by_key, key, index);
	return index;
}

/* The key has its parent's upper half, and a lower one that no node has. */
uint32_t table_find_or_add_child(struct table *table, uint32_t parent,
				 const struct function_record *function)
{
	uint64_t above = table->rows.items[parent].key;
	uint64_t hash = map_pair((uint32_t)above, function->info.id);

	for (;; hash++) {
		hash = map_mix(hash);

		uint64_t key = map_pair((uint32_t)(above >> 32), (uint32_t)(hash >> 32) | 1U << 31);
		uint32_t index = table_find_or_add(table, key, parent, function);

		if (table->rows.items[index].parent == parent &&
		    table->rows.items[index].function == function)
			return index;
	}
}

void table_link(struct table *table)
{
	uint32_t used = 0;

	if (!table->rows.count)
		vec_push(&table->rows, { .kind = KIND_OTHER });

	struct row *rows = table->rows.items;

	table->children = memory_zeroed(table->rows.count, sizeof(*table->children));
	for (size_t i = 1; i < table->rows.count; i++)
		rows[rows[i].parent].child_count++;
	vec_each(row, &table->rows) {
		row->first_child = used;
		used += row->child_count;
		row->child_count = 0;
	}
	for (uint32_t i = 1; i < table->rows.count; i++) {
		struct row *parent = &rows[rows[i].parent];

		table->children[parent->first_child + parent->child_count++] = i;
	}
}

const struct row *table_find(const struct table *table, uint64_t key)
{
	uint64_t index = map_get(&table->by_key, key);

	return index ? &table->rows.items[index] : NULL;
}

void table_free(struct table *table)
{
	vec_each(row, &table->rows) {
		call_figures_destroy(row->calls);
		free(row->concurrency);
		free(row->label);
	}
	vec_free(&table->rows);
	map_free(&table->by_key);
	free(table->children);
	free(table->trends);
	*table = (struct table){ 0 };
}

struct call_figures *row_calls(struct row *row)
{
	if (!row->calls)
		row->calls = NEW(struct call_figures);
	return row->calls;
}

void row_add_calls(struct row *row, const struct call_figures *from)
{
	if (!from)
		return;
	call_counts_add(&row_calls(row)->counts, &from->counts);
	histogram_merge(&row->calls->latencies, &from->latencies);
}

void row_add_counters(struct row *row, const struct row *from)
{
	if (!from->calls || !from->calls->counters.count)
		return;
	call_figures_add_counters(row_calls(row), from->calls);
	row->counter_coverage = MAX(row->counter_coverage, from->counter_coverage);
	row->has_rough_counters |= from->has_rough_counters && row->kind == KIND_SPLIT;
}

const struct call_counts *row_counts(const struct row *row)
{
	static const struct call_counts none;

	return row->calls ? &row->calls->counts : &none;
}

bool row_was_traced(const struct row *row)
{
	return row->tracing.traced_ns || row->tracing.has_bursts || row_counts(row)->calls;
}

enum coverage row_coverage(const struct row *row, const struct profile *profile)
{
	return coverage_of(row->tracing.traced_ns, profile->span.elapsed_ns);
}

struct counter_total row_counter(const struct row *row, size_t counter)
{
	if (!row->calls || counter >= row->calls->counters.count)
		return (struct counter_total){ 0 };
	return row->calls->counters.items[counter];
}

double row_counter_estimate(const struct row *row, size_t counter)
{
	if (row->has_rough_counters)
		return NAN;
	return row->calls && counter < row->calls->counter_estimates.count
		       ? row->calls->counter_estimates.items[counter]
		       : 0;
}

uint64_t row_percentile(const struct row *row, unsigned percent)
{
	return row->calls ? call_figures_percentile(row->calls, percent) : 0;
}

bool row_is_exact(const struct row *row, const struct profile *profile)
{
	return tracing_method(row->tracing) == METHOD_TIMED &&
	       row->tracing.traced_ns >= profile->span.elapsed_ns && !row->tracing.lossy &&
	       !row_counts(row)->cut && row->measured_ns >= row_total(row);
}
