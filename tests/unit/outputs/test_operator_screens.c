/* The Operators view of named functions that hand their work to an OpenMP team. */
#include "tests/unit/support/scene.h"

#define MS MILLISECOND

static void work(struct stage *stage, struct actor *actor, const char *name, uint64_t ns)
{
	stage_call(stage, actor, name);
	stage_run(stage, actor, ns);
	stage_return(stage, actor, 0);
}

/* The stage has one clock, which is set back so that the two threads run at the same time. */
static void run_region(struct stage *stage, struct actor actors[2], uint64_t ns, uint64_t spin_ns)
{
	stage_call(stage, &actors[0], "sgemm");
	stage_call(stage, &actors[0], "GOMP_parallel");
	work(stage, &actors[0], "sgemm._omp_fn.0", ns);
	stage->now -= ns;
	work(stage, &actors[1], "sgemm._omp_fn.0", ns + spin_ns);
	stage->now -= spin_ns;
	stage_call(stage, &actors[0], "spin");
	actors[0].frames[actors[0].depth - 1].function = FIRST_SCRIPT_ID;
	stage_run(stage, &actors[0], spin_ns);
	for (int i = 0; i < 3; i++)
		stage_return(stage, &actors[0], 0);
}

static void open_engine(struct scene *scene, int width, int height)
{
	static const char *const named[] = { "linear", "addmm", "bmm", "softmax" };
	struct stage *stage = &scene->stage;

	scene_open_empty(scene, width, height);

	struct actor actors[] = { stage_actor(stage, 4121, "engine"),
				  stage_actor(stage, 4122, "engine") };

	vec_push(&stage->interval->functions, { .id = FIRST_SCRIPT_ID,
						.kind = KIND_OTHER,
						.name = string_copy("[OpenMP spinning]") });
	for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
		stage_trace(stage, named[i]);
		vec_last(&stage->interval->changes)->named = true;
	}
	stage_call(stage, &actors[0], "main");
	stage_call(stage, &actors[0], "forward");
	stage_call(stage, &actors[1], "start_thread");
	stage_call(stage, &actors[1], "gomp_thread_start");
	for (int i = 0; i < 10; i++) {
		stage_call(stage, &actors[0], "linear");
		work(stage, &actors[0], "check_shapes", MS);
		stage_call(stage, &actors[0], "addmm");
		run_region(stage, actors, 45 * MS, 9 * MS);
		stage_return(stage, &actors[0], 0);
		stage_return(stage, &actors[0], 0);
		stage_call(stage, &actors[0], "bmm");
		run_region(stage, actors, 15 * MS, 3 * MS);
		stage_return(stage, &actors[0], 0);
		stage_call(stage, &actors[0], "softmax");
		work(stage, &actors[0], "expf", 7 * MS);
		stage_return(stage, &actors[0], 0);
		work(stage, &actors[0], "tokenize", 20 * MS);
	}
	stage_find_running(stage, &actors[1]);
	stage_end_interval(stage);
	ui_history_changed(scene->ui);
	scene_draw(scene);
}

TEST(self_time_goes_to_the_innermost_named_function_and_a_teams_to_its_starters)
{
	struct scene scene;

	open_engine(&scene, 80, 24);

	const struct table *named = &scene.stage.profile->named;

	assert_int_equal(named->rows.count, 1 + 4);
	assert_int_equal(row_total(named->rows.items), 800 * MS);
	assert_int_equal(find_path(named, "linear")->self_ns, 10 * MS);
	assert_int_equal(find_path(named, "addmm")->self_ns, 540 * MS);
	assert_int_equal(find_path(named, "addmm")->team_ns, 540 * MS);
	assert_int_equal(find_path(named, "bmm")->team_ns, 180 * MS);
	assert_int_equal(find_path(named, "bmm")->spin_ns, 30 * MS);
	assert_int_equal(find_path(named, "softmax")->team_ns, 0);
	scene_close(&scene);
}

TEST(the_named_operators_and_all_functions_look_as_saved)
{
	static const char *const scripts[][2] = { { "named", "2" }, { "named-all", "2A" } };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(scripts); i++) {
		struct scene scene;

		open_engine(&scene, i % 2 ? 200 : 80, i % 2 ? 50 : 24);
		scene_press(&scene, scripts[i / 2][1]);
		compare_with_saved(&scene.canvas, scripts[i / 2][0]);
		scene_close(&scene);
	}
}

TEST(naming_a_first_function_leaves_the_table_as_it_is)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene_press(&scene, "2/softmax\nt");
	stage_trace(&scene.stage, "softmax");
	vec_last(&scene.stage.interval->changes)->named = true;
	scene_play_second(&scene, 5);
	scene_draw(&scene);
	assert_contains(scene.text, "read_weights");
	scene_press(&scene, "A");
	assert_null(strstr(scene.text, "read_weights"));
	scene_close(&scene);
}
