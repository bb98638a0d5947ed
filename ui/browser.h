/*
 * A cursor in a table of rows: what is open, which lines that makes, and where the user is.
 * Everything is remembered by row key, so it survives a new profile and a new order.
 */
#ifndef UI_BROWSER_H
#define UI_BROWSER_H

#include "view/measures.h"

enum openness {
	UNSET,
	CLOSED,
	PARTLY_OPEN, /* only its weightier children show */
	OPEN,
};

/* A chain of folded rows, which shows the last one's figures. */
struct line {
	const struct row *first;
	const struct row *last;
	uint32_t depth;
	uint32_t hidden; /* children, if it is partly open */
	bool is_open;
};

typedef VEC(struct line) line_list;

enum mark {
	MATCHES = 1,
	LEADS_TO_MATCH = 2,
	UNDER_MATCH = 4
};

struct browser {
	const struct profile *profile;
	struct table *table;
	struct ordering ordering;
	struct map openness;
	bool all_open;	 /* for rows that are UNSET */
	bool is_steered; /* by the user, so it no longer opens itself */
	char *filter;	 /* NULL if there is none */
	uint8_t *filter_marks;
	address_list zooms; /* keys */
	uint32_t root;	    /* the row that is zoomed into, or 0 */
	uint32_t *spans; /* by row: the lines that it and its subtree take, if it starts a line */
	size_t line_count;
	size_t cursor;
	struct line at_cursor;
	size_t top;
	uint64_t cursor_key; /* 0 until the user moves */
};

static inline const struct row *browser_row(const struct browser *browser, uint32_t index)
{
	return &browser->table->rows.items[index];
}

static inline uint32_t browser_index(const struct browser *browser, const struct row *row)
{
	return (uint32_t)(row - browser->table->rows.items);
}

/* In the order of the screen. */
static inline const uint32_t *browser_children(struct browser *browser, uint32_t index)
{
	return table_sorted_children(browser->profile, browser->table, index, browser->ordering);
}

void browser_free(struct browser *browser);
/* The table must stay until the next call. */
void browser_show(struct browser *browser, const struct profile *profile, struct table *table);
/* After a change to the fields above. */
void browser_rebuild(struct browser *browser);
/* Puts the cursor back at the top, and lets the tree open itself again. */
void browser_start_over(struct browser *browser);
/* Opens the busiest paths, as far as they fit in `height` lines, unless the user has taken over. */
void browser_open_busiest(struct browser *browser, int height);
/* Whether a child of a partly open row shows. */
bool browser_is_weighty(const struct browser *browser, const struct row *row);

/* NULL if there are no lines. */
const struct line *browser_line(const struct browser *browser);
void browser_move(struct browser *browser, long by);
/* Returns whether that opened a row. Otherwise it steps into or out of one. */
bool browser_expand(struct browser *browser);
void browser_collapse(struct browser *browser);
void browser_set_all(struct browser *browser, bool open);
void browser_zoom_in(struct browser *browser);
bool browser_zoom_out(struct browser *browser);
/* Copies the text; "" removes the filter. */
void browser_set_filter(struct browser *browser, const char *text);

/* Opens the way to a row, and puts the cursor on it. */
void browser_reveal(struct browser *browser, const struct row *row);
/*
 * Reveals the next match from a row within the zoom, or from the top for NULL, in collapsed rows
 * too. A direction of 0 accepts that row itself.
 */
bool browser_search(struct browser *browser, const char *text, const struct row *from,
		    int direction);
/* By row, of enum mark. Only rows that have a mark in `within`, unless that is NULL, can match. */
uint8_t *search_mark(const struct table *table, const char *text, const uint8_t *within);

/* Sets `root`, `spans` and `line_count`. */
void lines_count(struct browser *browser);
/* Replaces the list with the lines from one number up to another, or as many as there are. */
void lines_get(struct browser *browser, size_t from, size_t end, line_list *lines);
/* The line of a row, or of its nearest ancestor that shows. False if there is none. */
bool lines_find(struct browser *browser, const struct row *row, size_t *line);

#endif
