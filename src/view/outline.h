/* How a tree is shortened for people. The screen and the text report share these rules. */
#ifndef VIEW_OUTLINE_H
#define VIEW_OUTLINE_H

#include "view/profile.h"

#define OUTLINE_LEVELS 8

/*
 * A row that only passes its time on to one child shares a line with it, and the line shows the
 * last one's figures. Returns that child, or NULL.
 */
const struct row *outline_folded_child(const struct table *table, const struct row *row);
const struct row *outline_chain_end(const struct table *table, const struct row *row);
/* The first row of the chain that is worth naming: start-up frames such as _start are not. */
const struct row *outline_chain_start(const struct table *table, const struct row *row);

/* Replaces the list with the nodes of a path that the profile shows, innermost first. */
void outline_nodes(const struct profile *profile, uint32_t node, id_list *nodes);
/* That path without its start-up frames. The caller frees it. */
char *outline_path(const struct profile *profile, uint32_t node, const char *separator);

/* A bar's height in a sparkline: 0 only for zero, and OUTLINE_LEVELS - 1 for the most. */
int outline_level(float value, float most);

#endif
