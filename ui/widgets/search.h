/* Finds rows by a part of their name, ignoring case. For the filter and the search. */
#ifndef UI_WIDGETS_SEARCH_H
#define UI_WIDGETS_SEARCH_H

#include "ui/widgets/sorted_table.h"

enum search_mark {
	MATCHES = 1,
	LEADS_TO_MATCH = 2,
	UNDER_MATCH = 4
};

enum search_direction {
	SEARCH_BACKWARD,
	SEARCH_FROM_HERE, /* forward, but the starting row may be the match */
	SEARCH_FORWARD,
};

bool search_matches(const char *name, const char *text);
/*
 * Each row's marks, which the caller frees. Only rows that have a mark in `within` can match,
 * unless that is NULL.
 */
uint8_t *search_mark(const struct table *table, const char *text, const uint8_t *within);
/*
 * The next match from a row, in the order of the screen and wrapping round within the subtree of
 * `root`. NULL if the subtree has none.
 */
const struct row *search_next(const struct sorted_table *rows, const uint8_t *marks, uint32_t root,
			      uint32_t from, enum search_direction direction);

#endif
