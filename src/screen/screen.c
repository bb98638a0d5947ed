#include "screen/screen.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/mailbox.h"
#include "base/system/console.h"
#include "ui/terminal/terminal.h"

/* How long a key waits for the figures that it asks for, before the screen goes on without. */
#define PATIENCE (8 * MILLISECOND)

struct screen {
	struct history *history;
	struct history_thread *history_thread;
	struct report_options report; /* as the run began */
	struct ui *ui;
	struct terminal *terminal;
	struct canvas canvas;
	bool needs_drawing;
	bool is_replay;
	bool is_finding_sources;
	bool has_found_all_sources; /* at the last try, so that new ones will not take long */
	string_list failures; /* to repeat once it has closed, in case a key cleared them unseen */
	ui_server *serve;
	void *context;
};

/* What is exported is what is on the screen: its window, order, trees and kind of time. */
static void export(struct screen *screen, const char *path)
{
	const struct ui_settings settings = ui_current_settings(screen->ui);
	struct report_options options = screen->report;

	options.window = settings.window;
	options.ordering = settings.ordering;
	options.grouping = settings.grouping;
	options.process = settings.process;
	options.time = settings.time;
	options.frames = settings.frames;
	history_thread_post_export(screen->history_thread, path, &options);
	ui_show_progress(screen->ui, "Writing the export; the figures wait for it...");
}

static void on_request(void *context, const struct ui_request *request)
{
	struct screen *screen = context;

	if (request->kind == REQUEST_EXPORT)
		export(screen, request->path);
	else if (request->kind == REQUEST_SOURCE_TEXT)
		history_thread_post_source_text(screen->history_thread,
						screen->is_replay ? 0 : screen->history->run.pid,
						request->path, request->line);
	else if (request->kind == REQUEST_RESET)
		history_thread_post_reset(screen->history_thread);
	else
		screen->serve(screen->context, request);
}

int screen_check_terminal(struct error *error)
{
	return terminal_check(error);
}

struct screen *screen_open(struct history *history, const struct report_options *options,
			   bool is_replay, ui_server *serve, void *context)
{
	struct screen *screen = NEW(struct screen);

	*screen = (struct screen){ .history = history,
				   .report = *options,
				   .terminal = terminal_open(),
				   .needs_drawing = true,
				   .is_replay = is_replay,
				   .serve = serve,
				   .context = context };

	const struct ui_settings settings = { .window.kind = is_replay ? WINDOW_ALL : WINDOW_RECENT,
					      .is_replay = is_replay,
					      .ordering = options->ordering,
					      .unit = options->unit,
					      .time = options->time,
					      .frames = options->frames,
					      .grouping = options->grouping };

	screen->ui = ui_create(history, &settings, on_request, screen);
	screen->history_thread = history_thread_start(history);
	return screen;
}

static void finish_answer(struct screen *screen, struct answer *answer)
{
	if (answer->kind == ANSWER_FAILED)
		vec_push(&screen->failures, string_copy(answer->text));
	free(answer->text);
	free(answer->path);
	free(answer);
}

void screen_close(struct screen *screen)
{
	if (!screen)
		return;
	terminal_close(screen->terminal);
	history_thread_stop(screen->history_thread);
	for (struct answer *answer;
	     (answer = mailbox_take(history_thread_answers(screen->history_thread)));) {
		figures_free(&answer->figures);
		finish_answer(screen, answer);
	}
	vec_each(failure, &screen->failures)
		console_say("%s", *failure);
	string_list_free(&screen->failures);
	history_thread_destroy(screen->history_thread);
	ui_destroy(screen->ui);
	canvas_free(&screen->canvas);
	free(screen);
}

struct ui *screen_ui(struct screen *screen)
{
	screen->needs_drawing = true;
	return screen->ui;
}

void screen_change_history(struct screen *screen, history_change *change, void *context, void *item)
{
	history_thread_post_change(screen->history_thread, change, context, item);
}

static void ask_for_sources(struct screen *screen)
{
	size_t waiting = screen->history->sources.waiting;

	if (!waiting || screen->is_finding_sources || !ui_wants_sources(screen->ui))
		return;
	screen->is_finding_sources = true;
	history_thread_post_sources(screen->history_thread, screen->report.sources);
	if (screen->has_found_all_sources)
		return;

	char *text = string_format("Reading debug information: %zu places to go...", waiting);

	ui_show_progress(screen_ui(screen), text);
	free(text);
}

static void on_sources(struct screen *screen)
{
	if (!screen->has_found_all_sources)
		ui_show_progress(screen->ui, "");
	screen->is_finding_sources = false;
	screen->has_found_all_sources = !screen->history->sources.waiting;
	ui_sources_came(screen_ui(screen));
}

static void on_answer(struct screen *screen, struct answer *answer)
{
	if (answer->kind == ANSWER_FIGURES) {
		ui_give_figures(screen_ui(screen), &answer->figures);
		history_thread_post_discard(screen->history_thread, &answer->figures);
	} else if (answer->kind == ANSWER_SOURCES) {
		on_sources(screen);
	} else if (answer->kind == ANSWER_SOURCE_TEXT) {
		ui_give_source_text(screen_ui(screen), answer->path, answer->line, answer->text);
	} else if (answer->kind != ANSWER_CHANGED) {
		ui_show_progress(screen->ui, "");
		ui_show_message(screen_ui(screen), answer->text);
	} else if (!ui_history_changed(screen->ui)) {
		screen->needs_drawing = true;
	}
	finish_answer(screen, answer);
}

static void take_answers(struct screen *screen)
{
	struct figures_order order;

	history_lock(screen->history);
	for (struct answer *answer;
	     (answer = mailbox_take(history_thread_answers(screen->history_thread)));)
		on_answer(screen, answer);
	if (ui_take_order(screen->ui, &order))
		history_thread_post_order(screen->history_thread, &order);
	history_unlock(screen->history);
}

static void on_key(struct screen *screen, struct input input)
{
	bool was_waiting = ui_is_waiting(screen->ui);
	uint64_t deadline = clock_now() + PATIENCE;

	history_lock(screen->history);
	ui_handle(screen_ui(screen), input);
	history_unlock(screen->history);
	take_answers(screen);
	while (!was_waiting && ui_is_waiting(screen->ui) && clock_now() < deadline) {
		mailbox_wait(history_thread_answers(screen->history_thread), -1,
			     saturating_sub(deadline, clock_now()));
		take_answers(screen);
	}
}

static void draw(struct screen *screen)
{
	terminal_fit(screen->terminal, &screen->canvas);
	history_lock(screen->history);
	ui_draw(screen->ui, &screen->canvas);
	history_unlock(screen->history);
	terminal_show(screen->terminal, &screen->canvas);
	screen->needs_drawing = false;
}

void screen_wait(struct screen *screen, struct pollfd *others, size_t count)
{
	struct pollfd fds[2 + SCREEN_MAX_OTHERS] = {
		{ .fd = STDIN_FILENO, .events = POLLIN },
		{ .fd = history_thread_answers(screen->history_thread)->fd, .events = POLLIN },
	};

	ask_for_sources(screen);
	if (screen->needs_drawing)
		draw(screen);
	for (size_t i = 0; i < count; i++)
		fds[2 + i] = others[i];
	poll(fds, 2 + count, -1);
	for (size_t i = 0; i < count; i++)
		others[i] = fds[2 + i];
	if (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
		screen->serve(screen->context, &(struct ui_request){ .kind = REQUEST_QUIT });
	else if (fds[0].revents)
		for (struct input input; terminal_read(screen->terminal, &input);)
			on_key(screen, input);
	take_answers(screen);
}

void screen_resize(struct screen *screen)
{
	terminal_resize(screen->terminal);
	screen->needs_drawing = true;
}

void screen_suspend(struct screen *screen)
{
	terminal_suspend(screen->terminal);
}
