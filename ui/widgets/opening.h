/* Which rows of a tree are open, and which deserve to be before the user has touched it. */
#ifndef UI_WIDGETS_OPENING_H
#define UI_WIDGETS_OPENING_H

#include "ui/widgets/sorted_table.h"

/* The values of a map by row key. */
enum openness {
	UNSET,
	CLOSED,
	PARTLY_OPEN, /* only its weighty children show */
	OPEN,
};

/* Whether a row has enough time to show under a partly open parent. */
bool opening_is_weighty(const struct sorted_table *rows, const struct row *row);
/* Replaces `openness` with one that opens the busiest paths, as far as they fit in `height`. */
void opening_choose(const struct sorted_table *rows, int height, struct map *openness);

#endif
