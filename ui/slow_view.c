/* The longest calls, and what ran inside the selected one. */
#include "ui/view.h"

#include <inttypes.h>

#include "ui/labels.h"
#include "ui/scroll.h"
#include "view/outline.h"

#define LIST_TOP 2 /* the count, and the headings */

struct slow_view {
	const struct ui_context *context;
	size_t cursor;
	size_t top;
	uint64_t cursor_key; /* finds the selected call again in a new profile */
};

static void init(void *state, const struct ui_context *context)
{
	struct slow_view *view = state;

	view->context = context;
}

static uint64_t key_of(const struct slow_call *call)
{
	return call->start_ns * 31 + call->node + 1;
}

static int time_width(const struct ui_context *context)
{
	return field_width(fields_find(&(string_list){ 0 }, "total"), &(string_list){ 0 },
			   context->unit) +
	       1;
}

static int list_height(struct area area)
{
	return (area.height - LIST_TOP) * 11 / 20;
}

static void draw_call(const struct ui_context *context, struct pen pen,
		      const struct slow_call *call)
{
	const uint64_t times[] = { call->duration_ns, call->duration_ns - call->wait_ns,
				   call->wait_ns };
	bool is_slow = call->duration_ns >= context->history->run.slow_ns;

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		pen_put_right(&pen, !i && is_slow ? STRONG : PLAIN, time_width(context),
			      context_duration(context, times[i]).text);
	pen_print(&pen, PLAIN, "  %-7s %10s %7d  ",
		  call->wait_ns * 2 > call->duration_ns ? "waiting" : "CPU",
		  units_moment(call->start_ns).text, call->tid);
	labels_put_name(&pen, is_slow ? STRONG : PLAIN, pen.end - pen.x,
			catalog_function(&context->history->catalog, call->function)->info.name);
}

static void draw_inside(const struct ui_context *context, struct canvas *canvas, struct area area,
			const struct slow_call *call)
{
	const struct catalog *catalog = &context->history->catalog;
	char *path = outline_path(catalog, call->node, canvas_glyphs(canvas)->chain);
	uint64_t left = call->duration_ns;
	int row = 1;

	labels_put_rule(area_pen(canvas, area, 0), "Its path, and what ran inside");
	row += canvas_wrap(canvas,
			   (struct area){ 1, area.y + 1, area.width - 2, (area.height - 1) / 2 },
			   PLAIN, path);
	free(path);
	vec_each(callee, &call->callees) {
		struct pen pen = area_pen(canvas, area, row++);
		char *time = string_format("%s%s", callee->calls ? "" : "~",
					   context_duration(context, callee->total_ns).text);

		pen_put_right(&pen, PLAIN, time_width(context), time);
		free(time);
		pen.x += 2;
		labels_put_name(&pen, PLAIN, pen.end - pen.x - 14,
				catalog_function(catalog, callee->function)->info.name);
		if (callee->calls)
			pen_print(&pen, FAINT, "  %s call%s", units_count(callee->calls).text,
				  callee->calls == 1 ? "" : "s");
		left = saturating_sub(left, callee->total_ns);
	}

	struct pen pen = area_pen(canvas, area, row);

	if (!left)
		return;
	pen_put_right(&pen, PLAIN, time_width(context), context_duration(context, left).text);
	pen_put(&pen, FAINT, "  its own code, or not sampled");
}

static void draw(void *state, struct canvas *canvas, struct area area)
{
	struct slow_view *view = state;
	const struct ui_context *context = view->context;
	const slow_list *calls = &context_profile(context)->slowest;
	uint64_t slow = profile_slow_calls(context_profile(context));
	int height = list_height(area), width = time_width(context);
	struct pen pen = area_pen(canvas, area, 0);

	if (!calls->count) {
		canvas_wrap(canvas, area, FAINT, " No traced call has finished in this window.");
		return;
	}
	pen_print(&pen, PLAIN, "%" PRIu64 " call%s took %s or more. The longest calls:", slow,
		  slow == 1 ? "" : "s",
		  context_duration(context, context->history->run.slow_ns).text);
	pen = area_pen(canvas, area, 1);
	canvas_clear(canvas, (struct area){ 0, pen.y, area.width, 1 }, HEADING);
	pen_print(&pen, HEADING, "%*s%*s%*s  %-7s %10s %7s  FUNCTION", width, "LENGTH", width,
		  "CPU", width, "WAIT", "MOSTLY", "AT", "THREAD");
	vec_each(call, calls)
		if (key_of(call) == view->cursor_key)
			view->cursor = (size_t)(call - calls->items);
	view->cursor = MIN(view->cursor, calls->count - 1);
	view->top = scroll_to_cursor(view->top, view->cursor, calls->count, height);
	for (size_t i = view->top; i < calls->count && i < view->top + (size_t)height; i++)
		draw_call(context, area_pen(canvas, area, LIST_TOP + (int)(i - view->top)),
			  &calls->items[i]);
	canvas_restyle(canvas,
		       (struct area){ 0, area.y + LIST_TOP + (int)(view->cursor - view->top),
				      area.width, 1 },
		       SELECTED);
	draw_inside(context, canvas,
		    (struct area){ 0, area.y + LIST_TOP + height, area.width,
				   area.height - LIST_TOP - height },
		    &calls->items[view->cursor]);
}

static void reveal_in_tree(const struct ui_context *context, const struct slow_call *call)
{
	struct browser *tree = sheet_browser(context->tree);

	vec_each(row, &context_profile(context)->tree.rows) {
		if (row_node(row) == call->node && (!row->tid || row->tid == call->tid) &&
		    row_counts(row)->max_ns >= call->duration_ns) {
			browser_widen(tree);
			browser_reveal(tree, row);
			return;
		}
	}
}

static enum view_jump move(void *state, enum motion motion, long by)
{
	struct slow_view *view = state;
	const slow_list *calls = &context_profile(view->context)->slowest;
	long cursor = (long)view->cursor + (motion == MOVE_BY ? by : 0);

	if (!calls->count)
		return STAY_IN_VIEW;
	view->cursor = (size_t)MIN(MAX(cursor, 0), (long)calls->count - 1);
	view->cursor_key = key_of(&calls->items[view->cursor]);
	if (motion != MOVE_TOGGLE && motion != MOVE_INTO)
		return STAY_IN_VIEW;
	reveal_in_tree(view->context, &calls->items[view->cursor]);
	return JUMP_TO_TREE;
}

static void click(void *state, struct area area, int x, int row)
{
	struct slow_view *view = state;

	(void)x;
	row -= LIST_TOP;
	if (row >= 0 && row < list_height(area))
		move(view, MOVE_BY, (long)view->top + row - (long)view->cursor);
}

static const struct function_record *selected(void *state)
{
	const struct slow_view *view = state;
	const slow_list *calls = &context_profile(view->context)->slowest;

	if (view->cursor >= calls->count)
		return NULL;
	return catalog_function(&view->context->history->catalog,
				calls->items[view->cursor].function);
}

const struct view_type slow_view = {
	.title = "Slow calls",
	.short_title = "Slow",
	.hints = "? Help  Enter Show in tree  w Window  Z Pause  r Reset",
	.state_size = sizeof(struct slow_view),
	.init = init,
	.draw = draw,
	.move = move,
	.click = click,
	.selected = selected,
};
