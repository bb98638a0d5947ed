/* Nothing that was observed for only a part of the window passes for the whole. */
#include "tests/unit/support/made_run.h"

#include <zlib.h>

#include "base/bytes.h"
#include "view/compare/baseline.h"

#define MS MILLISECOND

/* Three seconds. `steady` is named and traced throughout, and `serve` from `from_ms` on. */
static struct history *run_from(uint64_t from_ms)
{
	struct history *history = made_history(3);

	for (uint64_t second = 0; second < 3; second++) {
		struct interval *interval = made_interval(history);

		if (!second)
			vec_push(&interval->changes, { STEADY, CHANGE_TRACED, 0, true, NULL });
		if (second == from_ms / 1000)
			vec_push(&interval->changes,
				 { SERVE, CHANGE_TRACED, from_ms * MS, true, NULL });
		if (second >= from_ms / 1000)
			made_calls(interval, SERVE_NODE, 1, 5);
		made_calls(interval, STEADY_NODE, 1, 1);
		history_add(history, interval);
	}
	return history;
}

/* The texts of some measures of a row of the tree, with spaces between. */
static void assert_shows(const struct history *history, enum window_kind window, uint32_t node,
			 const char *keys, const char *expected)
{
	struct profile *profile =
		profile_build(history, &(struct profile_options){ .window.kind = window });
	const struct cell cell = { profile, &profile->tree,
				   table_find(&profile->tree, map_pair(MERGED_TREE, node)), 0 };
	char shown[256] = "", *list = string_copy(keys), *rest = list;

	for (const char *key; (key = strsep(&rest, " "));) {
		size_t used = strlen(shown);

		snprintf(
			shown + used, sizeof(shown) - used, "%s%s", used ? " " : "",
			field_text(fields_find(&history->run.counters, key), cell, UNIT_AUTO).text);
	}
	assert_string_equal(shown, expected);
	free(list);
	profile_destroy(profile);
}

#define FIGURES "calls slow items min mean max"

TEST(figures_are_exact_then_estimates_then_bounds)
{
	static const struct {
		uint64_t from_ms;
		const char *serve;
		const char *items_of_main;
	} cases[] = {
		{ 0, "30 30 210 1.00 ms 2.00 ms 3.00 ms", "252" },
		{ 1, "~30 ~30 ~210 ~1.00 ms ~2.00 ms ~3.00 ms", "~252" },
		{ 1000, "~30 ~20 ~210 ~1.00 ms ~2.00 ms ~3.00 ms", "~252" },
		{ 1001, ">20 >20 >140 <1.00 ms ~2.00 ms >3.00 ms", ">182" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct history *history = run_from(cases[i].from_ms);

		assert_shows(history, WINDOW_ALL, SERVE_NODE, FIGURES, cases[i].serve);
		assert_shows(history, WINDOW_ALL, MAIN_NODE, "items", cases[i].items_of_main);
		assert_shows(history, WINDOW_ALL, STEADY_NODE, FIGURES,
			     "6 6 42 1.00 ms 2.00 ms 3.00 ms");
		assert_shows(history, WINDOW_INTERVAL, SERVE_NODE, FIGURES,
			     "10 10 70 1.00 ms 2.00 ms 3.00 ms");
		history_destroy(history);
	}
}

TEST(json_gives_a_trials_maximum_as_a_bound)
{
	for (uint64_t from_ms = 1000; from_ms <= 1001; from_ms++) {
		struct history *history = run_from(from_ms);
		json_t *report = made_json(history, ALL_MERGED);
		const json_t *row = row_in(report, "operators", "serve");
		const json_t *traced =
			json_object_get(json_object_get(row, "samples"), "traced_ns");

		assert_field(row, "calls", 20);
		assert_field(row, from_ms == 1000 ? "max_ns" : "max_at_least_ns", 3 * MS);
		assert_field_is_null(row, from_ms == 1000 ? "max_at_least_ns" : "max_ns");
		assert_int_equal(json_integer_value(json_array_get(traced, 1)),
				 (2000 - from_ms) * MS);
		assert_true(json_is_true(json_object_get(report, "counters_are_partial")));
		assert_true(
			json_is_true(json_object_get(row_in(report, "tree", "steady"), "exact")));
		json_decref(report);
		history_destroy(history);
	}
}

static bool counters_are_partial(const struct history *history, enum window_kind window)
{
	struct profile *profile =
		profile_build(history, &(struct profile_options){ .window.kind = window });
	bool partial = profile->probes.counters_are_partial;

	profile_destroy(profile);
	return partial;
}

TEST(counters_are_partial_in_the_windows_that_hold_a_gap)
{
	struct history *history = run_from(0);
	struct interval *interval = made_interval(history);

	assert_false(counters_are_partial(history, WINDOW_ALL));
	vec_push(&interval->changes, { SERVE, CHANGE_PARKED, 3100 * MS, true, NULL });
	vec_push(&interval->changes, { SERVE, CHANGE_TRACED, 3200 * MS, true, NULL });
	history_add(history, interval);
	assert_true(counters_are_partial(history, WINDOW_INTERVAL));
	history_add(history, made_interval(history));
	assert_true(counters_are_partial(history, WINDOW_ALL));
	assert_false(counters_are_partial(history, WINDOW_INTERVAL));

	/* The user stops it, so it is no longer named at the end. */
	interval = made_interval(history);
	vec_push(&interval->changes, { SERVE, CHANGE_DROPPED, 5500 * MS, false, NULL });
	history_add(history, interval);
	assert_true(counters_are_partial(history, WINDOW_INTERVAL));
	history_add(history, made_interval(history));
	assert_false(counters_are_partial(history, WINDOW_INTERVAL));
	history_destroy(history);
}

TEST(a_diff_is_no_surer_than_either_side)
{
	static const struct {
		uint64_t now_from_ms;
		uint64_t before_from_ms;
		const char *changes;
	} cases[] = {
		{ 0, 0, "+0% +0%" }, { 1000, 0, "~+0% ~+0%" }, { 0, 1000, "~+0% ~+0%" },
		{ 2000, 0, "- -" },  { 0, 2000, "- -" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct history *history = run_from(cases[i].now_from_ms);

		baseline_attach(history, run_from(cases[i].before_from_ms), NULL, SIZE_BY_WALL,
				NULL);
		assert_shows(history, WINDOW_ALL, SERVE_NODE, "change-calls change-p99",
			     cases[i].changes);
		history_destroy(history);
	}
}

TEST(csv_leaves_out_a_mostly_untraced_interval_and_says_how_long_each_was_traced)
{
	struct history *history = run_from(1500);
	char *csv = made_report(history, "csv", ALL_MERGED, NULL);

	assert_contains(csv,
			"\"serve:calls\",\"serve:p99_ns\",\"serve:items\",\"serve:traced_ns\"");
	assert_null(strstr(csv, "steady:traced_ns"));
	assert_contains(csv, "\n1000000000,1000000000,24000000,20000000,,,,500000000,4000000,2,");
	assert_contains(csv, "\n2000000000,1000000000,24000000,20000000,10,2981888,70,1000000000,");
	free(csv);
	history_destroy(history);
}

TEST(the_text_report_explains_its_bounds)
{
	struct history *history = run_from(1500);
	char *text = made_report(history, "text", ALL_MERGED, NULL);

	assert_contains(text, " >20 ");
	assert_contains(text, "> and < mark bounds.");
	free(text);
	history_destroy(history);
}

/* Reads protobuf fields up to the next of this number. Its value, or its length if it has bytes. */
static bool find_field(struct reader *reader, uint64_t wanted, uint64_t *value)
{
	while (reader->at < reader->size) {
		uint64_t tag = reader_varint(reader);

		*value = reader_varint(reader);
		if (tag >> 3 == wanted)
			return true;
		reader->at += (tag & 7) == 2 ? *value : 0;
	}
	return false;
}

/* A profile's samples are its field 2, and the first value in their field 2 is the calls. */
static uint64_t calls_in_pprof(const struct history *history)
{
	uint8_t plain[4096];
	size_t size;
	char *gzipped = made_report(history, "pprof", ALL_MERGED, &size);
	z_stream stream = { .next_in = (uint8_t *)gzipped,
			    .avail_in = (uInt)size,
			    .next_out = plain,
			    .avail_out = sizeof(plain) };
	uint64_t sum = 0, length, calls = 0;

	assert_int_equal(inflateInit2(&stream, 15 + 16), Z_OK);
	assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
	for (struct reader reader = { .bytes = plain, .size = stream.total_out };
	     find_field(&reader, 2, &length); reader.at += length) {
		assert_true(find_field(
			&(struct reader){ .bytes = plain + reader.at, .size = length }, 2, &calls));
		sum += calls;
	}
	inflateEnd(&stream);
	free(gzipped);
	return sum;
}

TEST(pprof_has_no_count_from_a_trial)
{
	struct history *most = run_from(1000), *little = run_from(1001);

	assert_int_equal(calls_in_pprof(most), 30 + 6);
	assert_int_equal(calls_in_pprof(little), 6);
	history_destroy(most);
	history_destroy(little);
}

/* Of 100 timed calls, in an interval that missed others. */
static struct call_estimate estimate_after_loss(uint64_t call_ns, uint64_t sampled_ns,
						uint64_t lost_calls)
{
	struct history *history = made_history(1);
	struct interval *interval = made_interval(history);
	uint64_t measured = 100 * call_ns;

	vec_push(&interval->observations, { SERVE, METHOD_TIMED, interval->length_ns, true, true,
					    CHANGE_TRACED, NULL, lost_calls });
	made_calls(interval, SERVE_NODE, 1, 50);
	vec_last(&interval->times)->cpu_ns = measured + sampled_ns;
	vec_last(&interval->calls)->counts.measured_ns = measured;
	history_add(history, interval);

	struct profile *profile =
		profile_build(history, &(struct profile_options){ .window.kind = WINDOW_ALL });
	struct call_estimate estimate =
		table_find(&profile->tree, map_pair(MERGED_TREE, SERVE_NODE))->estimate;

	profile_destroy(profile);
	history_destroy(history);
	return estimate;
}

/* Samples show missed calls only by their time, and so cannot vouch for a short function. */
TEST(a_count_that_lost_calls_is_a_bound_unless_samples_limit_the_loss)
{
	static const struct {
		uint64_t call_ns, sampled_ns;
		bool is_known;
		int least; /* 0 where the loss may be so large that a bound would be of no use */
	} cases[] = { { MS, 0, true, 100 },
		      { MS, 20 * MS, true, 100 },
		      { MS, 40 * MS, false, 100 },
		      { MICROSECOND, 0, false, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct call_estimate estimate =
			estimate_after_loss(cases[i].call_ns, cases[i].sampled_ns, 0);

		assert_int_equal(estimate.is_known, cases[i].is_known);
		assert_int_equal(estimate.least, cases[i].least);
	}
}

/* The ring lost the samples of that time too, so they show nothing amiss. */
TEST(calls_that_a_full_ring_lost_are_within_the_error_or_leave_a_bound)
{
	for (uint64_t lost = 0; lost <= 2000; lost++) {
		const struct call_estimate estimate = estimate_after_loss(MS, 0, lost);

		assert_int_equal(estimate.is_known, lost <= 33);
		assert_true(!estimate.is_known ||
			    estimate.calls * (1 + estimate.error) >= 99.999 + (double)lost);
		assert_int_equal(estimate.least, lost <= 700 ? 100 : 0);
	}
}
