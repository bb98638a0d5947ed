#ifndef UI_WIDGETS_SCROLL_H
#define UI_WIDGETS_SCROLL_H

#include "base/memory.h"

/* The first item to show of a list of `count`: as near to `top` as keeps the cursor in sight. */
static inline size_t scroll_to_cursor(size_t top, size_t cursor, size_t count, int height)
{
	size_t rows = (size_t)MAX(height, 1);

	top = MIN(top, saturating_sub(count, rows));
	return MAX(MIN(top, cursor), saturating_sub(cursor + 1, rows));
}

#endif
