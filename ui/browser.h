/*
 * A cursor in a table of rows: what is open, which lines that makes, and where the user is.
 * Everything is remembered by row key, so it survives a new profile and a new order.
 */
#ifndef UI_BROWSER_H
#define UI_BROWSER_H

#include "history/measures.h"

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
	VEC(struct line) lines;
	size_t cursor;
	size_t top;
	uint64_t cursor_key; /* 0 until the user moves */
};

void browser_free(struct browser *browser);
/* The table must stay until the next call. */
void browser_show(struct browser *browser, const struct profile *profile, struct table *table);
/* After a change to the fields above. */
void browser_rebuild(struct browser *browser);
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
/* Finds the next match in collapsed rows too. A direction of 0 accepts the cursor's own row. */
bool browser_search(struct browser *browser, const char *text, int direction);

#endif
