/* The call tree. Opening a row asks for its callees to be traced. */
#include "ui/views/view.h"

struct tree_view {
	const struct ui_context *context;
};

static void init(void *state, const struct ui_context *context)
{
	struct tree_view *view = state;

	view->context = context;
}

static struct sheet *sheet(void *state)
{
	const struct tree_view *view = state;

	return view->context->tree;
}

/* A function that the user named and that has no row in the tree gets a line that says why. */
static int draw_absent(const struct profile *profile, struct canvas *canvas, struct area area)
{
	size_t count = profile->probes.absent_functions;

	if (!count || area.height < 8)
		return 0;

	struct row row = profile_named_row(profile, profile->probes.first_absent);
	char *why = row_explain(&row, profile),
	     *first = string_format("%s: %s", row_name(&row), why);
	char *text = count > 1 ? string_format("%s (And %zu more: see view 2.)", first, count - 1)
			       : string_copy(first);
	int rows = canvas_measure(canvas, text) > area.width ? 2 : 1;

	canvas_wrap(canvas, (struct area){ 0, area.y + area.height - rows, area.width, rows },
		    FAINT, text);
	free(text);
	free(first);
	free(why);
	return rows;
}

static void draw(void *state, struct canvas *canvas, struct area area)
{
	const struct tree_view *view = state;

	area.height -= draw_absent(context_profile(view->context), canvas, area);
	sheet_draw(sheet(state), canvas, area);
	if (!timeline_is_waiting(view->context->timeline))
		sheet_explain_if_empty(sheet(state), canvas, area,
				       "No thread has run or waited in this window.");
}

/* Both what the selected function's code calls, and what samples have found below it. */
static void ask_for_callees(const struct tree_view *view)
{
	const struct ui_context *context = view->context;
	const struct table *table = &context_profile(context)->tree;
	const struct row *row = browser_line(sheet_browser(context->tree))->last;

	if (row->kind == KIND_FUNCTION)
		context_ask(context, REQUEST_CALLEES, row->function->info.id);
	else if (row->kind == KIND_SPLIT)
		context_ask(context, REQUEST_CALLEES, row->function->info.source);
	for (uint32_t i = 0; i < row->child_count; i++) {
		const struct row *child = &table->rows.items[table->children[row->first_child + i]];

		if (child->kind == KIND_FUNCTION)
			context_ask(context, REQUEST_WATCH, child->function->info.id);
	}
}

static enum view_jump move(void *state, enum motion motion, long by)
{
	if (sheet_move(sheet(state), motion, by))
		ask_for_callees(state);
	return STAY_IN_VIEW;
}

static void click(void *state, struct area area, int x, int row)
{
	if (sheet_click(sheet(state), x - area.x, row))
		ask_for_callees(state);
}

const struct view_type tree_view = {
	.title = "Tree",
	.hints = "? Help  / Search  p Hottest  T Time  d Details  a Add  w Window  <> Sort  b By "
		 "process  Z Pause  r Reset",
	.state_size = sizeof(struct tree_view),
	.draws_sheet = true,
	.init = init,
	.draw = draw,
	.move = move,
	.click = click,
	.sheet = sheet,
};
