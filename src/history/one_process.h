/* One process's part of the intervals that a history still keeps, from `first` up to `end`. */
#ifndef HISTORY_ONE_PROCESS_H
#define HISTORY_ONE_PROCESS_H

#include "history/history.h"

/* The vitals stay those of the whole target. Figures that name no thread are left out. */
void one_process_tally(const struct history *history, uint32_t process, uint64_t first,
		       uint64_t end, struct tally *tally);
/* Sample columns with the history's row numbers. The caller calls columns_free(). */
void one_process_columns(const struct history *history, uint32_t process, uint64_t first,
			 uint64_t end, struct columns *columns);

#endif
