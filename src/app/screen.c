#include "app/screen.h"

#include "ui/terminal.h"

struct screen {
	struct history *history;
	struct ui *ui;
	struct terminal *terminal;
	struct canvas canvas;
	ui_server *serve;
	void *context;
};

/* What is exported is what is on the screen: its window, order and threads. */
static void export(struct screen *screen, const char *path)
{
	const struct ui_settings settings = ui_current_settings(screen->ui);
	const struct report_options options = { settings.window, settings.ordering, settings.unit,
						settings.by_thread };
	const struct format *format = format_of_path(path);
	struct output output;
	struct error error;

	if (output_open_report(&output, path, &error) == 0) {
		report_write(format, screen->history, &options, output.stream);
		if (output_commit(&output, &error) == 0)
			error_format(&error, "Wrote %s as %s", path, format->name);
	}
	ui_show_message(screen->ui, error.message);
}

static void on_request(void *context, const struct ui_request *request)
{
	struct screen *screen = context;

	if (request->kind == REQUEST_EXPORT) {
		export(screen, request->path);
	} else if (request->kind == REQUEST_RESET) {
		history_reset(screen->history);
		ui_history_changed(screen->ui);
	} else {
		screen->serve(screen->context, request);
	}
}

int screen_check_terminal(struct error *error)
{
	return terminal_check(error);
}

struct screen *screen_open(struct history *history, const struct report_options *options,
			   bool is_replay, ui_server *serve, void *context)
{
	struct screen *screen = NEW(struct screen);

	*screen = (struct screen){
		.history = history, .terminal = terminal_open(), .serve = serve, .context = context
	};

	const struct ui_settings settings = { .window.kind = is_replay ? WINDOW_ALL : WINDOW_RECENT,
					      .is_replay = is_replay,
					      .ordering = options->ordering,
					      .unit = options->unit,
					      .by_thread = options->by_thread };

	screen->ui = ui_create(history, &settings, on_request, screen);
	return screen;
}

void screen_close(struct screen *screen)
{
	if (!screen)
		return;
	terminal_close(screen->terminal);
	ui_destroy(screen->ui);
	canvas_free(&screen->canvas);
	free(screen);
}

struct ui *screen_ui(struct screen *screen)
{
	return screen->ui;
}

void screen_draw(struct screen *screen)
{
	terminal_fit(screen->terminal, &screen->canvas);
	ui_draw(screen->ui, &screen->canvas);
	terminal_show(screen->terminal, &screen->canvas);
}

void screen_read_keys(struct screen *screen, bool hung_up)
{
	if (hung_up) {
		screen->serve(screen->context, &(struct ui_request){ .kind = REQUEST_QUIT });
		return;
	}
	for (struct input input; terminal_read(screen->terminal, &input);)
		ui_handle(screen->ui, input);
}

void screen_resize(struct screen *screen)
{
	terminal_resize(screen->terminal);
}

void screen_suspend(struct screen *screen)
{
	terminal_suspend(screen->terminal);
}
