/* One tree for each program, process or thread, and what becomes of processes that have ended. */
#include "tests/unit/support/made_run.h"

#include "view/compare/baseline.h"

static struct interval *start_make(struct history *history)
{
	struct interval *interval = made_interval(history);

	if (!history_end(history))
		made_process(interval, FIRST_PROCESS, "make -j2", "make");
	return interval;
}

/* A process with one thread of the same number, which takes 4 ms for each pair of calls. */
static void add_job(struct interval *interval, uint32_t number, const char *program, uint64_t pairs)
{
	char *command = string_format("%s job %u", program, number);

	made_process(interval, number, command, program);
	made_thread(interval, number, interval->start_ns, interval->start_ns + number);
	vec_last(&interval->threads)->process = number;
	made_calls(interval, SERVE_NODE, number, pairs);
	vec_push(&interval->process_times, { number, pairs * 4 * MILLISECOND });
	free(command);
}

static void add_shared_time(struct interval *interval, uint32_t process, uint64_t cpu_ns)
{
	vec_push(&interval->threads, { .number = shared_thread_of(process),
				       .name = string_copy(OTHER_THREADS_NAME),
				       .process = process });
	vec_push(&interval->times,
		 { .node = STEADY_NODE, .thread = shared_thread_of(process), .cpu_ns = cpu_ns });
}

/* make waits, and runs cc1 twice and then one other program. */
static struct history *play_build(const char *last_program, uint64_t pairs)
{
	struct history *history = made_history(4);
	struct interval *interval = start_make(history);

	vec_push(&interval->times, { .node = MAIN_NODE, .thread = 1, .wait_ns = SECOND });
	add_job(interval, 2, "cc1", pairs);
	add_job(interval, 3, "cc1", 2 * pairs);
	add_job(interval, 4, last_program, 5);
	add_shared_time(interval, 3, MILLISECOND);
	history_add(history, interval);
	return history;
}

TEST(each_grouping_divides_the_same_time)
{
	struct history *history = play_build("ld", 10);
	json_t *programs = made_json(history, BY_PROGRAM);
	json_t *processes = made_json(history, BY_PROCESS);
	json_t *threads = made_json(history, BY_THREAD);
	char *folded = made_report(history, "folded", BY_PROCESS, NULL);

	assert_field(row_in(programs, "tree", "cc1"), "cpu_ns", 121 * MILLISECOND);
	assert_field(row_in(programs, "tree", "ld"), "cpu_ns", 20 * MILLISECOND);
	assert_field(row_in(programs, "tree", "make"), "wait_ns", SECOND);
	assert_field_is_null(row_in(programs, "tree", "serve"), "pid");
	assert_field(row_in(processes, "tree", "cc1 job 3"), "cpu_ns", 81 * MILLISECOND);
	assert_field(row_in(processes, "tree", "serve"), "pid", 102);
	assert_field_is_null(row_in(processes, "tree", "serve"), "tid");
	assert_field(row_in(threads, "tree", "worker 4"), "pid", 103);
	assert_field(row_in(threads, "tree", OTHER_THREADS_NAME), "pid", 102);
	assert_field(row_in(programs, "operators", "serve"), "calls", 70);
	assert_contains(folded, "cc1 job 2-101;main;serve 40000\n");
	free(folded);
	json_decref(programs);
	json_decref(processes);
	json_decref(threads);
	history_destroy(history);
}

TEST(idle_threads_stay_under_their_process)
{
	struct history *history = play_build("ld", 10);
	struct profile *profile =
		profile_build(history, &(struct profile_options){ .grouping = BY_PROCESS,
								  .groups_idle_threads = true });

	assert_int_equal(find_path(&profile->tree, "1 idle thread/make -j2/main")->wait_ns, SECOND);
	assert_int_equal(find_path(&profile->tree, "cc1 job 3/main/steady")->cpu_ns, MILLISECOND);
	profile_destroy(profile);
	history_destroy(history);
}

TEST(a_comparison_pairs_programs_by_name_and_processes_in_order)
{
	struct history *history = play_build("ld", 20);
	struct error error;

	assert_int_equal(baseline_attach(history, play_build("as", 10), NULL, SIZE_BY_CPU, &error),
			 0);

	json_t *programs = made_json(history, BY_PROGRAM);
	json_t *processes = made_json(history, BY_PROCESS);

	assert_field(json_object_get(row_in(programs, "tree", "cc1"), "baseline"), "cpu_ns",
		     121 * MILLISECOND);
	assert_field_is_null(row_in(programs, "tree", "ld"), "baseline");
	assert_field(row_in(programs, "tree", "as"), "cpu_ns", 0);
	assert_field(json_object_get(row_in(processes, "tree", "cc1 job 2"), "baseline"), "cpu_ns",
		     40 * MILLISECOND);
	assert_field(row_in(processes, "tree", "as job 4"), "cpu_ns", 0);
	assert_int_equal(json_array_size(json_object_get(processes, "processes")), 4);
	json_decref(programs);
	json_decref(processes);
	history_destroy(history);
}

static uint64_t sum_process_cpu(const json_t *report)
{
	const json_t *processes = json_object_get(report, "processes");
	uint64_t sum = 0;

	for (size_t i = 0; i < json_array_size(processes); i++)
		sum += (uint64_t)json_integer_value(
			json_object_get(json_array_get(processes, i), "cpu_ns"));
	return sum;
}

TEST(ended_processes_keep_their_programs_figures_but_not_their_memory)
{
	const size_t most = ENDED_THREADS_KEPT + ENDED_THREADS_BATCH + 5;
	struct history *history = made_history(2);
	uint32_t number = 1;

	while (number <= 20000) {
		struct interval *interval = start_make(history);

		for (int i = 0; i < 100; i++) {
			add_job(interval, ++number, "cc1", 2);
			add_shared_time(interval, number, MILLISECOND);
			add_job(interval, ++number, "as", 1);
		}
		history_add(history, interval);
		assert_in_range(history->catalog.processes.count, 1, most);
		assert_in_range(history->since_reset.process_cpu.count, 1, most);
		assert_in_range(history->catalog.threads.count, 1, 2 * most);
		assert_in_range(history->since_reset.entries.count, 1, 2 * most);
	}

	json_t *programs = made_json(history, BY_PROGRAM);
	json_t *processes = made_json(history, BY_PROCESS);

	assert_field(row_in(programs, "tree", "cc1"), "cpu_ns", 90 * SECOND);
	assert_field(row_in(programs, "tree", "as"), "cpu_ns", 40 * SECOND);
	assert_field(row_in(processes, "tree", "as job 20001"), "cpu_ns", 4 * MILLISECOND);
	assert_field_is_null(row_in(processes, "tree", "[ended as processes]"), "pid");
	assert_int_equal(sum_process_cpu(programs), 120 * SECOND);
	json_decref(programs);
	json_decref(processes);
	history_destroy(history);
}

TEST(a_live_process_keeps_the_time_of_its_ended_threads)
{
	struct history *history = made_history(2);

	for (uint32_t number = 2; number < 5002;) {
		struct interval *interval = start_make(history);

		if (number == 2) {
			add_job(interval, 2, "server", 1);
			vec_last(&interval->threads)->ended_ns = 0;
		}
		for (int i = 0; i < 100; i++) {
			made_thread(interval, ++number, interval->start_ns, interval->start_ns + 1);
			vec_last(&interval->threads)->process = 2;
			made_calls(interval, SERVE_NODE, number, 1);
		}
		history_add(history, interval);
	}

	json_t *report = made_json(history, BY_PROCESS);

	assert_field(row_in(report, "tree", "server job 2"), "cpu_ns", MILLISECOND * 4 * 5001);
	json_decref(report);
	history_destroy(history);
}
