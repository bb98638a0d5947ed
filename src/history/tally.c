#include "history/tally.h"

static const struct slow_limits slow_limits = { .calls = 100, .calls_per_function = 20 };

void call_figures_add_counter(struct call_figures *into, size_t counter, struct counter_total total)
{
	while (into->counters.count <= counter)
		vec_push(&into->counters, { 0 });
	counter_total_add(&into->counters.items[counter], total);
}

void call_figures_add_counters(struct call_figures *into, const struct call_figures *from)
{
	for (size_t i = 0; i < from->counters.count; i++)
		call_figures_add_counter(into, i, from->counters.items[i]);
}

void call_figures_destroy(struct call_figures *figures)
{
	if (!figures)
		return;
	histogram_free(&figures->latencies);
	vec_free(&figures->counters);
	free(figures);
}

static struct tally_entry *find_entry(struct tally *tally, uint32_t node, uint32_t thread)
{
	uint32_t index = node_index_get(&tally->places, (struct node_key){ thread, node });

	if (!index && tally->entries.count >= TALLY_MAX_ENTRIES) {
		thread = OTHER_THREADS;
		index = node_index_get(&tally->places, (struct node_key){ thread, node });
	}
	if (!index) {
		vec_push(&tally->entries, { .node = node, .thread = thread });
		index = (uint32_t)tally->entries.count;
		node_index_add(&tally->places, (struct node_key){ thread, node }, index);
	}
	return &tally->entries.items[index - 1];
}

static struct call_figures *calls_of(struct tally_entry *entry)
{
	if (!entry->calls)
		entry->calls = NEW(struct call_figures);
	return entry->calls;
}

static void add_calls(struct tally *tally, const struct interval *interval)
{
	vec_each(index, &tally->running)
		tally->entries.items[*index].calls->counts.running = 0;
	tally->running.count = 0;
	vec_each(row, &interval->calls) {
		struct tally_entry *entry = find_entry(tally, row->node, row->thread);
		struct call_figures *calls = calls_of(entry);

		call_counts_add(&calls->counts, &row->counts);
		if (row->histogram_size)
			histogram_unpack(&calls->latencies,
					 interval->histograms.items + row->histogram_at,
					 row->histogram_size);
		if (row->counts.running)
			vec_push(&tally->running, (uint32_t)(entry - tally->entries.items));
	}
	vec_each(row, &interval->counters)
		call_figures_add_counter(calls_of(find_entry(tally, row->node, row->thread)),
					 row->counter, row->total);
}

void tally_add(struct tally *tally, const struct interval *interval)
{
	if (!tally->intervals++)
		tally->start_ns = interval->start_ns;
	tally->length_ns += interval->length_ns;
	tally->live_threads = interval->live_threads;
	vitals_add(&tally->vitals, &interval->vitals);
	vec_each(row, &interval->times) {
		struct tally_entry *entry = find_entry(tally, row->node, row->thread);

		entry->cpu_ns += row->cpu_ns;
		entry->wait_ns += row->wait_ns;
	}
	add_calls(tally, interval);
	vec_each(row, &interval->concurrency) {
		struct concurrency *sum = map_get_pointer(&tally->concurrency, row->operator_id);

		if (!sum) {
			sum = NEW(struct concurrency);
			map_put_pointer(&tally->concurrency, row->operator_id, sum);
		}
		concurrency_add(sum, &row->concurrency);
	}
	vec_each(call, &interval->slowest)
		slow_list_offer(&tally->slowest, call, slow_limits);
}

void tally_free(struct tally *tally)
{
	vec_each(entry, &tally->entries)
		call_figures_destroy(entry->calls);
	vec_free(&tally->entries);
	vec_free(&tally->running);
	node_index_free(&tally->places);
	map_free_values(&tally->concurrency);
	slow_list_free(&tally->slowest);
	*tally = (struct tally){ 0 };
}
