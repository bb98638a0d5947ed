#include "history/history.h"

#include "history/estimates.h"

struct run_info run_info_copy(const struct run_info *run)
{
	struct run_info copy = *run;

	copy.command = string_copy(run->command);
	copy.program = string_copy(run->program);
	copy.host = string_copy(run->host);
	copy.counters = string_list_copy(&run->counters);
	copy.phases = string_list_copy(&run->phases);
	return copy;
}

void run_info_free(struct run_info *run)
{
	free(run->command);
	free(run->program);
	free(run->host);
	string_list_free(&run->counters);
	string_list_free(&run->phases);
}

struct history *history_create(const struct run_info *run, size_t room)
{
	struct history *history = NEW(struct history);

	history->run = *run;
	history->room = room;
	pthread_mutex_init(&history->lock, NULL);
	history->intervals = memory_zeroed(room, sizeof(struct packed_interval *));
	columns_init(&history->columns, run->capacity);
	return history;
}

void history_reset(struct history *history)
{
	for (uint64_t number = history->first; number < history_end(history); number++)
		free(history->intervals[number % history->room]);
	history->bytes = 0;
	tally_free(&history->since_reset);
	history_lock(history);
	history->first = history_end(history);
	history->has_hit_max_bytes = false;
	columns_clear(&history->columns);
	map_clear(&history->first_rows);
	history_unlock(history);
}

void history_destroy(struct history *history)
{
	if (!history)
		return;
	history_reset(history);
	if (history->baseline)
		history->destroy_baseline(history->baseline);
	observer_free(&history->observer);
	ended_threads_free(&history->ended_threads);
	retired_free(&history->retired);
	columns_free(&history->columns);
	source_index_free(&history->sources);
	catalog_free(&history->catalog);
	map_free(&history->first_rows);
	run_info_free(&history->run);
	pthread_mutex_destroy(&history->lock);
	free(history->intervals);
	free(history);
}

static void fill_newest_row(struct history *history, const operator_sum_list *sums)
{
	vec_each(sum, sums)
		if (!map_get(&history->first_rows, sum->id))
			map_put(&history->first_rows, sum->id, history->columns.end_row);
	operator_sums_store(sums, &history->columns);
}

static void drop_oldest(struct history *history, bool for_bytes)
{
	struct packed_interval *oldest = history->intervals[history->first++ % history->room];

	history->bytes -= oldest->size;
	history->has_hit_max_bytes = for_bytes;
	free(oldest);
}

static void make_room(struct history *history, const struct packed_interval *newest)
{
	if (history_end(history) - history->first == history->room)
		drop_oldest(history, false);
	while (history->max_bytes && history->bytes + newest->size > history->max_bytes &&
	       history->first < history_end(history) &&
	       history_interval(history, history->first)->start_ns + RECENT_WINDOW_NS <
		       newest->start_ns)
		drop_oldest(history, true);
}

/* All that takes time in proportion to the paths is done without the lock. */
void history_add(struct history *history, struct interval *interval)
{
	if (!interval->observations.count)
		observer_fill(&history->observer, interval);
	ended_threads_note(&history->ended_threads, interval, history_end(history));
	history_lock(history);
	source_index_note(&history->sources, interval);
	catalog_absorb(&history->catalog, interval);
	history_unlock(history);
	tally_add(&history->since_reset, interval);
	tally_follow_heirs(&history->since_reset, interval);
	retired_note(&history->retired, interval, history_end(history));

	struct interval stand_ins = { 0 };

	ended_threads_fold(&history->ended_threads, &history->catalog, &history->since_reset,
			   &stand_ins);

	operator_sum_list sums = operator_sums_of(&history->catalog, interval);
	struct packed_interval *packed = interval_pack(interval);

	history_lock(history);
	catalog_absorb(&history->catalog, &stand_ins);
	make_room(history, packed);
	history->intervals[history_end(history) % history->room] = packed;
	history->bytes += packed->size;
	columns_add_row(&history->columns, interval->start_ns, interval->length_ns);
	columns_set(&history->columns, OVERHEAD_OPERATOR, COLUMN_TOTAL,
		    interval->vitals.overhead_ns);
	fill_newest_row(history, &sums);
	estimates_fill_columns(&history->columns, &history->catalog, interval, &sums);
	ended_threads_forget(&history->ended_threads, &history->catalog, history->first);
	retired_forget(&history->retired, &history->catalog, &history->first_rows, history->first);
	history_unlock(history);
	operator_sums_free(&sums);
	interval_destroy(interval);
}

void history_find_sources(struct history *history, struct source_finder finder, size_t most)
{
	struct interval definitions = { 0 };

	source_index_find(&history->sources, finder, most, &definitions);
	history_lock(history);
	catalog_absorb(&history->catalog, &definitions);
	history_unlock(history);
}

struct process_info history_process(const struct history *history, uint32_t number)
{
	const struct process_info *known = catalog_process(&history->catalog, number);
	const struct run_info *run = &history->run;
	struct process_info info = { .number = number, .command = "[unknown]" };

	if (known)
		info = *known;
	else if (number == FIRST_PROCESS)
		info = (struct process_info){ number, run->pid, 0, run->command, run->command };
	if (!info.program || !*info.program)
		info.program = "[unknown]";
	if (!info.command || !*info.command)
		info.command = info.program;
	return info;
}

uint64_t history_traced_ns(const struct history *history, uint32_t operator_id, uint64_t row)
{
	uint64_t start = columns_start(&history->columns, row);
	uint64_t length = columns_length(&history->columns, row);

	return MIN(
		catalog_tracing(&history->catalog, operator_id, start, start + length).traced_ns +
			columns_get(&history->columns, operator_id, COLUMN_IN_BURSTS, row),
		length);
}

uint64_t history_sample(const struct history *history, uint32_t operator_id, uint32_t measure,
			uint64_t row)
{
	const struct columns *columns = &history->columns;

	if (row < columns->first_row || row >= columns->end_row)
		return NO_DATA;

	uint64_t value = columns_get(columns, operator_id, measure, row);

	if (measure == COLUMN_P99 || (measure & COLUMN_ESTIMATED))
		return value ? value - 1 : NO_DATA;
	if (value)
		return value;

	/* An empty cell means zero only if the operator was being measured at the time. */
	uint64_t first = map_get(&history->first_rows, operator_id);
	bool has_appeared = first && row + 1 >= first;
	bool is_split = catalog_function(&history->catalog, operator_id)->info.kind == KIND_SPLIT;

	if (history_traced_ns(history, operator_id, row) && (has_appeared || !is_split))
		return 0;
	return measure == COLUMN_TOTAL && has_appeared ? 0 : NO_DATA;
}

uint64_t history_typical_sample(const struct history *history, uint32_t operator_id,
				uint32_t measure, uint64_t row)
{
	uint64_t value = history_sample(history, operator_id, measure, row);

	if (value == NO_DATA || measure == COLUMN_TOTAL || (measure & COLUMN_ESTIMATED))
		return value;
	if (columns_get(&history->columns, operator_id, COLUMN_IN_BURSTS, row))
		return NO_DATA;
	return coverage_of(history_traced_ns(history, operator_id, row),
			   columns_length(&history->columns, row)) == COVERAGE_LITTLE
		       ? NO_DATA
		       : value;
}

uint64_t history_best_sample(const struct history *history, uint32_t operator_id, uint32_t measure,
			     uint64_t row)
{
	uint64_t estimate = history_sample(history, operator_id, measure | COLUMN_ESTIMATED, row);

	return estimate != NO_DATA ? estimate
				   : history_typical_sample(history, operator_id, measure, row);
}
