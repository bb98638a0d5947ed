/*
 * Scripted keys against saved screens in tests/screens. After a deliberate change, run it with
 * UPDATE_SCREENS=1, and read the difference.
 */
#include "support.h"

#include <locale.h>
#include <stdio.h>

#include "ui/state.h"

#define MS MILLISECOND
#define LONG_NAME \
	"engine::kernels::Multiply<float, std::allocator<float>, engine::Layout<4, 8> >::run"

struct scene {
	struct stage stage;
	struct actor worker;
	struct ui *ui;
	struct canvas canvas;
	VEC(struct ui_request) requests;
	char *text;
	bool is_slow; /* the test fills the orders itself */
};

static void on_request(void *context, const struct ui_request *request)
{
	struct scene *scene = context;

	vec_push(&scene->requests, *request);
	if (request->kind == REQUEST_RESET) {
		history_reset(scene->stage.history);
		ui_history_changed(scene->ui);
	}
}

static void work(struct scene *scene, const char *name, uint64_t ns, bool waits)
{
	stage_call_with(&scene->stage, &scene->worker, name, 64 << 20, NO_FUNCTION);
	(waits ? stage_wait : stage_run)(&scene->stage, &scene->worker, ns);
	stage_return(&scene->stage, &scene->worker, 0);
}

static void play_second(struct scene *scene, uint64_t read_ms)
{
	struct stage *stage = &scene->stage;
	uint64_t end = stage->now + SECOND;

	for (uint64_t i = 0; i < 10; i++) {
		stage_call(stage, &scene->worker, "serve");
		work(scene, "read_weights", read_ms * MS, true);
		stage_call(stage, &scene->worker, "forward");
		work(scene, LONG_NAME, (20 + i) * MS, false);
		work(scene, "softmax", 5 * MS, false);
		work(scene, "größe_名前", MS / 10, false);
		stage_return(stage, &scene->worker, 0);
		stage_return(stage, &scene->worker, 0);
	}
	work(scene, "poll", end - stage->now, true);
	stage_end_interval(stage);
	ui_history_changed(scene->ui);
}

static void cast(struct scene *scene)
{
	struct stage *stage = &scene->stage;

	for (uint32_t tid = 2; tid <= 3; tid++) {
		struct actor sleeper = stage_actor(stage, 4120 + tid, "helper");

		stage_call(stage, &sleeper, "wait_for_job");
		stage_wait(stage, &sleeper, 0);
	}
	scene->worker = stage_actor(stage, 4121, "engine");
	stage_call(stage, &scene->worker, "_start");
	stage_call(stage, &scene->worker, "main");
	stage_call(stage, &scene->worker, "event_loop");
	stage_trace(stage, "serve");
	stage_trace(stage, "poll");
	stage_trace(stage, "forward");
	stage_trace(stage, LONG_NAME);

	struct call_role *reader = stage_trace(stage, "read_weights");

	vec_push(&reader->counters, { 0, { .source = VALUE_ARGUMENT } });
	stage_change(stage, "softmax", CHANGE_PARKED, "it is called too often");
	stage_info(stage, "read_weights")->phase = 1;
	stage_info(stage, "forward")->phase = 2;
}

static void fill(struct scene *scene, const struct figures_order *order)
{
	struct figures figures = figures_make(scene->stage.history, order);

	ui_give_figures(scene->ui, &figures);
	figures_free(&figures);
}

static void draw(struct scene *scene)
{
	size_t size;

	for (struct figures_order order; !scene->is_slow && ui_take_order(scene->ui, &order);)
		fill(scene, &order);
	free(scene->text);

	FILE *out = open_memstream(&scene->text, &size);

	canvas_resize(&scene->canvas, scene->canvas.width, scene->canvas.height);
	ui_draw(scene->ui, &scene->canvas);
	for (int y = 0; y < scene->canvas.height; y++) {
		char *row = canvas_row_text(&scene->canvas, y);

		fprintf(out, "%s\n", row);
		free(row);
	}
	fclose(out);
}

static void press(struct scene *scene, const char *keys)
{
	for (; *keys; keys++) {
		ui_handle(scene->ui, (struct input){ .key = (uint8_t)*keys });
		draw(scene);
	}
}

static void open_scene(struct scene *scene, int width, int height)
{
	*scene = (struct scene){ .canvas = { .width = width, .height = height, .is_utf8 = true } };
	stage_open(&scene->stage, AGGREGATE_LIMITS, 600);
	scene->ui = ui_create(scene->stage.history,
			      &(struct ui_settings){
				      .ordering.field = fields_find(&(string_list){ 0 }, "total") },
			      on_request, scene);
	cast(scene);
	for (uint64_t second = 0; second < 14; second++)
		play_second(scene, second == 11 ? 60 : 5 + second);
	draw(scene);
}

static void close_scene(struct scene *scene)
{
	ui_destroy(scene->ui);
	stage_close(&scene->stage);
	canvas_free(&scene->canvas);
	vec_free(&scene->requests);
	free(scene->text);
}

static void compare_with_saved(const struct scene *scene, const char *name)
{
	char *path = string_format("tests/screens/%s-%dx%d.txt", name, scene->canvas.width,
				   scene->canvas.height);
	char *saved = memory_zeroed(65536, 1);
	FILE *file = fopen(path, getenv("UPDATE_SCREENS") ? "w+" : "r");

	assert_non_null(file);
	if (getenv("UPDATE_SCREENS"))
		fputs(scene->text, file);
	rewind(file);
	if (!fread(saved, 1, 65535, file) || strcmp(saved, scene->text) != 0)
		fail_msg("the screen differs from %s:\n%s", path, scene->text);
	fclose(file);
	free(saved);
	free(path);
}

static const char *selected(struct scene *scene)
{
	return row_name(browser_line(&ui_sheet(scene->ui)->browser)->last);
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
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(scripts); i++) {
		struct scene scene;

		open_scene(&scene, i % 2 ? 200 : 80, i % 2 ? 50 : 24);
		press(&scene, scripts[i / 2][1]);
		compare_with_saved(&scene, scripts[i / 2][0]);
		close_scene(&scene);
	}
}

TEST(a_plain_locale_gets_only_ascii)
{
	struct scene scene;

	open_scene(&scene, 80, 24);
	scene.canvas.is_utf8 = false;
	press(&scene, "E");
	compare_with_saved(&scene, "ascii");
	for (const char *key = "d2345?"; *key; key++) {
		press(&scene, (const char[]){ *key, 0 });
		for (const char *at = scene.text; *at; at++)
			assert_true(*at > 0);
	}
	close_scene(&scene);
}

TEST(the_cursor_stays_on_its_row_through_updates_and_sorts)
{
	struct scene scene;

	open_scene(&scene, 80, 24);
	press(&scene, "/read_w\n");

	size_t place = scene.ui->tree.browser.cursor;

	for (int i = 0; i < 10; i++)
		play_second(&scene, 65);
	draw(&scene);
	assert_true(scene.ui->tree.browser.cursor < place);
	for (const char *key = "I>>>>w<"; *key; key++) {
		press(&scene, (const char[]){ *key, 0 });
		assert_string_equal(selected(&scene), "read_weights");
	}
	close_scene(&scene);
}

TEST(expanding_asks_for_the_callees)
{
	struct scene scene;

	open_scene(&scene, 80, 24);
	press(&scene, "/forward\n-");
	assert_null(strstr(scene.text, "softmax"));
	assert_int_equal(scene.requests.count, 0);
	press(&scene, "+");
	assert_contains(scene.text, "größe_名前");
	assert_int_equal(scene.requests.count, 4);
	assert_true(scene.requests.items[0].kind == REQUEST_CALLEES &&
		    scene.requests.items[0].function == stage_function(&scene.stage, "forward"));
	press(&scene, "+--");
	assert_string_equal(selected(&scene), "forward");
	assert_null(strstr(scene.text, "softmax"));
	close_scene(&scene);
}

TEST(search_filter_and_zoom)
{
	struct scene scene;

	open_scene(&scene, 80, 24);
	press(&scene, "C/JOB\n");
	assert_string_equal(selected(&scene), "wait_for_job");
	press(&scene, "/soft\033");
	assert_string_equal(selected(&scene), "wait_for_job");
	assert_null(strstr(scene.text, "softmax"));
	press(&scene, "/or\n");
	assert_string_equal(selected(&scene), "wait_for_job");
	press(&scene, "n");
	assert_string_equal(selected(&scene), "forward");
	press(&scene, "z");
	assert_true(strstr(scene.text, "softmax") && !strstr(scene.text, "poll"));
	press(&scene, "\033\\soft\n");
	assert_true(strstr(scene.text, "serve") && strstr(scene.text, "softmax") &&
		    !strstr(scene.text, "read_weights"));
	press(&scene, "\033N");
	assert_string_equal(selected(&scene), "wait_for_job");
	close_scene(&scene);
}

TEST(clicks_sort_toggle_and_switch_views)
{
	struct scene scene;

	open_scene(&scene, 80, 24);
	ui_handle(scene.ui, (struct input){ INPUT_CLICK, 70, scene.ui->body.y });
	draw(&scene);
	assert_contains(scene.text, "FUNCTION▲");
	ui_handle(scene.ui, (struct input){ INPUT_CLICK, 50, scene.ui->body.y + 1 });
	draw(&scene);
	assert_contains(scene.text, "▸ main › event_loop");
	ui_handle(scene.ui, (struct input){ INPUT_CLICK, 12, 1 });
	draw(&scene);
	assert_contains(scene.text, "[2 Operators]");
	close_scene(&scene);
}

TEST(windows_pause_stepping_reset_and_the_end)
{
	struct scene scene;

	open_scene(&scene, 80, 24);
	assert_contains(scene.text, "last 10.0 s");
	press(&scene, "wZ");
	play_second(&scene, 5);
	draw(&scene);
	assert_contains(scene.text, "PAUSED all 14.0 s");
	press(&scene, " ");
	assert_contains(scene.text, "all 15.0 s");
	press(&scene, "[[[[");
	assert_contains(scene.text, "1.00 s at 0:11.00");
	assert_contains(scene.text, "600 ms");
	press(&scene, "]]]]");
	assert_contains(scene.text, "all 15.0 s");
	press(&scene, "r");
	assert_contains(scene.text, "Collecting");
	play_second(&scene, 5);
	ui_set_ended(scene.ui, "exited");
	press(&scene, "r");
	assert_contains(scene.text, "all 1.00 s");
	assert_contains(scene.text, "has exited");
	close_scene(&scene);
}

TEST(keys_work_while_figures_are_on_their_way)
{
	struct figures_order first, second;
	struct scene scene;

	open_scene(&scene, 80, 24);
	scene.is_slow = true;
	press(&scene, "[");
	assert_true(ui_take_order(scene.ui, &first));
	press(&scene, "[[/soft\n");
	assert_contains(scene.text, "working...");
	assert_string_equal(selected(&scene), "softmax");
	assert_false(ui_take_order(scene.ui, &second));
	fill(&scene, &first);
	assert_true(ui_is_waiting(scene.ui));
	scene.is_slow = false;
	draw(&scene);
	assert_contains(scene.text, "1.00 s at 0:11.00");
	assert_string_equal(selected(&scene), "softmax");

	/* Figures that were ordered before a pause must not undo it. */
	press(&scene, "\033w");
	play_second(&scene, 5);
	assert_true(ui_take_order(scene.ui, &first));
	press(&scene, "Z");
	fill(&scene, &first);
	draw(&scene);
	assert_contains(scene.text, "PAUSED all 14.0 s");
	close_scene(&scene);
}

TEST(keys_never_act_on_the_callers_of_another_function)
{
	struct scene scene;

	open_scene(&scene, 80, 24);
	press(&scene, "/soft\n41/poll\n");
	scene.is_slow = true;
	press(&scene, "4x/event");
	assert_int_equal(scene.requests.count, 0);
	scene.is_slow = false;
	draw(&scene);
	assert_contains(scene.text, "poll");
	assert_string_equal(selected(&scene), "event_loop");
	close_scene(&scene);
}

TEST(a_pause_needs_figures_and_can_outlast_the_target)
{
	struct scene scene;

	open_scene(&scene, 80, 24);
	press(&scene, "rZ[");
	play_second(&scene, 5);
	draw(&scene);
	press(&scene, "Z");
	play_second(&scene, 5);
	ui_set_ended(scene.ui, "exited");
	draw(&scene);
	assert_contains(scene.text, "PAUSED last 1.00 s");
	press(&scene, "Z");
	assert_contains(scene.text, " last 2.00 s");
	close_scene(&scene);
}

TEST(a_paused_window_is_known_to_lose_its_oldest_intervals)
{
	struct scene scene;

	open_scene(&scene, 80, 24);

	const struct history *history = scene.stage.history;

	assert_true(window_is_kept(history, (struct window){ WINDOW_ALL, 12 }));
	while (history->first < 8)
		play_second(&scene, 5);
	assert_true(window_is_kept(history, (struct window){ WINDOW_ALL, 0 }));
	assert_true(window_is_kept(history, (struct window){ WINDOW_RECENT, 30 }));
	assert_true(window_is_kept(history, (struct window){ WINDOW_INTERVAL, 9 }));
	assert_false(window_is_kept(history, (struct window){ WINDOW_ALL, 30 }));
	assert_false(window_is_kept(history, (struct window){ WINDOW_RECENT, 12 }));
	assert_false(window_is_kept(history, (struct window){ WINDOW_INTERVAL, 8 }));
	close_scene(&scene);
}

/* Any stretch of lines, fetched alone, is that stretch of the whole list. */
static void check_lines(struct browser *browser, uint64_t *seed)
{
	size_t from = random_below(seed, browser->line_count + 1), found;
	line_list all = { 0 }, some = { 0 };

	lines_get(browser, 0, SIZE_MAX, &all);
	lines_get(browser, from, from + 3, &some);
	assert_int_equal(all.count, browser->line_count);
	assert_int_equal(some.count, MIN(3, all.count - from));
	for (size_t i = 0; i < some.count; i++) {
		assert_ptr_equal(some.items[i].first, all.items[from + i].first);
		assert_int_equal(some.items[i].depth, all.items[from + i].depth);
		assert_true(lines_find(browser, some.items[i].last, &found));
		assert_int_equal(found, from + i);
	}
	if (all.count)
		assert_ptr_equal(browser_line(browser)->last, all.items[browser->cursor].last);
	vec_free(&all);
	vec_free(&some);
}

TEST(the_picker_adds_a_function_and_x_removes_one)
{
	static const char *const names[] = { "msetCommand", "getCommand", "setCommand" };
	choice_list choices = { 0 };
	struct scene scene;

	open_scene(&scene, 80, 24);
	press(&scene, "asetc");
	assert_contains(scene.text, "reading the names");
	for (uint32_t i = 0; i < ARRAY_SIZE(names); i++)
		vec_push(&choices, { 100 + i, string_copy(names[i]), string_copy("engine") });
	ui_give_choices(scene.ui, &choices);
	press(&scene, "\n");
	assert_true(vec_last(&scene.requests)->kind == REQUEST_TRACE &&
		    vec_last(&scene.requests)->function == 102);
	press(&scene, "/serve\nx");
	assert_int_equal(vec_last(&scene.requests)->kind, REQUEST_UNTRACE);
	assert_int_equal(vec_last(&scene.requests)->function,
			 stage_function(&scene.stage, "serve"));
	press(&scene, "q");
	assert_int_equal(vec_last(&scene.requests)->kind, REQUEST_QUIT);
	close_scene(&scene);
}

/* Under the sanitizers, this finds any key that trips over any state or size. */
TEST(any_keys_at_any_size_keep_the_cursor_on_a_line)
{
	size_t count = 0;
	struct scene scene;
	uint64_t seed = 3;

	while (bindings[count].act)
		count++;
	open_scene(&scene, 80, 24);
	for (int step = 0; step < 30000; step++) {
		uint32_t key = random_below(&seed, 12)
				       ? bindings[random_below(&seed, count)].keys[0]
				       : INPUT_CLICK;

		if (step % 40 == 0)
			play_second(&scene, random_below(&seed, 60));
		scene.is_slow = step % 100 > 70;
		if (step % 25 == 0)
			canvas_resize(&scene.canvas, (int)random_below(&seed, 150),
				      (int)random_below(&seed, 40));
		ui_handle(scene.ui, (struct input){ key, (int)random_below(&seed, 150),
						    (int)random_below(&seed, 40) });
		if (step % 3)
			draw(&scene);

		struct browser *browser = &scene.ui->tree.browser;

		assert_true(browser->cursor < MAX(browser->line_count, 1));
		check_lines(browser, &seed);
	}
	close_scene(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_view_looks_as_saved),
		cmocka_unit_test(a_plain_locale_gets_only_ascii),
		cmocka_unit_test(the_cursor_stays_on_its_row_through_updates_and_sorts),
		cmocka_unit_test(expanding_asks_for_the_callees),
		cmocka_unit_test(search_filter_and_zoom),
		cmocka_unit_test(clicks_sort_toggle_and_switch_views),
		cmocka_unit_test(windows_pause_stepping_reset_and_the_end),
		cmocka_unit_test(keys_work_while_figures_are_on_their_way),
		cmocka_unit_test(keys_never_act_on_the_callers_of_another_function),
		cmocka_unit_test(a_pause_needs_figures_and_can_outlast_the_target),
		cmocka_unit_test(a_paused_window_is_known_to_lose_its_oldest_intervals),
		cmocka_unit_test(the_picker_adds_a_function_and_x_removes_one),
		cmocka_unit_test(any_keys_at_any_size_keep_the_cursor_on_a_line),
	};

	if (!setlocale(LC_CTYPE, "C.UTF-8"))
		return 1;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
