/* The longest calls, and what ran inside the selected one. */
#include "ui/state.h"

#include <inttypes.h>

#include "ui/labels.h"
#include "view/outline.h"

#define LIST_TOP 2 /* the count, and the headings */

static uint64_t key_of(const struct slow_call *call)
{
	return call->start_ns * 31 + call->node + 1;
}

static int time_width(const struct ui *ui)
{
	return field_width(fields_find(&(string_list){ 0 }, "total"), &(string_list){ 0 },
			   ui->settings.unit) +
	       1;
}

static int list_height(struct area area)
{
	return (area.height - LIST_TOP) * 11 / 20;
}

static void draw_call(const struct ui *ui, struct pen pen, const struct slow_call *call)
{
	const uint64_t times[] = { call->duration_ns, call->duration_ns - call->wait_ns,
				   call->wait_ns };
	bool is_slow = call->duration_ns >= ui->history->run.slow_ns;

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		pen_put_right(&pen, !i && is_slow ? STRONG : PLAIN, time_width(ui),
			      ui_duration(ui, times[i]).text);
	pen_print(&pen, PLAIN, "  %-7s %10s %7d  ",
		  call->wait_ns * 2 > call->duration_ns ? "waiting" : "CPU",
		  units_moment(call->start_ns).text, call->tid);
	labels_put_name(&pen, is_slow ? STRONG : PLAIN, pen.end - pen.x,
			catalog_function(&ui->history->catalog, call->function)->info.name);
}

static void draw_inside(const struct ui *ui, struct canvas *canvas, struct area area,
			const struct slow_call *call)
{
	const struct catalog *catalog = &ui->history->catalog;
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
					   ui_duration(ui, callee->total_ns).text);

		pen_put_right(&pen, PLAIN, time_width(ui), time);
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
	pen_put_right(&pen, PLAIN, time_width(ui), ui_duration(ui, left).text);
	pen_put(&pen, FAINT, "  its own code, or not sampled");
}

void slow_view_draw(struct ui *ui, struct canvas *canvas, struct area area)
{
	const slow_list *calls = &ui->profile->slowest;
	uint64_t slow = profile_slow_calls(ui->profile);
	int height = list_height(area), width = time_width(ui);
	struct pen pen = area_pen(canvas, area, 0);

	if (!calls->count) {
		canvas_wrap(canvas, area, FAINT, " No traced call has finished in this window.");
		return;
	}
	pen_print(&pen, PLAIN, "%" PRIu64 " call%s took %s or more. The longest calls:", slow,
		  slow == 1 ? "" : "s", ui_duration(ui, ui->history->run.slow_ns).text);
	pen = area_pen(canvas, area, 1);
	canvas_clear(canvas, (struct area){ 0, pen.y, area.width, 1 }, HEADING);
	pen_print(&pen, HEADING, "%*s%*s%*s  %-7s %10s %7s  FUNCTION", width, "LENGTH", width,
		  "CPU", width, "WAIT", "MOSTLY", "AT", "THREAD");
	vec_each(call, calls)
		if (key_of(call) == ui->slow_key)
			ui->slow_cursor = (size_t)(call - calls->items);
	ui->slow_cursor = MIN(ui->slow_cursor, calls->count - 1);
	ui->slow_top = ui_scroll(ui->slow_top, ui->slow_cursor, calls->count, height);
	for (size_t i = ui->slow_top; i < calls->count && i < ui->slow_top + (size_t)height; i++)
		draw_call(ui, area_pen(canvas, area, LIST_TOP + (int)(i - ui->slow_top)),
			  &calls->items[i]);
	canvas_restyle(canvas,
		       (struct area){ 0, area.y + LIST_TOP + (int)(ui->slow_cursor - ui->slow_top),
				      area.width, 1 },
		       SELECTED);
	draw_inside(ui, canvas,
		    (struct area){ 0, area.y + LIST_TOP + height, area.width,
				   area.height - LIST_TOP - height },
		    &calls->items[ui->slow_cursor]);
}

static void show_in_tree(struct ui *ui, const struct slow_call *call)
{
	vec_each(row, &ui->profile->tree.rows) {
		if (row_node(row) == call->node && (!row->tid || row->tid == call->tid) &&
		    row_counts(row)->max_ns >= call->duration_ns) {
			ui->tree.browser.zooms.count = 0;
			browser_set_filter(&ui->tree.browser, "");
			browser_reveal(&ui->tree.browser, row);
			break;
		}
	}
	ui_switch_view(ui, VIEW_TREE);
}

void slow_view_move(struct ui *ui, enum motion motion, long by)
{
	const slow_list *calls = &ui->profile->slowest;

	if (!calls->count)
		return;
	ui->slow_cursor = (size_t)MIN(MAX((long)ui->slow_cursor + (motion == MOVE_BY ? by : 0), 0),
				      (long)calls->count - 1);
	ui->slow_key = key_of(&calls->items[ui->slow_cursor]);
	if (motion == MOVE_TOGGLE || motion == MOVE_INTO)
		show_in_tree(ui, &calls->items[ui->slow_cursor]);
}

void slow_view_click(struct ui *ui, int x, int row)
{
	(void)x;
	row -= LIST_TOP;
	if (row >= 0 && row < list_height(ui->body))
		slow_view_move(ui, MOVE_BY, (long)ui->slow_top + row - (long)ui->slow_cursor);
}
