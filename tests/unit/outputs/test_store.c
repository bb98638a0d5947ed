/* What is written to a recording is what is read from it. UPDATE_RECORDINGS=1 saves a new sample.
 */
#include "tests/unit/support/taping.h"

#define SAMPLE "tests/recordings/version3.db"

static struct function_info split_value(size_t aliases)
{
	struct function_info info = { .id = FIRST_SPLIT_ID,
				      .kind = KIND_SPLIT,
				      .name = string_copy("serve[get]"),
				      .source = SERVE,
				      .language = string_copy("python"),
				      .runtime = string_copy("cpython"),
				      .is_own = true,
				      .is_interpreter = true,
				      .module_number = 1,
				      .file = string_copy("serve.py"),
				      .line = 12 };

	for (size_t i = 0; i < aliases; i++)
		vec_push(&info.aliases, string_format("alias %zu", i));
	return info;
}

/* The second interval resolves or extends what the first introduced. */
static void define_everything(struct interval *interval, bool again)
{
	vec_push(&interval->functions, split_value(again ? 2 : 1));
	vec_push(&interval->processes,
		 { 1, 100, 99, string_copy(again ? "renamed" : "engine"), string_copy("engine") });
	vec_push(&interval->locations, { 2, 1, 0x1234, STEADY, LAST_INLINED_CALL,
					 again ? string_copy("steady.h") : NULL, again ? 7 : 0 });
	made_thread(interval, 2, 5, again ? SECOND + 6 : 0);
	vec_last(&interval->threads)->process = 1;
	if (again)
		return;
	vec_push(&interval->locations, { LAST_INLINED_CALL, 1, 0, SERVE, 0, NULL, 0 });
	vec_push(&interval->chains, { 1, 0, 2 });
	vec_push(&interval->chains, { 2, 1, 2 });
	vec_push(&interval->modules,
		 { 1, string_copy("engine"), string_copy("/bin/engine"), string_copy("c0ffee") });
}

static const struct vitals vitals = { 1, 2, 3, 4, 5, 6, 7, 8, 9 };
static const struct time_row time_row = { MAIN_NODE, 2, 40, 30, 20, 10, 5 };
static const struct process_row process_row = { 1, 41 };
static const struct split_change split_change = { FIRST_SPLIT_ID, true, 42 };
static const struct line_row line_row = { STEADY_NODE, 2, { 2, 2, 1 }, 43, 42, 41 };
static const struct estimate_row estimate_row = { STEADY, 44, 45, 4, 5, 6, true };
static const struct evidence_row evidence_row = {
	STEADY, 2, EVIDENCE_ANCHOR, MAIN, 54, 55, 56, 57
};
static const struct stall stall = { 2, STEADY_NODE, 46, 900, 47, 48, true };
static const struct stall_time stall_time = { 1, STEADY_NODE, 49, 51, 50 };
static const struct blocker_row blocker_row = { SERVE_NODE, STEADY_NODE, 52, 53, true };
static const struct waker_row waker_row = { SERVE_NODE, STEADY_NODE, 61 };
static const struct deadlock_row deadlock_row = { SERVE_NODE, 2, 1, 62 };

static void measure_everything(struct interval *interval)
{
	interval->vitals = vitals;
	vec_push(&interval->times, time_row);
	vec_push(&interval->process_times, process_row);
	vec_push(&interval->split_changes, split_change);
	vec_push(&interval->lines, line_row);
	vec_push(&interval->estimates, estimate_row);
	vec_push(&interval->evidence, evidence_row);
	vec_push(&interval->stalls, stall);
	vec_push(&interval->stalls, stall);
	vec_push(&interval->stall_times, stall_time);
	vec_push(&interval->blockers, blocker_row);
	vec_push(&interval->wakers, waker_row);
	vec_push(&interval->deadlocks, deadlock_row);
	vec_push(&interval->waits,
		 { SERVE_NODE, 2, WAITED_SOCKET, 63, string_copy("127.0.0.1:5432"), 64, 65 });
	vec_push(&interval->observations, { SERVE, METHOD_BURSTS, 53, true, true, CHANGE_PARKED,
					    string_copy("too hot"), 61 });
	made_calls(interval, SERVE_NODE, 1, 2);
	vec_last(&interval->calls)->counts.weighed_calls = 3;
	vec_last(&interval->calls)->counts.unseen_calls = 58;
	vec_last(&interval->calls)->counts.weight_squares = 60;
	vec_last(&interval->counters)->total.unseen_sum = 59;
}

/* Padding is zero both in a constant and in what the reader fills. */
#define assert_starts_with(list, row, length)                            \
	do {                                                             \
		assert_int_equal((list)->count, length);                 \
		assert_memory_equal((list)->items, &(row), sizeof(row)); \
	} while (0)

static void check_definitions(const struct interval *interval)
{
	const struct function_info *split = vec_last(&interval->functions);
	const struct code_location *location = interval->locations.items;

	assert_string_equal(split->language, "python");
	assert_string_equal(split->runtime, "cpython");
	assert_true(split->is_own);
	assert_true(split->is_interpreter);
	assert_int_equal(split->module_number, 1);
	assert_string_equal(split->file, "serve.py");
	assert_int_equal(split->line, 12);
	assert_int_equal(split->aliases.count, 2);
	assert_string_equal(split->aliases.items[1], "alias 1");
	assert_string_equal(interval->processes.items->command, "renamed");
	assert_string_equal(interval->processes.items->program, "engine");
	assert_string_equal(interval->modules.items->path, "/bin/engine");
	assert_string_equal(interval->modules.items->build_id, "c0ffee");
	assert_int_equal(interval->locations.count, 2);
	assert_int_equal(location->module_number, 1);
	assert_int_equal(location->offset, 0x1234);
	assert_int_equal(location->function, STEADY);
	assert_int_equal(location->inlined_at, LAST_INLINED_CALL);
	assert_int_equal(interval->chains.count, 2);
	assert_int_equal(interval->chains.items[0].parent + interval->chains.items[1].parent, 1);
	assert_int_equal(interval->chains.items->location, 2);
	assert_string_equal(location->file, "steady.h");
	assert_int_equal(location->line, 7);
}

static void check_everything(void *context, const struct interval *interval)
{
	const struct thread_info *thread = vec_last(&interval->threads);

	++*(int *)context;
	if (!interval->start_ns)
		check_definitions(interval);
	assert_int_equal(thread->process, 1);
	assert_int_equal(thread->started_ns, 5);
	assert_int_equal(thread->ended_ns, interval->start_ns ? SECOND + 6 : 0);
	assert_memory_equal(&interval->vitals, &vitals, sizeof(vitals));
	assert_starts_with(&interval->times, time_row, 2);
	assert_starts_with(&interval->wakers, waker_row, 1);
	assert_int_equal(interval->deadlocks.items->lock, deadlock_row.lock);
	assert_int_equal(interval->waits.items->kind, WAITED_SOCKET);
	assert_string_equal(interval->waits.items->object, "127.0.0.1:5432");
	assert_starts_with(&interval->process_times, process_row, 1);
	assert_starts_with(&interval->split_changes, split_change, 1);
	assert_starts_with(&interval->lines, line_row, 1);
	assert_starts_with(&interval->estimates, estimate_row, 1);
	assert_starts_with(&interval->evidence, evidence_row, 1);
	assert_int_equal(interval->calls.items->counts.weighed_calls, 3);
	assert_int_equal(interval->calls.items->counts.unseen_calls, 58);
	assert_int_equal(interval->calls.items->counts.weight_squares, 60);
	assert_int_equal(interval->counters.items->total.unseen_sum, 59);
	assert_starts_with(&interval->stalls, stall, 2);
	assert_starts_with(&interval->stall_times, stall_time, 1);
	assert_starts_with(&interval->blockers, blocker_row, 1);
	assert_int_equal(interval->observations.count, 1);
	assert_int_equal(interval->observations.items->method, METHOD_BURSTS);
	assert_int_equal(interval->observations.items->observed_ns, 53);
	assert_int_equal(interval->observations.items->lost_calls, 61);
}

TEST(every_table_gives_back_what_was_written)
{
	bool updates = getenv("UPDATE_RECORDINGS");
	struct taping taping = start_taping(updates ? SAMPLE : NULL, made_history(1));
	int checked = 0;

	for (int again = 0; again < 2; again++) {
		struct interval *interval = made_interval(taping.history);

		define_everything(interval, again);
		measure_everything(interval);
		tape(&taping, interval);
	}
	recorder_close(taping.recorder);
	assert_replays_alike(taping.history, taping.path, check_everything, &checked);
	assert_replays_alike(taping.history, SAMPLE, check_everything, &checked);
	assert_int_equal(checked, 4);
	history_destroy(taping.history);
	if (!updates)
		unlink(taping.path);
}

/* Ends are told late and in no order, as a busy run tells them. */
TEST(a_replay_folds_the_same_ended_threads_as_its_run)
{
	struct taping taping = start_taping(NULL, made_history(1));
	uint64_t seed = 1;

	for (uint32_t first = 2; first < 4000; first += 170) {
		struct interval *interval = made_interval(taping.history);

		for (uint32_t i = 0; i < 170; i++) {
			made_thread(interval, first + i, 0, 0);
			made_calls(interval, SERVE_NODE, first + i, 1 + i % 3);
			if (interval->start_ns)
				made_thread(interval, first - 1 - i, 0,
					    interval->start_ns - random_below(&seed, 9));
		}
		tape(&taping, interval);
	}
	recorder_close(taping.recorder);
	assert_in_range(taping.history->catalog.threads.count, ENDED_THREADS_KEPT, 2000);
	assert_replays_alike(taping.history, taping.path, NULL, NULL);
	history_destroy(taping.history);
	unlink(taping.path);
}

static void check_piece(void *context, const struct interval *interval)
{
	const struct observation *repeated = vec_last(&interval->observations);

	++*(int *)context;
	check_definitions(interval);
	assert_int_equal(interval->start_ns, 0);
	/* The path that only the first piece had is left out. */
	assert_int_equal(interval->nodes.count, 3);
	assert_int_equal(interval->nodes.items[interval->stalls.items->node - 1].function, STEADY);
	assert_int_equal(interval->functions.count, 4);
	assert_int_equal(interval->threads.count, 3); /* one of them again, as it has ended */
	assert_int_equal(interval->split_changes.items->time, 0);
	assert_int_equal(repeated->function, STEADY);
	assert_int_equal(repeated->observed_ns, SECOND);
	assert_int_equal(repeated->state, CHANGE_TRACED);
}

TEST(a_later_piece_of_a_run_defines_what_it_uses_and_no_more)
{
	struct history *run = made_history(1);
	struct taping piece = start_taping(NULL, made_history(1));
	struct cutter *cutter = cutter_create();
	int checked = 0;

	for (int number = 0; number < 3; number++) {
		struct interval *interval = made_interval(run);

		if (number < 2)
			define_everything(interval, number);
		if (number == 0) {
			vec_push(&interval->functions,
				 { .id = STEADY + 1, .name = string_copy("setup") });
			vec_push(&interval->nodes, { MAIN_NODE, STEADY + 1 });
			made_thread(interval, 3, 0, 0);
			made_calls(interval, STEADY_NODE + 1, 3, 1);
			vec_push(&interval->observations,
				 { STEADY, METHOD_TIMED, 1, .state = CHANGE_TRACED });
		}
		measure_everything(interval);
		history_add(run, interval_copy(interval));
		cutter_cut(cutter);
		cutter_rewrite(cutter, interval);
		if (number == 2)
			tape(&piece, interval);
		else
			interval_destroy(interval);
	}
	recorder_close(piece.recorder);
	assert_replays_alike(piece.history, piece.path, check_piece, &checked);
	assert_int_equal(checked, 1);
	cutter_destroy(cutter);
	history_destroy(piece.history);
	history_destroy(run);
	unlink(piece.path);
}

TEST(a_time_of_day_is_the_one_in_or_nearest_to_the_recording)
{
	/* The recording runs from 23:00 to 02:00. */
	static const struct {
		const char *from;
		const char *to;
		uint64_t from_minutes;
		uint64_t to_minutes;
	} cases[] = {
		{ "23:30", "01:00", 30, 120 }, { "00:15", "0:16", 75, 76 },
		{ "22:00", "03:00", 0, 240 },  { "10m", "1971-01-01 00:00", 10, 60 },
		{ "23:30", "23:10", 30, 10 },
	};

	setenv("TZ", "UTC", true);
	tzset();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct part part;
		struct error error;

		assert_int_equal(moment_parse(&part.from, cases[i].from, &error), 0);
		assert_int_equal(moment_parse(&part.to, cases[i].to, &error), 0);

		struct part_bounds bounds = part_resolve(&part, (365 * 24 - 1) * HOUR, 3 * HOUR);

		assert_int_equal(bounds.from_ns, cases[i].from_minutes * MINUTE);
		assert_int_equal(bounds.to_ns, cases[i].to_minutes * MINUTE);
	}
}
