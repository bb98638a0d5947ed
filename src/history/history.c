#include "history/history.h"

#include "view/baseline.h"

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
	baseline_destroy(history->baseline);
	columns_free(&history->columns);
	catalog_free(&history->catalog);
	map_free(&history->first_rows);
	run_info_free(&history->run);
	pthread_mutex_destroy(&history->lock);
	free(history->intervals);
	free(history);
}

static void fill_newest_row(struct history *history, const struct profile *profile)
{
	struct columns *columns = &history->columns;

	vec_each(row, &profile->operators.rows) {
		if (!row->function)
			continue;

		uint32_t id = row->function->info.id;

		if (!map_get(&history->first_rows, id))
			map_put(&history->first_rows, id, columns->end_row);
		columns_set(columns, id, COLUMN_TOTAL, row_total(row));
		if (!row->calls)
			continue;
		columns_set(columns, id, COLUMN_CALLS, row->calls->counts.calls);
		/* Plus one, to tell a very short call from none. */
		if (row->calls->counts.finished)
			columns_set(columns, id, COLUMN_P99, row_percentile(row, 99) + 1);
		for (uint32_t i = 0; i < row->calls->counters.count; i++)
			columns_set(columns, id, COLUMN_COUNTERS + i,
				    row->calls->counters.items[i].sum);
	}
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
	history_lock(history);
	catalog_absorb(&history->catalog, interval);
	history_unlock(history);
	tally_add(&history->since_reset, interval);

	struct profile *profile = profile_of_interval(history, interval);
	struct packed_interval *packed = interval_pack(interval);

	history_lock(history);
	make_room(history, packed);
	history->intervals[history_end(history) % history->room] = packed;
	history->bytes += packed->size;
	columns_add_row(&history->columns, interval->start_ns, interval->length_ns);
	columns_set(&history->columns, OVERHEAD_OPERATOR, COLUMN_TOTAL,
		    interval->vitals.overhead_ns);
	fill_newest_row(history, profile);
	history_unlock(history);
	profile_destroy(profile);
	interval_destroy(interval);
}

uint64_t history_sample(const struct history *history, uint32_t operator_id, uint32_t measure,
			uint64_t row)
{
	const struct columns *columns = &history->columns;

	if (row < columns->first_row || row >= columns->end_row)
		return NO_DATA;

	uint64_t value = columns_get(columns, operator_id, measure, row);

	if (measure == COLUMN_P99)
		return value ? value - 1 : NO_DATA;
	if (value)
		return value;

	/* A zero is one only if it was looked for. */
	uint64_t start = columns_start(columns, row),
		 first = map_get(&history->first_rows, operator_id);
	struct tracing tracing = catalog_tracing(&history->catalog, operator_id, start,
						 start + columns_length(columns, row));
	bool has_appeared = first && row + 1 >= first;
	bool is_split = catalog_function(&history->catalog, operator_id)->info.kind == KIND_SPLIT;

	if (tracing.traced_ns && (has_appeared || !is_split))
		return 0;
	return measure == COLUMN_TOTAL && has_appeared ? 0 : NO_DATA;
}
