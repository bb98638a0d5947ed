/*
 * A cursor in a table of rows: what is open, filtered or zoomed into, and where the user is.
 * Everything is remembered by row key, so it survives a new profile and a new order.
 */
#ifndef UI_WIDGETS_BROWSER_H
#define UI_WIDGETS_BROWSER_H

#include "ui/widgets/lines.h"
#include "ui/widgets/search.h"

struct browser;

/* Give it a table with browser_show() before using it. */
struct browser *browser_create(struct ordering ordering);
void browser_destroy(struct browser *browser);
/* The profile and the table must last until the next call. */
void browser_show(struct browser *browser, const struct profile *profile, struct table *table);

const struct sorted_table *browser_rows(const struct browser *browser);
/* Valid until the browser changes. */
const struct lines *browser_lines(const struct browser *browser);
void browser_sort(struct browser *browser, struct ordering ordering);

/* The cursor. */

size_t browser_cursor(const struct browser *browser);
/* The line at the cursor; NULL if there are no lines. */
const struct line *browser_line(const struct browser *browser);
/* The row whose figures that line has, or NULL. */
const struct row *browser_selected(const struct browser *browser);
/* Whether the user has put the cursor on a row, as opposed to leaving it at the top. */
bool browser_has_chosen_row(const struct browser *browser);
void browser_move(struct browser *browser, long by);
/* Opens the way to a row, and puts the cursor on it. */
void browser_reveal(struct browser *browser, const struct row *row);
/* The same, but small rows beside the way stay hidden. */
void browser_select(struct browser *browser, const struct row *row);
/* Scrolls so that the cursor is among `height` lines. */
void browser_scroll(struct browser *browser, int height);
/* The first line in sight. */
size_t browser_top(const struct browser *browser);

/* Opening and closing. */

/* Opens the busiest paths, as far as they fit in `height` lines, unless the user has taken over. */
void browser_open_busiest(struct browser *browser, int height);
/* Returns whether that opened a row. An open chain unfolds; otherwise the cursor steps in. */
bool browser_expand(struct browser *browser);
/* If the row was closed, the cursor steps out to its parent. */
void browser_collapse(struct browser *browser);
/* Gives each function of the cursor's chain a line, or undoes that. False if there is none. */
bool browser_unfold(struct browser *browser);
bool browser_fold(struct browser *browser);
void browser_set_all(struct browser *browser, bool open);
/* Closes the rows that only browser_set_all() had opened. */
void browser_undo_open_all(struct browser *browser);

/*
 * For a table whose rows have other keys: before browser_show(), these forget the cursor and the
 * zoom, and let the tree open itself again. The second leaves a wholly open tree open.
 */
void browser_start_over(struct browser *browser);
void browser_start_over_unless_all_open(struct browser *browser);

/* Narrowing. */

void browser_zoom_in(struct browser *browser);
void browser_zoom_out(struct browser *browser);
bool browser_is_zoomed(const struct browser *browser);
/* The row that is zoomed into, or else the table's root. */
const struct row *browser_root(const struct browser *browser);
/* Copies the text; "" removes the filter. */
void browser_set_filter(struct browser *browser, const char *text);
/* NULL if there is none. */
const char *browser_filter(const struct browser *browser);
bool browser_passes_filter(const struct browser *browser, const struct row *row);
/* Removes every zoom, and the filter. */
void browser_widen(struct browser *browser);

/* Searching, in closed rows too. A search reveals its match, and returns whether it found one. */

/* The text that is being searched for, or was last; NULL if there is none. */
const char *browser_search_text(const struct browser *browser);
/* Remembers the cursor and what is open, for browser_try_search(). */
void browser_begin_search(struct browser *browser);
/* Undoes the last try, so that what it opened does not stay open. "" does only that. */
bool browser_try_search(struct browser *browser, const char *text);
bool browser_search_next(struct browser *browser, const char *text,
			 enum search_direction direction);

#endif
