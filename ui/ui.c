/* Owns the parts of the interface, lays out the screen, and routes keys and figures to them. */
#include "ui/ui.h"

#include "ui/keys.h"
#include "ui/state/frame.h"
#include "ui/views/in_sight.h"

#define MIN_WIDTH 40
#define MIN_HEIGHT 8
#define DETAILS_HEIGHT 11
#define SUMMARY_ROW 0
#define TAB_ROW 1
#define PHASES_ROW 2

struct ui {
	struct ui_context context;
	struct views *views;
	struct details *details;
	struct function_picker *picker;
	struct keys *keys;
	enum operator_scope scope;
	struct in_sight in_sight;
	struct dialog *dialog; /* NULL unless one is open */
	/* What the profile on the screen was built for. The user's choices may be ahead. */
	enum grouping shown_grouping;
	uint32_t shown_process;
};

static void load_first_figures(struct ui *ui)
{
	struct figures_order order;

	ui_take_order(ui, &order);

	struct figures figures = figures_make(ui->context.history, &order);

	ui_give_figures(ui, &figures);
	figures_free(&figures);
}

struct ui *ui_create(const struct history *history, const struct ui_settings *settings,
		     ui_server *serve, void *context)
{
	struct ui *ui = NEW(struct ui);

	ui->context = (struct ui_context){
		.history = history,
		.timeline = timeline_create(history, settings->window, settings->grouping,
					    settings->time),
		.status = status_create(),
		.tree = sheet_create(history, settings->unit, SHEET_TREE, settings->ordering),
		.operators = sheet_create(history, settings->unit, SHEET_OPERATORS,
					  ordering_for_operators(settings->ordering)),
		.scope = &ui->scope,
		.unit = settings->unit,
		.is_replay = settings->is_replay,
		.serve = serve,
		.server_context = context,
	};
	ui->views = views_create(&ui->context);
	ui->details = details_create(&ui->context);
	ui->picker = function_picker_create(&ui->context);
	ui->keys = keys_create(
		(struct key_targets){ &ui->context, ui->views, ui->details, ui->picker });
	timeline_set_frames(ui->context.timeline, settings->frames);
	load_first_figures(ui);
	return ui;
}

void ui_destroy(struct ui *ui)
{
	free(ui->dialog);
	in_sight_free(&ui->in_sight);
	keys_destroy(ui->keys);
	function_picker_destroy(ui->picker);
	details_destroy(ui->details);
	views_destroy(ui->views);
	sheet_destroy(ui->context.operators);
	sheet_destroy(ui->context.tree);
	status_destroy(ui->context.status);
	timeline_destroy(ui->context.timeline);
	free(ui);
}

void ui_handle(struct ui *ui, struct input input)
{
	if (!input.key)
		return;
	context_say(&ui->context, "");
	function_picker_forget_pick(ui->picker);
	if (ui->dialog) {
		enum dialog_result result = ui->dialog->handle(ui->dialog, input);

		if (result == DIALOG_STAYS)
			return;
		free(ui->dialog);
		ui->dialog = NULL;
		if (result == DIALOG_CLOSES)
			return;
	}
	if (input.key == INPUT_CLICK)
		views_click(ui->views, input.x, input.y);
	else
		ui->dialog = keys_press(ui->keys, input.key);
}

/* The view, and under it the details if they are open. */
static void draw_middle(struct ui *ui, struct canvas *canvas, struct area area)
{
	struct area details = area;

	details.height = 0;
	if (details_are_open(ui->details) && views_current(ui->views)->draws_sheet)
		details.height = MIN(MAX(DETAILS_HEIGHT, canvas->height / 3), area.height - 2);
	area.height -= details.height;
	details.y += area.height;
	views_draw(ui->views, canvas, area);
	if (details.height > 0)
		details_draw(ui->details, views_browser(ui->views), canvas, details);
}

void ui_draw(struct ui *ui, struct canvas *canvas)
{
	const struct ui_context *context = &ui->context;

	if (canvas->width < MIN_WIDTH || canvas->height < MIN_HEIGHT) {
		canvas_wrap(canvas, (struct area){ 0, 0, canvas->width, canvas->height }, PLAIN,
			    "proftop needs a larger window. q quits.");
		return;
	}
	frame_draw_summary(context, canvas_pen(canvas, SUMMARY_ROW));

	struct pen tabs = canvas_pen(canvas, TAB_ROW);

	tabs.end = frame_draw_window(context, tabs, ui_is_waiting(ui));
	views_draw_tabs(ui->views, tabs);

	int top = PHASES_ROW + frame_draw_phases(context, canvas, PHASES_ROW);
	int bottom = canvas->height - frame_draw_bottom(context, canvas, views_browser(ui->views),
							views_current(ui->views)->hints);

	draw_middle(ui, canvas, (struct area){ 0, top, canvas->width, bottom - top });
	in_sight_update(&ui->in_sight, context, ui->views);
	if (ui->dialog)
		ui->dialog->draw(ui->dialog, canvas);
}

static struct ordering ordering_of(const struct sheet *sheet)
{
	return browser_rows(sheet_browser(sheet))->ordering;
}

struct ui_settings ui_current_settings(const struct ui *ui)
{
	const struct ui_context *context = &ui->context;
	bool shows_operators = views_current(ui->views)->draws_sheet &&
			       views_sheet(ui->views) == context->operators;
	struct ui_settings settings = {
		.window = timeline_window(context->timeline),
		.ordering = ordering_of(shows_operators ? context->operators : context->tree),
		.unit = context->unit,
		.grouping = timeline_grouping(context->timeline),
		.time = timeline_sizing(context->timeline),
		.frames = timeline_frames(context->timeline),
		.process = timeline_process(context->timeline),
		.is_replay = context->is_replay,
	};

	/*
	 * The history may be ahead of the screen, so the window gets a fixed end. The whole run
	 * does not: with a fixed end it would lose the intervals that are no longer kept.
	 */
	if (settings.window.kind != WINDOW_ALL)
		settings.window.end = timeline_end(context->timeline);
	return settings;
}

const struct views *ui_views(const struct ui *ui)
{
	return ui->views;
}

bool ui_history_changed(struct ui *ui)
{
	return timeline_history_changed(ui->context.timeline);
}

bool ui_take_order(struct ui *ui, struct figures_order *order)
{
	if (!timeline_take_order(ui->context.timeline, views_lack_figures(ui->views), order))
		return false;
	order->operators = ordering_of(ui->context.operators);
	views_add_to_order(ui->views, order);
	return true;
}

static void show_new_profile(struct ui *ui)
{
	struct profile *profile = timeline_profile(ui->context.timeline);
	struct browser *tree = sheet_browser(ui->context.tree);

	/* Another grouping gives every row a new key, and another process has other busy paths. */
	if (ui->shown_grouping != profile->grouping ||
	    ui->shown_process != profile->processes.only.number)
		browser_start_over_unless_all_open(tree);
	ui->shown_grouping = profile->grouping;
	ui->shown_process = profile->processes.only.number;
	browser_show(tree, profile, &profile->tree);
	context_show_operators(&ui->context);
	function_picker_go_to_pick(ui->picker);
}

void ui_give_figures(struct ui *ui, struct figures *figures)
{
	bool was_waiting = ui_is_waiting(ui), has_profile = figures->profile != NULL;

	if (!timeline_give_figures(ui->context.timeline, figures))
		return;
	if (has_profile)
		show_new_profile(ui);
	views_give_figures(ui->views, figures);
	if (was_waiting && ui->dialog && ui->dialog->figures_came)
		ui->dialog->figures_came(ui->dialog);
}

bool ui_is_waiting(const struct ui *ui)
{
	return timeline_is_waiting(ui->context.timeline) || views_lack_figures(ui->views);
}

void ui_show_message(struct ui *ui, const char *text)
{
	status_set(ui->context.status, STATUS_MESSAGE, text);
}

void ui_show_progress(struct ui *ui, const char *text)
{
	status_set(ui->context.status, STATUS_PROGRESS, text);
}

void ui_set_ended(struct ui *ui, const char *how)
{
	status_set(ui->context.status, STATUS_ENDING, how);
}

void ui_give_source_text(struct ui *ui, const char *path, uint32_t line, const char *text)
{
	details_give_source_text(ui->details, path, line, text);
}

bool ui_wants_sources(const struct ui *ui)
{
	return details_are_open(ui->details) ||
	       (timeline_frames(ui->context.timeline) & FRAMES_INLINE);
}

/* Lines are looked up as they are drawn, but inlined functions need a new tree. */
void ui_sources_came(struct ui *ui)
{
	struct timeline *timeline = ui->context.timeline;

	if ((timeline_frames(timeline) & FRAMES_INLINE) && !timeline_history_changed(timeline))
		timeline_set_frames(timeline, timeline_frames(timeline));
}

void ui_give_choices(struct ui *ui, choice_list *choices)
{
	function_picker_give_choices(ui->picker, choices);
}
