/*
 * Where each process has the code of its scripts' functions, as searches and samples have found it.
 * Code can be freed at any time, so an address is only worth a look.
 */
#ifndef ANALYSIS_SCRIPTS_CODE_INDEX_H
#define ANALYSIS_SCRIPTS_CODE_INDEX_H

#include "analysis/scripts/watch_order.h"

/* One more than can be watched, so that it shows when there are too many. */
#define MOST_COPIES (SCRIPT_WATCHES + 1)

/* All zeroes is empty. */
struct code_index {
	struct searched_codes *searched; /* NULL before the first search. Forks share it. */
	struct map sampled;		 /* since then */
};

void code_index_free(struct code_index *index);
void code_index_inherit(struct code_index *child, const struct code_index *parent);
void code_index_replace(struct code_index *index, const struct found_codes *found);
/* Returns whether it is new. The latest copies are kept. */
bool code_index_add(struct code_index *index, uint64_t key, uint64_t address);
/* Appends the addresses that the list lacks. */
void code_index_find(const struct code_index *index, uint64_t key, address_list *addresses);

#endif
