#include "history/one_process.h"

#include "history/operator_sums.h"

/* Reads intervals, and keeps only the rows of one process's threads. */
struct sieve {
	const struct history *history;
	struct map threads; /* both are sets: of their numbers, and of their IDs */
	struct map tids;
	struct interval *interval;
};

static struct sieve sieve_create(const struct history *history, uint32_t process)
{
	struct sieve sieve = { .history = history, .interval = NEW(struct interval) };

	vec_each(thread, &history->catalog.threads) {
		if (process_of_thread(thread) != process)
			continue;
		map_put(&sieve.threads, thread->number, 1);
		map_put(&sieve.tids, (uint64_t)thread->tid, 1);
	}
	return sieve;
}

static void sieve_free(struct sieve *sieve)
{
	map_free(&sieve->threads);
	map_free(&sieve->tids);
	interval_destroy(sieve->interval);
}

#define keep_rows(list, threads)                              \
	do {                                                  \
		size_t kept = 0;                              \
		vec_each(row, list)                           \
			if (map_get(threads, row->thread))    \
				(list)->items[kept++] = *row; \
		(list)->count = kept;                         \
	} while (0)

static void keep_slow_calls(slow_list *calls, const struct map *tids)
{
	size_t kept = 0;

	vec_each(call, calls) {
		if (map_get(tids, (uint64_t)call->tid))
			calls->items[kept++] = *call;
		else
			vec_free(&call->callees);
	}
	calls->count = kept;
}

/* A stall's times refer to it by its place. */
static void keep_stalls(struct interval *interval, const struct map *threads)
{
	struct map places = { 0 };
	size_t kept_times = 0;

	for (size_t i = 0; i < interval->stalls.count; i++)
		if (map_get(threads, interval->stalls.items[i].thread))
			map_put(&places, i, places.count + 1);
	vec_each(time, &interval->stall_times) {
		uint64_t place = map_get(&places, time->place);

		time->place = (uint32_t)place - 1;
		if (place)
			interval->stall_times.items[kept_times++] = *time;
	}
	interval->stall_times.count = kept_times;
	keep_rows(&interval->stalls, threads);
	map_free(&places);
}

/* Valid until the next call. */
static const struct interval *sieve_read(struct sieve *sieve, uint64_t number)
{
	struct interval *interval = sieve->interval;

	interval_unpack(history_interval(sieve->history, number), interval);
	keep_rows(&interval->times, &sieve->threads);
	keep_rows(&interval->calls, &sieve->threads);
	keep_rows(&interval->counters, &sieve->threads);
	keep_rows(&interval->estimates, &sieve->threads);
	keep_rows(&interval->lines, &sieve->threads);
	keep_slow_calls(&interval->slowest, &sieve->tids);
	keep_stalls(interval, &sieve->threads);
	interval->concurrency.count = interval->blockers.count = 0;
	return interval;
}

void one_process_tally(const struct history *history, uint32_t process, uint64_t first,
		       uint64_t end, struct tally *tally)
{
	struct sieve sieve = sieve_create(history, process);

	for (uint64_t number = first; number < end; number++)
		tally_add(tally, sieve_read(&sieve, number));
	sieve_free(&sieve);
}

void one_process_columns(const struct history *history, uint32_t process, uint64_t first,
			 uint64_t end, struct columns *columns)
{
	struct sieve sieve = sieve_create(history, process);

	columns_init(columns, MAX(end - first, 1));
	columns->first_row = columns->end_row = first;
	for (uint64_t number = first; number < end; number++) {
		const struct interval *interval = sieve_read(&sieve, number);
		operator_sum_list sums = operator_sums_of(&history->catalog, interval);

		columns_add_row(columns, interval->start_ns, interval->length_ns);
		operator_sums_store(&sums, columns);
		operator_sums_free(&sums);
	}
	sieve_free(&sieve);
}
