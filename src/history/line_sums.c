#include "history/line_sums.h"

static uint64_t key_of(const struct line_row *row)
{
	return code_place_hash(row->place, map_pair(row->thread, row->node));
}

static uint64_t total_of(const struct line_row *row)
{
	return row->cpu_ns + row->wait_ns;
}

static void add_times(struct line_row *into, const struct line_row *from)
{
	into->cpu_ns += from->cpu_ns;
	into->wait_ns += from->wait_ns;
	into->runqueue_ns += from->runqueue_ns;
}

static void add_row(struct line_sums *sums, const struct line_row *row)
{
	uint64_t index = map_get(&sums->by_key, key_of(row));

	if (index) {
		add_times(&sums->rows.items[index - 1], row);
	} else if (sums->rows.count < LINE_SUMS_MAX_ROWS) {
		vec_push(&sums->rows, *row);
		map_put(&sums->by_key, key_of(row), sums->rows.count);
	}
}

/* Running and waiting stay apart, and so do the kernel and the program. */
static int compare_kinds(const struct line_row *a, const struct line_row *b)
{
	if (a->node != b->node || a->thread != b->thread)
		return COMPARE(map_pair(a->node, a->thread), map_pair(b->node, b->thread));
	return COMPARE(2 * !a->cpu_ns + !a->place.kernel, 2 * !b->cpu_ns + !b->place.kernel);
}

static int compare_rows(const void *first, const void *second)
{
	const struct line_row *a = first, *b = second;

	if (compare_kinds(a, b))
		return compare_kinds(a, b);
	return total_of(a) != total_of(b) ? COMPARE(total_of(a), total_of(b))
					  : COMPARE(key_of(a), key_of(b));
}

/* The chance comes from a hash, so that a replay makes the run's choice. */
static struct line_row join(const struct line_row *a, const struct line_row *b)
{
	uint64_t draw = code_place_hash(a->place, key_of(b) + total_of(a));
	bool keeps_first = draw % MAX(total_of(a) + total_of(b), 1) < total_of(a);
	struct line_row joined = keeps_first ? *a : *b;

	add_times(&joined, keeps_first ? b : a);
	return joined;
}

static void thin_out(struct line_sums *sums)
{
	struct line_sums thinned = { 0 };
	const struct line_row *end = sums->rows.items + sums->rows.count;
	uint64_t mean = 0;

	vec_each(row, &sums->rows)
		mean += total_of(row) / sums->rows.count + 1;
	vec_sort(&sums->rows, compare_rows);
	for (const struct line_row *row = sums->rows.items; row < end; row++) {
		bool joins = row + 1 < end && !compare_kinds(row, row + 1) &&
			     total_of(row + 1) <= 2 * mean;
		const struct line_row kept = joins ? join(row, row + 1) : *row;

		add_row(&thinned, &kept);
		row += joins;
	}
	thinned.is_full = thinned.rows.count > LINE_SUMS_MAX_ROWS - LINE_SUMS_MAX_ROWS / 10;
	line_sums_free(sums);
	*sums = thinned;
}

void line_sums_add(struct line_sums *sums, const struct line_row *row)
{
	if (sums->rows.count == LINE_SUMS_MAX_ROWS && !sums->is_full)
		thin_out(sums);
	add_row(sums, row);
}

void line_sums_fold(struct line_sums *sums, const struct map *threads)
{
	struct line_sums folded = { 0 };

	vec_each(row, &sums->rows) {
		uint64_t heir = map_get(threads, row->thread);

		if (heir)
			row->thread = (uint32_t)(heir - 1);
		add_row(&folded, row);
	}
	line_sums_free(sums);
	*sums = folded;
}

void line_sums_free(struct line_sums *sums)
{
	vec_free(&sums->rows);
	map_free(&sums->by_key);
	sums->is_full = false;
}
