/* One line of typing, at the bottom: search, filter and export. */
#include "ui/state.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

bool prompt_edit(struct prompt *prompt, uint32_t key)
{
	size_t length = strlen(prompt->text);

	if (key == INPUT_BACKSPACE) {
		while (length && (prompt->text[--length] & 0xc0) == 0x80)
			continue;
	} else if (key == INPUT_CONTROL('U') || key == INPUT_CONTROL('W')) {
		length = 0;
	} else if (key >= ' ' && key < INPUT_UP && length + 5 < sizeof(prompt->text)) {
		length += text_encode(key, prompt->text + length);
	} else {
		return false;
	}
	prompt->text[length] = '\0';
	return true;
}

static void draw(struct ui *ui, struct canvas *canvas)
{
	struct pen pen = canvas_pen(canvas, canvas->height - 1);

	canvas_clear(canvas, (struct area){ 0, pen.y, canvas->width, 1 }, PLAIN);
	pen_print(&pen, STRONG, "%s: ", ui->prompt.label);
	pen_put_fitted(&pen, PLAIN, pen.end - pen.x - 1, ui->prompt.text);
	pen_put(&pen, SELECTED, " ");
	if (pen.x + 30 < pen.end)
		pen_put_right(&pen, FAINT, pen.end - pen.x, "Enter accepts, Esc cancels");
}

static void handle(struct ui *ui, struct input input)
{
	struct prompt *prompt = &ui->prompt;

	if (prompt_edit(prompt, input.key)) {
		if (prompt->changed)
			prompt->changed(ui);
	} else if (input.key == INPUT_ENTER || input.key == INPUT_ESCAPE) {
		ui->overlay = NULL;
		prompt->finished(ui, input.key == INPUT_ENTER);
	} else if (prompt->changed && input.key >= INPUT_UP) {
		/* Moving away from a search or a filter keeps it. */
		ui->overlay = NULL;
		prompt->finished(ui, true);
		ui_handle(ui, input);
	}
}

static const struct overlay overlay = { draw, handle };

static void open_prompt(struct ui *ui, struct prompt prompt, const char *text)
{
	ui->prompt = prompt;
	snprintf(ui->prompt.text, sizeof(ui->prompt.text), "%s", text);
	ui->overlay = &overlay;
}

/* Each letter starts afresh, so that what a shorter text opened on its way does not stay open. */
static void undo_search(struct ui *ui)
{
	struct browser *browser = &ui_sheet(ui)->browser;

	map_clear(&browser->openness);
	map_each(entry, &ui->openness_before_search)
		map_put(&browser->openness, entry->key, entry->value);
	browser->cursor_key = ui->key_before_search;
}

static void search_changed(struct ui *ui)
{
	struct browser *browser = &ui_sheet(ui)->browser;
	const char *text = ui->prompt.text;

	undo_search(ui);
	if (*text && browser_search(browser, text, table_find(browser->table, ui->search_from), 0))
		return;
	browser_rebuild(browser);
	if (*text)
		ui_show_message(ui,
				"No row matches. If the function is not traced yet, a adds it.");
}

void prompt_repeat(struct ui *ui)
{
	if (ui->overlay != &overlay || ui->prompt.changed != search_changed)
		return;
	ui_show_message(ui, "");
	search_changed(ui);
}

static void search_finished(struct ui *ui, bool accepted)
{
	if (accepted) {
		memcpy(ui->search, ui->prompt.text, sizeof(ui->search));
	} else {
		undo_search(ui);
		browser_rebuild(&ui_sheet(ui)->browser);
	}
}

void prompt_open_search(struct ui *ui)
{
	struct browser *browser = &ui_sheet(ui)->browser;

	browser_move(browser, 0);
	ui->key_before_search = browser->cursor_key;
	ui->search_from = browser_line(browser) ? browser_line(browser)->first->key : 0;
	map_clear(&ui->openness_before_search);
	map_each(entry, &browser->openness)
		map_put(&ui->openness_before_search, entry->key, entry->value);
	open_prompt(ui,
		    (struct prompt){ .label = "Search",
				     .changed = search_changed,
				     .finished = search_finished },
		    "");
}

static void filter_changed(struct ui *ui)
{
	browser_set_filter(&ui_sheet(ui)->browser, ui->prompt.text);
}

static void filter_finished(struct ui *ui, bool accepted)
{
	if (!accepted)
		browser_set_filter(&ui_sheet(ui)->browser, "");
}

void prompt_open_filter(struct ui *ui)
{
	const char *filter = ui_sheet(ui)->browser.filter;

	open_prompt(ui,
		    (struct prompt){ .label = "Filter",
				     .changed = filter_changed,
				     .finished = filter_finished },
		    filter ? filter : "");
}

static void export_finished(struct ui *ui, bool accepted)
{
	if (accepted && *ui->prompt.text)
		ui->serve(ui->context,
			  &(struct ui_request){ .kind = REQUEST_EXPORT, .path = ui->prompt.text });
}

void prompt_open_export(struct ui *ui)
{
	char name[64];

	snprintf(name, sizeof(name), "proftop-%d.json", ui->history->run.pid);
	open_prompt(ui, (struct prompt){ .label = "Export to", .finished = export_finished }, name);
	ui_show_message(ui,
			"The ending picks the format: .txt .json .csv .folded .svg .pprof .trace");
}
