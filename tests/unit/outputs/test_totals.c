/* The figures that the kernel's counts give a report: lives, the run queue and the overhead. */
#include "tests/unit/support/made_run.h"

#define MS MILLISECOND

/*
 * Two seconds. Thread 1 works throughout, thread 2 waits from 0.5 s to 1.25 s, and thread 3 is
 * the stand-in for suspended calls. The probes take 10 ms a second from thread 1.
 */
static struct history *two_seconds(void)
{
	struct history *history = made_history(2);

	for (int second = 0; second < 2; second++) {
		struct interval *interval = made_interval(history);
		uint64_t wait = second ? 250 * MS : 500 * MS;

		made_thread(interval, 2, 500 * MS, second ? 1250 * MS : 0);
		vec_push(&interval->threads,
			 { .number = 3, .name = string_copy("[suspended calls]") });
		vec_push(&interval->processes,
			 { 1, 100, 99, string_copy("engine"), string_copy("engine") });
		vec_push(&interval->process_times, { 1, 800 * MS });
		vec_push(&interval->times, { SERVE_NODE, 1, 790 * MS, 200 * MS, 150 * MS, 0, 0 });
		vec_push(&interval->times, { STEADY_NODE, 2, 0, wait, 0, 0, 0 });
		vec_push(&interval->times, { SERVE_NODE, 3, 0, 300 * MS, 0, 0, 0 });
		vec_push(&interval->calls,
			 { .node = ROOT_NODE, .thread = 1, .counts.subtracted_ns = 4 * MS });
		vec_push(&interval->calls,
			 { .node = SERVE_NODE, .thread = 1, .counts.subtracted_ns = 6 * MS });
		interval->vitals = (struct vitals){ .cpu_ns = 800 * MS,
						    .overhead_ns = 10 * MS,
						    .life_ns = SECOND + wait,
						    .suspended_ns = 300 * MS,
						    .paid_ns = 50 * MS,
						    .children_cpu_ns = 450 * MS,
						    .own_cpu_ns = 25 * MS };
		history_add(history, interval);
	}
	return history;
}

TEST(the_tree_adds_up_to_the_threads_lives)
{
	struct history *history = two_seconds();
	json_t *report = made_json(history, ALL_MERGED);
	const json_t *process = json_array_get(json_object_get(report, "processes"), 0);

	assert_field(report, "life_ns", 2750 * MS);
	assert_field(report, "subtracted_ns", 20 * MS);
	assert_field(report, "suspended_ns", 600 * MS);
	assert_field(row_in(report, "tree", "main"), "total_ns", (2750 - 20 + 600) * MS);
	assert_field(report, "cpu_ns", 1600 * MS);
	assert_field(report, "own_cpu_ns", 50 * MS);
	assert_field(row_in(report, "tree", "main"), "runqueue_ns", 300 * MS);
	assert_field(row_in(report, "operators", "serve"), "runqueue_ns", 300 * MS);
	assert_int_equal(json_array_size(json_object_get(report, "processes")), 1);
	assert_field(process, "pid", 100);
	assert_field(process, "parent", 99);
	assert_field(process, "cpu_ns", 1600 * MS);
	json_decref(report);
	history_destroy(history);
}

TEST(a_thread_has_its_life_within_the_window)
{
	struct history *history = two_seconds();
	json_t *report = made_json(history, BY_THREAD);
	struct profile *last =
		profile_build(history, &(struct profile_options){ .window.kind = WINDOW_INTERVAL,
								  .grouping = BY_THREAD });

	assert_field(row_in(report, "tree", "worker 1"), "life_ns", 2 * SECOND);
	assert_field(row_in(report, "tree", "worker 1"), "subtracted_ns", 20 * MS);
	assert_field(row_in(report, "tree", "worker 2"), "life_ns", 750 * MS);
	assert_field_is_null(row_in(report, "tree", "[suspended calls]"), "life_ns");
	assert_field_is_null(row_in(report, "tree", "[suspended calls]"), "tid");
	assert_int_equal(
		profile_thread_life(
			last, table_find(&last->tree, map_pair(FIRST_OWN_TREE + 2, ROOT_NODE))),
		250 * MS);
	profile_destroy(last);
	json_decref(report);
	history_destroy(history);
}

TEST(suspended_calls_are_not_idle)
{
	struct history *history = two_seconds();
	struct profile *profile =
		profile_build(history, &(struct profile_options){ .window.kind = WINDOW_ALL,
								  .groups_idle_threads = true });

	assert_int_equal(profile->idle_ns, 750 * MS);
	profile_destroy(profile);
	history_destroy(history);
}

TEST(the_larger_overhead_is_shown)
{
	struct history *history = two_seconds();
	json_t *report = made_json(history, ALL_MERGED);
	char *text = made_report(history, "text", ALL_MERGED, NULL);

	assert_float_equal(json_real_value(json_object_get(report, "overhead_percent")), 1, 1e-6);
	assert_float_equal(json_real_value(json_object_get(report, "target_overhead_percent")),
			   4 + 2, 1e-6);
	assert_contains(text, "overhead 6.0%");
	free(text);
	json_decref(report);
	history_destroy(history);
}

TEST(an_idle_target_counts_as_one_core_but_not_in_older_recordings)
{
	struct history *history = made_history(1);
	const struct profile profile = {
		.history = history,
		.span.elapsed_ns = SECOND,
		.span.vitals = { .cpu_ns = MS,
				 .paid_ns = MS,
				 .own_cpu_ns = 10 * MS,
				 .overhead_ns = 70 * MS },
	};

	assert_float_equal(profile_target_overhead_percent(&profile), 0.1 + 1, 1e-6);
	assert_float_equal(profile_shown_overhead_percent(&profile), 7, 1e-6);
	history->run.lacks_evidence = true;
	assert_float_equal(profile_target_overhead_percent(&profile), 5 + 1, 1e-6);
	history_destroy(history);
}

TEST(the_header_leaves_out_the_start_once_there_is_more)
{
	struct history *history = made_history(4);

	for (int second = 0; second < 3; second++) {
		struct interval *interval = made_interval(history);

		interval->vitals.own_cpu_ns = (second < 2 ? 100 : 10) * MS;
		history_add(history, interval);

		struct profile *profile = profile_build(history, &(struct profile_options){ 0 });

		assert_float_equal(profile_shown_overhead_percent(profile), second < 2 ? 10 : 1,
				   1e-6);
		assert_float_equal(profile_target_overhead_percent(profile), second < 2 ? 10 : 7,
				   1e-6);
		profile_destroy(profile);
	}
	history_destroy(history);
}
