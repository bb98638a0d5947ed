/*
 * Keeps a long run's memory from growing with the call paths and the scripts' functions that the
 * analysis has retired. In the tally, a path's figures move to its heir at once. Both leave the
 * catalog once no kept interval mentions them. All zeroes is empty.
 */
#ifndef HISTORY_RETIRED_H
#define HISTORY_RETIRED_H

#include "history/catalog.h"

struct retired_batch {
	uint64_t interval; /* the number of the one that told of it */
	struct map nodes;  /* each to 1 */
	id_list functions;
};

typedef VEC(struct retired_batch) retired_list;

void retired_note(retired_list *list, const struct interval *interval, uint64_t number);
/* `first_rows` is the history's, from which the functions go too. */
void retired_forget(retired_list *list, struct catalog *catalog, struct map *first_rows,
		    uint64_t first_kept_interval);
void retired_free(retired_list *list);

#endif
