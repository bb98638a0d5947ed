/* The sample columns: a chart of one operator, over a table of operators side by side. */
#include "ui/views/view.h"

#include "base/clock.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/scroll.h"

#define TIME_WIDTH 10
#define CELL_WIDTH 14
#define AXIS_WIDTH 12

/* A row of its table is an interval, the newest first, and a column is an operator. */
struct history_view {
	const struct ui_context *context;
	const struct history *history;
	struct browser *operators; /* its cursor is the selected column */
	uint32_t measure;
	uint64_t end;	 /* the number after the newest interval, as last drawn */
	uint64_t cursor; /* the number after the selected interval; 0 follows the newest */
	size_t top;
	size_t left;
};

static void init(void *state, const struct ui_context *context)
{
	struct history_view *view = state;

	view->context = context;
	view->history = context->history;
	view->operators = sheet_browser(context->operators);
}

static struct sheet *sheet(void *state)
{
	const struct history_view *view = state;

	return view->context->operators;
}

static const char *measure_name(const struct history_view *view)
{
	static const char *const names[] = { [COLUMN_TOTAL] = "wall time per second",
					     [COLUMN_CALLS] = "calls per second",
					     [COLUMN_P99] = "p99" };

	if (view->measure < COLUMN_COUNTERS)
		return names[view->measure];
	return view->history->run.counters.items[view->measure - COLUMN_COUNTERS];
}

/* Negative for no data. */
static float value_at(const struct history_view *view, const struct row *row, uint64_t number)
{
	uint64_t value = profile_typical_sample(context_profile(view->context), (uint32_t)row->key,
						view->measure, number);
	uint64_t length = value == NO_DATA ? 0 : columns_length(&view->history->columns, number);

	if (!length)
		return -1;
	return view->measure == COLUMN_P99 ? (float)value
					   : (float)((double)value * SECOND / (double)length);
}

static struct short_text format(const struct history_view *view, float value)
{
	if (value < 0)
		return (struct short_text){ "-" };
	if (view->measure == COLUMN_CALLS)
		return units_rate(value);
	if (view->measure >= COLUMN_COUNTERS)
		return counter_rate_text(measure_name(view), value);
	return context_duration(view->context, (uint64_t)MIN(value, 0x1p63F));
}

/* Only a pause holds the table still. While stepping, the later intervals can still be chosen. */
static void catch_up(struct history_view *view)
{
	const struct timeline *timeline = view->context->timeline;

	view->end = timeline_is_paused(timeline) ? timeline_window(timeline).end
						 : history_end(view->history);
}

static void enter(void *state, struct view_arrival arrival)
{
	struct history_view *view = state;
	const struct table *operators = browser_rows(view->operators)->table;
	const struct row *row =
		arrival.function ? table_find(operators, arrival.function->info.id) : NULL;

	if (row && arrival.was_chosen)
		browser_reveal(view->operators, row);
	catch_up(view);
}

static uint64_t count_rows(const struct history_view *view)
{
	return saturating_sub(view->end, view->history->columns.first_row);
}

/* How many intervals the selected one is behind the newest. */
static uint64_t cursor_age(const struct history_view *view)
{
	return view->cursor ? MIN(saturating_sub(view->end, view->cursor),
				  saturating_sub(count_rows(view), 1))
			    : 0;
}

static void draw_chart(const struct history_view *view, struct canvas *canvas, struct area area,
		       const struct row *row)
{
	struct area plot = { AXIS_WIDTH + 1, area.y + 1, area.width - AXIS_WIDTH - 1,
			     area.height - 2 };
	uint64_t age = cursor_age(view), count = MIN(count_rows(view), (uint64_t)plot.width);
	uint64_t first = view->end - count - saturating_sub(age + 1, count);
	size_t step = MIN((size_t)plot.width / count, 3);
	float *values = memory_zeroed(count * step, sizeof(*values));
	struct pen pen = area_pen(canvas, area, 0);

	for (size_t i = 0; i < count * step; i++)
		values[i] = value_at(view, row, first + i / step);
	labels_put_name(&pen, STRONG, area.width - 30, row_name(row));
	pen_print(&pen, PLAIN, ": %s", measure_name(view));

	float most = labels_put_chart(canvas, plot, values, count * step);

	free(values);
	pen = area_pen(canvas, area, 1);
	pen_put_right(&pen, FAINT, AXIS_WIDTH, format(view, most > 0 ? most : -1).text);
	pen = area_pen(canvas, area, area.height - 1);
	pen_put_right(&pen, FAINT, AXIS_WIDTH,
		      units_moment(columns_start(&view->history->columns, first)).text);
	pen.x = plot.x + (int)((view->end - 1 - age - first) * step + step / 2);
	pen_put(&pen, STRONG, canvas_glyphs(canvas)->rising);
}

static int chart_height(struct area area)
{
	return area.height >= 12 ? area.height * 2 / 5 : 0;
}

static void draw_column(const struct history_view *view, struct canvas *canvas, struct area area,
			const struct row *row, bool selected)
{
	struct pen pen = area_pen(canvas, area, 0);
	int width = MIN(canvas_measure(canvas, row_name(row)), area.width - 1);

	pen.x += area.width - width;
	labels_put_name(&pen, HEADING, width, row_name(row));
	if (selected)
		canvas_restyle(canvas, (struct area){ area.x, area.y, area.width, 1 },
			       SORTED_HEADING);
	for (int i = 1; i < area.height && view->top + (size_t)i <= count_rows(view); i++) {
		float value = value_at(view, row, view->end - view->top - (uint64_t)i);
		enum style style = selected ? STRONG : PLAIN;

		pen = area_pen(canvas, area, i);
		pen_put_right(&pen, value < 0 ? FAINT : style, area.width,
			      format(view, value).text);
	}
}

static int cell_width(const struct history_view *view, struct area area)
{
	return area.width >= 160 || view->context->unit == UNIT_NS ? CELL_WIDTH + 5 : CELL_WIDTH;
}

static void draw(void *state, struct canvas *canvas, struct area area)
{
	struct history_view *view = state;
	const struct lines *operators = browser_lines(view->operators);
	size_t selected = browser_cursor(view->operators);
	line_list lines = { 0 };
	struct area table = { 0, area.y + chart_height(area), area.width,
			      area.height - chart_height(area) };
	int width = cell_width(view, area), shown = (area.width - TIME_WIDTH) / width;

	catch_up(view);
	if (!lines_count(operators) || !count_rows(view)) {
		canvas_wrap(canvas, area, FAINT, " No operator has a history yet.");
		return;
	}
	if (chart_height(area))
		draw_chart(view, canvas, (struct area){ 0, area.y, area.width, chart_height(area) },
			   browser_line(view->operators)->last);
	view->left = scroll_to_cursor(view->left, selected, lines_count(operators), shown);
	view->top =
		scroll_to_cursor(view->top, cursor_age(view), count_rows(view), table.height - 1);
	canvas_clear(canvas, (struct area){ 0, table.y, table.width, 1 }, HEADING);
	for (int i = 0; i < table.height && view->top + (size_t)i <= count_rows(view); i++) {
		struct pen pen = area_pen(canvas, table, i);
		uint64_t number = view->end - view->top - (uint64_t)i;

		pen_put_right(&pen, i ? FAINT : HEADING, TIME_WIDTH,
			      i ? units_moment(columns_start(&view->history->columns, number)).text
				: "AT");
	}
	lines_get(operators, view->left, view->left + (size_t)shown, &lines);
	for (size_t i = 0; i < lines.count; i++)
		draw_column(
			view, canvas,
			(struct area){ TIME_WIDTH + (int)i * width, table.y, width, table.height },
			lines.items[i].last, view->left + i == selected);
	vec_free(&lines);
	canvas_restyle(canvas,
		       (struct area){ 0, table.y + 1 + (int)(cursor_age(view) - view->top),
				      TIME_WIDTH, 1 },
		       SELECTED);
}

static void move_cursor(struct history_view *view, long by)
{
	long age = MIN((long)cursor_age(view) + by, (long)count_rows(view) - 1);

	view->cursor = age > 0 ? view->end - (uint64_t)age : 0;
}

static enum view_jump show_interval_in_tree(const struct history_view *view)
{
	uint64_t end = view->end - cursor_age(view);

	if (!count_rows(view))
		return STAY_IN_VIEW;
	if (end <= view->history->first) {
		context_say_not_kept(view->context, "That interval's tree is no longer kept");
		return STAY_IN_VIEW;
	}
	timeline_step_to(view->context->timeline, end);
	return JUMP_TO_TREE;
}

static enum view_jump move(void *state, enum motion motion, long by)
{
	struct history_view *view = state;
	long measures = COLUMN_COUNTERS + (long)view->history->run.counters.count;

	if (motion == MOVE_TOGGLE)
		return show_interval_in_tree(view);
	if (motion == MOVE_BY)
		move_cursor(view, by);
	else if (motion == MOVE_SORT)
		view->measure = (uint32_t)((view->measure + measures + by) % measures);
	else
		browser_move(view->operators, motion == MOVE_INTO ? 1 : -1);
	return STAY_IN_VIEW;
}

static void click(void *state, struct area area, int x, int row)
{
	struct history_view *view = state;
	int table_row = row - chart_height(area); /* 0 has the headings */
	long column = (long)view->left + (x - TIME_WIDTH) / cell_width(view, area);

	if (table_row >= 0 && x >= TIME_WIDTH)
		browser_move(view->operators, column - (long)browser_cursor(view->operators));
	if (table_row > 0)
		move_cursor(view, (long)view->top + table_row - 1 - (long)cursor_age(view));
}

static bool lacks_figures(const void *state)
{
	const struct history_view *view = state;

	return !context_profile(view->context)->processes.has_all_samples;
}

static void add_to_order(const void *state, struct figures_order *order)
{
	order->options.with_all_samples = true;
	if (lacks_figures(state))
		order->known = NULL;
}

const struct view_type history_view = {
	.title = "History",
	.short_title = "Hist",
	.hints = "? Help  Left/Right Operator  <> Measure  Enter Tree then  Z Pause",
	.state_size = sizeof(struct history_view),
	.init = init,
	.draw = draw,
	.move = move,
	.click = click,
	.enter = enter,
	.sheet = sheet,
	.lacks_figures = lacks_figures,
	.add_to_order = add_to_order,
};
