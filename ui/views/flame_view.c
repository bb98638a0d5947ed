/* The tree as a flame graph. It has the tree's cursor, zoom, filter and search. */
#include "ui/views/view.h"

#include <string.h>

#include "base/text.h"
#include "ui/widgets/flame.h"
#include "ui/widgets/labels.h"

#define CAPTION_ROWS 1
#define LEAST_NAMED_WIDTH 4

struct flame_view {
	const struct ui_context *context;
	struct browser *browser;
	int width; /* `width` and `top_level` are as last drawn */
	uint32_t top_level;
};

static void init(void *state, const struct ui_context *context)
{
	struct flame_view *view = state;

	view->context = context;
	view->browser = sheet_browser(context->tree);
	view->width = 80;
}

static struct sheet *sheet(void *state)
{
	const struct flame_view *view = state;

	return view->context->tree;
}

/* The list must not be empty. */
static const struct flame_box *selected_box(const struct flame_view *view,
					    const flame_box_list *boxes)
{
	vec_each(box, boxes)
		if (box->row == browser_selected(view->browser))
			return box;
	return boxes->items;
}

static enum style style_of(const struct flame_view *view, const struct row *row)
{
	const char *wanted = browser_search_text(view->browser), *name = row_name(row);
	enum sizing time = context_profile(view->context)->time;
	bool waits = time == SIZE_BY_WALL ? row->wait_ns > row->cpu_ns : time == SIZE_BY_WAIT;

	if (row == browser_selected(view->browser))
		return BOX_SELECTED;
	if (wanted && search_matches(name, wanted))
		return BOX_MATCHING;
	return (waits ? BOX_WAITING : BOX_ON_CPU) + text_hash(name, strlen(name), 0) % 2;
}

static bool is_in_sight(const struct flame_view *view, struct area area,
			const struct flame_box *box)
{
	return box->level >= view->top_level &&
	       box->level - view->top_level < (uint32_t)area.height;
}

static void draw_box(const struct flame_view *view, struct canvas *canvas, struct area area,
		     const struct name_set *names, const struct flame_box *box)
{
	if (!is_in_sight(view, area, box))
		return;

	enum style style = style_of(view, box->row);
	struct area cells = { area.x + box->x, area.y + (int)(box->level - view->top_level),
			      box->width, 1 };
	struct pen pen = area_pen(canvas, cells, 0);

	canvas_clear(canvas, cells, style);
	pen_put(&pen, style, canvas_glyphs(canvas)->box_edge);
	if (box->width < LEAST_NAMED_WIDTH)
		return;
	if (kind_owns_tree(box->row->kind))
		labels_put_owner(&pen, style, style, box->row);
	else
		labels_put_name_among(&pen, style, names, row_name(box->row));
}

static struct short_text figure(const struct flame_view *view, const struct row *row,
				const char *key)
{
	const struct profile *profile = context_profile(view->context);

	return field_text(fields_find(&(string_list){ 0 }, key),
			  (struct cell){ profile, &profile->tree, row, 0 }, view->context->unit);
}

/* The selected box in words, and if there is room, what the colours mean. */
static void draw_caption(const struct flame_view *view, struct pen pen, const struct row *row)
{
	struct short_text share = figure(view, row, "percent");
	bool has_share = strcmp(share.text, "-") != 0;
	char *figures = string_format("  %s%s%s, self %s", has_share ? share.text : "",
				      has_share ? "%, " : "", figure(view, row, "total").text,
				      figure(view, row, "self").text);
	const char *on_cpu = " on CPU ", *waiting = " waiting ";
	int legend = (int)(strlen(on_cpu) + strlen(waiting));

	labels_put_name(&pen, STRONG, pen.end - pen.x - (int)strlen(figures), row_name(row));
	pen_put(&pen, PLAIN, figures);
	free(figures);
	if (pen.x + 2 + legend > pen.end)
		return;
	pen.x = pen.end - legend;
	pen_put(&pen, BOX_ON_CPU, on_cpu);
	pen_put(&pen, BOX_WAITING, waiting);
}

static void draw(void *state, struct canvas *canvas, struct area area)
{
	struct flame_view *view = state;
	flame_box_list boxes = flame_lay_out(view->browser, area.width);
	struct area graph = { area.x, area.y + CAPTION_ROWS, area.width,
			      MAX(area.height - CAPTION_ROWS, 0) };

	view->width = area.width;
	if (!boxes.count) {
		if (!timeline_is_waiting(view->context->timeline))
			sheet_explain_if_empty(sheet(state), canvas, area,
					       "No thread has run or waited in this window.");
		return;
	}

	const struct flame_box *selected = selected_box(view, &boxes);
	struct name_set names = { 0 };

	/* A graph that is too deep scrolls, with most of the room for the selection's callees. */
	view->top_level =
		(uint32_t)MIN(saturating_sub(selected->level, (uint64_t)graph.height / 3),
			      saturating_sub(vec_last(&boxes)->level + 1, (uint64_t)graph.height));
	vec_each(box, &boxes)
		if (box->width >= LEAST_NAMED_WIDTH && is_in_sight(view, graph, box))
			name_set_add(&names, canvas, row_name(box->row));
	vec_each(box, &boxes)
		draw_box(view, canvas, graph, &names, box);
	draw_box(view, canvas, graph, &names, selected);
	name_set_free(&names);
	draw_caption(view, area_pen(canvas, area, 0), selected->row);
	vec_free(&boxes);
}

/* NULL if it has none on the screen. */
static const struct flame_box *widest_callee(const struct flame_view *view,
					     const flame_box_list *boxes, const struct row *row)
{
	uint32_t index = sorted_index(browser_rows(view->browser), row);
	const struct flame_box *widest = NULL;

	vec_each(box, boxes)
		if (box->row->parent == index && (!widest || box->extent > widest->extent))
			widest = box;
	return widest;
}

static const struct row *go_down(const struct flame_view *view, const flame_box_list *boxes,
				 const struct row *row, long levels)
{
	for (const struct flame_box *next; levels-- && (next = widest_callee(view, boxes, row));)
		row = next->row;
	return row;
}

/* Going above the row that is zoomed into zooms out. */
static const struct row *go_up(const struct flame_view *view, const struct row *row, long levels)
{
	for (; levels-- && row->parent; row = sorted_row(browser_rows(view->browser), row->parent))
		while (row == browser_root(view->browser))
			browser_zoom_out(view->browser);
	return row;
}

static const struct row *go_sideways(const struct flame_view *view, const flame_box_list *boxes,
				     const struct flame_box *from, long by)
{
	const struct sorted_table *rows = browser_rows(view->browser);
	long to = from - boxes->items + by;

	if (to >= 0 && to < (long)boxes->count && boxes->items[to].level == from->level)
		return boxes->items[to].row;
	/* The idle threads have the whole width, so this is the way back to the others. */
	if (from->row->is_idle_group && !browser_is_zoomed(view->browser))
		return sorted_row(rows, sorted_children(rows, 0)[0]);
	return from->row;
}

static enum view_jump move(void *state, enum motion motion, long by)
{
	struct flame_view *view = state;
	flame_box_list boxes = flame_lay_out(view->browser, view->width);

	if (!boxes.count)
		return STAY_IN_VIEW;

	const struct flame_box *from = selected_box(view, &boxes);

	if (motion == MOVE_TOGGLE)
		browser_zoom_in(view->browser);
	else if (motion == MOVE_BY)
		browser_select(view->browser, by > 0 ? go_down(view, &boxes, from->row, by)
						     : go_up(view, from->row, -by));
	else if (motion != MOVE_SORT)
		browser_select(view->browser,
			       go_sideways(view, &boxes, from, motion == MOVE_INTO ? 1 : -1));
	vec_free(&boxes);
	return STAY_IN_VIEW;
}

/* A click on the box that is selected already zooms into it. */
static void click(void *state, struct area area, int x, int row)
{
	struct flame_view *view = state;
	flame_box_list boxes = flame_lay_out(view->browser, view->width);
	const struct row *clicked = NULL;

	x -= area.x;
	vec_each(box, &boxes)
		if (row >= CAPTION_ROWS &&
		    box->level == view->top_level + (uint32_t)(row - CAPTION_ROWS) && x >= box->x &&
		    x < box->x + box->width)
			clicked = box->row;
	if (clicked && clicked == browser_selected(view->browser))
		browser_zoom_in(view->browser);
	else if (clicked)
		browser_select(view->browser, clicked);
	vec_free(&boxes);
}

const struct view_type flame_view = {
	.title = "Flame",
	.hints = "? Help  Arrows Move  Enter Zoom  / Search  p Hottest  T Time  d Details",
	.state_size = sizeof(struct flame_view),
	.draws_sheet = true,
	.draws_no_lines = true,
	.init = init,
	.draw = draw,
	.move = move,
	.click = click,
	.sheet = sheet,
};
