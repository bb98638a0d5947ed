/* Stalls and waits for locks, on made-up threads that a timer and scans watch. */
#include "tests/unit/support/scene.h"

#include <time.h>

#include "tests/unit/support/watched_server.h"
#include "view/holdups.h"

/* A request that computes for a while, and then sleeps. */
static void stall(struct server *server, uint64_t cpu_ns, uint64_t sleep_ns)
{
	stage_call(server->stage, &server->actor, "handle");
	stage_call(server->stage, &server->actor, "rebuild");
	compute(server, "scan_keys", cpu_ns * 3 / 4);
	compute(server, "sort_keys", cpu_ns / 4);
	if (sleep_ns)
		block(server, "fsync", (struct wait_cause){ .kind = WAIT_FOR_DISK }, sleep_ns);
	stage_return(server->stage, &server->actor, 0);
	stage_return(server->stage, &server->actor, 0);
}

static void starve(struct server *server, uint64_t ns)
{
	stage_call(server->stage, &server->actor, "handle");
	compute(server, "get", 2 * MS);
	server->stage->now += ns;
	server->actor.runqueue_time += ns;
	server->actor.preemptions++;
	compute(server, "get", 2 * MS);
	stage_return(server->stage, &server->actor, 0);
}

/* With each choice of probes, and wherever an interval ends in it. */
TEST(a_stall_is_one_incident_with_its_true_length_and_tree)
{
	static const char *const traced[][3] = { { NULL },
						 { "handle" },
						 { "rebuild" },
						 { "get" },
						 { "handle", "rebuild", "scan_keys" } };

	for (uint64_t seed = 0; seed < 100; seed++) {
		struct stage stage;
		struct table tree;

		stage_open(&stage, AGGREGATE_LIMITS, 100);

		struct server server = start(&stage, seed);

		for (size_t i = 0; i < 3 && traced[seed % 5][i]; i++)
			stage_trace(&stage, traced[seed % 5][i]);
		serve(&server, 650 * MS + seed * 4 * MS);

		uint64_t began = stage.now;

		stall(&server, 200 * MS, 50 * MS);
		serve(&server, SECOND);

		const struct stall_log *log = finish(&server);
		const struct stall *found = &log->longest.items->stall;

		assert_int_equal(log->count, 1);
		assert_near(found->start_ns, began, 3 * MS);
		assert_near(found->duration_ns, 250 * MS, 5 * MS);
		assert_near(found->cpu_ns, 200 * MS, 5 * MS);
		assert_string_equal(cause_of(&stage, found), "scan_keys");
		assert_int_equal(found->is_estimated, seed % 5 == 0 || seed % 5 == 3);
		stall_tree(stage.profile, log->longest.items, &tree);
		assert_int_equal(row_total(tree.rows.items), found->duration_ns);
		assert_near(find_path(&tree, "main/event_loop/handle/rebuild/sort_keys")->cpu_ns,
			    50 * MS, 3 * MS);
		table_free(&tree);
		stage_close(&stage);
	}
}

static void retry(struct server *server, int sleeps, void (*interrupt)(struct server *))
{
	stage_call(server->stage, &server->actor, "handle");
	stage_call(server->stage, &server->actor, "retry");
	for (int i = 0; i < sleeps; i++) {
		block(server, "sleep", (struct wait_cause){ .kind = WAIT_FOR_TIME }, MS);
		if (i == 150)
			interrupt(server);
	}
	stage_return(server->stage, &server->actor, 0);
	stage_return(server->stage, &server->actor, 0);
}

static void be_sampled_between_sleeps(struct server *server)
{
	compute(server, "check", 2 * MS);
}

/* And the next scan is late. */
static void wake_during_a_scan(struct server *server)
{
	server->actor.sleeps++;

	struct thread_state state = stage_state(server->stage, &server->actor);

	state.activity = ACTIVITY_BLOCKED;
	aggregate_blocked(server->stage->aggregate, &state, &(struct stack){ 0 }, 0);
	server->next_scan = server->stage->now + 35 * MS;
}

TEST(a_stall_of_many_short_sleeps_is_not_cut_in_two)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct stage stage;

		stage_open(&stage, AGGREGATE_LIMITS, 100);

		struct server server = start(&stage, seed);

		/* So that a long stay in the sleep itself is unusual too. */
		for (int i = 0; i < 300; i++) {
			serve(&server, 20 * MS);
			retry(&server, 1, NULL);
			wait_for_work(&server, 15 * MS);
		}
		serve(&server, seed * 40 * MS + 20 * MS);
		retry(&server, 250, seed % 2 ? be_sampled_between_sleeps : wake_during_a_scan);
		serve(&server, SECOND);

		const struct stall_log *log = finish(&server);

		assert_int_equal(log->count, 1);
		assert_near(log->longest.items->stall.duration_ns, 252 * MS, 25 * MS);
		stage_close(&stage);
	}
}

TEST(the_waits_that_a_change_of_probes_causes_do_not_end_a_stall)
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 100);

	struct server server = start(&stage, 1);

	serve(&server, SECOND);
	stage_call(&stage, &server.actor, "handle");
	for (int i = 0; i < 20; i++) {
		aggregate_expect_probe_change(stage.aggregate, stage.now);
		server.actor.sleeps += 3;
		compute(&server, "rebuild", 10 * MS);
	}
	stage_return(&stage, &server.actor, 0);
	serve(&server, SECOND);

	const struct stall_log *log = finish(&server);

	assert_int_equal(log->count, 1);
	assert_near(log->longest.items->stall.duration_ns, 200 * MS, 5 * MS);
	stage_close(&stage);
}

TEST(steady_load_and_long_waits_for_work_are_no_stalls)
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 100);

	struct server server = start(&stage, 1);

	stage_trace(&stage, "poll");
	for (int i = 0; i < 10; i++) {
		serve(&server, 30 * SECOND);
		wait_for_work(&server, 2 * SECOND);
	}
	assert_int_equal(finish(&server)->count, 0);
	stage_close(&stage);
}

/* The timer's period is 3 ms here, so that a few samples are long enough for a stall. */
static void serve_by_chance(struct server *server, int samples, uint64_t percent_in_commands)
{
	for (int i = 0; i < samples; i++) {
		bool is_in_command = random_below(&server->seed, 100) < percent_in_commands;

		stage_call(server->stage, &server->actor, is_in_command ? "command" : "reply");
		stage_run(server->stage, &server->actor, 3 * MS);
		stage_return(server->stage, &server->actor, 0);
		end_scan(server);
	}
	server->next_sample = server->actor.cpu_time;
}

TEST(a_function_that_a_new_load_makes_busy_is_no_stall_but_can_still_have_one)
{
	for (uint64_t seed = 0; seed < 40; seed++) {
		struct stage stage;

		stage_open(&stage, AGGREGATE_LIMITS, 100);

		struct server server = start(&stage, seed);

		serve_by_chance(&server, 1000, 10);
		serve_by_chance(&server, 1000, 55);
		compute(&server, "command", 200 * MS);
		serve_by_chance(&server, 100, 55);

		const struct stall_log *log = finish(&server);

		assert_int_equal(log->count, 1);
		assert_true(log->longest.items->stall.duration_ns > 195 * MS);
		stage_close(&stage);
	}
}

TEST(an_idle_server_stalls_on_its_first_request)
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 100);

	struct server server = start(&stage, 1);

	for (int i = 0; i < 6; i++)
		wait_for_work(&server, 100 * MS);
	stall(&server, 100 * MS, 0);
	wait_for_work(&server, 100 * MS);
	assert_int_equal(finish(&server)->count, 1);
	stage_close(&stage);
}

TEST(one_long_stay_that_came_too_early_to_judge_hides_no_later_stall)
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 100);

	struct server server = start(&stage, 1);

	stage_call(&stage, &server.actor, "handle");
	compute(&server, "warm_up", SECOND);
	stage_return(&stage, &server.actor, 0);
	serve(&server, 300 * MS);
	stall(&server, 60 * MS, 0);
	serve(&server, 100 * MS);
	assert_int_equal(finish(&server)->count, 1);
	stage_close(&stage);
}

static void run_script(struct server *server, uint64_t ns)
{
	stage_call(server->stage, &server->actor, "handle");
	compute(server, "script", ns);
	stage_return(server->stage, &server->actor, 0);
}

TEST(a_slow_command_that_was_too_short_to_list_hides_no_longer_one)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct stage stage;

		stage_open(&stage, AGGREGATE_LIMITS, 100);

		struct server server = start(&stage, seed);

		serve(&server, SECOND);
		run_script(&server, (11 + seed % 5) * MS);
		serve(&server, SECOND);
		run_script(&server, 45 * MS);
		serve(&server, SECOND);

		const struct stall_log *log = finish(&server);

		assert_int_equal(log->count, 1);
		assert_near(log->longest.items->stall.duration_ns, 45 * MS, 3 * MS);
		stage_close(&stage);
	}
}

TEST(a_stop_is_a_stall_even_in_the_wait_for_work)
{
	static const char *const places[] = { "poll", "handle" };

	for (uint64_t seed = 0; seed < 20; seed++) {
		struct stage stage;

		stage_open(&stage, AGGREGATE_LIMITS, 100);

		struct server server = start(&stage, seed);

		serve(&server, seed * 70 * MS);
		block(&server, places[seed % 2], (struct wait_cause){ .kind = WAIT_STOPPED },
		      500 * MS);
		compute(&server, "handle", 2 * MS);
		serve(&server, SECOND);

		const struct stall_log *log = finish(&server);

		assert_int_equal(log->count, 1);
		assert_near(log->longest.items->stall.duration_ns, 500 * MS, 2 * MS);
		assert_string_equal(cause_of(&stage, &log->longest.items->stall), places[seed % 2]);
		stage_close(&stage);
	}
}

TEST(a_long_step_of_a_batch_job_and_work_that_is_always_long_are_no_stalls)
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 100);

	struct server server = start(&stage, 1);

	for (int i = 0; i < 100; i++)
		compute(&server, i % 2 ? "read_options" : "load_plugin", 2 * MS);
	compute(&server, "solve", 5 * SECOND);
	for (int i = 0; i < 50; i++) {
		stall(&server, 100 * MS + random_below(&server.seed, 100 * MS), 0);
		wait_for_work(&server, 20 * MS);
	}
	assert_int_equal(finish(&server)->count, 0);
	stage_close(&stage);
}

TEST(stalls_that_recur_are_each_listed_until_they_become_the_rule)
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 200);

	struct server server = start(&stage, 1);

	for (int i = 0; i < 40; i++) {
		serve(&server, 500 * MS);
		stall(&server, 60 * MS, 0);
	}
	serve(&server, 500 * MS);
	stage_end_interval(&stage);
	assert_int_equal(stage.profile->holdups.stalls.count, 40);
	for (int i = 0; i < 1000; i++) {
		stall(&server, 60 * MS, 0);
		wait_for_work(&server, 15 * MS);
	}
	assert_in_range(finish(&server)->count, 41, 300);
	stage_close(&stage);
}

TEST(a_wait_for_a_cpu_is_a_stall_unless_it_is_inside_another)
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 100);

	struct server server = start(&stage, 1);

	serve(&server, SECOND);
	starve(&server, 10 * MS);
	serve(&server, SECOND);
	starve(&server, 90 * MS);
	serve(&server, SECOND);
	stage_call(&stage, &server.actor, "handle");
	stage_call(&stage, &server.actor, "compact");
	compute(&server, "copy", 100 * MS);
	starve(&server, 50 * MS);
	compute(&server, "copy", 100 * MS);
	stage_return(&stage, &server.actor, 0);
	stage_return(&stage, &server.actor, 0);
	serve(&server, SECOND);

	const struct stall_log *log = finish(&server);

	assert_int_equal(log->count, 2);
	assert_int_equal(log->longest.items[0].stall.runqueue_ns, 50 * MS);
	assert_near(log->longest.items[0].stall.duration_ns, 254 * MS, 3 * MS);
	assert_int_equal(log->longest.items[1].stall.runqueue_ns, 90 * MS);
	assert_near(log->longest.items[1].stall.duration_ns, 90 * MS, 2 * MS);
	stage_close(&stage);
}

TEST(a_stall_through_thousands_of_paths_keeps_a_small_tree_and_all_its_time)
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 100);

	struct server server = start(&stage, 1);

	serve(&server, SECOND);
	stage_call(&stage, &server.actor, "handle");
	stage_call(&stage, &server.actor, "run_script");
	for (int i = 0; i < 5000; i++) {
		char *name = string_format("step_%d", i % 1500);

		compute(&server, name, MS);
		free(name);
	}

	/* It has not ended when the run does. */
	const struct stall_log *log = finish(&server);

	assert_int_equal(log->count, 1);
	assert_near(log->longest.items->stall.duration_ns, 5 * SECOND, 3 * MS);
	assert_string_equal(cause_of(&stage, &log->longest.items->stall), "run_script");
	assert_in_range(log->longest.items->times.count, 1, 128);
	stage_close(&stage);
}

/* Another thread holds a mutex in rebuild_index() for 90 ms, and then in flush_log() for 30. */
static void wait_for_mutex(struct server *server)
{
	struct stage *stage = server->stage;
	struct actor holder = stage_actor(stage, 4122, "indexer");
	const struct wait_cause cause = { .kind = WAIT_FOR_LOCK, .lock = 0x5000, .holder = 4122 };

	stage_call(stage, &holder, "maintain");
	stage_call(stage, &server->actor, "handle");
	stage_call(stage, &server->actor, "lookup");
	stage_call(stage, &server->actor, "pthread_mutex_lock");
	server->actor.sleeps++;
	end_scan(server);
	stage_find_blocked(stage, &server->actor, 0, 0);
	aggregate_explain_wait(stage->aggregate, server->actor.tid, cause);
	for (int i = 0; i < 12; i++) {
		stage_call(stage, &holder, i < 9 ? "rebuild_index" : "flush_log");
		stage_run(stage, &holder, 10 * MS);
		stage_return(stage, &holder, 0);
		end_scan(server);
	}
	aggregate_thread_exits(stage->aggregate,
			       (struct thread_state[]){ stage_state(stage, &holder) }, "indexer");
	for (int i = 0; i < 3; i++)
		stage_return(stage, &server->actor, 0);
}

static void play_incidents(struct scene *scene)
{
	struct server server = start(&scene->stage, 1);

	stage_trace(&scene->stage, "handle");
	serve(&server, 1200 * MS);
	stall(&server, 200 * MS, 50 * MS);
	serve(&server, SECOND);
	starve(&server, 90 * MS);
	serve(&server, 700 * MS);
	wait_for_mutex(&server);
	serve(&server, SECOND);
	block(&server, "pthread_rwlock_rdlock",
	      (struct wait_cause){ .kind = WAIT_FOR_LOCK, .lock = 0x7f00c0de0040 }, 18 * MS);
	serve(&server, 500 * MS);
	finish(&server);
	ui_history_changed(scene->ui);
	scene_draw(scene);
}

TEST(a_wait_for_a_lock_is_shared_among_its_holders_paths)
{
	struct scene scene;

	scene_open_empty(&scene, 80, 24);
	play_incidents(&scene);

	const blocker_list *waits = &scene.stage.profile->holdups.lock_waits;

	assert_int_equal(waits->count, 3);
	assert_int_equal(waits->items[0].holder,
			 row_node(stage_row(&scene.stage, "maintain/rebuild_index")));
	assert_near(waits->items[0].wait_ns, 90 * MS, 3 * MS);
	assert_near(waits->items[1].wait_ns, 30 * MS, 3 * MS);
	assert_int_equal(waits->items[2].holder, ROOT_NODE);
	scene_close(&scene);
}

TEST(the_slow_calls_view_looks_as_saved)
{
	static const char *const scripts[][2] = {
		{ "stalls", "5" },
		{ "stall-tree", "5\n" },
		{ "lock-waits", "5kkk" },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(scripts); i++) {
		struct scene scene;

		scene_open_empty(&scene, i % 2 ? 200 : 80, i % 2 ? 50 : 24);
		play_incidents(&scene);
		scene_press(&scene, scripts[i / 2][1]);
		compare_with_saved(&scene.canvas, scripts[i / 2][0]);
		scene_close(&scene);
	}
}

TEST(a_stalls_tree_outlasts_its_window_and_esc_leaves_it)
{
	struct scene scene;

	scene_open_empty(&scene, 80, 24);
	play_incidents(&scene);
	scene_press(&scene, "5\n/sort\nww");
	assert_contains(scene.text, "sort_keys");
	scene_press(&scene, "w\033");
	assert_contains(scene.text, "3 stalls");
	scene_press(&scene, "kkk\n");
	assert_contains(scene.text, "[1 Tree]");
	assert_contains(scene.text, "rebuild_index");
	scene_close(&scene);
}
