/* Stalls in loops that never wait for work, whose only sign of progress is that they write. */
#include "tests/unit/support/watched_server.h"

static const struct wait_cause asleep = { .kind = WAIT_FOR_TIME };

static void write_out(struct server *server, uint64_t ns)
{
	uint64_t next_sample = server->next_sample;

	compute(server, "write", ns);
	if (server->next_sample != next_sample)
		aggregate_note_io(server->stage->aggregate, server->actor.tid);
	server->actor.io_calls++;
}

static void handle(struct server *server, const char *step, uint64_t cpu_ns, uint64_t sleep_ns)
{
	stage_call(server->stage, &server->actor, "handle");
	compute(server, step, cpu_ns);
	if (sleep_ns)
		block(server, "sleep", asleep, sleep_ns);
	write_out(server, 10 * US);
	stage_return(server->stage, &server->actor, 0);
}

/* Nearly all samples fall in the step, so long runs of them there are usual. */
static void loop(struct server *server, const char *step, uint64_t ns)
{
	for (uint64_t end = server->stage->now + ns; server->stage->now < end;)
		handle(server, step, 100 * US + random_below(&server->seed, 200 * US), 0);
}

static uint64_t count_stalls(void (*play)(struct server *), uint64_t seed)
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 100);

	struct server server = start(&stage, seed);

	play(&server);

	uint64_t count = finish(&server)->count;

	stage_close(&stage);
	return count;
}

static void assert_stalls(void (*play)(struct server *), uint64_t expected)
{
	for (uint64_t seed = 0; seed < 10; seed++)
		assert_int_equal(count_stalls(play, seed), expected);
}

TEST(each_stall_of_a_loop_that_never_idles_is_listed_with_its_length_and_cause)
{
	for (uint64_t seed = 0; seed < 10; seed++) {
		struct stage stage;

		stage_open(&stage, AGGREGATE_LIMITS, 100);

		struct server server = start(&stage, seed);

		loop(&server, "lookup", 1500 * MS);
		/* The run ends with the last. */
		for (uint64_t i = 0; i < 12; i++) {
			uint64_t ns = i < 6 ? 60 * MS : 200 * MS;

			loop(&server, "lookup", 400 * MS);
			handle(&server, "lookup", i % 3 == 1 ? 0 : ns, i % 3 == 1 ? ns : 0);
		}
		stage_find_running(&stage, &server.actor);

		const struct stall_log *log = finish(&server);
		size_t sleeps = 0, long_ones = 0;

		assert_int_equal(log->count, 12);
		vec_each(record, &log->longest) {
			const struct stall *stall = &record->stall;
			bool is_long = stall->duration_ns > 100 * MS;
			bool is_sleep = stall->cpu_ns < stall->duration_ns / 2;

			assert_near(stall->duration_ns, is_long ? 200 * MS : 60 * MS, 4 * MS);
			assert_string_equal(cause_of(&stage, stall), is_sleep ? "sleep" : "lookup");
			sleeps += is_sleep;
			long_ones += is_long;
		}
		assert_int_equal(sleeps, 4);
		assert_int_equal(long_ones, 6);
		stage_close(&stage);
	}
}

static void load_solve_and_save(struct server *server)
{
	loop(server, "parse", 2 * SECOND);
	compute(server, "solve", 500 * MS);
	stage_call(server->stage, &server->actor, "save");
	loop(server, "format", 2 * SECOND);
}

static void load_and_report_each_round(struct server *server)
{
	loop(server, "parse", 2 * SECOND);
	for (int round = 0; round < 100; round++)
		handle(server, "solve", 30 * MS + random_below(&server->seed, 30 * MS), 0);
}

static void load_and_solve_each_file(struct server *server)
{
	for (int file = 0; file < 10; file++) {
		loop(server, "parse", 100 * MS);
		compute(server, "solve", 300 * MS);
	}
}

static void work_once_a_second(struct server *server)
{
	for (int round = 0; round < 10; round++) {
		loop(server, "copy", 100 * MS);
		block(server, "sleep", asleep, 900 * MS);
	}
}

static void work_until_there_is_none(struct server *server)
{
	for (int round = 0; round < 5; round++) {
		loop(server, "lookup", SECOND);
		wait_for_work(server, 200 * MS);
	}
}

TEST(the_steps_of_batch_jobs_and_the_pauses_between_loads_are_no_stalls)
{
	assert_stalls(load_solve_and_save, 0);
	assert_stalls(load_and_report_each_round, 0);
	assert_stalls(load_and_solve_each_file, 0);
	assert_stalls(work_once_a_second, 0);
	assert_stalls(work_until_there_is_none, 0);
}

/* Half of the samples are in "lookup". */
static void look_up_and_format(struct server *server, uint64_t ns)
{
	for (uint64_t end = server->stage->now + ns; server->stage->now < end;) {
		loop(server, "lookup", 1);
		loop(server, "format", 1);
	}
}

static void shift_to_one_function(struct server *server)
{
	look_up_and_format(server, 2 * SECOND);
	loop(server, "lookup", 2 * SECOND);
	look_up_and_format(server, SECOND);
}

TEST(a_loop_that_goes_on_in_one_short_function_has_not_stalled)
{
	assert_stalls(shift_to_one_function, 0);
}

static void save_a_snapshot(struct server *server)
{
	serve(server, SECOND);
	stage_call(server->stage, &server->actor, "handle");
	for (int block = 0; block < 1000; block++) {
		compute(server, "encode", 100 * US + random_below(&server->seed, 100 * US));
		write_out(server, 50 * US);
	}
	stage_return(server->stage, &server->actor, 0);
	serve(server, SECOND);
}

TEST(a_call_that_keeps_writing_can_still_be_a_stall)
{
	assert_stalls(save_a_snapshot, 1);
}
