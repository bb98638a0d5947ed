/* Time that adds up: the kernel's counts are the totals, and samples only share them out. */
#include "tests/unit/support/support.h"

#define MS MILLISECOND
#define US MICROSECOND

static struct actor begin(struct stage *stage)
{
	stage_open(stage, AGGREGATE_LIMITS, 100);

	struct actor actor = stage_actor(stage, 1, "main");

	stage_call(stage, &actor, "main");
	return actor;
}

static void assert_near(uint64_t value, uint64_t expected, uint64_t tolerance)
{
	assert_in_range(value, saturating_sub(expected, tolerance), expected + tolerance);
}

TEST(a_span_is_split_by_the_kernels_counts)
{
	struct ledger ledger = { 0 };
	struct time_split split =
		ledger_advance(&ledger, &(struct thread_state){ .time = 100,
								.cpu_time = 30,
								.runqueue_time = 20,
								.sleeps = 3,
								.preemptions = 1 });

	assert_memory_equal(split.ns, ((uint64_t[]){ 30, 5, 15, 50 }), sizeof(split.ns));
}

TEST(a_thread_that_never_slept_was_not_blocked)
{
	struct ledger ledger = { 0 };
	struct time_split split =
		ledger_advance(&ledger, &(struct thread_state){ .time = 100, .cpu_time = 70 });

	assert_memory_equal(split.ns, ((uint64_t[]){ 70, 30, 0, 0 }), sizeof(split.ns));
}

TEST(a_wrong_guess_at_an_intervals_end_is_made_up_for)
{
	struct ledger ledger = { 0 };
	struct time_split split = ledger_extend(&ledger, 40);
	struct time_split next = ledger_advance(
		&ledger, &(struct thread_state){ .time = 100, .cpu_time = 50, .sleeps = 1 });

	split_add(&split, &next);
	assert_memory_equal(split.ns, ((uint64_t[]){ 50, 0, 0, 50 }), sizeof(split.ns));
}

TEST(short_intervals_do_not_keep_a_silent_thread_on_its_cpu)
{
	struct stage stage;
	struct actor busy = begin(&stage), silent = stage_actor(&stage, 2, "silent");

	stage_call(&stage, &silent, "other");
	stage_run(&stage, &silent, MS);
	for (int i = 0; i < 100; i++) {
		stage_run(&stage, &busy, 5 * MS);
		stage_end_interval(&stage);
	}
	assert_in_range(stage_row(&stage, "[not observed]")->cpu_ns, 0, 20 * MS);
	stage_close(&stage);
}

TEST(a_pools_threads_are_not_all_on_a_cpu_when_an_interval_ends_late)
{
	struct stage stage;
	struct actor workers[40];

	stage_open(&stage, AGGREGATE_LIMITS, 100);
	for (uint32_t i = 0; i < ARRAY_SIZE(workers); i++) {
		workers[i] = stage_actor(&stage, i + 1, "worker");
		stage_call(&stage, &workers[i], "main");
	}
	for (size_t i = 0; i < ARRAY_SIZE(workers); i++) {
		workers[i].sleeps++;
		stage_run(&stage, &workers[i], 200 * US);
	}
	stage_end_interval(&stage);
	assert_near(stage_row(&stage, "main")->cpu_ns, 8 * MS, MS);
	stage_close(&stage);
}

TEST(an_interval_that_ends_long_after_every_sign_adds_no_cpu_time)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	stage_run(&stage, &actor, MS);
	stage.now += 30 * MS;
	stage_end_interval(&stage);
	assert_int_equal(stage_row(&stage, "main")->cpu_ns, MS);
	assert_int_equal(stage.profile->span.vitals.life_ns, 31 * MS);
	stage_close(&stage);
}

TEST(a_busy_thread_stays_on_its_cpu_between_samples_that_are_far_apart)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	stage_run(&stage, &actor, 100 * MS);
	stage.now += 90 * MS;
	stage_end_interval(&stage);
	assert_int_equal(stage_row(&stage, "main")->cpu_ns, 190 * MS);
	stage_close(&stage);
}

TEST(a_thread_ends_only_when_two_full_scans_have_missed_it)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	stage_run(&stage, &actor, MS);
	for (int scans = 1; scans <= 2; scans++) {
		stage.now += SECOND;
		aggregate_scan_ends(stage.aggregate, stage.now, true);
		assert_int_equal(aggregate_process_has_threads(stage.aggregate,
							       stage_state(&stage, &actor).pid),
				 scans < 2);
	}
	stage_close(&stage);
}

TEST(a_thread_whose_exit_went_unseen_lives_until_the_last_that_was_seen)
{
	struct stage stage;
	struct actor leader = begin(&stage), helper = stage_actor(&stage, 2, "helper");

	stage_call(&stage, &helper, "help");
	stage_run(&stage, &helper, MS);
	stage.now += 150 * MS;

	const struct thread_state last = stage_state(&stage, &leader);

	aggregate_thread_exits(stage.aggregate, &last, "main");
	stage.now += SECOND;
	aggregate_process_ends(stage.aggregate, last.pid, stage.now);
	stage_end_interval(&stage);
	assert_int_equal(stage.profile->span.vitals.life_ns, 2 * 151 * MS);
	assert_int_equal(stage.profile->span.vitals.cpu_ns, MS);
	assert_int_equal(stage_row(&stage, "help")->cpu_ns, MS);
	stage_close(&stage);
}

TEST(a_call_that_its_thread_left_open_is_unwound_in_that_threads_rows)
{
	struct stage stage;
	struct actor leader = begin(&stage), helper = stage_actor(&stage, 2, "helper");

	stage_trace(&stage, "help");
	stage_call(&stage, &helper, "help");
	stage_run(&stage, &helper, MS);

	const struct thread_state last = stage_state(&stage, &helper);

	aggregate_thread_exits(stage.aggregate, &last, "helper");
	for (int i = 0; i < 3; i++) {
		stage_end_interval(&stage);
		stage_run(&stage, &leader, 150 * MS);
	}
	assert_int_equal(row_counts(stage_row(&stage, "help"))->unwound, 1);
	vec_each(entry, &stage.history->since_reset.entries)
		assert_false(thread_is_shared(entry->thread));
	assert_int_equal(catalog_thread(&stage.history->catalog, 2)->ended_ns, last.time);
	stage_close(&stage);
}

/* A thread that goes through steps, watched by a timer and by scans at random times. */
struct watched {
	struct stage stage;
	struct actor actor;
	uint64_t seed;
	uint64_t last_scan;
	uint64_t next_scan;
	uint64_t next_close;
	bool misses_waits; /* they end while the scan is getting under way */
};

static void scan_done(struct watched *watched)
{
	aggregate_scan_ends(watched->stage.aggregate, watched->stage.now, false);
	watched->last_scan = watched->stage.now;
	watched->next_scan += 5 * MS + random_below(&watched->seed, 10 * MS);
	if (watched->stage.now < watched->next_close)
		return;
	stage_end_interval(&watched->stage);
	watched->next_close += SECOND;
}

static void compute(struct watched *watched, const char *name, uint64_t ns)
{
	struct stage *stage = &watched->stage;

	stage_call(stage, &watched->actor, name);
	stage_run(stage, &watched->actor, ns);
	stage_return(stage, &watched->actor, 0);
	while (watched->next_scan <= stage->now)
		scan_done(watched);
}

static void block(struct watched *watched, const char *name, uint64_t ns)
{
	struct stage *stage = &watched->stage;
	uint64_t start = stage->now;

	stage_call(stage, &watched->actor, name);
	watched->actor.sleeps++;
	for (bool is_first = true; watched->next_scan < start + ns; is_first = false) {
		stage->now = watched->next_scan;
		if (watched->misses_waits)
			stage_find_running(stage, &watched->actor);
		else if (is_first)
			stage_find_blocked(stage, &watched->actor, stage->now - start,
					   stage->now - watched->last_scan);
		scan_done(watched);
	}
	stage->now = start + ns;
	stage_return(stage, &watched->actor, 0);
}

/* Waits follow each other with no record between them, as those of an untraced thread do. */
static void poll_often(struct watched *watched, int waits)
{
	for (int i = 0; i < waits; i++)
		block(watched, "poll", 50 * US);
}

TEST(short_and_long_waits_each_get_their_share)
{
	struct watched watched = { .seed = 1, .next_close = SECOND };

	watched.actor = begin(&watched.stage);
	for (int round = 0; round < 100; round++) {
		compute(&watched, "work", 20 * MS);
		poll_often(&watched, 600);
		block(&watched, "sleep", 50 * MS);
		poll_often(&watched, 1);
	}
	stage_end_interval(&watched.stage);
	assert_int_equal(stage_row(&watched.stage, "main/work")->cpu_ns, 2 * SECOND);
	assert_near(stage_row(&watched.stage, "main/poll")->wait_ns, 3 * SECOND, 150 * MS);
	assert_near(stage_row(&watched.stage, "main/sleep")->wait_ns, 5 * SECOND, 150 * MS);
	stage_close(&watched.stage);
}

TEST(short_waits_that_scans_miss_do_not_go_to_long_ones)
{
	struct watched watched = { .seed = 1, .next_close = SECOND };

	watched.actor = begin(&watched.stage);
	for (int round = 0; round < 100; round++) {
		for (int i = 0; i < 600; i++) {
			watched.misses_waits = i % 3;
			poll_often(&watched, 1);
		}
		watched.misses_waits = false;
		block(&watched, "sleep", 50 * MS);
	}
	stage_end_interval(&watched.stage);
	assert_near(stage_row(&watched.stage, "main/poll")->wait_ns, 3 * SECOND, 150 * MS);
	assert_near(stage_row(&watched.stage, "main/sleep")->wait_ns, 5 * SECOND, 150 * MS);
	stage_close(&watched.stage);
}

TEST(the_cpu_time_of_waking_goes_to_the_waits_though_no_sample_sees_it)
{
	struct watched watched = { .seed = 1, .next_close = SECOND };

	watched.actor = begin(&watched.stage);
	for (int round = 0; round < 2000; round++) {
		compute(&watched, "work", MS);
		for (int i = 0; i < 20; i++) {
			poll_often(&watched, 1);
			watched.stage.now += 20 * US;
			watched.actor.cpu_time += 20 * US;
		}
	}
	stage_end_interval(&watched.stage);
	assert_near(stage_row(&watched.stage, "main/work")->cpu_ns, 2 * SECOND, 100 * MS);
	assert_near(stage_row(&watched.stage, "main/poll")->cpu_ns, 800 * MS, 100 * MS);
	stage_close(&watched.stage);
}

TEST(a_one_off_wait_among_short_ones_is_right_to_within_a_scans_gap)
{
	for (uint64_t seed = 1; seed <= 50; seed++) {
		struct watched watched = { .seed = seed, .next_close = SECOND };

		watched.actor = begin(&watched.stage);
		poll_often(&watched, 17000);
		block(&watched, "stall", 200 * MS);
		poll_often(&watched, 17000);
		stage_end_interval(&watched.stage);
		assert_near(stage_row(&watched.stage, "main/stall")->wait_ns, 200 * MS, 16 * MS);
		stage_close(&watched.stage);
	}
}

TEST(waits_that_were_seen_in_a_traced_call_stand_for_those_that_were_not)
{
	struct watched watched = { .seed = 1, .next_close = SECOND };

	watched.actor = begin(&watched.stage);
	stage_trace(&watched.stage, "serve");
	for (int i = 0; i < 499; i++) {
		stage_call(&watched.stage, &watched.actor, "serve");
		block(&watched, "sleep", 2 * MS);
		stage_return(&watched.stage, &watched.actor, 0);
	}
	stage_end_interval(&watched.stage);
	assert_int_equal(stage_row(&watched.stage, "main/serve/sleep")->wait_ns, 998 * MS);
	stage_close(&watched.stage);
}

TEST(time_without_evidence_is_not_observed_and_no_old_stack_is_stretched_over_it)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	stage_run(&stage, &actor, MS);
	stage_wait(&stage, &actor, MS);
	stage_end_interval(&stage);
	stage.now += 100 * MS;
	actor.cpu_time += 30 * MS;
	actor.runqueue_time += 20 * MS;
	actor.sleeps += 9;
	stage_find_running(&stage, &actor);
	stage_end_interval(&stage);

	const struct row *row = stage_row(&stage, "[not observed]");

	assert_int_equal(row_total(stage_row(&stage, "main")), 2 * MS);
	assert_int_equal(row->cpu_ns, 30 * MS);
	assert_int_equal(row->wait_ns, 70 * MS);
	assert_int_equal(row->runqueue_ns, 20 * MS);
	stage_close(&stage);
}

TEST(one_sample_does_not_stand_for_a_long_blind_spell)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	stage.now = actor.cpu_time = 999 * MS;
	stage_run(&stage, &actor, MS);
	stage_end_interval(&stage);
	assert_in_range(stage_row(&stage, "main")->cpu_ns, MS, 5 * MS);
	assert_int_equal(row_total(stage.profile->tree.rows.items), SECOND);
	stage_close(&stage);
}

TEST(a_thread_that_has_not_run_keeps_its_stack)
{
	struct stage stage;
	struct actor actor = begin(&stage);

	stage_wait(&stage, &actor, 0);
	for (int i = 0; i < 3; i++) {
		stage.now += SECOND;
		stage_end_interval(&stage);
	}
	assert_int_equal(stage_row(&stage, "main")->wait_ns, 3 * SECOND);
	stage_close(&stage);
}

TEST(a_broken_stack_inside_a_traced_call_counts_once)
{
	static const enum stack_end ends[] = { STACK_BROKEN, STACK_TRUNCATED, STACK_AT_FIBER };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		struct stage stage;
		struct actor actor = begin(&stage);
		uint64_t far_below = actor.stack_top - (4 << 20);
		const struct frame frame = { far_below, 7,
					     .function = stage_function(&stage, "huge") };
		const struct stack stack = { .frames = &frame,
					     .count = 1,
					     .end = ends[i],
					     .is_threads_own = true,
					     .bottom = far_below,
					     .top = far_below + 8 };

		stage_trace(&stage, "serve");
		stage_call(&stage, &actor, "serve");
		for (int sample = 0; sample < 10; sample++) {
			stage.now = actor.cpu_time += MS;

			const struct thread_state now = stage_state(&stage, &actor);

			aggregate_running(stage.aggregate, &now, &stack, MS);
		}
		stage_return(&stage, &actor, 0);
		stage_end_interval(&stage);
		assert_int_equal(stage_row(&stage, "main/serve/[unknown callers]/huge")->cpu_ns,
				 10 * MS);
		assert_int_equal(row_total(stage.profile->tree.rows.items), 10 * MS);
		stage_close(&stage);
	}
}

TEST(short_lived_threads_keep_their_time_and_calls_but_take_no_room)
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 100);
	stage_trace(&stage, "task");
	for (uint32_t i = 0; i < 30000; i++) {
		struct actor actor = { .tid = 2 + i % 500, .stack_top = 1ULL << 32 };
		struct thread_state now = stage_state(&stage, &actor);

		aggregate_thread_starts(stage.aggregate, &now, "worker");
		stage_call(&stage, &actor, "task");
		stage_run(&stage, &actor, MS);
		stage_return(&stage, &actor, 0);
		now = stage_state(&stage, &actor);
		aggregate_thread_exits(stage.aggregate, &now, "worker");
		if (i % 3000 == 2999)
			stage_end_interval(&stage);
	}
	assert_int_equal(stage_row(&stage, "task")->cpu_ns, 30 * SECOND);
	assert_int_equal(stage.profile->span.vitals.cpu_ns, 30 * SECOND);
	assert_int_equal(row_counts(stage_row(&stage, "task"))->finished, 30000);
	assert_in_range(stage.history->since_reset.entries.count, 1, 1002);
	stage_close(&stage);
}
