/* The flame graph, and the keys that lead through a tree. */
#include "tests/unit/support/scene.h"

#include "ui/views/views.h"

static const char *selected(const struct scene *scene)
{
	return row_name(browser_selected(views_browser(ui_views(scene->ui))));
}

static int count_cells(const struct scene *scene, enum style style)
{
	struct area area = views_area(ui_views(scene->ui));
	int count = 0;

	/* The first row has the legend. */
	for (int i = (area.y + 1) * area.width; i < (area.y + area.height) * area.width; i++)
		count += scene->canvas.cells[i].style == style;
	return count;
}

TEST(a_box_is_as_wide_as_its_share_of_the_chosen_time)
{
	struct scene scene;

	scene_open(&scene, 200, 50);
	scene_press(&scene, "6/forward\n");
	assert_int_equal(count_cells(&scene, BOX_SELECTED), 59);
	assert_contains(scene.text, "forward  29.6%, 2.96 s");
	scene_press(&scene, "T");
	assert_int_equal(count_cells(&scene, BOX_SELECTED), 200);
	assert_null(strstr(scene.text, "poll"));
	scene_press(&scene, "T/poll\n");
	assert_int_equal(count_cells(&scene, BOX_SELECTED), 149);
	assert_int_equal(ui_current_settings(scene.ui).time, SIZE_BY_WAIT);
	scene_close(&scene);
}

TEST(the_flame_graph_and_the_tree_share_a_selection_and_a_zoom)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene_press(&scene, "6j");
	assert_string_equal(selected(&scene), "poll");
	scene_press_key(&scene, INPUT_RIGHT);
	scene_press(&scene, "j");
	assert_string_equal(selected(&scene), "forward");
	scene_press(&scene, "\n");
	assert_int_equal(count_cells(&scene, BOX_SELECTED), 80);
	scene_press(&scene, "1j");
	assert_null(strstr(scene.text, "poll"));
	scene_press(&scene, "j6");
	assert_string_equal(selected(&scene), "softmax");
	scene_press(&scene, "kk");
	assert_contains(scene.text, "poll");
	scene_press(&scene, "kk1");
	assert_string_equal(selected(&scene), "main");
	scene_close(&scene);
}

TEST(a_search_colours_its_matches_and_finds_what_is_too_narrow_or_idle)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene_press(&scene, "6/s\n");
	assert_true(count_cells(&scene, BOX_MATCHING) > 0);
	scene_press(&scene, "/gr\n");
	assert_contains(scene.text, "größe_名前  0.1%");
	assert_int_equal(count_cells(&scene, BOX_SELECTED), 1);
	assert_int_equal(count_cells(&scene, BOX_MATCHING), 0);
	scene_press(&scene, "/job\n");
	assert_int_equal(count_cells(&scene, BOX_SELECTED), 80);
	scene_press(&scene, "k-");
	assert_contains(scene.text, "event_loop");
	scene_close(&scene);
}

TEST(a_click_selects_a_box_and_a_second_zooms)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene_press(&scene, "6");

	const struct input click = { INPUT_CLICK, 79, views_area(ui_views(scene.ui)).y + 5 };

	ui_handle(scene.ui, click);
	assert_string_equal(selected(&scene), "read_weights");
	ui_handle(scene.ui, click);
	scene_draw(&scene);
	assert_int_equal(count_cells(&scene, BOX_SELECTED), 80);
	scene_close(&scene);
}

TEST(a_chain_opens_so_that_each_of_its_functions_can_be_traced)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene_press(&scene, "+kt");
	assert_string_equal(selected(&scene), "main");
	assert_int_equal(vec_last(&scene.requests)->function, stage_function(&scene.stage, "main"));
	scene_press(&scene, "jj");
	scene_play_second(&scene, 5);
	scene_draw(&scene);
	assert_null(strstr(scene.text, "›"));
	scene_press(&scene, "ko");
	assert_contains(scene.text, "main › event_loop");
	scene_press(&scene, "jo");
	assert_contains(scene.text, "not a chain");
	scene_press(&scene, "/main\n");
	assert_string_equal(selected(&scene), "main");
	scene_close(&scene);
}

TEST(the_hottest_path_goes_by_cpu_unless_waiting_is_chosen)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	scene_press(&scene, "Cp");
	assert_contains(selected(&scene), "Multiply");
	scene_press(&scene, "TTp");
	assert_string_equal(selected(&scene), "poll");
	scene_press(&scene, "/serve\np");
	assert_string_equal(selected(&scene), "read_weights");
	scene_close(&scene);
}

TEST(a_function_whose_call_began_earlier_has_no_count_of_0)
{
	struct scene scene;

	scene_open(&scene, 200, 50);
	stage_trace(&scene.stage, "event_loop");
	for (int i = 0; i < 11; i++)
		scene_play_second(&scene, 5);

	const struct row *row = stage_row(&scene.stage, "_start/main/event_loop");
	const struct profile *profile = scene.stage.profile;
	struct profile *recent = profile_build(profile->history, &(struct profile_options){ 0 });

	row = table_find(&recent->tree, row->key);
	assert_int_equal(row->tracing.traced_ns, recent->span.elapsed_ns);
	assert_string_equal(field_text(fields_find(&(string_list){ 0 }, "calls"),
				       (struct cell){ recent, &recent->tree, row, 0 }, UNIT_AUTO)
				    .text,
			    "-");
	profile_destroy(recent);
	scene_close(&scene);
}

static bool was_told(struct scene *scene, const char *name)
{
	vec_each(id, &scene->on_screen)
		if (*id == stage_function(&scene->stage, name))
			return true;
	return false;
}

TEST(the_engine_is_told_what_is_on_the_screen_once_an_interval)
{
	struct scene scene;

	scene_open(&scene, 80, 24);
	assert_true(was_told(&scene, "softmax") && !was_told(&scene, "größe_名前"));
	scene.on_screen.count = 0;
	scene_press(&scene, "/forward\n-");
	assert_int_equal(scene.on_screen.count, 0);
	scene_play_second(&scene, 5);
	scene_draw(&scene);
	assert_true(was_told(&scene, "forward") && !was_told(&scene, "softmax"));
	scene.on_screen.count = 0;
	scene_play_second(&scene, 5);
	scene_draw(&scene);
	assert_int_equal(scene.on_screen.count, 0);
	for (int i = 0; i < 4; i++)
		scene_play_second(&scene, 5);
	scene_draw(&scene);
	assert_true(was_told(&scene, "forward"));
	scene_close(&scene);
}
