/* What the history works out as intervals arrive, against slower ways to the same answers. */
#include "tests/unit/support/made_run.h"

#define STEPS 10 /* in an interval; changes come only at their starts */
#define INTERVALS 40
#define STEP (SECOND / STEPS)

struct step {
	bool traced;
	bool lossy;
};

static void play_random_changes(struct history *history, struct step *steps, uint64_t seed)
{
	uint64_t rarity = 2 + random_below(&seed, 30);
	bool traced = false;

	for (int i = 0; i < INTERVALS; i++) {
		struct interval *interval = made_interval(history);

		for (int at = i * STEPS; at < (i + 1) * STEPS; at++) {
			enum change_kind kind = random_below(&seed, 2)
							? CHANGE_LOSS
							: random_below(&seed, CHANGE_LOSS);
			bool changes = !random_below(&seed, rarity);

			if (changes)
				vec_push(&interval->changes,
					 { SERVE, kind, at * STEP, false, NULL });
			if (changes && kind != CHANGE_LOSS)
				traced = kind == CHANGE_TRACED;
			steps[at] = (struct step){ traced, changes && kind == CHANGE_LOSS };
		}
		history_add(history, interval);
	}
}

static void assert_window(const struct catalog *catalog, const struct step *steps, int first,
			  int end)
{
	struct tracing tracing = catalog_tracing(catalog, SERVE, first * SECOND, end * SECOND);
	uint64_t traced_ns = 0;
	bool lossy = false;

	for (int at = first * STEPS; at < end * STEPS; at++) {
		traced_ns += steps[at].traced ? STEP : 0;
		lossy |= steps[at].lossy;
	}
	assert_int_equal(tracing.traced_ns, traced_ns);
	assert_int_equal(tracing.lossy, lossy);
	assert_int_equal(tracing.state == STATE_TRACED, steps[end * STEPS - 1].traced);
}

TEST(every_window_knows_how_long_a_function_was_traced)
{
	for (uint64_t seed = 1; seed <= 50; seed++) {
		struct history *history = made_history(1);
		struct step steps[INTERVALS * STEPS];

		play_random_changes(history, steps, seed);
		for (int end = 1; end <= INTERVALS; end++)
			for (int first = 0; first < end; first++)
				assert_window(&history->catalog, steps, first, end);
		history_destroy(history);
	}
}

TEST(a_window_has_the_lost_calls_of_each_run_of_losses_that_it_touches)
{
	static const uint64_t lost[] = { 0, 5, 0, 0, 30, 40, 0 };
	struct history *history = made_history(1);
	const struct catalog *catalog = &history->catalog;

	for (size_t i = 0; i < ARRAY_SIZE(lost); i++) {
		struct interval *interval = made_interval(history);

		if (!i || lost[i])
			vec_push(&interval->observations, { SERVE, METHOD_TIMED, SECOND, lost[i],
							    true, CHANGE_TRACED, NULL, lost[i] });
		history_add(history, interval);
	}
	assert_int_equal(catalog_tracing(catalog, SERVE, 0, 7 * SECOND).lost_calls, 75);
	assert_int_equal(catalog_tracing(catalog, SERVE, 0, SECOND).lost_calls, 0);
	assert_int_equal(catalog_tracing(catalog, SERVE, SECOND, 2 * SECOND).lost_calls, 5);
	assert_int_equal(catalog_tracing(catalog, SERVE, 2 * SECOND, 4 * SECOND).lost_calls, 0);
	assert_int_equal(catalog_tracing(catalog, SERVE, 5 * SECOND, 7 * SECOND).lost_calls, 70);
	assert_int_equal(catalog_tracing(catalog, SERVE, 6 * SECOND, 7 * SECOND).lost_calls, 0);
	history_destroy(history);
}

TEST(only_a_function_with_a_change_has_an_observation)
{
	struct observer observer = { 0 };
	struct interval *first = NEW(struct interval), *second = NEW(struct interval);

	first->length_ns = second->start_ns = second->length_ns = 100;
	vec_push(&first->changes, { SERVE, CHANGE_TRACED, 0, true, NULL });
	vec_push(&first->changes, { STEADY, CHANGE_TRACED, 30, false, NULL });
	vec_push(&second->changes, { SERVE, CHANGE_PARKED, 125, true, string_copy("too hot") });
	observer_fill(&observer, first);
	observer_fill(&observer, second);
	assert_int_equal(first->observations.count, 2);
	vec_each(seen, &first->observations)
		assert_int_equal(seen->observed_ns, seen->function == SERVE ? 100 : 70);
	assert_int_equal(second->observations.count, 1);
	vec_each(seen, &second->observations) {
		assert_int_equal(seen->observed_ns, 25);
		assert_int_equal(seen->method, METHOD_TIMED);
		assert_int_equal(seen->state, CHANGE_PARKED);
		assert_string_equal(seen->reason, "too hot");
	}
	interval_destroy(first);
	interval_destroy(second);
	observer_free(&observer);
}

/* With recursion, a split value, and a group of two. */
static void add_random_paths(struct interval *interval, uint64_t *seed)
{
	static const uint32_t functions[] = { MAIN, SERVE, STEADY, FIRST_SPLIT_ID };

	vec_each(info, &interval->functions)
		if (info->id != MAIN)
			vec_push(&info->groups, FIRST_GROUP_ID);
	vec_push(&interval->functions,
		 { .id = FIRST_GROUP_ID, .kind = KIND_GROUP, .name = string_copy("both") });
	vec_push(&interval->functions, { .id = FIRST_SPLIT_ID,
					 .kind = KIND_SPLIT,
					 .name = string_copy("serve[1]"),
					 .source = SERVE });
	while (interval->nodes.count < 30)
		vec_push(&interval->nodes,
			 { (uint32_t)random_below(seed, interval->nodes.count + 1),
			   functions[random_below(seed, ARRAY_SIZE(functions))] });
}

static void assert_columns_hold(const struct history *history, const struct row *row)
{
	const struct columns *columns = &history->columns;
	uint32_t id = row->function->info.id;

	assert_int_equal(history_sample(history, id, COLUMN_TOTAL, 0), row_total(row));
	assert_int_equal(columns_get(columns, id, COLUMN_CALLS, 0), row_counts(row)->calls);
	assert_int_equal(columns_get(columns, id, COLUMN_COUNTERS, 0), row_counter(row, 0).sum);
	assert_int_equal(history_sample(history, id, COLUMN_P99, 0),
			 row_counts(row)->finished ? row_percentile(row, 99) : NO_DATA);
}

TEST(the_sample_columns_agree_with_the_operators)
{
	for (uint64_t round = 1; round <= 200; round++) {
		struct history *history = made_history(1);
		struct interval *interval = made_interval(history);
		uint64_t seed = round;

		add_random_paths(interval, &seed);
		for (int i = 0; i < 8; i++) {
			made_calls(interval, 1 + random_below(&seed, 30), i % 2,
				   1 + random_below(&seed, 5));
			vec_push(&interval->times,
				 { .node = 1 + random_below(&seed, 30), .wait_ns = i });
		}
		history_add(history, interval);

		struct profile *profile = profile_build(history, &(struct profile_options){ 0 });

		assert_int_equal(history->first_rows.count, profile->operators.rows.count - 1);
		vec_each(row, &profile->operators.rows)
			if (row->function)
				assert_columns_hold(history, row);
		profile_destroy(profile);
		history_destroy(history);
	}
}

TEST(ended_threads_keep_their_figures_but_not_their_memory)
{
	const size_t most = ENDED_THREADS_KEPT + ENDED_THREADS_BATCH + 2;
	struct history *history = made_history(2);
	uint32_t number = 1;

	while (number < 100000) {
		struct interval *interval = made_interval(history);

		made_calls(interval, STEADY_NODE, 1, 1);
		vec_last(&interval->calls)->counts.running = 1;
		for (int i = 0; i < 200; i++) {
			made_thread(interval, ++number, interval->start_ns,
				    interval->start_ns + 1 + i);
			made_calls(interval, SERVE_NODE, number, 1);
		}
		history_add(history, interval);
		assert_in_range(history->since_reset.entries.count, 1, most);
		assert_in_range(history->catalog.threads.count, 1, most);
		assert_in_range(history->ended_threads.list.count, 1, most);
	}

	json_t *report = made_json(history, BY_THREAD);
	char *oldest_kept = string_format("worker %u", number - ENDED_THREADS_KEPT + 1);

	assert_field(row_in(report, "operators", "serve"), "calls", 200000);
	assert_field(row_in(report, "operators", "serve"), "total_ns", 400 * SECOND);
	assert_field(row_in(report, "operators", "steady"), "running", 1);
	assert_field(row_in(report, "tree", "worker 1"), "total_ns", 2 * SECOND);
	assert_field(row_in(report, "tree", oldest_kept), "total_ns", 4 * MILLISECOND);
	assert_field_is_null(row_in(report, "tree", "[other threads]"), "life_ns");
	free(oldest_kept);
	json_decref(report);
	history_destroy(history);
}
