/* Stalls, waits for locks and the longest traced calls. A stall opens into a tree of its own. */
#include "ui/views/view.h"

#include "ui/views/slow_items.h"
#include "ui/widgets/scroll.h"
#include "view/frames.h"
#include "view/holdups.h"

#define LIST_TOP 1 /* below the summary */

struct slow_view {
	const struct ui_context *context;
	size_t cursor;
	size_t top;
	uint64_t cursor_key; /* finds the selected item again in a new profile */
	/* The stall that is open stays so when the window moves past it. */
	struct sheet *sheet; /* NULL while the list shows */
	struct stall stall;
	struct table tree;
};

static void init(void *state, const struct ui_context *context)
{
	struct slow_view *view = state;

	view->context = context;
}

static bool close_stall(void *state)
{
	struct slow_view *view = state;

	if (!view->sheet)
		return false;
	sheet_destroy(view->sheet);
	view->sheet = NULL;
	table_free(&view->tree);
	return true;
}

static void release(void *state)
{
	close_stall(state);
}

static void show_tree(struct slow_view *view)
{
	if (view->sheet)
		browser_show(sheet_browser(view->sheet), context_profile(view->context),
			     &view->tree);
}

static void give_figures(void *state, struct figures *figures)
{
	(void)figures;
	show_tree(state);
}

static void open_stall(struct slow_view *view, const struct stall_record *record)
{
	const struct ui_context *context = view->context;

	view->stall = record->stall;
	stall_tree(context_profile(context), record, &view->tree);
	view->sheet = sheet_create(
		context->history, context->unit, SHEET_STALL,
		(struct ordering){ .field = fields_find(&(string_list){ 0 }, "total") });
	show_tree(view);
}

static struct sheet *sheet(void *state)
{
	const struct slow_view *view = state;

	return view->sheet;
}

/* The caller frees the list. Unless it is empty, the cursor is then on an item. */
static slow_item_list list_items(struct slow_view *view)
{
	slow_item_list items = slow_items_of(context_profile(view->context));

	if (!view->cursor_key)
		view->cursor = 0;
	/* Until the user has moved it, it is on the longest stall. */
	for (size_t i = items.count; i-- > 0;)
		if (view->cursor_key ? items.items[i].key == view->cursor_key
				     : items.items[i].kind == SLOW_STALL)
			view->cursor = i;
	if (items.count) {
		view->cursor = MIN(view->cursor, items.count - 1);
		view->cursor += items.items[view->cursor].is_heading;
	}
	return items;
}

static int list_height(struct area area)
{
	return (area.height - LIST_TOP) * 3 / 5;
}

/* The heading of the section that has scrolled stays in the first row. */
static void draw_list(struct slow_view *view, struct canvas *canvas, struct area area,
		      const slow_item_list *items)
{
	int height = list_height(area);

	view->top = MIN(scroll_to_cursor(view->top, view->cursor, items->count, height),
			view->cursor - 1);
	for (size_t i = view->top; i < items->count && i < view->top + (size_t)height; i++) {
		struct slow_item item = items->items[i];

		item.is_heading |= i == view->top;
		slow_item_draw(view->context,
			       area_pen(canvas, area, LIST_TOP + (int)(i - view->top)), &item);
	}
	canvas_restyle(canvas,
		       (struct area){ 0, area.y + LIST_TOP + (int)(view->cursor - view->top),
				      area.width, 1 },
		       SELECTED);
	slow_item_draw_details(view->context, canvas,
			       (struct area){ 0, area.y + LIST_TOP + height, area.width,
					      area.height - LIST_TOP - height },
			       &items->items[view->cursor]);
}

static void draw_tree(const struct slow_view *view, struct canvas *canvas, struct area area)
{
	struct pen pen = area_pen(canvas, area, 0);
	char *title = stall_describe(view->context, &view->stall);

	pen_put(&pen, STRONG, title);
	free(title);
	sheet_draw(view->sheet, canvas,
		   (struct area){ area.x, area.y + LIST_TOP, area.width, area.height - LIST_TOP });
}

static void draw(void *state, struct canvas *canvas, struct area area)
{
	struct slow_view *view = state;
	slow_item_list items = list_items(view);

	if (view->sheet) {
		draw_tree(view, canvas, area);
	} else if (items.count) {
		slow_items_draw_summary(view->context, area_pen(canvas, area, 0));
		draw_list(view, canvas, area, &items);
	} else {
		canvas_wrap(canvas, (struct area){ 1, area.y, area.width - 2, area.height }, FAINT,
			    "No thread has stalled or waited for a lock in this window, and no "
			    "traced call has finished. w changes the window.");
	}
	vec_free(&items);
}

static void reveal_in_tree(const struct ui_context *context, const struct slow_item *item)
{
	struct browser *tree = sheet_browser(context->tree);
	const struct slow_call *call = item->kind == SLOW_CALL ? item->call : NULL;

	vec_each(row, &context_profile(context)->tree.rows) {
		if (row_node(row) == frames_shown_node(context_profile(context), item->node) &&
		    (!call || ((!row->tid || row->tid == call->tid) &&
			       row_counts(row)->max_ns >= call->duration_ns))) {
			browser_widen(tree);
			browser_reveal(tree, row);
			return;
		}
	}
}

static enum view_jump move_in_list(struct slow_view *view, const slow_item_list *items,
				   enum motion motion, long by)
{
	long cursor = (long)view->cursor + (motion == MOVE_BY ? by : 0);

	cursor = MIN(MAX(cursor, 1), (long)items->count - 1);
	if (items->items[cursor].is_heading)
		cursor += by < 0 ? -1 : 1;

	const struct slow_item *item = &items->items[cursor];

	view->cursor = (size_t)cursor;
	view->cursor_key = item->key;
	if (motion != MOVE_TOGGLE && motion != MOVE_INTO)
		return STAY_IN_VIEW;
	if (item->kind == SLOW_STALL) {
		open_stall(view, item->stall);
		return STAY_IN_VIEW;
	}
	reveal_in_tree(view->context, item);
	return JUMP_TO_TREE;
}

static enum view_jump move(void *state, enum motion motion, long by)
{
	struct slow_view *view = state;
	slow_item_list items = list_items(view);
	enum view_jump jump = STAY_IN_VIEW;

	if (view->sheet)
		sheet_move(view->sheet, motion, by);
	else if (items.count)
		jump = move_in_list(view, &items, motion, by);
	vec_free(&items);
	return jump;
}

static void click(void *state, struct area area, int x, int row)
{
	struct slow_view *view = state;

	row -= LIST_TOP;
	if (view->sheet && row >= 0)
		sheet_click(view->sheet, x - area.x, row);
	else if (!view->sheet && row > 0 && row < list_height(area))
		move(view, MOVE_BY, (long)view->top + row - (long)view->cursor);
}

static const struct function_record *selected(void *state)
{
	struct slow_view *view = state;
	const struct catalog *catalog = &view->context->history->catalog;

	if (view->sheet) {
		const struct row *row = browser_selected(sheet_browser(view->sheet));

		return row ? row->function : NULL;
	}

	slow_item_list items = list_items(view);
	uint32_t node = items.count ? items.items[view->cursor].node : ROOT_NODE;

	vec_free(&items);
	return node == ROOT_NODE ? NULL
				 : catalog_function(catalog, catalog_node(catalog, node).function);
}

const struct view_type slow_view = {
	.title = "Slow calls",
	.short_title = "Slow",
	.hints = "? Help  Enter Open  Esc Back  w Window  Z Pause  r Reset",
	.state_size = sizeof(struct slow_view),
	.init = init,
	.draw = draw,
	.move = move,
	.click = click,
	.release = release,
	.back = close_stall,
	.sheet = sheet,
	.selected = selected,
	.give_figures = give_figures,
};
