#include "ui/dialogs/column_menus.h"

#include "ui/dialogs/menu.h"

#define HEADING_WIDTH 12

static const char *about(const struct column *column)
{
	if (column->kind == COLUMN_OF_CUMULATIVE_SHARE)
		return "self time of the rows so far, as a share";
	if (column->kind == COLUMN_OF_TREND)
		return "total time in the newest intervals";
	return column->field.measure->about;
}

static void describe(const struct sheet *sheet, struct pen pen, const struct column *column)
{
	int x = pen.x;

	pen_put(&pen, PLAIN, sheet_column_heading(sheet, column).text);
	pen.x = MAX(pen.x + 1, x + HEADING_WIDTH);
	pen_put(&pen, FAINT, about(column));
}

/* The column at an index among those that can be sorted by; NULL past the last. */
static const struct column *sortable(const struct sheet *sheet, size_t index)
{
	size_t seen = 0;

	for (size_t i = 0; i < sheet_column_count(sheet); i++)
		if (column_has_own_order(sheet_column(sheet, i)) && seen++ == index)
			return sheet_column(sheet, i);
	return NULL;
}

static size_t count_sortable(void *sheet)
{
	size_t count = 0;

	while (sortable(sheet, count))
		count++;
	return count;
}

static void draw_sortable(void *sheet, struct pen pen, size_t index)
{
	describe(sheet, pen, sortable(sheet, index));
}

static bool choose_order(void *sheet, size_t index)
{
	browser_sort(sheet_browser(sheet),
		     (struct ordering){ .field = sortable(sheet, index)->field });
	return false;
}

struct dialog *column_menu_for_sorting(struct sheet *sheet)
{
	static const struct menu_type type = { .title = "Sort by",
					       .count = count_sortable,
					       .draw_item = draw_sortable,
					       .choose = choose_order };
	size_t cursor = 0;

	for (size_t i = 0; sortable(sheet, i); i++)
		if (sheet_is_sorted_by(sheet, sortable(sheet, i)))
			cursor = i;
	return menu_open(&type, sheet, cursor);
}

/* The name is the last column, and cannot be hidden. */
static size_t count_hideable(void *sheet)
{
	return sheet_column_count(sheet) - 1;
}

static void draw_hideable(void *sheet, struct pen pen, size_t index)
{
	const struct column *column = sheet_column(sheet, index);
	const char *unshown = column->choice == COLUMN_OFF ? "[ ] " : "[.] ";

	pen_put(&pen, PLAIN, column->width ? "[x] " : unshown);
	describe(sheet, pen, column);
}

static bool toggle(void *sheet, size_t index)
{
	sheet_toggle_column(sheet, index);
	return true;
}

struct dialog *column_menu_for_showing(struct sheet *sheet)
{
	static const struct menu_type type = {
		.title = "Columns: Space toggles, Esc closes, [.] has no room",
		.count = count_hideable,
		.draw_item = draw_hideable,
		.choose = toggle,
	};

	return menu_open(&type, sheet, 0);
}
