#include "scene.h"

#include <stdio.h>

#define MS MILLISECOND
#define LONG_NAME \
	"engine::kernels::Multiply<float, std::allocator<float>, engine::Layout<4, 8> >::run"

static void on_request(void *context, const struct ui_request *request)
{
	struct scene *scene = context;

	if (request->kind != REQUEST_ON_SCREEN)
		vec_push(&scene->requests, *request);
	else
		vec_push(&scene->on_screen, request->function);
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

void scene_play_second(struct scene *scene, uint64_t read_ms)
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

	vec_push(&reader->counters,
		 { 0, { .terms = { { .source = TERM_ARGUMENT } }, .count = 1 } });
	stage_change(stage, "softmax", CHANGE_PARKED, "it is called too often");
	stage_info(stage, "read_weights")->phase = 1;
	stage_info(stage, "forward")->phase = 2;
}

void scene_fill(struct scene *scene, const struct figures_order *order)
{
	struct figures figures = figures_make(scene->stage.history, order);

	ui_give_figures(scene->ui, &figures);
	figures_free(&figures);
}

char *text_of_canvas(const struct canvas *canvas)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (int y = 0; y < canvas->height; y++) {
		char *row = canvas_row_text(canvas, y);

		fprintf(out, "%s\n", row);
		free(row);
	}
	fclose(out);
	return text;
}

void compare_with_saved(const struct canvas *canvas, const char *name)
{
	char *path =
		string_format("tests/screens/%dx%d/%s.txt", canvas->width, canvas->height, name);
	char *text = text_of_canvas(canvas), *saved = memory_zeroed(65536, 1);
	FILE *file = fopen(path, getenv("UPDATE_SCREENS") ? "w+" : "r");

	assert_non_null(file);
	if (getenv("UPDATE_SCREENS"))
		fputs(text, file);
	rewind(file);
	if (!fread(saved, 1, 65535, file) || strcmp(saved, text) != 0)
		fail_msg("the screen differs from %s:\n%s", path, text);
	fclose(file);
	free(saved);
	free(text);
	free(path);
}

void scene_draw(struct scene *scene)
{
	for (struct figures_order order; !scene->is_slow && ui_take_order(scene->ui, &order);)
		scene_fill(scene, &order);
	canvas_resize(&scene->canvas, scene->canvas.width, scene->canvas.height);
	ui_draw(scene->ui, &scene->canvas);
	free(scene->text);
	scene->text = text_of_canvas(&scene->canvas);
}

void scene_press_key(struct scene *scene, uint32_t key)
{
	ui_handle(scene->ui, (struct input){ .key = key });
	scene_draw(scene);
}

void scene_press(struct scene *scene, const char *keys)
{
	for (; *keys; keys++)
		scene_press_key(scene, (uint8_t)*keys);
}

void scene_open_empty(struct scene *scene, int width, int height)
{
	*scene = (struct scene){ .canvas = { .width = width, .height = height, .is_utf8 = true } };
	stage_open(&scene->stage, AGGREGATE_LIMITS, 600);
	scene->ui = ui_create(scene->stage.history,
			      &(struct ui_settings){
				      .ordering.field = fields_find(&(string_list){ 0 }, "total") },
			      on_request, scene);
}

void scene_open(struct scene *scene, int width, int height)
{
	scene_open_empty(scene, width, height);
	cast(scene);
	for (uint64_t second = 0; second < 14; second++)
		scene_play_second(scene, second == 11 ? 60 : 5 + second);
	scene_draw(scene);
}

void scene_close(struct scene *scene)
{
	ui_destroy(scene->ui);
	stage_close(&scene->stage);
	canvas_free(&scene->canvas);
	vec_free(&scene->requests);
	vec_free(&scene->on_screen);
	free(scene->text);
}
