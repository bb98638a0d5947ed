#include "history/tally.h"

#define FINISHED_PER_CUT 50 /* so that no bar of a histogram lacks more than 2% of the calls */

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
	for (size_t i = 0; i < from->counter_estimates.count; i++) {
		if (i == into->counter_estimates.count)
			vec_push(&into->counter_estimates, 0);
		into->counter_estimates.items[i] += from->counter_estimates.items[i];
	}
}

double call_figures_counter_mean(const struct call_figures *figures, size_t counter)
{
	const struct counter_total *total = &figures->counters.items[counter];

	return ((double)total->sum + (double)total->unseen_sum) /
	       call_counts_weight(&figures->counts);
}

void call_figures_add_row(struct call_figures *into, const struct interval *interval,
			  const struct call_row *row)
{
	call_counts_add(&into->counts, &row->counts);
	interval_read_histogram(interval, row, &into->latencies);
}

uint64_t call_figures_percentile(const struct call_figures *figures, unsigned percent)
{
	if (!figures->counts.finished)
		return 0;

	uint64_t value = histogram_percentile(&figures->latencies, percent);

	return MIN(MAX(value, figures->counts.min_ns), figures->counts.max_ns);
}

/* The percentile is least if every cut call was shorter than it, and most if every one was longer.
 */
bool call_figures_know_percentile(const struct call_figures *figures, unsigned percent)
{
	const struct call_counts *counts = &figures->counts;
	/* A burst's call is in the histogram many times, and a cut one would have been too. */
	uint64_t finished = histogram_count(&figures->latencies);
	uint64_t cut = proportion(counts->cut, finished, counts->finished);
	uint64_t rank = ((finished + cut) * percent + 99) / 100;

	if (!counts->cut)
		return counts->finished;
	if (rank <= cut || rank > finished)
		return false;

	double value = (double)call_figures_percentile(figures, percent);

	return value <= 1.25 * (double)histogram_at_rank(&figures->latencies, rank - cut) &&
	       value >= 0.75 * (double)histogram_at_rank(&figures->latencies, rank);
}

bool finished_calls_are_typical(uint64_t finished, uint64_t cut)
{
	return finished && cut <= finished / FINISHED_PER_CUT;
}

void call_figures_destroy(struct call_figures *figures)
{
	if (!figures)
		return;
	histogram_free(&figures->latencies);
	vec_free(&figures->counters);
	vec_free(&figures->counter_estimates);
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

		call_figures_add_row(calls_of(entry), interval, row);
		if (row->counts.running)
			vec_push(&tally->running, (uint32_t)(entry - tally->entries.items));
	}
	vec_each(row, &interval->counters)
		call_figures_add_counter(calls_of(find_entry(tally, row->node, row->thread)),
					 row->counter, row->total);
}

static void add_estimate(struct tally *tally, const struct interval *interval,
			 const struct estimate_row *row)
{
	if (!map_get(&tally->estimates, row->function))
		map_put_pointer(&tally->estimates, row->function, NEW(struct estimate_sum));

	struct estimate_sum *sum = map_get_pointer(&tally->estimates, row->function);

	sum->all_cpu_ns += interval->vitals.cpu_ns;
	sum->all_length_ns += interval->length_ns;
	sum->counted_calls += row->counted_calls;
	sum->observed_ns += row->observed_ns;
	sum->traced_ns += row->traced_ns;
	if (row->is_lower_bound) {
		sum->least_calls += (double)row->calls;
		return;
	}
	sum->calls += (double)row->calls;
	sum->error_calls += (double)row->error_calls;
	sum->cpu_ns += interval->vitals.cpu_ns;
	sum->length_ns += interval->length_ns;
}

static void add_evidence(struct tally *tally, const struct evidence_row *row)
{
	if (!map_get(&tally->evidence, row->function))
		map_put_pointer(&tally->evidence, row->function, NEW(struct evidence_sums));
	evidence_add(map_get_pointer(&tally->evidence, row->function), row);
}

void tally_add(struct tally *tally, const struct interval *interval)
{
	if (!tally->intervals++)
		tally->start_ns = interval->start_ns;
	tally->length_ns += interval->length_ns;
	tally->live_threads = interval->live_threads;
	vitals_add(&tally->vitals, &interval->vitals);
	if (interval->start_ns >= STARTING_TIME) {
		tally->settled.length_ns += interval->length_ns;
		vitals_add(&tally->settled.vitals, &interval->vitals);
	}
	vec_each(row, &interval->times) {
		struct tally_entry *entry = find_entry(tally, row->node, row->thread);

		entry->cpu_ns += row->cpu_ns;
		entry->wait_ns += row->wait_ns;
		entry->runqueue_ns += row->runqueue_ns;
		entry->kernel_ns += row->kernel_ns;
	}
	vec_each(row, &interval->lines)
		line_sums_add(&tally->lines, row);
	vec_each(row, &interval->process_times)
		map_add(&tally->process_cpu, row->process, row->cpu_ns);
	add_calls(tally, interval);
	vec_each(row, &interval->estimates)
		add_estimate(tally, interval, row);
	vec_each(row, &interval->evidence)
		add_evidence(tally, row);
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
	stall_log_add_interval(&tally->stalls, interval);
	vec_each(row, &interval->blockers)
		blocker_sums_add(&tally->blockers, *row);
}

/* Takes the other entry's calls. */
static void merge_entry(struct tally_entry *into, const struct tally_entry *from)
{
	into->cpu_ns += from->cpu_ns;
	into->wait_ns += from->wait_ns;
	into->runqueue_ns += from->runqueue_ns;
	into->kernel_ns += from->kernel_ns;
	if (!into->calls) {
		into->calls = from->calls;
	} else if (from->calls) {
		call_counts_add(&into->calls->counts, &from->calls->counts);
		histogram_merge(&into->calls->latencies, &from->calls->latencies);
		call_figures_add_counters(into->calls, from->calls);
		call_figures_destroy(from->calls);
	}
}

static uint32_t heir_of(const struct map *heirs, uint32_t number)
{
	return map_get(heirs, number) ? (uint32_t)(map_get(heirs, number) - 1) : number;
}

static void move_entries(struct tally *tally, const struct map *nodes, const struct map *threads)
{
	struct tally moved = { 0 };

	vec_each(entry, &tally->entries)
		merge_entry(find_entry(&moved, heir_of(nodes, entry->node),
				       heir_of(threads, entry->thread)),
			    entry);
	vec_free(&tally->entries);
	node_index_free(&tally->places);
	tally->entries = moved.entries;
	tally->places = moved.places;
	tally->running.count = 0;
	vec_each(entry, &tally->entries)
		if (entry->calls && entry->calls->counts.running)
			vec_push(&tally->running, (uint32_t)(entry - tally->entries.items));
}

void tally_fold(struct tally *tally, const struct map *threads, const struct map *processes)
{
	move_entries(tally, &(struct map){ 0 }, threads);
	line_sums_fold(&tally->lines, threads);
	map_each(move, processes) {
		map_add(&tally->process_cpu, move->value - 1,
			map_get(&tally->process_cpu, move->key));
		map_remove(&tally->process_cpu, move->key);
	}
}

static void move_nodes(struct tally *tally, const struct map *heirs)
{
	struct line_sums lines = tally->lines;
	struct blocker_sums blockers = tally->blockers;

	move_entries(tally, heirs, &(struct map){ 0 });
	tally->lines = (struct line_sums){ 0 };
	vec_each(row, &lines.rows)
		if (!map_get(heirs, row->node))
			line_sums_add(&tally->lines, row);
	line_sums_free(&lines);
	tally->blockers = (struct blocker_sums){ 0 };
	vec_each(row, &blockers.rows) {
		row->waiter = heir_of(heirs, row->waiter);
		row->holder = heir_of(heirs, row->holder);
		blocker_sums_add(&tally->blockers, *row);
	}
	blocker_sums_free(&blockers);
	vec_each(call, &tally->slowest)
		call->node = heir_of(heirs, call->node);
	vec_each(record, &tally->stalls.longest) {
		record->stall.node = heir_of(heirs, record->stall.node);
		vec_each(row, &record->times)
			row->node = heir_of(heirs, row->node);
	}
}

void tally_follow_heirs(struct tally *tally, const struct interval *interval)
{
	struct map heirs = { 0 };

	vec_each(row, &interval->retired)
		if (row->node)
			map_put(&heirs, row->node, row->heir + 1ULL);
	if (heirs.count)
		move_nodes(tally, &heirs);
	map_free(&heirs);
}

void tally_free(struct tally *tally)
{
	vec_each(entry, &tally->entries)
		call_figures_destroy(entry->calls);
	vec_free(&tally->entries);
	vec_free(&tally->running);
	node_index_free(&tally->places);
	map_free_values(&tally->concurrency);
	map_free_values(&tally->estimates);
	map_free_values(&tally->evidence);
	map_free(&tally->process_cpu);
	line_sums_free(&tally->lines);
	slow_list_free(&tally->slowest);
	stall_log_free(&tally->stalls);
	blocker_sums_free(&tally->blockers);
	*tally = (struct tally){ 0 };
}
