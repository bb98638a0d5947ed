/* The sample columns: a chart of one operator, over a table of operators side by side. */
#include "ui/state.h"

#include "base/clock.h"
#include "ui/labels.h"

#define TIME_WIDTH 10
#define CELL_WIDTH 14
#define AXIS_WIDTH 12

static const char *measure_name(const struct ui *ui)
{
	static const char *const names[] = { [COLUMN_TOTAL] = "time per second",
					     [COLUMN_CALLS] = "calls per second",
					     [COLUMN_P99] = "p99" };

	if (ui->history_measure < COLUMN_COUNTERS)
		return names[ui->history_measure];
	return ui->history->run.counters.items[ui->history_measure - COLUMN_COUNTERS];
}

/* Negative for no data. */
static float value_at(const struct ui *ui, const struct row *row, uint64_t number)
{
	uint64_t value = history_typical_sample(ui->history, (uint32_t)row->key,
						ui->history_measure, number);
	uint64_t length = value == NO_DATA ? 0 : columns_length(&ui->history->columns, number);

	if (!length)
		return -1;
	return ui->history_measure == COLUMN_P99 ? (float)value
						 : (float)((double)value * SECOND / (double)length);
}

static struct short_text format(const struct ui *ui, float value)
{
	if (value < 0)
		return (struct short_text){ "-" };
	if (ui->history_measure == COLUMN_CALLS)
		return units_rate(value);
	if (ui->history_measure >= COLUMN_COUNTERS)
		return counter_rate_text(measure_name(ui), value);
	return ui_duration(ui, (uint64_t)MIN(value, 0x1p63F));
}

/* While stepping, the later intervals are still there to be chosen. */
void history_view_catch_up(struct ui *ui)
{
	ui->history_end = ui->is_paused ? ui->settings.window.end : history_end(ui->history);
}

static uint64_t count_rows(const struct ui *ui)
{
	return saturating_sub(ui->history_end, ui->history->columns.first_row);
}

/* 0 while the cursor follows the newest interval. */
static uint64_t cursor_age(const struct ui *ui)
{
	return ui->history_cursor ? MIN(saturating_sub(ui->history_end, ui->history_cursor),
					saturating_sub(count_rows(ui), 1))
				  : 0;
}

static void draw_chart(const struct ui *ui, struct canvas *canvas, struct area area,
		       const struct row *row)
{
	struct area plot = { AXIS_WIDTH + 1, area.y + 1, area.width - AXIS_WIDTH - 1,
			     area.height - 2 };
	uint64_t age = cursor_age(ui), count = MIN(count_rows(ui), (uint64_t)plot.width);
	uint64_t first = ui->history_end - count - saturating_sub(age + 1, count);
	size_t step = MIN((size_t)plot.width / count, 3);
	float *values = memory_zeroed(count * step, sizeof(*values));
	struct pen pen = area_pen(canvas, area, 0);

	for (size_t i = 0; i < count * step; i++)
		values[i] = value_at(ui, row, first + i / step);
	labels_put_name(&pen, STRONG, area.width - 30, row_name(row));
	pen_print(&pen, PLAIN, ": %s", measure_name(ui));

	float most = labels_put_chart(canvas, plot, values, count * step);

	free(values);
	pen = area_pen(canvas, area, 1);
	pen_put_right(&pen, FAINT, AXIS_WIDTH, format(ui, most > 0 ? most : -1).text);
	pen = area_pen(canvas, area, area.height - 1);
	pen_put_right(&pen, FAINT, AXIS_WIDTH,
		      units_moment(columns_start(&ui->history->columns, first)).text);
	pen.x = plot.x + (int)((ui->history_end - 1 - age - first) * step + step / 2);
	pen_put(&pen, STRONG, canvas_glyphs(canvas)->rising);
}

static int chart_height(struct area area)
{
	return area.height >= 12 ? area.height * 2 / 5 : 0;
}

static void draw_column(const struct ui *ui, struct canvas *canvas, struct area area,
			const struct row *row, bool selected)
{
	struct pen pen = area_pen(canvas, area, 0);
	int width = MIN(canvas_measure(canvas, row_name(row)), area.width - 1);

	pen.x += area.width - width;
	labels_put_name(&pen, HEADING, width, row_name(row));
	if (selected)
		canvas_restyle(canvas, (struct area){ area.x, area.y, area.width, 1 },
			       SORTED_HEADING);
	for (int i = 1; i < area.height && ui->history_top + (size_t)i <= count_rows(ui); i++) {
		float value = value_at(ui, row, ui->history_end - ui->history_top - (uint64_t)i);
		enum style style = selected ? STRONG : PLAIN;

		pen = area_pen(canvas, area, i);
		pen_put_right(&pen, value < 0 ? FAINT : style, area.width, format(ui, value).text);
	}
}

static int cell_width(const struct ui *ui)
{
	return ui->body.width >= 160 || ui->settings.unit == UNIT_NS ? CELL_WIDTH + 5 : CELL_WIDTH;
}

void history_view_draw(struct ui *ui, struct canvas *canvas, struct area area)
{
	struct browser *operators = &ui->operators.browser;
	line_list lines = { 0 };
	struct area table = { 0, area.y + chart_height(area), area.width,
			      area.height - chart_height(area) };
	int width = cell_width(ui), shown = (area.width - TIME_WIDTH) / width;

	history_view_catch_up(ui);
	if (!operators->line_count || !count_rows(ui)) {
		canvas_wrap(canvas, area, FAINT, " No operator has a history yet.");
		return;
	}
	if (chart_height(area))
		draw_chart(ui, canvas, (struct area){ 0, area.y, area.width, chart_height(area) },
			   browser_line(operators)->last);
	ui->history_left =
		ui_scroll(ui->history_left, operators->cursor, operators->line_count, shown);
	ui->history_top =
		ui_scroll(ui->history_top, cursor_age(ui), count_rows(ui), table.height - 1);
	canvas_clear(canvas, (struct area){ 0, table.y, table.width, 1 }, HEADING);
	for (int i = 0; i < table.height && ui->history_top + (size_t)i <= count_rows(ui); i++) {
		struct pen pen = area_pen(canvas, table, i);
		uint64_t number = ui->history_end - ui->history_top - (uint64_t)i;

		pen_put_right(&pen, i ? FAINT : HEADING, TIME_WIDTH,
			      i ? units_moment(columns_start(&ui->history->columns, number)).text
				: "AT");
	}
	lines_get(operators, ui->history_left, ui->history_left + (size_t)shown, &lines);
	for (size_t i = 0; i < lines.count; i++)
		draw_column(
			ui, canvas,
			(struct area){ TIME_WIDTH + (int)i * width, table.y, width, table.height },
			lines.items[i].last, ui->history_left + i == operators->cursor);
	vec_free(&lines);
	canvas_restyle(canvas,
		       (struct area){ 0, table.y + 1 + (int)(cursor_age(ui) - ui->history_top),
				      TIME_WIDTH, 1 },
		       SELECTED);
}

void history_view_move(struct ui *ui, enum motion motion, long by)
{
	long measures = COLUMN_COUNTERS + (long)ui->history->run.counters.count;

	if (motion == MOVE_BY) {
		long age = MIN((long)cursor_age(ui) + by, (long)count_rows(ui) - 1);

		ui->history_cursor = age > 0 ? ui->history_end - (uint64_t)age : 0;
	} else if (motion == MOVE_SORT) {
		ui->history_measure = (uint32_t)((ui->history_measure + measures + by) % measures);
	} else if (motion != MOVE_TOGGLE) {
		browser_move(&ui->operators.browser, motion == MOVE_INTO ? 1 : -1);
	} else if (count_rows(ui) && ui->history_end - cursor_age(ui) <= ui->history->first) {
		ui_explain_history(ui, "That interval's tree is no longer kept");
	} else if (count_rows(ui)) {
		ui_step_to(ui, ui->history_end - cursor_age(ui));
		ui_switch_view(ui, VIEW_TREE);
	}
}

void history_view_click(struct ui *ui, int x, int row)
{
	struct browser *operators = &ui->operators.browser;

	row -= chart_height(ui->body) + 1;
	if (row >= -1 && x >= TIME_WIDTH)
		browser_move(operators, (long)ui->history_left + (x - TIME_WIDTH) / cell_width(ui) -
						(long)operators->cursor);
	if (row >= 0)
		history_view_move(ui, MOVE_BY, (long)ui->history_top + row - (long)cursor_age(ui));
}
