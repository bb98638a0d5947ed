/* The views that are rows under column headings: the tree, the operators and the callers. */
#include "ui/state.h"

#include <stdio.h>
#include <string.h>

#include "ui/labels.h"

#define MIN_NAME_WIDTH 36
#define MIN_OPERATOR_NAME_WIDTH 22
#define MIN_LABEL_WIDTH 22 /* that indentation must leave */
#define WIDE_SCREEN 120
#define LAST_RANK 14
#define TREND_RANK 1
#define CUMULATIVE_RANK 3

void sheet_init(struct sheet *sheet, const struct ui *ui, enum measure_use use,
		struct ordering ordering)
{
	field_list fields = { 0 };

	sheet->browser.ordering = ordering;
	fields_of_history(ui->history, &fields);
	vec_each(field, &fields) {
		const struct measure *measure = field->measure;

		if (measure->style == STYLE_NAME)
			vec_push(&sheet->columns, { .extra = EXTRA_TREND, .wish = COLUMN_IF_ROOM });
		if (use == IN_OPERATORS || !(measure->uses & ONLY_OPERATORS))
			vec_push(&sheet->columns,
				 { .field = *field,
				   .wish = measure->uses & use ? COLUMN_IF_ROOM : COLUMN_OFF });
		if (use == IN_OPERATORS && strcmp(measure->key, "share") == 0)
			vec_push(&sheet->columns,
				 { .extra = EXTRA_CUMULATIVE, .wish = COLUMN_IF_ROOM });
	}
	vec_free(&fields);
}

void sheet_free(struct sheet *sheet)
{
	browser_free(&sheet->browser);
	vec_free(&sheet->columns);
}

/* Sorting by the same field again inverts the order. */
void sheet_sort(struct sheet *sheet, struct field field)
{
	struct ordering *ordering = &sheet->browser.ordering;

	*ordering = (struct ordering){ field,
				       field_equal(field, ordering->field) && !ordering->inverted };
	browser_rebuild(&sheet->browser);
}

struct short_text sheet_column_heading(const struct ui *ui, const struct column *column)
{
	if (column->extra)
		return column->extra == EXTRA_TREND ? (struct short_text){ "HISTORY" }
						    : (struct short_text){ "CUM%" };
	return field_heading(column->field, &ui->history->run.counters);
}

static bool is_sorted_by(const struct sheet *sheet, const struct column *column)
{
	return field_equal(column->field, sheet->browser.ordering.field);
}

static int rank_of(const struct sheet *sheet, const struct column *column)
{
	if (is_sorted_by(sheet, column))
		return -2;
	if (column->wish != COLUMN_IF_ROOM)
		return column->wish == COLUMN_ON ? -1 : LAST_RANK + 1;
	if (column->extra)
		return column->extra == EXTRA_TREND ? TREND_RANK : CUMULATIVE_RANK;
	return column->field.measure->rank;
}

static int width_of(const struct ui *ui, const struct column *column, int screen_width)
{
	if (column->extra)
		return column->extra == EXTRA_TREND && screen_width >= WIDE_SCREEN
			       ? TREND_LENGTH
			       : 5 + 2 * (column->extra == EXTRA_TREND);
	return field_width(column->field, &ui->history->run.counters, ui->settings.unit);
}

/* Columns get room in order of rank, and the name has the rest. */
static void lay_out(const struct ui *ui, struct sheet *sheet, int width)
{
	struct column *name = vec_last(&sheet->columns);
	int least = sheet == &ui->operators ? MAX(MIN_OPERATOR_NAME_WIDTH, width / 4)
					    : MAX(MIN_NAME_WIDTH, width * 2 / 5);
	int room = width, x = 0;

	vec_each(column, &sheet->columns)
		column->width = 0;
	for (int rank = -2; rank <= LAST_RANK; rank++) {
		for (struct column *column = sheet->columns.items; column < name; column++) {
			int needed = width_of(ui, column, width) + 1;

			if (rank_of(sheet, column) == rank &&
			    room - needed >= (rank <= 0 ? MIN_LABEL_WIDTH / 2 : least)) {
				column->width = needed;
				room -= needed;
			}
		}
	}
	name->width = room;
	vec_each(column, &sheet->columns) {
		column->x = x;
		x += column->width;
	}
}

static void draw_headings(const struct ui *ui, const struct sheet *sheet, struct canvas *canvas,
			  struct area area)
{
	const struct glyphs *glyphs = canvas_glyphs(canvas);

	canvas_clear(canvas, (struct area){ 0, area.y, area.width, 1 }, HEADING);
	vec_each(column, &sheet->columns) {
		struct pen pen = { canvas, column->x, area.y, column->x + column->width };
		bool is_name = column == vec_last(&sheet->columns),
		     sorts = is_sorted_by(sheet, column);
		struct short_text heading = sheet_column_heading(ui, column);

		if (!column->width)
			continue;
		if (is_name || column->extra == EXTRA_TREND)
			pen_print(&pen, HEADING, "%s%s", is_name ? " " : "", heading.text);
		else
			pen_put_right(&pen, HEADING, column->width - 1, heading.text);
		if (!sorts)
			continue;
		pen_put(&pen, HEADING,
			sheet->browser.ordering.inverted != is_name ? glyphs->rising
								    : glyphs->falling);
		canvas_restyle(canvas, (struct area){ column->x, area.y, pen.x - column->x, 1 },
			       SORTED_HEADING);
	}
}

/* What drawing one line needs. */
struct drawing {
	const struct ui *ui;
	const struct sheet *sheet;
	struct canvas *canvas;
	uint64_t self_so_far;
	int indent;	/* columns a level */
	uint32_t shift; /* levels scrolled off to the left */
};

static void draw_figure(const struct drawing *drawing, const struct column *column,
			const struct row *row, struct pen *pen)
{
	const struct browser *browser = &drawing->sheet->browser;
	const struct table *table = browser->table;
	struct short_text text = { "-" };
	int width = column->width - 1;

	if (column->extra == EXTRA_TREND) {
		labels_put_sparkline(pen,
				     table->trends[row - table->rows.items] + TREND_LENGTH - width,
				     (size_t)width);
		return;
	}
	if (!column->extra)
		text = field_text(column->field, (struct cell){ browser->profile, table, row, 0 },
				  drawing->ui->settings.unit);
	else if (row_total(table->rows.items))
		snprintf(text.text, sizeof(text.text), "%.1f",
			 MIN(100.0 * (double)drawing->self_so_far /
				     (double)row_total(table->rows.items),
			     100));
	pen_put_right(pen,
		      strcmp(text.text, "-") == 0 || strcmp(text.text, "parked") == 0 ? FAINT
										      : PLAIN,
		      width, text.text);
}

static void draw_line(const struct drawing *drawing, const struct line *line, int y)
{
	const struct sheet *sheet = drawing->sheet;
	const struct glyphs *glyphs = canvas_glyphs(drawing->canvas);
	const struct column *name = vec_last(&sheet->columns);
	struct pen pen;

	for (const struct column *column = sheet->columns.items; column < name; column++) {
		pen = (struct pen){ drawing->canvas, column->x, y, column->x + column->width };
		if (column->width)
			draw_figure(drawing, column, line->last, &pen);
	}

	int indent = (int)saturating_sub(line->depth, drawing->shift) * drawing->indent;

	pen = (struct pen){ drawing->canvas, name->x, y, name->x + name->width };
	pen_put(&pen, FAINT, line->depth < drawing->shift ? "<" : " ");
	pen.x += MIN(indent, MAX(name->width - MIN_LABEL_WIDTH / 2, 0));
	if (sheet != &drawing->ui->operators) {
		const char *marker = line->is_open ? glyphs->open : glyphs->closed;

		pen_print(&pen, PLAIN, "%s ", line->last->child_count ? marker : " ");
	}
	labels_put_line(&pen, sheet->browser.table, line, drawing->ui->history->run.program);
}

/* A function that the user named and that has no row in the tree gets a line that says why. */
static int draw_absent(const struct ui *ui, struct canvas *canvas, struct area area)
{
	const struct profile *profile = ui->profile;
	size_t count = profile->absent_functions;

	if (!count || area.height < 8)
		return 0;

	struct row row = profile_named_row(profile, profile->first_absent);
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

static const char *explain_emptiness(const struct ui *ui, const struct browser *browser)
{
	if (ui_is_waiting(ui))
		return "";
	if (!ui->profile->elapsed_ns)
		return "Collecting the first samples...";
	if (browser->filter)
		return "No row matches the filter.";
	if (browser->zooms.count)
		return "The row that you zoomed into has no time in this window.";
	if (ui->view == VIEW_CALLERS)
		return "Select a function that has time in this window in view 1 or 2, and come "
		       "back.";
	return "No thread has run or waited in this window.";
}

/* Deep trees scroll sideways, as far as the cursor's row needs. */
static void choose_indentation(struct drawing *drawing, const line_list *lines)
{
	const struct browser *browser = &drawing->sheet->browser;
	int room = MAX(vec_last(&drawing->sheet->columns)->width - MIN_LABEL_WIDTH - 3, 2);
	uint32_t shallowest = UINT32_MAX, deepest = 0;

	vec_each(line, lines) {
		shallowest = MIN(shallowest, line->depth);
		deepest = MAX(deepest, line->depth);
	}
	drawing->indent = (int)deepest * 2 <= room - 8 ? 2 : 1;
	drawing->shift = MIN(shallowest, (uint32_t)saturating_sub(deepest, (uint64_t)room));
	drawing->shift = MAX(drawing->shift, (uint32_t)saturating_sub(browser_line(browser)->depth,
								      (uint64_t)room));
}

/* The operators are one level, so their lines are the root's children that show. */
static uint64_t self_above(struct browser *browser)
{
	uint64_t sum = 0;
	size_t lines = 0;

	for (const uint32_t *child = browser_children(browser, 0); lines < browser->top; child++) {
		sum += browser->spans[*child] ? browser_row(browser, *child)->self_ns : 0;
		lines += browser->spans[*child];
	}
	return sum;
}

void sheet_draw(struct ui *ui, struct canvas *canvas, struct area area)
{
	struct sheet *sheet = ui_sheet(ui);
	struct browser *browser = &sheet->browser;
	struct drawing drawing = { .ui = ui, .sheet = sheet, .canvas = canvas };
	int height = area.height - 1 - (ui->view == VIEW_TREE ? draw_absent(ui, canvas, area) : 0);
	line_list lines = { 0 };

	if (ui->view != VIEW_OPERATORS)
		browser_open_busiest(browser, height);
	lay_out(ui, sheet, area.width);
	draw_headings(ui, sheet, canvas, area);
	if (!browser->line_count) {
		canvas_wrap(canvas, (struct area){ 1, area.y + 1, area.width - 2, height }, FAINT,
			    explain_emptiness(ui, browser));
		return;
	}
	browser->top = ui_scroll(browser->top, browser->cursor, browser->line_count, height);
	lines_get(browser, browser->top, browser->top + (size_t)MAX(height, 0), &lines);
	sheet->drawn_lines = lines.count;
	choose_indentation(&drawing, &lines);
	if (ui->view == VIEW_OPERATORS)
		drawing.self_so_far = self_above(browser);
	for (size_t i = 0; i < lines.count; i++) {
		int y = area.y + 1 + (int)i;

		drawing.self_so_far += lines.items[i].last->self_ns;
		draw_line(&drawing, &lines.items[i], y);
		if (browser->top + i == browser->cursor)
			canvas_restyle(canvas, (struct area){ 0, y, area.width, 1 }, SELECTED);
	}
	vec_free(&lines);
}

/* Both what its code calls, and what samples have found below it through pointers. */
static void ask_for_callees(struct ui *ui, const struct table *table, const struct row *row)
{
	if (row->kind == KIND_FUNCTION || row->kind == KIND_SPLIT)
		ui_ask(ui, REQUEST_CALLEES,
		       row->kind == KIND_SPLIT ? row->function->info.source
					       : row->function->info.id);
	for (uint32_t i = 0; i < row->child_count; i++) {
		const struct row *child = &table->rows.items[table->children[row->first_child + i]];

		if (child->kind == KIND_FUNCTION)
			ui_ask(ui, REQUEST_WATCH, child->function->info.id);
	}
}

static void step_sort(struct sheet *sheet, long by)
{
	long count = (long)sheet->columns.count, at = 0;

	while (at < count - 1 && !is_sorted_by(sheet, &sheet->columns.items[at]))
		at++;
	do
		at = (at + count + by) % count;
	while (sheet->columns.items[at].extra || sheet->columns.items[at].wish == COLUMN_OFF ||
	       (sheet->columns.items[at].field.measure->uses & REPEATS_ORDER));
	sheet_sort(sheet, sheet->columns.items[at].field);
}

void sheet_move(struct ui *ui, enum motion motion, long by)
{
	struct sheet *sheet = ui_sheet(ui);
	struct browser *browser = &sheet->browser;
	const struct line *line = browser_line(browser);

	if (motion == MOVE_BY) {
		browser_move(browser, by);
	} else if (motion == MOVE_SORT) {
		step_sort(sheet, by);
	} else if (ui->view == VIEW_OPERATORS) {
		if (motion != MOVE_OUT && line)
			ui_switch_view(ui, VIEW_CALLERS);
	} else if (motion == MOVE_OUT ||
		   (motion == MOVE_TOGGLE && line && line->is_open && !line->hidden)) {
		browser_collapse(browser);
	} else if (browser_expand(browser) && ui->view == VIEW_TREE) {
		ask_for_callees(ui, browser->table, browser_line(browser)->last);
	}
}

void sheet_click(struct ui *ui, int x, int row)
{
	struct sheet *sheet = ui_sheet(ui);
	struct browser *browser = &sheet->browser;
	size_t index = browser->top + (size_t)row - 1;

	if (!row) {
		vec_each(column, &sheet->columns)
			if (!column->extra && x >= column->x && x < column->x + column->width)
				sheet_sort(sheet, column->field);
	} else if ((size_t)row <= sheet->drawn_lines && index < browser->line_count) {
		browser_move(browser, (long)index - (long)browser->cursor);
		if (ui->view != VIEW_OPERATORS)
			sheet_move(ui, MOVE_TOGGLE, 0);
	}
}
