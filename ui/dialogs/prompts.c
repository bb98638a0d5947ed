#include "ui/dialogs/prompts.h"

#include <stdio.h>

struct prompt {
	struct dialog dialog;
	const char *label;
	struct text_field field;
	void (*changed)(struct prompt *prompt); /* may be NULL */
	void (*finished)(struct prompt *prompt, bool accepted);
	/* What changed() and finished() work on. */
	const struct ui_context *context;
	struct browser *browser;
	struct text_field *accepted_search;
};

static void draw(struct dialog *dialog, struct canvas *canvas)
{
	const struct prompt *prompt = (struct prompt *)dialog;
	struct pen pen = canvas_pen(canvas, canvas->height - 1);

	canvas_clear(canvas, (struct area){ 0, pen.y, canvas->width, 1 }, PLAIN);
	text_field_draw(&prompt->field, &pen, prompt->label);
	if (pen.x + 30 < pen.end)
		pen_put_right(&pen, FAINT, pen.end - pen.x, "Enter accepts, Esc cancels");
}

static enum dialog_result handle(struct dialog *dialog, struct input input)
{
	struct prompt *prompt = (struct prompt *)dialog;

	if (text_field_edit(&prompt->field, input.key)) {
		if (prompt->changed)
			prompt->changed(prompt);
	} else if (input.key == INPUT_ENTER || input.key == INPUT_ESCAPE) {
		prompt->finished(prompt, input.key == INPUT_ENTER);
		return DIALOG_CLOSES;
	} else if (prompt->changed && !input_is_character(input.key)) {
		/* Moving away from a search or a filter keeps it. */
		prompt->finished(prompt, true);
		return DIALOG_CLOSES_AND_PASSES_KEY;
	}
	return DIALOG_STAYS;
}

static struct dialog *open_prompt(struct prompt prompt)
{
	prompt.dialog.draw = draw;
	prompt.dialog.handle = handle;
	return memory_copy(&prompt, sizeof(prompt));
}

static void search_changed(struct prompt *prompt)
{
	if (!browser_try_search(prompt->browser, prompt->field.text) && *prompt->field.text)
		context_say(prompt->context,
			    "No row matches. If the function is not traced yet, a adds it.");
}

static void search_in_new_figures(struct dialog *dialog)
{
	struct prompt *prompt = (struct prompt *)dialog;

	context_say(prompt->context, "");
	search_changed(prompt);
}

static void search_finished(struct prompt *prompt, bool accepted)
{
	if (accepted)
		*prompt->accepted_search = prompt->field;
	else
		browser_try_search(prompt->browser, "");
}

struct dialog *prompt_for_search(const struct ui_context *context, struct browser *browser,
				 struct text_field *accepted)
{
	browser_begin_search(browser);
	return open_prompt((struct prompt){ .dialog.figures_came = search_in_new_figures,
					    .label = "Search",
					    .changed = search_changed,
					    .finished = search_finished,
					    .context = context,
					    .browser = browser,
					    .accepted_search = accepted });
}

static void filter_changed(struct prompt *prompt)
{
	browser_set_filter(prompt->browser, prompt->field.text);
}

static void filter_finished(struct prompt *prompt, bool accepted)
{
	if (!accepted)
		browser_set_filter(prompt->browser, "");
}

struct dialog *prompt_for_filter(struct browser *browser)
{
	struct prompt prompt = { .label = "Filter",
				 .changed = filter_changed,
				 .finished = filter_finished,
				 .browser = browser };
	const char *filter = browser_filter(browser);

	snprintf(prompt.field.text, sizeof(prompt.field.text), "%s", filter ? filter : "");
	return open_prompt(prompt);
}

static void export_finished(struct prompt *prompt, bool accepted)
{
	const struct ui_request request = { .kind = REQUEST_EXPORT, .path = prompt->field.text };

	if (accepted && *request.path)
		prompt->context->serve(prompt->context->server_context, &request);
}

struct dialog *prompt_for_export(const struct ui_context *context)
{
	struct prompt prompt = { .label = "Export to",
				 .finished = export_finished,
				 .context = context };

	snprintf(prompt.field.text, sizeof(prompt.field.text), "proftop-%d.json",
		 context->history->run.pid);
	context_say(context,
		    "The ending picks the format: .txt .json .csv .folded .svg .pprof .trace");
	return open_prompt(prompt);
}
