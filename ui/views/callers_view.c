/* The tree upside down, from the function that was selected in the view before. */
#include "ui/views/view.h"

struct callers_view {
	const struct ui_context *context;
	struct sheet *sheet;
	uint32_t wanted; /* the function whose callers to show, or 0 */
	uint32_t held;	 /* the one whose callers are in `callers` */
	struct table callers;
	struct table empty; /* shown until the wanted callers come */
};

static void init(void *state, const struct ui_context *context)
{
	struct callers_view *view = state;

	view->context = context;
	view->sheet = sheet_create(context->history, context->unit, SHEET_TREE,
				   browser_rows(sheet_browser(context->tree))->ordering);
	table_link(&view->empty);
}

static void release(void *state)
{
	struct callers_view *view = state;

	sheet_destroy(view->sheet);
	table_free(&view->callers);
	table_free(&view->empty);
}

static struct sheet *sheet(void *state)
{
	const struct callers_view *view = state;

	return view->sheet;
}

static bool lacks_figures(const void *state)
{
	const struct callers_view *view = state;

	return view->held != view->wanted;
}

static void show_callers(struct callers_view *view)
{
	browser_show(sheet_browser(view->sheet), context_profile(view->context),
		     lacks_figures(view) ? &view->empty : &view->callers);
}

static void enter(void *state, struct view_arrival arrival)
{
	struct callers_view *view = state;

	if (arrival.function && arrival.function->info.id != view->wanted) {
		view->wanted = arrival.function->info.id;
		browser_start_over(sheet_browser(view->sheet));
	}
	show_callers(view);
}

static void add_to_order(const void *state, struct figures_order *order)
{
	const struct callers_view *view = state;

	order->callers_of = view->wanted;
}

static void give_figures(void *state, struct figures *figures)
{
	struct callers_view *view = state;
	struct table callers = figures->callers;

	figures->callers = view->callers;
	view->callers = callers;
	view->held = figures->callers_of;
	show_callers(view);
}

static void draw(void *state, struct canvas *canvas, struct area area)
{
	const struct callers_view *view = state;

	sheet_draw(view->sheet, canvas, area);
	if (!timeline_is_waiting(view->context->timeline) && !lacks_figures(view))
		sheet_explain_if_empty(view->sheet, canvas, area,
				       "Select a function that has time in this window in view 1 "
				       "or 2, and come back.");
}

static enum view_jump move(void *state, enum motion motion, long by)
{
	sheet_move(sheet(state), motion, by);
	return STAY_IN_VIEW;
}

static void click(void *state, struct area area, int x, int row)
{
	sheet_click(sheet(state), x - area.x, row);
}

const struct view_type callers_view = {
	.title = "Callers",
	.hints = "? Help  / Search  <> Sort  E Expand all  d Details  w Window  Z Pause",
	.state_size = sizeof(struct callers_view),
	.draws_sheet = true,
	.keeps_selection_here = true,
	.init = init,
	.draw = draw,
	.move = move,
	.click = click,
	.release = release,
	.enter = enter,
	.sheet = sheet,
	.lacks_figures = lacks_figures,
	.add_to_order = add_to_order,
	.give_figures = give_figures,
};
