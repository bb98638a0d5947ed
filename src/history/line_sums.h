/*
 * The sum of some intervals' line rows, in bounded memory. Past the bound, small rows of one path
 * are joined in pairs. Each of a pair is as likely to stand for both as its share of their time, so
 * a path's total stays exact and no line is favoured. All zeroes is empty.
 */
#ifndef HISTORY_LINE_SUMS_H
#define HISTORY_LINE_SUMS_H

#include "base/map.h"
#include "model/interval.h"

#define LINE_SUMS_MAX_ROWS 200000

struct line_sums {
	VEC(struct line_row) rows;
	struct map by_key; /* to an index plus one */
	bool is_full;	   /* of rows that cannot be joined, so new ones are left out */
};

void line_sums_add(struct line_sums *sums, const struct line_row *row);
/* The map gives each thread that moves the number of another, plus one. */
void line_sums_fold(struct line_sums *sums, const struct map *threads);
void line_sums_free(struct line_sums *sums);

#endif
