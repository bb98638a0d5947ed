/* A browser's lines under column headings, with the user's choice of columns and order. */
#ifndef UI_WIDGETS_SHEET_H
#define UI_WIDGETS_SHEET_H

#include "ui/terminal/canvas.h"
#include "ui/terminal/input.h"
#include "ui/widgets/browser.h"

enum sheet_shape {
	SHEET_TREE,
	SHEET_OPERATORS, /* one level, with the columns that only operators have */
	SHEET_STALL,	 /* a tree that has times, but neither calls nor a history */
};

enum column_kind {
	COLUMN_OF_FIELD, /* the only kind that can be sorted by */
	COLUMN_OF_CUMULATIVE_SHARE,
	COLUMN_OF_TREND
};

enum column_choice {
	COLUMN_OFF,
	COLUMN_IF_ROOM,
	COLUMN_ON
};

struct column {
	enum column_kind kind;
	struct field field;
	enum column_choice choice;
	int x; /* as last drawn; a width of 0 means that it was not */
	int width;
};

struct sheet;

struct sheet *sheet_create(const struct history *history, enum time_unit unit,
			   enum sheet_shape shape, struct ordering ordering);
void sheet_destroy(struct sheet *sheet);
struct browser *sheet_browser(const struct sheet *sheet);
bool sheet_is_tree(const struct sheet *sheet);

void sheet_draw(struct sheet *sheet, struct canvas *canvas, struct area area);
/* Replaces the list with the lines that it has just drawn. */
void sheet_drawn_lines(const struct sheet *sheet, line_list *lines);
/* If it has no lines, says why: `otherwise` is for when no filter or zoom is the cause. */
void sheet_explain_if_empty(const struct sheet *sheet, struct canvas *canvas, struct area area,
			    const char *otherwise);

/* A move or a click returns whether it opened the row at the cursor. Row 0 has the headings. */
bool sheet_move(struct sheet *sheet, enum motion motion, long by);
bool sheet_click(struct sheet *sheet, int x, int row);

/* Shown or not. The name is the last. */
size_t sheet_column_count(const struct sheet *sheet);
const struct column *sheet_column(const struct sheet *sheet, size_t index);
struct short_text sheet_column_heading(const struct sheet *sheet, const struct column *column);
void sheet_toggle_column(struct sheet *sheet, size_t index);
bool sheet_is_sorted_by(const struct sheet *sheet, const struct column *column);
/* Whether sorting by it gives an order that no other column gives. */
bool column_has_own_order(const struct column *column);
/* Sorting by the same field again inverts the order. */
void sheet_sort(struct sheet *sheet, struct field field);

#endif
