/* A figure that rests on a part of a call, or of a row's time, is right, a bound, or not shown. */
#include "tests/unit/support/support.h"

#include <stdio.h>

#include "serve/metrics.h"

#define MS MILLISECOND
#define US MICROSECOND

static struct actor begin(struct stage *stage)
{
	stage_open(stage, AGGREGATE_LIMITS, 100);

	struct actor actor = stage_actor(stage, 1, "main");

	stage_call(stage, &actor, "main");
	return actor;
}

static void run_in(struct stage *stage, struct actor *actor, const char *name, uint64_t ns)
{
	stage_call(stage, actor, name);
	stage_run(stage, actor, ns);
	stage_return(stage, actor, 0);
}

/* The texts of some measures of an operator, with spaces between. */
static void assert_shows(struct stage *stage, const char *name, const char *keys,
			 const char *expected)
{
	const struct cell cell = { stage->profile, &stage->profile->operators,
				   stage_operator(stage, name), 0 };
	char shown[256] = "", *list = string_copy(keys), *rest = list;

	for (const char *key; (key = strsep(&rest, " "));) {
		size_t used = strlen(shown);

		snprintf(
			shown + used, sizeof(shown) - used, "%s%s", used ? " " : "",
			field_text(fields_find(&stage->history->run.counters, key), cell, UNIT_AUTO)
				.text);
	}
	free(list);
	assert_string_equal(shown, expected);
}

/* Ends the interval, and returns what /metrics then says. The caller frees that. */
static char *end_and_scrape(struct stage *stage)
{
	struct metrics *metrics = metrics_create();
	struct interval *interval = NEW(struct interval);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	stage_end_interval(stage);
	interval_unpack(history_interval(stage->history, history_end(stage->history) - 1),
			interval);
	metrics_add(metrics, stage->history, interval);
	metrics_write(metrics, out);
	fclose(out);
	metrics_destroy(metrics);
	interval_destroy(interval);
	return text;
}

/* A call of `query` leaves by a jump after 20 us. Samples put the rest of it under its row. */
static void make_cut_call(struct stage *stage, struct actor *actor, uint64_t rest_ns)
{
	stage_call(stage, actor, "query");
	stage_run(stage, actor, 20 * US);
	aggregate_exit(stage->aggregate, &(struct probe_hit){ .at = stage_state(stage, actor) },
		       &actor->frames[actor->depth - 1], NULL);
	run_in(stage, actor, "finish", rest_ns);
	actor->depth--;
}

struct mix {
	int whole_calls;
	uint64_t whole_ns;
	int cut_calls;
	uint64_t cut_ns;
};

static void play_mix(struct stage *stage, struct mix mix)
{
	struct actor actor = begin(stage);

	stage_trace(stage, "query");
	for (int i = 0; i < mix.whole_calls; i++)
		run_in(stage, &actor, "query", mix.whole_ns);
	for (int i = 0; i < mix.cut_calls; i++)
		make_cut_call(stage, &actor, mix.cut_ns);
}

#define LENGTHS "min mean p50 p99 max"

TEST(cut_calls_have_no_length_and_the_few_that_are_left_do_not_stand_for_all)
{
	for (int whole_calls = 0; whole_calls <= 5; whole_calls += 5) {
		struct stage stage;

		play_mix(&stage, (struct mix){ whole_calls, 24 * US, 100, 34 * MS });

		char *metrics = end_and_scrape(&stage);

		assert_int_equal(row_counts(stage_operator(&stage, "query"))->finished,
				 whole_calls);
		assert_shows(&stage, "query", LENGTHS " slow", "- - - - - -");
		assert_int_equal(stage.profile->holdups.slowest.count, whole_calls);
		assert_int_equal(history_sample(stage.history, stage_function(&stage, "query"),
						COLUMN_P99, 0),
				 NO_DATA);
		assert_contains(
			metrics,
			"_count{function=\"query\",module=\"engine\",program=\"main\"} 0\n");
		free(metrics);
		stage_close(&stage);
	}
}

TEST(a_figure_is_shown_if_the_cut_calls_cannot_have_moved_it)
{
	static const struct {
		struct mix mix;
		const char *shown;
	} cases[] = {
		{ { 1000, MS, 1, MS }, "<1.00 ms ~1.00 ms ~1.00 ms ~1.00 ms >1.00 ms" },
		/* The cut call holds half of the time. */
		{ { 1000, MS, 1, SECOND }, "<1.00 ms - ~1.00 ms ~1.00 ms >1.00 ms" },
		{ { 1000, MS, 15, MS }, "<1.00 ms ~1.00 ms ~1.00 ms - >1.00 ms" },
		{ { 1000, MS, 500, MS }, "- - ~1.00 ms - -" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stage stage;

		play_mix(&stage, cases[i].mix);
		stage_end_interval(&stage);
		assert_shows(&stage, "query", LENGTHS, cases[i].shown);
		stage_close(&stage);
	}
}

TEST(a_median_between_two_kinds_of_call_is_not_shown_if_cut_calls_decide_it)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	stage_trace(&stage, "query");
	for (int i = 0; i < 199; i++)
		run_in(&stage, &actor, "query", i % 2 ? 30 * MS : MS);
	for (int i = 0; i < 3; i++)
		make_cut_call(&stage, &actor, 30 * MS);
	stage_end_interval(&stage);
	assert_shows(&stage, "query", "p50", "-");
	stage_close(&stage);
}

static uint32_t add_value(struct stage *stage, const char *name)
{
	uint32_t source = stage_function(stage, "read");
	struct function_info *info = stage_info(stage, name);

	info->kind = KIND_SPLIT;
	info->source = source;
	return info->id;
}

static void read_for(struct stage *stage, struct actor *actor, uint32_t value, uint64_t ns)
{
	stage_call_with(stage, actor, "read", 0, value);
	run_in(stage, actor, "copy", ns);
	stage_return(stage, actor, 0);
}

/* A round has 3 ms of reads from a file and 7 ms of one from a peer. */
static void play_rounds(struct stage *stage, int timed_rounds, int parked_rounds)
{
	struct actor actor = begin(stage);

	stage_trace(stage, "read");
	vec_last(&stage->interval->changes)->named = true;

	uint32_t file = add_value(stage, "read[file]"), peer = add_value(stage, "read[peer]");

	for (int round = 0; round < timed_rounds + parked_rounds; round++) {
		if (round == timed_rounds) {
			uint32_t id = stage_function(stage, "read");

			stage_end_interval(stage);
			stage_change(stage, "read", CHANGE_PARKED, "it is too hot");
			vec_last(&stage->interval->changes)->named = true;
			free(map_get_pointer(&stage->roles, id));
			map_remove(&stage->roles, id);
		}
		for (int i = 0; i < 3; i++)
			read_for(stage, &actor, file, MS);
		read_for(stage, &actor, peer, 7 * MS);
	}
}

#define TIMES "total self share cpu"

TEST(the_values_of_a_parked_function_leave_it_their_time)
{
	struct stage stage;

	play_rounds(&stage, 1, 99);
	stage_end_interval(&stage);
	assert_shows(&stage, "read[peer]", TIMES " mean calls", "- - - - - -");
	assert_int_equal(row_total(stage_row(&stage, "main/read/copy")), SECOND);
	assert_int_equal(stage_row(&stage, "main/read/read[peer]")->child_count, 0);
	for (uint64_t row = 0; row < 2; row++)
		assert_int_equal(profile_sample(stage.profile, stage_function(&stage, "read[peer]"),
						COLUMN_TOTAL, row),
				 NO_DATA);
	stage_close(&stage);
}

TEST(a_values_time_is_a_figure_or_a_bound_by_how_much_it_may_lack)
{
	struct stage stage;

	play_rounds(&stage, 85, 15);
	stage_end_interval(&stage);
	assert_shows(&stage, "read[peer]", "total", "~595 ms");
	assert_shows(&stage, "read[file]", "total share", ">255 ms -");

	uint32_t peer = stage_function(&stage, "read[peer]");

	assert_int_equal(profile_sample(stage.profile, peer, COLUMN_TOTAL, 0), 595 * MS);
	assert_int_equal(profile_sample(stage.profile, peer, COLUMN_TOTAL, 1), NO_DATA);
	stage_close(&stage);
}

TEST(a_values_time_is_served_only_while_its_calls_are_timed)
{
	for (int is_parked = 0; is_parked < 2; is_parked++) {
		struct stage stage;
		struct actor actor = begin(&stage);

		stage_trace(&stage, "read");
		read_for(&stage, &actor, add_value(&stage, "read[peer]"), MS);
		if (is_parked)
			stage_change(&stage, "read", CHANGE_PARKED, "it is too hot");
		run_in(&stage, &actor, "copy", MS);

		char *metrics = end_and_scrape(&stage);

		assert_contains(metrics, "wall_seconds_total{function=\"read\"");
		assert_int_equal(!strstr(metrics, "wall_seconds_total{function=\"read[peer]\""),
				 is_parked);
		free(metrics);
		stage_close(&stage);
	}
}
