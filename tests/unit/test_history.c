#include "tests/unit/support/support.h"

/* Of any width, the extremes too. */
static void fill_randomly(void *memory, size_t size, uint64_t *seed)
{
	static const uint8_t bytes[] = { 0, 0, 0, 1, 0x7f, 0x80, 0xa5, 0xff };

	for (uint8_t *at = memory; size--; at++)
		*at = bytes[random_below(seed, sizeof(bytes))];
}

#define fill_list(vec, seed)                                                             \
	do {                                                                             \
		(vec)->count = random_below(seed, 4);                                    \
		vec_reserve(vec, (vec)->count);                                          \
		fill_randomly((vec)->items, (vec)->count * sizeof(*(vec)->items), seed); \
	} while (0)

static struct interval *random_interval(uint64_t *seed)
{
	struct interval *interval = NEW(struct interval);

	fill_randomly(interval, offsetof(struct interval, processes), seed);
	fill_list(&interval->times, seed);
	fill_list(&interval->process_times, seed);
	fill_list(&interval->calls, seed);
	fill_list(&interval->counters, seed);
	fill_list(&interval->concurrency, seed);
	fill_list(&interval->histograms, seed);
	fill_list(&interval->slowest, seed);
	vec_each(call, &interval->slowest) {
		call->callees = (callee_list){ 0 };
		fill_list(&call->callees, seed);
	}
	return interval;
}

/* Compares the rows of two lists from one offset up to another, to leave padding out. */
#define assert_same_bytes(a, b, from, to)                                            \
	do {                                                                         \
		assert_int_equal((a)->count, (b)->count);                            \
		for (size_t row = 0; row < (a)->count; row++)                        \
			assert_memory_equal((const char *)&(a)->items[row] + (from), \
					    (const char *)&(b)->items[row] + (from), \
					    (to) - (from));                          \
	} while (0)

#define assert_same_rows(a, b) assert_same_bytes(a, b, 0, sizeof(*(a)->items))

/* For rows that have four bytes of padding before this field. */
#define assert_same_padded(a, b, field)                               \
	do {                                                          \
		size_t at = offsetof(__typeof__(*(a)->items), field); \
		assert_same_bytes(a, b, 0, at - 4);                   \
		assert_same_bytes(a, b, at, sizeof(*(a)->items));     \
	} while (0)

static void assert_same_slowest(const slow_list *a, const slow_list *b)
{
	assert_same_bytes(a, b, 0, offsetof(struct slow_call, start_ns) - 4);
	assert_same_bytes(a, b, offsetof(struct slow_call, start_ns),
			  offsetof(struct slow_call, callees));
	for (size_t i = 0; i < a->count; i++)
		assert_same_padded(&a->items[i].callees, &b->items[i].callees, calls);
}

TEST(an_interval_is_the_same_after_packing)
{
	struct interval *copy = NEW(struct interval);

	for (uint64_t round = 1; round < 200; round++) {
		uint64_t seed = round;
		struct interval *interval = random_interval(&seed);
		struct packed_interval *packed = interval_pack(interval);

		interval_unpack_table(packed, TABLE_TIMES, copy);
		assert_same_rows(&interval->times, &copy->times);
		interval_unpack(packed, copy);
		assert_memory_equal(interval, copy,
				    offsetof(struct interval, live_threads) +
					    sizeof(copy->live_threads));
		assert_same_rows(&interval->times, &copy->times);
		assert_same_padded(&interval->process_times, &copy->process_times, cpu_ns);
		assert_same_rows(&interval->calls, &copy->calls);
		assert_same_rows(&interval->histograms, &copy->histograms);
		assert_same_padded(&interval->counters, &copy->counters, total);
		assert_same_padded(&interval->concurrency, &copy->concurrency, concurrency);
		assert_same_slowest(&interval->slowest, &copy->slowest);
		interval_destroy(interval);
		free(packed);
	}
	interval_destroy(copy);
}

static void play_seconds(struct stage *stage, struct actor *actor, int count)
{
	while (count-- > 0) {
		stage_run(stage, actor, SECOND);
		stage_end_interval(stage);
	}
}

TEST(large_intervals_go_early_but_the_totals_and_the_recent_window_stay)
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 100);

	struct history *history = stage.history;
	struct actor actor = stage_actor(&stage, 1, "main");

	stage_call(&stage, &actor, "main");
	play_seconds(&stage, &actor, 30);
	assert_contains(history_remedy(history), "--history");
	history->max_bytes = 20 * history_interval(history, 29)->size;
	play_seconds(&stage, &actor, 10);
	assert_int_equal(history->first, 20);
	assert_contains(history_remedy(history), "-w");
	history->max_bytes = 1;
	play_seconds(&stage, &actor, 1);

	struct profile *recent = profile_build(history, &(struct profile_options){ 0 });

	assert_int_equal(history->first, 30);
	assert_int_equal(row_total(recent->tree.rows.items), 10 * SECOND);
	assert_int_equal(row_total(stage_row(&stage, "main")), 41 * SECOND);
	assert_int_equal(history_sample(history, stage_function(&stage, "main"), COLUMN_TOTAL, 0),
			 SECOND);
	profile_destroy(recent);
	history_reset(history);
	assert_int_equal(history->bytes, 0);
	assert_contains(history_remedy(history), "--history");
	stage_close(&stage);
}
