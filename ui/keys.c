/* Keys to actions. The help screen is made from the same table. */
#include "ui/state.h"

#include "model/stack.h"

#define FAR 100000000L

static void move(struct ui *ui, long by)
{
	views[ui->view].move(ui, MOVE_BY, by);
}

static void page(struct ui *ui, long pages)
{
	move(ui, pages * MAX(ui->body.height - 2, 1));
}

static void motion(struct ui *ui, long kind)
{
	views[ui->view].move(ui, (enum motion)kind, 0);
}

static void step_sort(struct ui *ui, long by)
{
	views[ui->view].move(ui, MOVE_SORT, by);
}

/* NULL, with a message, in a view that has no rows of functions. */
static struct browser *need_browser(struct ui *ui)
{
	struct sheet *sheet = ui_sheet(ui);

	if (!sheet)
		ui_show_message(ui, "That key works in the other views; press 1 for the tree.");
	return sheet ? &sheet->browser : NULL;
}

static void set_all(struct ui *ui, long open)
{
	if (need_browser(ui))
		browser_set_all(need_browser(ui), open);
}

static void invert(struct ui *ui, long unused)
{
	struct browser *browser = need_browser(ui);

	(void)unused;
	if (browser)
		sheet_sort(ui_sheet(ui), browser->ordering.field);
}

enum dialog {
	DIALOG_SORT,
	DIALOG_COLUMNS,
	DIALOG_SEARCH,
	DIALOG_FILTER,
	DIALOG_EXPORT,
	DIALOG_HELP
};

static void open_dialog(struct ui *ui, long dialog)
{
	static void (*const openers[])(struct ui *) = {
		[DIALOG_SORT] = menu_open_sort,	      [DIALOG_COLUMNS] = menu_open_columns,
		[DIALOG_SEARCH] = prompt_open_search, [DIALOG_FILTER] = prompt_open_filter,
		[DIALOG_EXPORT] = prompt_open_export, [DIALOG_HELP] = help_open,
	};

	if (dialog >= DIALOG_EXPORT || need_browser(ui))
		openers[dialog](ui);
}

static void search_again(struct ui *ui, long direction)
{
	struct browser *browser = need_browser(ui);

	if (!browser)
		return;

	const struct row *from = direction > 0 ? browser->at_cursor.last : browser->at_cursor.first;

	if (!*ui->search)
		prompt_open_search(ui);
	else if (!browser_search(browser, ui->search, from, (int)direction))
		ui_show_message(ui, "No row matches.");
}

static void zoom(struct ui *ui, long unused)
{
	(void)unused;
	if (ui->view == VIEW_TREE || ui->view == VIEW_CALLERS)
		browser_zoom_in(need_browser(ui));
	else
		ui_show_message(ui, "Only a tree can be zoomed; press 1 for it.");
}

static void back(struct ui *ui, long unused)
{
	struct browser *browser = ui_sheet(ui) ? &ui_sheet(ui)->browser : NULL;

	(void)unused;
	if (ui->shows_details)
		ui->shows_details = false;
	else if (browser && browser->filter)
		browser_set_filter(browser, "");
	else if (browser && browser_zoom_out(browser))
		return;
	else if (ui->is_stepping)
		ui_step_to(ui, UINT64_MAX);
	else
		ui_switch_view(ui, VIEW_TREE);
}

static bool need_target(struct ui *ui)
{
	if (ui->settings.is_replay)
		ui_show_message(ui, "This is a recording, so it cannot be changed.");
	else if (ui->ending)
		ui_show_message(ui, "The process has exited, so these figures are final.");
	return !ui->settings.is_replay && !ui->ending;
}

static void add(struct ui *ui, long unused)
{
	(void)unused;
	if (need_target(ui))
		menu_open_picker(ui);
}

static void set_traced(struct ui *ui, long request)
{
	const struct function_record *function = ui_selected(ui);

	if (!need_target(ui))
		return;
	if (!function ||
	    (function->info.kind != KIND_FUNCTION && function->info.kind != KIND_SPLIT)) {
		ui_show_message(ui, "This row is not a function; move to one that is.");
		return;
	}

	char *text =
		string_format("%s %s", request == REQUEST_TRACE ? "Tracing" : "No longer tracing",
			      function->info.name);

	ui_ask(ui, (enum ui_request_kind)request,
	       function->info.kind == KIND_SPLIT ? function->info.source : function->info.id);
	ui_show_message(ui, text);
	free(text);
}

static void toggle_details(struct ui *ui, long unused)
{
	(void)unused;
	ui->shows_details = !ui->shows_details;
}

static void switch_view(struct ui *ui, long view)
{
	ui_switch_view(ui, (enum view_id)view);
}

static void cycle_view(struct ui *ui, long by)
{
	switch_view(ui, ((long)ui->view + VIEWS + by) % VIEWS);
}

static void toggle_threads(struct ui *ui, long unused)
{
	(void)unused;
	ui->settings.by_thread = !ui->settings.by_thread;
	ui->tree.browser.all_open = false;
	browser_rebuild(&ui->tree.browser);
	ui_change_window(ui);
}

static void cycle_window(struct ui *ui, long unused)
{
	(void)unused;
	if (ui->is_stepping)
		ui_step_to(ui, UINT64_MAX);
	else
		ui->settings.window.kind = (ui->settings.window.kind + 1) % WINDOW_KINDS;
	ui_change_window(ui);
}

static void step(struct ui *ui, long by)
{
	bool is_single = ui->settings.window.kind == WINDOW_INTERVAL;
	uint64_t end = ui_window_end(ui);

	if (end <= ui->history->first || (by > 0 && !ui->settings.window.end))
		ui_show_message(ui, "This is the newest there is; [ steps back.");
	else if (by < 0 && is_single && end <= ui->history->first + 1)
		ui_explain_history(ui, "This is the oldest interval kept");
	else
		ui_step_to(ui, end + (uint64_t)(is_single || by > 0 ? by : 0));
}

static void toggle_pause(struct ui *ui, long unused)
{
	(void)unused;
	if (ui->is_stepping) {
		ui_step_to(ui, UINT64_MAX);
	} else if (ui->is_paused) {
		ui->is_paused = false;
		ui->settings.window.end = 0;
		ui_change_window(ui);
	} else if (need_target(ui) && ui_window_end(ui) > ui->history->first) {
		bool is_shown = ui->shown_wish == ui->wish;

		ui->is_paused = true;
		ui->settings.window.end = ui_window_end(ui);
		ui_change_window(ui);
		if (is_shown) {
			ui->shown_wish = ui->wish;
			ui->is_stale = false;
		}
	}
}

static void reset(struct ui *ui, long unused)
{
	(void)unused;
	if (!need_target(ui))
		return;
	ui_step_to(ui, UINT64_MAX);
	ui_ask(ui, REQUEST_RESET, NO_FUNCTION);
}

static void quit(struct ui *ui, long unused)
{
	(void)unused;
	ui_ask(ui, REQUEST_QUIT, NO_FUNCTION);
}

const struct binding bindings[] = {
	{ { INPUT_UP, 'k' }, "Up Down k j", "move", move, -1 },
	{ { INPUT_DOWN, 'j' }, NULL, NULL, move, 1 },
	{ { INPUT_WHEEL_UP }, NULL, NULL, move, -3 },
	{ { INPUT_WHEEL_DOWN }, NULL, NULL, move, 3 },
	{ { INPUT_PAGE_UP }, "PgUp PgDn", "move a page", page, -1 },
	{ { INPUT_PAGE_DOWN }, NULL, NULL, page, 1 },
	{ { INPUT_HOME }, "Home End", "first and last row", move, -FAR },
	{ { INPUT_END }, NULL, NULL, move, FAR },
	{ { INPUT_RIGHT, '+' }, "Right +", "expand and trace callees", motion, MOVE_INTO },
	{ { INPUT_LEFT, '-' }, "Left -", "collapse", motion, MOVE_OUT },
	{ { INPUT_ENTER }, "Enter", "toggle; so does a click", motion, MOVE_TOGGLE },
	{ { 'E' }, "E C", "expand or collapse all", set_all, true },
	{ { 'C' }, NULL, NULL, set_all, false },
	{ { '<', ',' }, "< >", "sort by the next column", step_sort, -1 },
	{ { '>', '.' }, NULL, NULL, step_sort, 1 },
	{ { 's' }, "s", "sort menu", open_dialog, DIALOG_SORT },
	{ { 'I' }, "I", "invert the order", invert, 0 },
	{ { '/' }, "/", "search, closed rows too", open_dialog, DIALOG_SEARCH },
	{ { 'n' }, "n N", "next and previous match", search_again, 1 },
	{ { 'N' }, NULL, NULL, search_again, -1 },
	{ { '\\' }, "\\", "filter", open_dialog, DIALOG_FILTER },
	{ { 'z' }, "z", "zoom into this subtree", zoom, 0 },
	{ { INPUT_ESCAPE }, "Esc", "back, or cancel", back, 0 },
	{ { 'a' }, "a", "pick a function to trace", add, 0 },
	{ { 't' }, "t", "trace this function", set_traced, REQUEST_TRACE },
	{ { 'x' }, "x", "stop tracing this one", set_traced, REQUEST_UNTRACE },
	{ { 'd' }, "d", "details, and why", toggle_details, 0 },
	{ { '1' }, "1 2 3 4 5", "choose a view", switch_view, VIEW_TREE },
	{ { '2' }, NULL, NULL, switch_view, VIEW_OPERATORS },
	{ { '3' }, NULL, NULL, switch_view, VIEW_HISTORY },
	{ { '4' }, NULL, NULL, switch_view, VIEW_CALLERS },
	{ { '5' }, NULL, NULL, switch_view, VIEW_SLOW },
	{ { INPUT_TAB }, "Tab", "next view", cycle_view, 1 },
	{ { INPUT_BACK_TAB }, NULL, NULL, cycle_view, -1 },
	{ { 'H' }, "H", "threads apart or merged", toggle_threads, 0 },
	{ { 'f' }, "f", "choose columns", open_dialog, DIALOG_COLUMNS },
	{ { 'w' }, "w", "window: 10 s, all, newest", cycle_window, 0 },
	{ { '[' }, "[ ]", "step through the past", step, -1 },
	{ { ']' }, NULL, NULL, step, 1 },
	{ { 'Z', ' ' }, "Z Space", "pause the screen", toggle_pause, 0 },
	{ { 'r' }, "r", "reset all figures", reset, 0 },
	{ { 'e' }, "e", "export to a file", open_dialog, DIALOG_EXPORT },
	{ { '?', 'h', INPUT_F1 }, "? h F1", "this help", open_dialog, DIALOG_HELP },
	{ { 'q', INPUT_F10 }, "q F10", "quit", quit, 0 },
	{ { 0 }, NULL, NULL, NULL, 0 },
};
