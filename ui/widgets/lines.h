/*
 * Which rows of a tree show, and on which lines. Counting them needs no order, so only the rows on
 * the way to the lines that are asked for are ever sorted. That keeps a key quick in a huge tree.
 */
#ifndef UI_WIDGETS_LINES_H
#define UI_WIDGETS_LINES_H

#include "ui/widgets/sorted_table.h"

/* A chain of folded rows, which shows the last one's figures. */
struct line {
	const struct row *first;
	const struct row *last;
	uint32_t depth;
	uint32_t hidden; /* children, if it is partly open */
	bool is_open;
};

typedef VEC(struct line) line_list;

/* What decides the lines. What it points to must last as long as the lines are read. */
struct line_rules {
	struct sorted_table rows;
	struct map *openness;	     /* of enum openness, by row key */
	bool all_open;		     /* for rows that are UNSET */
	bool opens_chains;	     /* marks folded rows OPEN, in case their chain comes apart */
	const struct map *unfolded;  /* a set of row keys: these rows end their lines */
	const uint8_t *filter_marks; /* from search_mark(); NULL if there is no filter */
	const uint64_t *zoom_key;    /* only this row's subtree shows; NULL for the whole tree */
	uint64_t cursor_key;	     /* it ends its line, and its path shows whatever its weight */
};

/* The first row of a line that is worth naming. */
const struct row *line_start(const struct table *table, const struct line *line);

struct lines;

struct lines *lines_create(const struct line_rules *rules);
/* Accepts NULL. */
void lines_destroy(struct lines *lines);

size_t lines_count(const struct lines *lines);
/* The index of the row that is zoomed into, or else of the table's root. */
uint32_t lines_root(const struct lines *lines);
/* Replaces the list with the lines from one number up to another, or as many as there are. */
void lines_get(const struct lines *lines, size_t from, size_t end, line_list *list);
/* The line of a row, or of its nearest ancestor that shows. False if there is none. */
bool lines_find(const struct lines *lines, const struct row *row, size_t *number);

#endif
