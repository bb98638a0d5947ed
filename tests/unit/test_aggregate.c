#include "tests/unit/support/support.h"

#include <stdio.h>

#define MS MILLISECOND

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

TEST(samples_share_out_what_the_probes_measured)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	stage_trace(&stage, "serve");
	stage_call(&stage, &actor, "serve");
	run_in(&stage, &actor, "parse", 1 * MS);
	run_in(&stage, &actor, "reply", 3 * MS);
	stage.now += 4 * MS; /* no sample saw this */
	stage_return(&stage, &actor, 0);
	stage_end_interval(&stage);
	assert_int_equal(row_total(stage_row(&stage, "main/serve")), 8 * MS);
	assert_int_equal(row_total(stage_row(&stage, "main/serve/parse")), 2 * MS);
	assert_int_equal(row_total(stage_row(&stage, "main/serve/reply")), 6 * MS);
	assert_true(row_is_exact(stage_row(&stage, "main/serve"), stage.profile));
	assert_false(row_was_traced(stage_row(&stage, "main/serve/parse")));
	stage_close(&stage);
}

TEST(probe_cost_comes_out_of_a_call_and_its_ancestors)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	stage.probe_cost = 3000;
	stage_trace(&stage, "parent");
	stage_trace(&stage, "child");
	stage_call(&stage, &actor, "parent");
	for (int i = 0; i < 200; i++)
		run_in(&stage, &actor, "child", 10 * MICROSECOND);
	stage_return(&stage, &actor, 0);
	stage_end_interval(&stage);
	assert_int_equal(row_counts(stage_row(&stage, "main/parent"))->max_ns, 2 * MS);
	assert_int_equal(row_total(stage_row(&stage, "main")), 2 * MS);
	assert_int_equal(row_percentile(stage_row(&stage, "main/parent/child"), 50),
			 10 * MICROSECOND);
	assert_int_equal(stage_row(&stage, "main")->subtracted_ns, (200 * 4 + 2) * 3000);
	stage_close(&stage);
}

TEST(a_long_call_adds_to_each_interval_and_a_late_operator_has_no_data)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	stage_run(&stage, &actor, 10 * MS);
	stage_end_interval(&stage);
	stage_trace(&stage, "long");
	stage_call(&stage, &actor, "long");
	for (int i = 1; i <= 3; i++) {
		stage_wait(&stage, &actor, i * MS);
		stage_end_interval(&stage);
	}

	uint32_t id = stage_function(&stage, "long");

	assert_int_equal(row_counts(stage_operator(&stage, "long"))->running, 1);
	assert_int_equal(stage_operator(&stage, "long")->wait_ns, 6 * MS);
	assert_int_equal(history_sample(stage.history, id, COLUMN_TOTAL, 0), NO_DATA);
	for (uint64_t row = 1; row <= 3; row++) {
		assert_int_equal(history_sample(stage.history, id, COLUMN_TOTAL, row), row * MS);
		assert_int_equal(history_sample(stage.history, id, COLUMN_CALLS, row), row == 1);
		assert_int_equal(history_sample(stage.history, id, COLUMN_P99, row), NO_DATA);
	}
	stage_close(&stage);
}

TEST(a_function_traced_for_a_part_is_estimated_for_the_rest)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	run_in(&stage, &actor, "work", 6 * MS);
	stage_trace(&stage, "work");
	run_in(&stage, &actor, "work", 4 * MS);
	stage_end_interval(&stage);

	const struct row *row = stage_row(&stage, "main/work");

	assert_int_equal(row_total(row), 10 * MS);
	assert_int_equal(row->covered_ns, 4 * MS);
	assert_int_equal(row->tracing.traced_ns, 4 * MS);
	assert_false(row_is_exact(row, stage.profile));
	stage_close(&stage);
}

TEST(abandoning_a_call_keeps_those_inside_and_around_it)
{
	struct stage stage;
	struct actor actor = begin(&stage);
	const char *const names[] = { "outer", "parked", "inner" };
	id_list parked = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		stage_trace(&stage, names[i]);
		stage_call(&stage, &actor, names[i]);
		stage_run(&stage, &actor, MS);
	}
	vec_push(&parked, stage_function(&stage, "parked"));
	aggregate_abandon(stage.aggregate, &parked, stage.now, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		stage_run(&stage, &actor, MS);
		stage_return(&stage, &actor, 0);
	}
	stage_end_interval(&stage);
	assert_int_equal(row_counts(stage_row(&stage, "main/outer"))->max_ns, 6 * MS);
	assert_int_equal(row_counts(stage_row(&stage, "main/outer/parked"))->finished, 0);
	assert_int_equal(row_total(stage_row(&stage, "main/outer/parked")), 4 * MS);
	assert_int_equal(row_counts(stage_row(&stage, "main/outer/parked/inner"))->max_ns, 2 * MS);
	vec_free(&parked);
	stage_close(&stage);
}

TEST(a_call_outlives_a_change_of_its_exits_and_is_cut_if_it_ends_unseen)
{
	struct stage stage;
	struct actor actor = begin(&stage);
	uint32_t id = stage_function(&stage, "wrapper");

	stage_trace(&stage, "wrapper");
	for (int unseen = 0; unseen < 2; unseen++) {
		stage_call(&stage, &actor, "wrapper");
		aggregate_exits_changed(stage.aggregate, &(id_list){ &id, 1, 1 });
		stage_run(&stage, &actor, MS);
		if (unseen)
			actor.depth--;
		else
			stage_return(&stage, &actor, 0);
		stage_run(&stage, &actor, MS);
	}
	stage_end_interval(&stage);

	const struct call_counts *counts = row_counts(stage_row(&stage, "main/wrapper"));

	assert_true(counts->finished == 1 && counts->cut == 1 && !counts->unwound &&
		    !counts->running);
	stage_close(&stage);
}

TEST(a_fiber_that_changes_threads_keeps_its_call)
{
	struct stage stage;
	struct actor first = begin(&stage), fiber = { .tid = 1, .stack_top = 0x5000 };

	stage_trace(&stage, "task");
	stage_call(&stage, &fiber, "task");
	stage_run(&stage, &fiber, MS);
	stage_run(&stage, &first, 0);
	stage_run(&stage, &first, 5 * MS);
	fiber.tid = 2;
	stage_return(&stage, &fiber, 0);
	stage_end_interval(&stage);
	assert_int_equal(row_counts(stage_row(&stage, "task"))->max_ns, 6 * MS);
	assert_int_equal(stage_row(&stage, "task")->wait_ns, 5 * MS);
	assert_int_equal(row_total(stage_row(&stage, "main")), 5 * MS);
	stage_close(&stage);
}

TEST(a_slow_call_is_explained_by_one_look_at_its_wait)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	stage_trace(&stage, "command");
	stage_call(&stage, &actor, "command");
	stage_call(&stage, &actor, "sleep");
	actor.sleeps++;
	stage.now += 60 * MS;
	stage_find_blocked(&stage, &actor, 60 * MS, 10 * MS);
	stage.now += 40 * MS;
	stage_return(&stage, &actor, 0);
	stage_return(&stage, &actor, 0);
	stage_end_interval(&stage);

	const struct slow_call *call = stage.profile->holdups.slowest.items;

	assert_int_equal(call->wait_ns, 100 * MS);
	assert_int_equal(call->callees.items[0].total_ns, 100 * MS);
	stage_close(&stage);
}

TEST(past_each_limit_the_rest_goes_into_a_marked_row)
{
	struct stage stage;
	char name[16];

	stage_open(
		&stage,
		(struct aggregate_limits){ .nodes = 24, .depth = 4, .threads = 2, .open_calls = 8 },
		10);
	stage_trace(&stage, "a");
	stage_trace(&stage, "b");

	struct actor deep = stage_actor(&stage, 1, "deep");

	for (int i = 0; i < 10; i++)
		stage_call(&stage, &deep, i % 2 ? "b" : "a");
	assert_true(aggregate_is_full(stage.aggregate));
	stage_run(&stage, &deep, MS);
	for (uint32_t tid = 2; tid < 22; tid++) {
		struct actor actor = stage_actor(&stage, tid, "wide");

		snprintf(name, sizeof(name), "start%u", tid % 10);
		stage_call(&stage, &actor, name);
		run_in(&stage, &actor, "a", MS);
	}
	stage_end_interval(&stage);
	assert_int_equal(row_counts(stage_row(&stage, "a/b/a/b/[deeper calls]/b"))->calls, 3);
	assert_true(row_counts(stage_row(&stage, "[other paths]/a"))->calls > 0);
	assert_int_equal(row_counts(stage_operator(&stage, "a"))->calls, 25);
	assert_true(stage.history->catalog.nodes.count <= 12 + 1 + 10 + 2);
	assert_int_equal(stage.history->catalog.threads.count, 3);
	stage_close(&stage);
}

TEST(a_call_is_multi_if_another_thread_was_in_its_operator)
{
	struct stage stage;
	struct actor one = begin(&stage), two = stage_actor(&stage, 2, "two");

	stage_trace(&stage, "op");
	stage_call(&stage, &one, "op");
	run_in(&stage, &one, "op", MS); /* recursion is no company */
	stage_return(&stage, &one, 0);
	stage_call(&stage, &one, "op");
	run_in(&stage, &two, "op", 2 * MS);
	run_in(&stage, &one, "op", MS); /* alone again, inside a call that was not */
	stage_return(&stage, &one, 0);
	stage_end_interval(&stage);

	const struct concurrency expected = { .calls = { 3, 2 }, .total_ns = { MS, 5 * MS } };

	assert_memory_equal(stage_operator(&stage, "op")->concurrency, &expected, sizeof(expected));
	stage_close(&stage);
}

TEST(groups_count_nested_time_once_and_phases_add_up)
{
	struct stage stage;
	struct actor actor = begin(&stage);
	const char *const members[] = { "read_file", "read_block" };

	vec_push(&stage.interval->functions,
		 { .id = FIRST_GROUP_ID, .kind = KIND_GROUP, .name = string_copy("io") });
	for (uint32_t i = 0; i < ARRAY_SIZE(members); i++) {
		struct call_role *role = stage_trace(&stage, members[i]);

		vec_push(&role->groups, FIRST_GROUP_ID);
		vec_push(&role->counters,
			 { 0, { .terms = { { .source = TERM_RESULT } }, .count = 1 } });
		vec_push(&stage_info(&stage, members[i])->groups, FIRST_GROUP_ID);
		stage_info(&stage, members[i])->phase = i + 1;
	}
	for (uint32_t i = 0; i < ARRAY_SIZE(members); i++) {
		stage_call(&stage, &actor, members[i]);
		stage_run(&stage, &actor, (i + 1) * MS);
	}
	stage_return(&stage, &actor, 5000000000);
	stage_return(&stage, &actor, (uint64_t)-1);
	stage_end_interval(&stage);

	const struct row *group = stage_operator(&stage, "io");

	assert_int_equal(row_total(group), 3 * MS);
	assert_int_equal(row_counts(group)->calls, 2);
	assert_true(row_is_exact(group, stage.profile));
	assert_null(find_path(&stage.profile->operators, "read_file"));
	assert_int_equal(row_counter(stage_row(&stage, "main"), 0).sum, 5000000000);
	assert_int_equal(row_counter(group, 0).errors, 1);
	assert_int_equal(stage.profile->phase_ns[0], 1 * MS);
	assert_int_equal(stage.profile->phase_ns[1], 2 * MS);
	stage_close(&stage);
}

TEST(columns_keep_just_the_newest_rows_and_a_reset_clears_all)
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 4);

	struct actor actor = stage_actor(&stage, 1, "main");

	stage_trace(&stage, "op");
	for (uint64_t row = 0; row < 150; row++) {
		run_in(&stage, &actor, row % 7 < 2 ? "op" : "other", (row + 1) * MS);
		stage_end_interval(&stage);
		for (uint64_t past = saturating_sub(row, 6); past <= row; past++) {
			uint64_t held = past % 7 < 2 ? (past + 1) * MS : 0;

			assert_int_equal(history_sample(stage.history, stage_function(&stage, "op"),
							COLUMN_TOTAL, past),
					 row - past < 4 ? held : NO_DATA);
		}
	}
	assert_int_equal(row_counts(stage_operator(&stage, "op"))->calls, 44);
	history_reset(stage.history);
	run_in(&stage, &actor, "other", MS);
	stage_end_interval(&stage);
	assert_int_equal(row_counts(stage_operator(&stage, "op"))->calls, 0);
	assert_int_equal(stage.profile->holdups.slowest.count, 0);
	assert_int_equal(stage.profile->span.elapsed_ns, MS);
	assert_int_equal(stage.profile->span.end - profile_first_sample(stage.profile), 1);
	stage_close(&stage);
}

TEST(a_steady_loss_marks_just_its_intervals_and_takes_no_more_room)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	stage_trace(&stage, "serve");
	for (int i = 0; i < 50; i++) {
		run_in(&stage, &actor, "serve", MS);
		if (i >= 10 && i < 40 && i != 20)
			stage_change(&stage, "serve", CHANGE_LOSS, NULL);
		stage_run(&stage, &actor, MS);
		stage_end_interval(&stage);
	}

	const struct catalog *catalog = &stage.history->catalog;
	uint32_t id = stage_function(&stage, "serve");

	for (uint64_t i = 0; i < 50; i++) {
		const struct packed_interval *interval = history_interval(stage.history, i);

		assert_int_equal(catalog_tracing(catalog, id, interval->start_ns,
						 interval->start_ns + interval->length_ns)
					 .lossy,
				 i >= 10 && i < 40 && i != 20);
	}
	assert_int_equal(catalog_function(catalog, id)->changes.count, 3);
	stage_close(&stage);
}
