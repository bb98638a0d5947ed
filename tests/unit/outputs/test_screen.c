/*
 * Scripted keys against saved screens in tests/screens. After a deliberate change, run it with
 * UPDATE_SCREENS=1, and read the difference.
 */
#include "tests/unit/support/scene.h"

#include "ui/keys.h"

static const struct browser *current_browser(const struct scene *scene)
{
	return views_browser(ui_views(scene->ui));
}

static struct area view_area(const struct scene *scene)
{
	return views_area(ui_views(scene->ui));
}

static const char *selected(const struct scene *scene)
{
	return row_name(browser_line(current_browser(scene))->last);
}

TEST(every_view_looks_as_saved)
{
	static const char *const scripts[][2] = {
		{ "tree", "" },
		{ "operators", "2" },
		{ "history", "2/read\n3>>>jj" },
		{ "callers", "/soft\n4" },
		{ "slow", "5jjj" },
		{ "details", "/Multi\nd" },
		{ "threads", "H" },
		{ "help", "?" },
		{ "columns", "f" },
		{ "flame", "6jj" },
		{ "unfolded", "oT" },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(scripts); i++) {
		struct scene scene;

		scene_open(&scene, i % 2 ? 200 : 80, i % 2 ? 50 : 24);
		scene_press(&scene, scripts[i / 2][1]);
		compare_with_saved(&scene.canvas, scripts[i / 2][0]);
		scene_close(&scene);
	}
}

TEST(a_plain_locale_gets_only_ascii)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene.canvas.is_utf8 = false;
	scene_press(&scene, "E");
	compare_with_saved(&scene.canvas, "ascii");
	for (const char *key = "d234567?"; *key; key++) {
		scene_press(&scene, (const char[]){ *key, 0 });
		for (const char *at = scene.text; *at; at++)
			assert_true(*at > 0);
	}
	scene_close(&scene);
}

TEST(the_cursor_stays_on_its_row_through_updates_and_sorts)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene_press(&scene, "/read_w\n");

	size_t place = browser_cursor(current_browser(&scene));

	for (int i = 0; i < 10; i++)
		scene_play_second(&scene, 65);
	scene_draw(&scene);
	assert_true(browser_cursor(current_browser(&scene)) < place);
	for (const char *key = "I>>>>w<"; *key; key++) {
		scene_press(&scene, (const char[]){ *key, 0 });
		assert_string_equal(selected(&scene), "read_weights");
	}
	scene_close(&scene);
}

TEST(expanding_asks_for_the_callees)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene_press(&scene, "/forward\n-");
	assert_null(strstr(scene.text, "softmax"));
	assert_int_equal(scene.requests.count, 0);
	scene_press(&scene, "+");
	assert_contains(scene.text, "größe_名前");
	assert_int_equal(scene.requests.count, 4);
	assert_true(scene.requests.items[0].kind == REQUEST_CALLEES &&
		    scene.requests.items[0].function == stage_function(&scene.stage, "forward"));
	scene_press(&scene, "+--");
	assert_string_equal(selected(&scene), "forward");
	assert_null(strstr(scene.text, "softmax"));
	scene_close(&scene);
}

TEST(search_filter_and_zoom)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene_press(&scene, "C/JOB\n");
	assert_string_equal(selected(&scene), "wait_for_job");
	scene_press(&scene, "/soft\033");
	assert_string_equal(selected(&scene), "wait_for_job");
	assert_null(strstr(scene.text, "softmax"));
	scene_press(&scene, "/or\n");
	assert_string_equal(selected(&scene), "wait_for_job");
	scene_press(&scene, "n");
	assert_string_equal(selected(&scene), "forward");
	scene_press(&scene, "z");
	assert_true(strstr(scene.text, "softmax") && !strstr(scene.text, "poll"));
	scene_press(&scene, "\033\\soft\n");
	assert_true(strstr(scene.text, "serve") && strstr(scene.text, "softmax") &&
		    !strstr(scene.text, "read_weights"));
	scene_press(&scene, "\033N");
	assert_string_equal(selected(&scene), "wait_for_job");
	scene_close(&scene);
}

TEST(clicks_sort_toggle_and_switch_views)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	ui_handle(scene.ui, (struct input){ INPUT_CLICK, 70, view_area(&scene).y });
	scene_draw(&scene);
	assert_contains(scene.text, "FUNCTION▲");
	ui_handle(scene.ui, (struct input){ INPUT_CLICK, 50, view_area(&scene).y + 1 });
	scene_draw(&scene);
	assert_contains(scene.text, "▸ main › event_loop");
	ui_handle(scene.ui, (struct input){ INPUT_CLICK, 12, 1 });
	scene_draw(&scene);
	assert_contains(scene.text, "[2 Operators]");
	scene_close(&scene);
}

TEST(a_click_on_the_note_below_the_tree_moves_nothing)
{
	struct scene scene;

	scene_open(&scene, 80, 14);
	stage_trace(&scene.stage, "never_called");
	vec_last(&scene.stage.interval->changes)->named = true;
	scene_play_second(&scene, 5);
	scene_press(&scene, "E");
	assert_contains(scene.text, "never_called: ");

	const struct browser *browser = current_browser(&scene);
	size_t cursor = browser_cursor(browser);

	assert_true(lines_count(browser_lines(browser)) >= (size_t)view_area(&scene).height);
	ui_handle(scene.ui, (struct input){ INPUT_CLICK, 50,
					    view_area(&scene).y + view_area(&scene).height - 1 });
	assert_int_equal(browser_cursor(browser), cursor);
	scene_close(&scene);
}

TEST(windows_pause_stepping_reset_and_the_end)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	assert_contains(scene.text, "last 10.0 s");
	scene_press(&scene, "wZ");
	scene_play_second(&scene, 5);
	scene_draw(&scene);
	assert_contains(scene.text, "PAUSED all 14.0 s");
	scene_press(&scene, " ");
	assert_contains(scene.text, "all 15.0 s");
	scene_press(&scene, "[[[[");
	assert_contains(scene.text, "1.00 s at 0:11.00");
	assert_contains(scene.text, "600 ms");
	scene_press(&scene, "]]]]");
	assert_contains(scene.text, "all 15.0 s");
	scene_press(&scene, "r");
	assert_contains(scene.text, "Collecting");
	scene_play_second(&scene, 5);
	ui_set_ended(scene.ui, "exited");
	scene_press(&scene, "r");
	assert_contains(scene.text, "all 1.00 s");
	assert_contains(scene.text, "has exited");
	scene_close(&scene);
}

TEST(keys_work_while_figures_are_on_their_way)
{
	struct figures_order first, second;
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene.is_slow = true;
	scene_press(&scene, "[");
	assert_true(ui_take_order(scene.ui, &first));
	scene_press(&scene, "[[/soft\n");
	assert_contains(scene.text, "working...");
	assert_string_equal(selected(&scene), "softmax");
	assert_false(ui_take_order(scene.ui, &second));
	scene_fill(&scene, &first);
	assert_true(ui_is_waiting(scene.ui));
	scene.is_slow = false;
	scene_draw(&scene);
	assert_contains(scene.text, "1.00 s at 0:11.00");
	assert_string_equal(selected(&scene), "softmax");

	/* Figures that were ordered before a pause must not undo it. */
	scene_press(&scene, "\033w");
	scene_play_second(&scene, 5);
	assert_true(ui_take_order(scene.ui, &first));
	scene_press(&scene, "Z");
	scene_fill(&scene, &first);
	scene_draw(&scene);
	assert_contains(scene.text, "PAUSED all 14.0 s");
	scene_close(&scene);
}

TEST(keys_never_act_on_the_callers_of_another_function)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene_press(&scene, "/soft\n41/poll\n");
	scene.is_slow = true;
	scene_press(&scene, "4x/event");
	assert_int_equal(scene.requests.count, 0);
	scene.is_slow = false;
	scene_draw(&scene);
	assert_contains(scene.text, "poll");
	assert_string_equal(selected(&scene), "event_loop");
	scene_close(&scene);
}

TEST(a_pause_needs_figures_and_can_outlast_the_target)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene_press(&scene, "rZ[");
	scene_play_second(&scene, 5);
	scene_draw(&scene);
	scene_press(&scene, "Z");
	scene_play_second(&scene, 5);
	ui_set_ended(scene.ui, "exited");
	scene_draw(&scene);
	assert_contains(scene.text, "PAUSED last 1.00 s");
	scene_press(&scene, "Z");
	assert_contains(scene.text, " last 2.00 s");
	scene_close(&scene);
}

TEST(a_paused_window_is_known_to_lose_its_oldest_intervals)
{
	struct scene scene;

	scene_open(&scene, 80, 24);

	const struct history *history = scene.stage.history;

	assert_true(window_is_kept(history, (struct window){ WINDOW_ALL, 12 }));
	while (history->first < 8)
		scene_play_second(&scene, 5);
	assert_true(window_is_kept(history, (struct window){ WINDOW_ALL, 0 }));
	assert_true(window_is_kept(history, (struct window){ WINDOW_RECENT, 30 }));
	assert_true(window_is_kept(history, (struct window){ WINDOW_INTERVAL, 9 }));
	assert_false(window_is_kept(history, (struct window){ WINDOW_ALL, 30 }));
	assert_false(window_is_kept(history, (struct window){ WINDOW_RECENT, 12 }));
	assert_false(window_is_kept(history, (struct window){ WINDOW_INTERVAL, 8 }));
	scene_close(&scene);
}

TEST(the_history_view_says_when_a_row_has_lost_its_tree)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene.stage.history->max_bytes = 1;
	scene_play_second(&scene, 5);
	scene_press(&scene, "w3jjjjjjjjjjj\n");
	assert_contains(scene.text, "no longer kept; -w records them all");
	assert_contains(scene.text, "[3 History]");
	scene_press(&scene, "k\n");
	assert_contains(scene.text, "1.00 s at 0:04.00");
	scene_close(&scene);
}

/* Any stretch of lines, fetched alone, is that stretch of the whole list. */
static void check_lines(const struct browser *browser, uint64_t *seed)
{
	const struct lines *lines = browser_lines(browser);
	size_t from = random_below(seed, lines_count(lines) + 1), found;
	line_list all = { 0 }, some = { 0 };

	assert_true(browser_cursor(browser) < MAX(lines_count(lines), 1));
	lines_get(lines, 0, SIZE_MAX, &all);
	lines_get(lines, from, from + 3, &some);
	assert_int_equal(all.count, lines_count(lines));
	assert_int_equal(some.count, MIN(3, all.count - from));
	for (size_t i = 0; i < some.count; i++) {
		assert_ptr_equal(some.items[i].first, all.items[from + i].first);
		assert_int_equal(some.items[i].depth, all.items[from + i].depth);
		assert_true(lines_find(lines, some.items[i].last, &found));
		assert_int_equal(found, from + i);
	}
	if (all.count)
		assert_ptr_equal(browser_line(browser)->last,
				 all.items[browser_cursor(browser)].last);
	vec_free(&all);
	vec_free(&some);
}

TEST(the_picker_adds_a_function_and_x_removes_one)
{
	static const char *const names[] = { "msetCommand", "getCommand", "setCommand" };
	choice_list choices = { 0 };
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene_press(&scene, "asetc");
	assert_contains(scene.text, "reading the names");
	for (uint32_t i = 0; i < ARRAY_SIZE(names); i++)
		vec_push(&choices, { 100 + i, string_copy(names[i]), string_copy("engine") });
	ui_give_choices(scene.ui, &choices);
	scene_press(&scene, "\n");
	assert_true(vec_last(&scene.requests)->kind == REQUEST_TRACE &&
		    vec_last(&scene.requests)->function == 102);
	scene_press(&scene, "/serve\nx");
	assert_int_equal(vec_last(&scene.requests)->kind, REQUEST_UNTRACE);
	assert_int_equal(vec_last(&scene.requests)->function,
			 stage_function(&scene.stage, "serve"));
	scene_press(&scene, "q");
	assert_int_equal(vec_last(&scene.requests)->kind, REQUEST_QUIT);
	scene_close(&scene);
}

/* Under the sanitizers, this finds any key that trips over any state or size. */
TEST(any_keys_at_any_size_keep_the_cursor_on_a_line)
{
	id_list keys = { 0 };
	struct scene scene;
	uint64_t seed = 3;

	keys_list(&keys);
	scene_open(&scene, 80, 24);

	const struct browser *tree = current_browser(&scene);

	for (int step = 0; step < 30000; step++) {
		uint32_t key = random_below(&seed, 12) ? keys.items[random_below(&seed, keys.count)]
						       : INPUT_CLICK;

		if (step % 40 == 0)
			scene_play_second(&scene, random_below(&seed, 60));
		scene.is_slow = step % 100 > 70;
		if (step % 25 == 0)
			canvas_resize(&scene.canvas, (int)random_below(&seed, 150),
				      (int)random_below(&seed, 40));
		ui_handle(scene.ui, (struct input){ key, (int)random_below(&seed, 150),
						    (int)random_below(&seed, 40) });
		if (step % 3)
			scene_draw(&scene);
		check_lines(tree, &seed);
		if (current_browser(&scene))
			check_lines(current_browser(&scene), &seed);
	}
	vec_free(&keys);
	scene_close(&scene);
}
