/* The boxes of a flame graph, in the cells of a terminal. Callers are above their callees. */
#ifndef UI_WIDGETS_FLAME_H
#define UI_WIDGETS_FLAME_H

#include "ui/widgets/browser.h"

struct flame_box {
	const struct row *row;
	uint32_t level;
	int x;
	int width;
	double start; /* `start` and `extent` are exact, so that rounding does not build up */
	double extent;
};

/* By level, and then from the left. */
typedef VEC(struct flame_box) flame_box_list;

/*
 * What the browser is zoomed into or filtered to, across `width` cells. Siblings go by name, so
 * they keep their places as their times change. Rows under half a cell are left out, but the
 * selected row and its callers always get one, which may lie over a neighbour. Idle threads show
 * only while the selection is among them. The caller frees the list.
 */
flame_box_list flame_lay_out(const struct browser *browser, int width);

#endif
