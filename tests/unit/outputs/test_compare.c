/* Comparing two runs: which functions are the same, and which changes are more than noise. */
#include "tests/unit/support/made_run.h"

#include "view/compare/baseline.h"

struct naming {
	const char *module;
	const char *name;
	const char *symbol;
};

/* A run in which each function has its own time: 1 ms, 2 ms and so on. */
static struct history *run_of(const char *program, const struct naming *names, size_t count)
{
	struct history *history = made_history(1);
	struct interval *interval = made_interval(history);

	free(history->run.program);
	history->run.program = string_copy(program);
	for (uint32_t i = 0; i < count; i++) {
		vec_push(&interval->functions, { .id = STEADY + 1 + i,
						 .name = string_copy(names[i].name),
						 .module = string_copy(names[i].module),
						 .symbol = string_copy(names[i].symbol),
						 .offset = 0x1000 * count + i });
		vec_push(&interval->nodes, { MAIN_NODE, STEADY + 1 + i });
		vec_push(&interval->times, { .node = STEADY_NODE + 1 + i,
					     .thread = 1,
					     .cpu_ns = (i + 1) * MILLISECOND });
	}
	history_add(history, interval);
	return history;
}

TEST(functions_match_across_builds)
{
	static const struct naming before[] = {
		{ "old", "scan", "scan.isra.0" },
		{ "old", "split", "split" },
		{ "old", "split.part.0", "split.part.0" },
		{ "old", "add", "_Z3addi.constprop.0.isra.0" },
		{ "old", "add", "_Z3addd" },
		{ "old", "app::run", "_ZN3app3run17h0123456789abcdefE" },
		{ "old", "app::stop", "_RNvCs1234_3app4stop.llvm.123" },
		{ "libz.so.1.2", "deflate", "deflate" },
		{ "libstd-0a1b.so", "read", "read" },
		{ "libc.so.6", "write", "write" },
		{ "old", "main.part.one", "main.part.one" },
	};
	static const struct naming now[] = {
		{ "new", "add", "_Z3addd.isra.0" },
		{ "new", "add", "_Z3addi" },
		{ "new", "add", "_Z3addf" },
		{ "new", "split.part.3", "split.part.3" },
		{ "new", "split", "split" },
		{ "new", "scan", "scan.constprop.2" },
		{ "new", "app::stop", "_RNvCs9876_3app4stop" },
		{ "new", "app::run", "_ZN3app3run17hfedcba9876543210E" },
		{ "libz.so.1.3", "deflate", "deflate" },
		{ "libstd-9f8e.so", "read", "read" },
		{ "libcrypto.so.3", "write", "write" },
		{ "new", "main.part.two", "main.part.two" },
	};
	/* The place of each one's match in `before`, from 1; or 0 for none. */
	static const uint64_t matches[ARRAY_SIZE(now)] = { 5, 4, 0, 3, 2, 1, 7, 6, 8, 9, 0, 0 };
	struct history *history = run_of("new", now, ARRAY_SIZE(now));

	baseline_attach(history, run_of("old", before, ARRAY_SIZE(before)), NULL, SIZE_BY_WALL,
			NULL);

	struct profile *profile =
		profile_build(history, &(struct profile_options){ .window.kind = WINDOW_ALL });

	for (uint32_t i = 0; i < ARRAY_SIZE(now); i++) {
		const struct row *earlier =
			table_find(&profile->operators, STEADY + 1 + i)->baseline;

		assert_int_equal(earlier ? row_total(earlier) : 0, matches[i] * MILLISECOND);
	}
	profile_destroy(profile);
	history_destroy(history);
}

struct load {
	uint64_t intervals;
	uint64_t steady_us;	 /* for each call of serve, on average */
	uint64_t spread_percent; /* from interval to interval */
};

/* The number of requests varies widely, which must not count as noise in the time for each. */
static struct history *run_with(struct load load, uint64_t *seed)
{
	struct history *history = made_history(load.intervals);

	for (uint64_t i = 0; i < load.intervals; i++) {
		struct interval *interval = made_interval(history);
		uint64_t pairs = 20 + random_below(seed, 80);
		uint64_t percent =
			100 - load.spread_percent + random_below(seed, 2 * load.spread_percent + 1);

		if (i == 0)
			vec_push(&interval->changes, { SERVE, CHANGE_TRACED, 0, true, NULL });
		made_calls(interval, SERVE_NODE, 1, pairs);
		vec_push(&interval->times,
			 { .node = STEADY_NODE,
			   .thread = 1,
			   .cpu_ns = 2 * pairs * load.steady_us * MICROSECOND * percent / 100 });
		history_add(history, interval);
	}
	return history;
}

/* In how many of so many pairs of runs the change in steady() is significant. */
static int count_significant(struct load before, struct load now, int trials)
{
	uint64_t seed = 1;
	int count = 0;

	for (int i = 0; i < trials; i++) {
		struct history *history = run_with(now, &seed);

		assert_int_equal(baseline_attach(history, run_with(before, &seed), "serve",
						 SIZE_BY_WALL, NULL),
				 0);

		json_t *report = made_json(history, ALL_MERGED);

		count += json_is_true(json_object_get(
			json_object_get(row_in(report, "operators", "steady"), "change"),
			"significant"));
		json_decref(report);
		history_destroy(history);
	}
	return count;
}

TEST(noise_is_not_taken_for_a_change)
{
	for (uint64_t intervals = 1; intervals <= 27; intervals *= 3) {
		const struct load wild = { intervals, 1000, 80 };

		assert_in_range(count_significant(wild, wild, 200), 0, 2);
	}
}

TEST(a_change_beyond_the_noise_is_found)
{
	assert_int_equal(
		count_significant((struct load){ 10, 1000, 10 }, (struct load){ 10, 1300, 10 }, 50),
		50);
	assert_int_equal(
		count_significant((struct load){ 10, 1000, 10 }, (struct load){ 20, 700, 10 }, 50),
		50);
}

TEST(a_change_that_is_too_small_to_matter_is_not_significant)
{
	assert_int_equal(
		count_significant((struct load){ 10, 1000, 0 }, (struct load){ 10, 1090, 0 }, 1),
		0);
	assert_int_equal(
		count_significant((struct load){ 10, 1000, 0 }, (struct load){ 10, 1110, 0 }, 1),
		1);
	/* Beside the 2 ms of serve(), these are under and over 1% of all. */
	assert_int_equal(
		count_significant((struct load){ 10, 10, 0 }, (struct load){ 10, 25, 0 }, 1), 0);
	assert_int_equal(
		count_significant((struct load){ 10, 10, 0 }, (struct load){ 10, 35, 0 }, 1), 1);
}
