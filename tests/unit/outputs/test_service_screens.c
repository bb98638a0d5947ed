/* The screens of a service with several processes, and the picker that leads to them. */
#include "tests/unit/support/made_run.h"
#include "tests/unit/support/scene.h"

#include "ui/dialogs/process_picker.h"

static void add_member(struct interval *interval, uint32_t number, const char *title,
		       uint64_t ended_ns)
{
	made_process(interval, number, title, "store");
	made_thread(interval, number, 0, ended_ns);
	vec_last(&interval->threads)->process = number;
}

static void add_slow_call(struct interval *interval, uint32_t node, uint32_t function, int32_t tid)
{
	vec_push(&interval->slowest, { .node = node,
				       .function = function,
				       .tid = tid,
				       .start_ns = interval->start_ns,
				       .duration_ns = 30 * MILLISECOND });
}

/* A main process that waits, two that work, and one that ends in the first second. */
static void open_service(struct scene *scene, int width, int height)
{
	scene_open_empty(scene, width, height);
	for (int second = 0; second < 4; second++) {
		struct interval *interval = made_interval(scene->stage.history);

		if (!second) {
			made_process(interval, 1, "store --port 7000", "store");
			add_member(interval, 2, "store: reader idle", 0);
			add_member(interval, 3, "store: writer", 0);
			add_member(interval, 4, "store: backup", SECOND / 2);
			made_calls(interval, STEADY_NODE, 4, 10);
			vec_push(&interval->changes, { SERVE, CHANGE_TRACED, 0, false, NULL });
		}
		if (second == 3)
			made_process(interval, 2, "store: reader SELECT", "store");
		interval->live_threads = 3;
		interval->vitals.cpu_ns = 700 * MILLISECOND;
		vec_push(&interval->times, { .node = MAIN_NODE, .thread = 1, .wait_ns = SECOND });
		made_calls(interval, SERVE_NODE, 2, 50);
		vec_push(&interval->times, { .node = MAIN_NODE,
					     .thread = 2,
					     .wait_ns = 800 * MILLISECOND,
					     .runqueue_ns = 30 * MILLISECOND });
		made_calls(interval, SERVE_NODE, 3, 25);
		made_calls(interval, STEADY_NODE, 3, 100);
		add_slow_call(interval, SERVE_NODE, SERVE, 101);
		add_slow_call(interval, STEADY_NODE, STEADY, 102);
		history_add(scene->stage.history, interval);
	}
	ui_history_changed(scene->ui);
	scene_draw(scene);
}

TEST(the_processes_look_as_saved)
{
	static const char *const scripts[][2] = {
		{ "processes", "7" },
		{ "by-process", "bb" },
		{ "one-process", "7j\n" },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(scripts); i++) {
		struct scene scene;

		open_service(&scene, i % 2 ? 200 : 80, i % 2 ? 50 : 24);
		scene_press(&scene, scripts[i / 2][1]);
		compare_with_saved(&scene.canvas, scripts[i / 2][0]);
		scene_close(&scene);
	}
}

TEST(enter_narrows_every_view_to_one_process_and_escape_widens)
{
	struct scene scene;

	open_service(&scene, 120, 30);
	assert_contains(scene.text, "3 processes");
	scene_press(&scene, "7j\n");
	assert_int_equal(ui_current_settings(scene.ui).process, 2);
	for (const char *key = "1w24563"; *key; key++) {
		scene_press_key(&scene, (uint8_t)*key);
		assert_contains(scene.text, "store: reader SELECT 101  1 thread  cpu 20%");
		assert_null(strstr(scene.text, "steady"));
	}
	assert_contains(scene.text, "0:00.00        1.00 s        200 ms");
	scene_press(&scene, "\033");
	assert_contains(scene.text, "steady");
	assert_contains(scene.text, "300 ms");
	scene_close(&scene);
}

TEST(one_key_cycles_through_the_groupings)
{
	static const enum grouping order[] = { BY_PROGRAM, BY_PROCESS, BY_THREAD, ALL_MERGED };
	static const char *const tops[] = { "▾ store\n", "▾ store: writer  102", "▾ worker 3  102",
					    "▾ main" };
	struct scene scene;

	open_service(&scene, 80, 24);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		scene_press(&scene, "b");
		assert_int_equal(ui_current_settings(scene.ui).grouping, order[i]);
		assert_contains(scene.text, tops[i]);
	}
	scene_close(&scene);
}

static const struct {
	int32_t pid;
	int32_t parent;
	uint64_t percent;
	const char *user;
	const char *title;
} machine[] = {
	{ 1, 0, 0, "root", "/sbin/init" },
	{ 210, 1, 0, "root", "sshd: /usr/sbin/sshd" },
	{ 300, 210, 1, "ada", "-bash" },
	{ 400, 1, 2, "postgres", "/usr/bin/postgres -D /srv/data" },
	{ 401, 400, 0, "postgres", "postgres: checkpointer" },
	{ 402, 400, 35, "postgres", "postgres: shop orders [local] UPDATE" },
	{ 500, 1, 30, "redis", "redis-server 127.0.0.1:6379" },
};

/* The machine after some seconds. The process `reused` has given its PID to a new one. */
static void give_census(struct process_picker *picker, uint64_t seconds, int32_t reused)
{
	process_choice_list census = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(machine); i++)
		vec_push(&census, { .pid = machine[i].pid,
				    .parent = machine[i].parent,
				    .started = machine[i].pid == reused ? 99 : 7,
				    .threads = 1,
				    .cpu_ns = machine[i].percent * seconds * SECOND / 100,
				    .name = string_copy("name"),
				    .title = string_copy(machine[i].title),
				    .user = string_copy(machine[i].user) });
	process_picker_give(picker, &census, seconds * SECOND);
}

static struct process_picker *open_picker(void)
{
	struct process_picker *picker = process_picker_create(true);

	give_census(picker, 1, 0);
	give_census(picker, 2, 0);
	return picker;
}

static enum picker_result type(struct process_picker *picker, const char *keys)
{
	enum picker_result result = PICKER_STAYS;

	for (; *keys; keys++)
		result = process_picker_handle(picker, (struct input){ .key = (uint8_t)*keys });
	return result;
}

TEST(the_picker_looks_as_saved)
{
	for (int i = 0; i < 4; i++) {
		struct process_picker *picker = open_picker();
		struct canvas canvas = { .is_utf8 = true };

		type(picker, i / 2 ? "POSTG " : "");
		canvas_resize(&canvas, i % 2 ? 200 : 80, i % 2 ? 50 : 24);
		process_picker_draw(picker, &canvas);
		compare_with_saved(&canvas, i / 2 ? "picker-filtered" : "picker");
		canvas_free(&canvas);
		process_picker_destroy(picker);
	}
}

static void assert_chooses(struct process_picker *picker, const char *keys, size_t count,
			   int32_t last_pid)
{
	assert_int_equal(type(picker, keys), PICKER_HAS_CHOICE);
	assert_int_equal(process_picker_choice(picker)->count, count);
	assert_int_equal(vec_last(process_picker_choice(picker))->pid, last_pid);
}

TEST(enter_takes_the_busiest_or_the_first_match_or_the_marked)
{
	struct process_picker *picker = open_picker();

	assert_chooses(picker, "\n", 1, 402);
	assert_chooses(picker, "postgres\n", 1, 400);
	assert_int_equal(type(picker, "zz\n"), PICKER_STAYS);
	assert_chooses(picker, "\033redis \033bash \033ssh\n", 2, 300);
	assert_chooses(picker, "\033bash \n", 1, 500);
	assert_int_equal(type(picker, "\033\033"), PICKER_IS_CANCELLED);
	process_picker_destroy(picker);
}

TEST(a_choice_stays_the_old_process_when_its_pid_is_reused)
{
	struct process_picker *picker = open_picker();

	type(picker, "redis");
	give_census(picker, 3, 500);
	assert_chooses(picker, "\n", 1, 500);
	assert_int_equal(process_picker_choice(picker)->items->started, 7);
	process_picker_refuse(picker, *process_picker_choice(picker)->items);
	assert_chooses(picker, "\n", 1, 500);
	assert_int_equal(process_picker_choice(picker)->items->started, 99);
	process_picker_destroy(picker);
}

TEST(parents_that_form_a_circle_are_all_listed)
{
	struct process_picker *picker = process_picker_create(false);
	struct canvas canvas = { 0 };
	process_choice_list census = { 0 };

	for (int32_t pid = 1; pid <= 3; pid++)
		vec_push(&census,
			 { .pid = pid, .parent = pid % 3 + 1, .name = string_format("p%d", pid) });
	process_picker_give(picker, &census, SECOND);
	canvas_resize(&canvas, 80, 24);
	process_picker_draw(picker, &canvas);

	char *text = text_of_canvas(&canvas);

	assert_true(strstr(text, "p1") && strstr(text, "p2") && strstr(text, "p3"));
	free(text);
	canvas_free(&canvas);
	process_picker_destroy(picker);
}
