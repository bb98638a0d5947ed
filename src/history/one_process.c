#include "history/one_process.h"

#include "history/operator_sums.h"

#define SHARING_ERROR 6 /* one part in this many */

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

static const struct operator_sum *find_sum(const operator_sum_list *sums, uint32_t id)
{
	static const struct operator_sum none;

	vec_each(sum, sums)
		if (sum->id == id)
			return sum;
	return &none;
}

/* Each burst is in one process, so a process gets the share of the calls that it has of the time.
 */
static void share_estimates(const struct sieve *sieve, const operator_sum_list *all,
			    const operator_sum_list *own)
{
	vec_each(row, &sieve->interval->estimates) {
		const struct operator_sum *part = find_sum(own, row->function);
		uint64_t whole_ns = find_sum(all, row->function)->total_ns;

		row->is_lower_bound |= !whole_ns;
		row->counted_calls = part->calls ? part->calls->counts.calls : 0;
		row->calls =
			row->is_lower_bound ? 0 : proportion(row->calls, part->total_ns, whole_ns);
		row->calls = MAX(row->calls, row->counted_calls);
		row->error_calls =
			row->is_lower_bound
				? 0
				: proportion(row->error_calls, part->total_ns, whole_ns) +
					  (part->total_ns < whole_ns ? row->calls / SHARING_ERROR
								     : 0);
	}
}

/* Rows of a function's share are of the whole target, so they shrink to the process's part. */
static void keep_evidence(const struct sieve *sieve, const operator_sum_list *all,
			  const operator_sum_list *own, uint64_t cpu_ns)
{
	evidence_list *rows = &sieve->interval->evidence;
	size_t kept = 0;

	vec_each(row, rows) {
		if (row->kind == EVIDENCE_SHARE) {
			uint64_t part_ns = find_sum(own, row->function)->total_ns;
			uint64_t whole_ns = find_sum(all, row->function)->total_ns;

			row->amount = proportion(row->amount, part_ns, whole_ns);
			row->doubt = proportion(row->doubt, part_ns, whole_ns);
			row->base = proportion(row->base, cpu_ns, sieve->interval->vitals.cpu_ns);
		}
		if (row->kind == EVIDENCE_SHARE || map_get(&sieve->threads, row->thread))
			rows->items[kept++] = *row;
	}
	rows->count = kept;
}

static uint64_t cpu_time_of(const struct interval *interval)
{
	uint64_t cpu_ns = 0;

	vec_each(row, &interval->times)
		cpu_ns += row->cpu_ns;
	return cpu_ns;
}

/* Valid until the next call. */
static const struct interval *sieve_read(struct sieve *sieve, uint64_t number)
{
	struct interval *interval = sieve->interval;

	interval_unpack(history_interval(sieve->history, number), interval);

	bool has_bursts = interval->estimates.count || interval->evidence.count;
	operator_sum_list all = has_bursts ? operator_sums_of(&sieve->history->catalog, interval)
					   : (operator_sum_list){ 0 };

	keep_rows(&interval->times, &sieve->threads);
	keep_rows(&interval->calls, &sieve->threads);
	keep_rows(&interval->counters, &sieve->threads);
	keep_rows(&interval->lines, &sieve->threads);
	if (has_bursts) {
		operator_sum_list own = operator_sums_of(&sieve->history->catalog, interval);

		share_estimates(sieve, &all, &own);
		keep_evidence(sieve, &all, &own, cpu_time_of(interval));
		operator_sums_free(&own);
	}
	operator_sums_free(&all);
	keep_slow_calls(&interval->slowest, &sieve->tids);
	keep_stalls(interval, &sieve->threads);
	interval->concurrency.count = interval->blockers.count = 0;
	return interval;
}

void one_process_tally(const struct history *history, uint32_t process, uint64_t first,
		       uint64_t end, struct tally *tally)
{
	struct sieve sieve = sieve_create(history, process);

	for (uint64_t number = first; number < end; number++) {
		const struct interval *interval = sieve_read(&sieve, number);

		tally_add(tally, interval);
		tally_follow_heirs(tally, interval);
	}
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
