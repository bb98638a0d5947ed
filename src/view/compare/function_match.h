/* Finds the same functions in two runs, which may be of different builds. Private to src/view. */
#ifndef VIEW_COMPARE_FUNCTION_MATCH_H
#define VIEW_COMPARE_FUNCTION_MATCH_H

#include "history/history.h"

typedef VEC(const struct function_info *) info_list;

/*
 * Fills `pairs`, from the earlier run's IDs to the newer one's. Returns the earlier run's
 * functions that have no match; the caller frees the list.
 */
info_list function_match(const struct history *earlier, const struct history *newer,
			 struct map *pairs);
/* The key for the next of those that share one, so that twins pair off in order. */
uint64_t match_next_twin(struct map *seen, uint64_t key);

#endif
