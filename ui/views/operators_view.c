/* The named operators, or else every function, each on one line whoever called it. */
#include "ui/views/view.h"

struct operators_view {
	const struct ui_context *context;
};

static void init(void *state, const struct ui_context *context)
{
	struct operators_view *view = state;

	view->context = context;
}

static struct sheet *sheet(void *state)
{
	const struct operators_view *view = state;

	return view->context->operators;
}

static void draw(void *state, struct canvas *canvas, struct area area)
{
	const struct operators_view *view = state;

	if (profile_has_named(context_profile(view->context))) {
		struct pen pen = area_pen(canvas, area, area.height - 1);

		pen_put(&pen, FAINT,
			*view->context->scope == SCOPE_ALL
				? " All functions. A shows only the named ones."
				: " Named operators: SELF includes the other functions "
				  "they call. A shows all.");
		area.height--;
	}
	sheet_draw(sheet(state), canvas, area);
	if (!timeline_is_waiting(view->context->timeline))
		sheet_explain_if_empty(sheet(state), canvas, area,
				       "No thread has run or waited in this window.");
}

static enum view_jump move(void *state, enum motion motion, long by)
{
	if (motion == MOVE_INTO || motion == MOVE_TOGGLE)
		return browser_line(sheet_browser(sheet(state))) ? JUMP_TO_CALLERS : STAY_IN_VIEW;
	sheet_move(sheet(state), motion, by);
	return STAY_IN_VIEW;
}

static void click(void *state, struct area area, int x, int row)
{
	sheet_click(sheet(state), x - area.x, row);
}

const struct view_type operators_view = {
	.title = "Operators",
	.short_title = "Ops",
	.hints = "? Help  Enter Callers  <> Sort  a Add  d Details  f Columns  w Window",
	.state_size = sizeof(struct operators_view),
	.draws_sheet = true,
	.init = init,
	.draw = draw,
	.move = move,
	.click = click,
	.sheet = sheet,
};
