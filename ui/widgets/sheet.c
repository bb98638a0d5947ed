#include "ui/widgets/sheet.h"

#include <stdio.h>
#include <string.h>

#include "ui/widgets/labels.h"

#define MIN_NAME_WIDTH 36
#define MIN_OPERATOR_NAME_WIDTH 22
#define MIN_LABEL_WIDTH 22 /* that indentation must leave */
#define WIDE_SCREEN 120
#define SHORT_TREND_WIDTH 7
#define SHARE_WIDTH 5

/* Columns get room in order of rank. These lie around and among the ranks of the measures. */
enum {
	RANK_SORTED = -2,
	RANK_CHOSEN = -1,
	RANK_ESSENTIAL = 0, /* up to here, a column may squeeze the name */
	RANK_TREND = 1,
	RANK_CUMULATIVE = 3,
	RANK_LAST = 14,
	RANK_HIDDEN,
};

struct sheet {
	const struct history *history;
	enum time_unit unit;
	enum sheet_shape shape;
	struct browser *browser;
	VEC(struct column) columns;
	size_t drawn_lines;
};

static void list_columns(struct sheet *sheet)
{
	static const enum measure_use uses[] = {
		[SHEET_TREE] = IN_TREE, [SHEET_OPERATORS] = IN_OPERATORS, [SHEET_STALL] = IN_STALL
	};
	enum measure_use use = uses[sheet->shape];
	field_list fields = { 0 };

	fields_of_history(sheet->history, &fields);
	vec_each(field, &fields) {
		const struct measure *measure = field->measure;

		if (measure->style == STYLE_NAME && use != IN_STALL)
			vec_push(&sheet->columns,
				 { .kind = COLUMN_OF_TREND, .choice = COLUMN_IF_ROOM });
		if (use == IN_OPERATORS || !(measure->uses & ONLY_OPERATORS))
			vec_push(&sheet->columns,
				 { .field = *field,
				   .choice = measure->uses & use ? COLUMN_IF_ROOM : COLUMN_OFF });
		if (use == IN_OPERATORS && strcmp(measure->key, "share") == 0)
			vec_push(&sheet->columns,
				 { .kind = COLUMN_OF_CUMULATIVE_SHARE, .choice = COLUMN_IF_ROOM });
	}
	vec_free(&fields);
}

struct sheet *sheet_create(const struct history *history, enum time_unit unit,
			   enum sheet_shape shape, struct ordering ordering)
{
	struct sheet *sheet = NEW(struct sheet);

	*sheet = (struct sheet){ .history = history,
				 .unit = unit,
				 .shape = shape,
				 .browser = browser_create(ordering) };
	list_columns(sheet);
	return sheet;
}

void sheet_destroy(struct sheet *sheet)
{
	browser_destroy(sheet->browser);
	vec_free(&sheet->columns);
	free(sheet);
}

struct browser *sheet_browser(const struct sheet *sheet)
{
	return sheet->browser;
}

bool sheet_is_tree(const struct sheet *sheet)
{
	return sheet->shape != SHEET_OPERATORS;
}

size_t sheet_column_count(const struct sheet *sheet)
{
	return sheet->columns.count;
}

const struct column *sheet_column(const struct sheet *sheet, size_t index)
{
	return &sheet->columns.items[index];
}

struct short_text sheet_column_heading(const struct sheet *sheet, const struct column *column)
{
	if (column->kind == COLUMN_OF_TREND)
		return (struct short_text){ "HISTORY" };
	if (column->kind == COLUMN_OF_CUMULATIVE_SHARE)
		return (struct short_text){ "CUM%" };
	return field_heading(column->field, &sheet->history->run.counters);
}

void sheet_toggle_column(struct sheet *sheet, size_t index)
{
	struct column *column = &sheet->columns.items[index];

	column->choice = column->width || column->choice == COLUMN_ON ? COLUMN_OFF : COLUMN_ON;
}

bool sheet_is_sorted_by(const struct sheet *sheet, const struct column *column)
{
	return field_equal(column->field, browser_rows(sheet->browser)->ordering.field);
}

bool column_has_own_order(const struct column *column)
{
	return column->kind == COLUMN_OF_FIELD && !(column->field.measure->uses & REPEATS_ORDER);
}

void sheet_sort(struct sheet *sheet, struct field field)
{
	struct ordering old = browser_rows(sheet->browser)->ordering;

	browser_sort(sheet->browser,
		     (struct ordering){ field, field_equal(field, old.field) && !old.inverted });
}

static int rank_of(const struct sheet *sheet, const struct column *column)
{
	if (sheet_is_sorted_by(sheet, column))
		return RANK_SORTED;
	if (column->choice != COLUMN_IF_ROOM)
		return column->choice == COLUMN_ON ? RANK_CHOSEN : RANK_HIDDEN;
	if (column->kind != COLUMN_OF_FIELD)
		return column->kind == COLUMN_OF_TREND ? RANK_TREND : RANK_CUMULATIVE;
	if (field_is_moot(column->field, browser_rows(sheet->browser)->profile))
		return RANK_HIDDEN;
	return column->field.measure->rank;
}

static int width_of(const struct sheet *sheet, const struct column *column, int screen_width)
{
	if (column->kind == COLUMN_OF_TREND)
		return screen_width >= WIDE_SCREEN ? TREND_LENGTH : SHORT_TREND_WIDTH;
	if (column->kind == COLUMN_OF_CUMULATIVE_SHARE)
		return SHARE_WIDTH;
	return field_width(column->field, &sheet->history->run.counters, sheet->unit);
}

/* The name gets the room that the other columns leave. */
static void lay_out(struct sheet *sheet, int width)
{
	struct column *name = vec_last(&sheet->columns);
	int least = sheet_is_tree(sheet) ? MAX(MIN_NAME_WIDTH, width * 2 / 5)
					 : MAX(MIN_OPERATOR_NAME_WIDTH, width / 4);
	int room = width, x = 0;

	vec_each(column, &sheet->columns)
		column->width = 0;
	for (int rank = RANK_SORTED; rank <= RANK_LAST; rank++) {
		for (struct column *column = sheet->columns.items; column < name; column++) {
			int needed = width_of(sheet, column, width) + 1;

			if (rank_of(sheet, column) == rank &&
			    room - needed >=
				    (rank <= RANK_ESSENTIAL ? MIN_LABEL_WIDTH / 2 : least)) {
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

static void draw_headings(const struct sheet *sheet, struct canvas *canvas, struct area area)
{
	const struct glyphs *glyphs = canvas_glyphs(canvas);

	canvas_clear(canvas, (struct area){ 0, area.y, area.width, 1 }, HEADING);
	vec_each(column, &sheet->columns) {
		struct pen pen = { canvas, column->x, area.y, column->x + column->width };
		bool is_name = column == vec_last(&sheet->columns),
		     sorts = sheet_is_sorted_by(sheet, column);
		struct short_text heading = sheet_column_heading(sheet, column);

		if (!column->width)
			continue;
		if (is_name || column->kind == COLUMN_OF_TREND)
			pen_print(&pen, HEADING, "%s%s", is_name ? " " : "", heading.text);
		else
			pen_put_right(&pen, HEADING, column->width - 1, heading.text);
		if (!sorts)
			continue;
		pen_put(&pen, HEADING,
			browser_rows(sheet->browser)->ordering.inverted != is_name
				? glyphs->rising
				: glyphs->falling);
		canvas_restyle(canvas, (struct area){ column->x, area.y, pen.x - column->x, 1 },
			       SORTED_HEADING);
	}
}

/* What drawing one line needs. */
struct drawing {
	const struct sheet *sheet;
	struct canvas *canvas;
	struct name_set names;
	uint64_t self_so_far;
	int indent;	/* columns a level */
	uint32_t shift; /* levels scrolled off to the left */
};

static void draw_figure(const struct drawing *drawing, const struct column *column,
			const struct row *row, struct pen *pen)
{
	const struct sorted_table *rows = browser_rows(drawing->sheet->browser);
	const struct table *table = rows->table;
	struct short_text text = { "-" };
	int width = column->width - 1;

	if (column->kind == COLUMN_OF_TREND) {
		labels_put_sparkline(pen,
				     table->trends[row - table->rows.items] + TREND_LENGTH - width,
				     (size_t)width);
		return;
	}
	if (column->kind == COLUMN_OF_FIELD)
		text = field_text(column->field, (struct cell){ rows->profile, table, row, 0 },
				  drawing->sheet->unit);
	else if (row_size(table->rows.items, rows->profile))
		snprintf(text.text, sizeof(text.text), "%.1f",
			 MIN(100.0 * (double)drawing->self_so_far /
				     (double)row_size(table->rows.items, rows->profile),
			     100));
	pen_put_right(pen, strcmp(text.text, "-") == 0 ? FAINT : PLAIN, width, text.text);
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
	if (sheet_is_tree(sheet)) {
		const char *marker = line->is_open ? glyphs->open : glyphs->closed;

		pen_print(&pen, PLAIN, "%s ", line->last->child_count ? marker : " ");
	}
	labels_put_line(&pen, browser_rows(sheet->browser)->table, line, &drawing->names,
			sheet->history->run.program);
}

/* Deep trees scroll sideways, as far as the cursor's row needs. */
static void choose_indentation(struct drawing *drawing, const line_list *lines)
{
	const struct browser *browser = drawing->sheet->browser;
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

/* Where the cumulative column starts from, in a list that has scrolled. */
static uint64_t self_time_above_top(const struct browser *browser)
{
	line_list above = { 0 };
	uint64_t sum = 0;

	lines_get(browser_lines(browser), 0, browser_top(browser), &above);
	vec_each(line, &above)
		sum += row_self_size(line->last, browser_rows(browser)->profile);
	vec_free(&above);
	return sum;
}

void sheet_draw(struct sheet *sheet, struct canvas *canvas, struct area area)
{
	struct browser *browser = sheet->browser;
	struct drawing drawing = { .sheet = sheet, .canvas = canvas };
	int height = area.height - 1;
	line_list lines = { 0 };

	if (sheet_is_tree(sheet))
		browser_open_busiest(browser, height);
	lay_out(sheet, area.width);
	draw_headings(sheet, canvas, area);
	if (!browser_line(browser))
		return;
	browser_scroll(browser, height);

	size_t top = browser_top(browser);

	lines_get(browser_lines(browser), top, top + (size_t)MAX(height, 0), &lines);
	sheet->drawn_lines = lines.count;
	vec_each(line, &lines)
		name_set_add(&drawing.names, canvas, row_name(line->last));
	choose_indentation(&drawing, &lines);
	if (!sheet_is_tree(sheet))
		drawing.self_so_far = self_time_above_top(browser);
	for (size_t i = 0; i < lines.count; i++) {
		int y = area.y + 1 + (int)i;

		drawing.self_so_far +=
			row_self_size(lines.items[i].last, browser_rows(browser)->profile);
		draw_line(&drawing, &lines.items[i], y);
		if (top + i == browser_cursor(browser))
			canvas_restyle(canvas, (struct area){ 0, y, area.width, 1 }, SELECTED);
	}
	name_set_free(&drawing.names);
	vec_free(&lines);
}

void sheet_drawn_lines(const struct sheet *sheet, line_list *lines)
{
	size_t top = browser_top(sheet->browser);

	lines_get(browser_lines(sheet->browser), top, top + sheet->drawn_lines, lines);
}

void sheet_explain_if_empty(const struct sheet *sheet, struct canvas *canvas, struct area area,
			    const char *otherwise)
{
	const struct browser *browser = sheet->browser;
	const char *reason = otherwise;

	if (browser_line(browser))
		return;
	if (!browser_rows(browser)->profile->span.elapsed_ns)
		reason = "Collecting the first samples...";
	else if (browser_filter(browser))
		reason = "No row matches the filter.";
	else if (browser_is_zoomed(browser))
		reason = "The row that you zoomed into has no time in this window.";
	canvas_wrap(canvas, (struct area){ 1, area.y + 1, area.width - 2, area.height - 1 }, FAINT,
		    reason);
}

static void sort_by_next_column(struct sheet *sheet, long by)
{
	const struct column *columns = sheet->columns.items;
	long count = (long)sheet->columns.count, at = 0;

	while (at < count - 1 && !sheet_is_sorted_by(sheet, &columns[at]))
		at++;
	do
		at = (at + count + by) % count;
	while (!column_has_own_order(&columns[at]) || columns[at].choice == COLUMN_OFF);
	sheet_sort(sheet, columns[at].field);
}

static bool open_or_close(struct browser *browser, enum motion motion)
{
	const struct line *line = browser_line(browser);
	bool is_wholly_open = line && line->is_open && !line->hidden;

	if (motion == MOVE_INTO || (motion == MOVE_TOGGLE && !is_wholly_open))
		return browser_expand(browser);
	browser_collapse(browser);
	return false;
}

bool sheet_move(struct sheet *sheet, enum motion motion, long by)
{
	if (motion == MOVE_BY)
		browser_move(sheet->browser, by);
	else if (motion == MOVE_SORT)
		sort_by_next_column(sheet, by);
	else if (sheet_is_tree(sheet))
		return open_or_close(sheet->browser, motion);
	return false;
}

bool sheet_click(struct sheet *sheet, int x, int row)
{
	struct browser *browser = sheet->browser;

	if (!row) {
		vec_each(column, &sheet->columns)
			if (column->kind == COLUMN_OF_FIELD && x >= column->x &&
			    x < column->x + column->width)
				sheet_sort(sheet, column->field);
		return false;
	}

	size_t line = browser_top(browser) + (size_t)row - 1;

	if ((size_t)row > sheet->drawn_lines || line >= lines_count(browser_lines(browser)))
		return false;
	browser_move(browser, (long)line - (long)browser_cursor(browser));
	return sheet_move(sheet, MOVE_TOGGLE, 0);
}
