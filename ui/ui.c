#include "ui/state.h"

#include "base/text.h"

#define MIN_WIDTH 40
#define MIN_HEIGHT 8
#define DETAILS_HEIGHT 11

const struct view views[VIEWS] = {
	[VIEW_TREE] = { "Tree", sheet_draw, sheet_move, sheet_click,
			"? Help  / Search  <> Sort  a Add  d Details  w Window  Z Pause  r Reset" },
	[VIEW_OPERATORS] = { "Operators", sheet_draw, sheet_move, sheet_click,
			     "? Help  Enter Callers  <> Sort  a Add  d Details  f Columns  w "
			     "Window" },
	[VIEW_HISTORY] = { "History", history_view_draw, history_view_move, history_view_click,
			   "? Help  Left/Right Operator  <> Measure  Enter Tree then  Z Pause" },
	[VIEW_CALLERS] = { "Callers", sheet_draw, sheet_move, sheet_click,
			   "? Help  / Search  <> Sort  E Expand all  d Details  w Window  Z "
			   "Pause" },
	[VIEW_SLOW] = { "Slow calls", slow_view_draw, slow_view_move, slow_view_click,
			"? Help  Enter Show in tree  w Window  Z Pause  r Reset" },
};

struct ui *ui_create(const struct history *history, const struct ui_settings *settings,
		     ui_server *serve, void *context)
{
	struct ui *ui = NEW(struct ui);

	*ui = (struct ui){ .history = history,
			   .settings = *settings,
			   .serve = serve,
			   .context = context,
			   .is_stale = true };
	sheet_init(&ui->tree, ui, IN_TREE, settings->ordering);
	sheet_init(&ui->callers, ui, IN_TREE, settings->ordering);
	sheet_init(&ui->operators, ui, IN_OPERATORS, ordering_for_operators(settings->ordering));
	table_link(&ui->no_callers);

	struct figures_order order;

	ui_take_order(ui, &order);

	struct figures figures = figures_make(history, &order);

	ui_give_figures(ui, &figures);
	figures_free(&figures);
	return ui;
}

void ui_destroy(struct ui *ui)
{
	sheet_free(&ui->tree);
	sheet_free(&ui->operators);
	sheet_free(&ui->callers);
	table_free(&ui->callers_table);
	table_free(&ui->no_callers);
	profile_destroy(ui->profile);
	choice_list_free(&ui->choices);
	vec_free(&ui->picks);
	map_free(&ui->openness_before_search);
	map_free_values(&ui->source_lines);
	free(ui->message);
	free(ui->progress);
	free(ui->ending);
	free(ui);
}

void ui_ask(struct ui *ui, enum ui_request_kind kind, uint32_t function)
{
	ui->serve(ui->context, &(struct ui_request){ .kind = kind, .function = function });
}

struct sheet *ui_sheet(struct ui *ui)
{
	struct sheet *const sheets[VIEWS] = { [VIEW_TREE] = &ui->tree,
					      [VIEW_OPERATORS] = &ui->operators,
					      [VIEW_HISTORY] = &ui->operators,
					      [VIEW_CALLERS] = &ui->callers };

	return sheets[ui->view];
}

const struct function_record *ui_selected(struct ui *ui)
{
	const struct sheet *sheet = ui_sheet(ui);
	const struct line *line = sheet ? browser_line(&sheet->browser) : NULL;
	const slow_list *slowest = &ui->profile->slowest;

	if (!sheet && ui->slow_cursor < slowest->count)
		return catalog_function(&ui->history->catalog,
					slowest->items[ui->slow_cursor].function);
	return line ? line->last->function : NULL;
}

/* The function at the cursor goes along to the views that are about one function. */
void ui_switch_view(struct ui *ui, enum view_id view)
{
	const struct function_record *selected = ui->view == VIEW_CALLERS ? NULL : ui_selected(ui);
	const struct sheet *from = ui_sheet(ui);
	const struct row *row =
		selected ? table_find(&ui->profile->operators, selected->info.id) : NULL;

	if (row && view == VIEW_HISTORY && from && from->browser.cursor_key)
		browser_reveal(&ui->operators.browser, row);
	ui->view = view;
	history_view_catch_up(ui);
	if (view != VIEW_CALLERS)
		return;
	if (selected && selected->info.id != ui->callers_of) {
		ui->callers_of = selected->info.id;
		browser_start_over(&ui->callers.browser);
	}
	ui_show_callers(ui);
}

void ui_step_to(struct ui *ui, uint64_t end)
{
	if (!ui->is_stepping)
		ui->window_before_stepping = ui->settings.window.kind;
	ui->is_stepping = end <= history_end(ui->history);
	ui->is_paused = false;
	ui_change_window(ui);
	if (ui->is_stepping)
		ui->settings.window =
			(struct window){ WINDOW_INTERVAL, MAX(end, ui->history->first + 1) };
	else
		ui->settings.window = (struct window){ ui->window_before_stepping, 0 };
}

void ui_explain_history(struct ui *ui, const char *problem)
{
	char *text = string_format("%s; %s.", problem, history_remedy(ui->history));

	ui_show_message(ui, text);
	free(text);
}

struct short_text ui_duration(const struct ui *ui, uint64_t ns)
{
	return units_duration_in(
		ns, (struct time_format){ ui->settings.unit, ui->history->run.cpu_hz });
}

size_t ui_scroll(size_t top, size_t cursor, size_t count, int height)
{
	size_t rows = (size_t)MAX(height, 1);

	top = MIN(top, saturating_sub(count, rows));
	return MAX(MIN(top, cursor), saturating_sub(cursor + 1, rows));
}

static void click(struct ui *ui, int x, int y)
{
	if (y >= ui->body.y && y < ui->body.y + ui->body.height)
		views[ui->view].click(ui, x, y - ui->body.y);
	for (int view = 0; y == 1 && view < VIEWS; view++) {
		if (x < ui->tab_ends[view]) {
			ui_switch_view(ui, (enum view_id)view);
			return;
		}
	}
}

static void set_text(char **field, const char *text)
{
	free(*field);
	*field = *text ? text_clean(text) : NULL;
}

void ui_handle(struct ui *ui, struct input input)
{
	if (!input.key)
		return;
	set_text(&ui->message, "");
	ui->awaited = 0;
	if (ui->overlay) {
		ui->overlay->handle(ui, input);
		return;
	}
	if (input.key == INPUT_CLICK)
		click(ui, input.x, input.y);
	for (const struct binding *binding = bindings; binding->act; binding++)
		for (size_t i = 0; i < ARRAY_SIZE(binding->keys); i++)
			if (binding->keys[i] == input.key)
				binding->act(ui, binding->argument);
}

void ui_draw(struct ui *ui, struct canvas *canvas)
{
	if (canvas->width < MIN_WIDTH || canvas->height < MIN_HEIGHT) {
		canvas_wrap(canvas, (struct area){ 0, 0, canvas->width, canvas->height }, PLAIN,
			    "proftop needs a larger window. q quits.");
		return;
	}
	frame_draw_top(ui, canvas);

	int top = 2 + frame_draw_phases(ui, canvas, 2),
	    bottom = canvas->height - frame_draw_bottom(ui, canvas);
	bool has_details = ui->shows_details && ui_sheet(ui) && ui->view != VIEW_HISTORY;
	int details =
		has_details ? MIN(MAX(DETAILS_HEIGHT, canvas->height / 3), bottom - top - 2) : 0;

	ui->body = (struct area){ 0, top, canvas->width, bottom - top - details };
	views[ui->view].draw(ui, canvas, ui->body);
	if (details > 0)
		details_draw(ui, canvas,
			     (struct area){ 0, bottom - details, canvas->width, details });
	if (ui->overlay)
		ui->overlay->draw(ui, canvas);
}

struct ui_settings ui_current_settings(const struct ui *ui)
{
	struct ui_settings settings = ui->settings;

	/* The history may be ahead. Only all of it has figures older than the intervals kept. */
	if (settings.window.kind != WINDOW_ALL)
		settings.window.end = ui_window_end(ui);
	settings.ordering =
		(ui->view == VIEW_OPERATORS ? &ui->operators : &ui->tree)->browser.ordering;
	return settings;
}

void ui_show_message(struct ui *ui, const char *text)
{
	set_text(&ui->message, text);
}

void ui_show_progress(struct ui *ui, const char *text)
{
	set_text(&ui->progress, text);
}

void ui_set_ended(struct ui *ui, const char *how)
{
	set_text(&ui->ending, how);
}

void ui_give_source_line(struct ui *ui, uint32_t function, const char *text)
{
	free(map_get_pointer(&ui->source_lines, function));
	map_put_pointer(&ui->source_lines, function, string_copy(text));
}

void ui_give_choices(struct ui *ui, choice_list *choices)
{
	choice_list_free(&ui->choices);
	ui->choices = *choices;
	ui->has_choices = true;
	*choices = (choice_list){ 0 };
	menu_update_picks(ui);
}
