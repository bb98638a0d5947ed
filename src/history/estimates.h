/* Puts what bursts say of an interval's calls into the sample columns. */
#ifndef HISTORY_ESTIMATES_H
#define HISTORY_ESTIMATES_H

#include "history/columns.h"
#include "history/operator_sums.h"

/* Fills in the newest row's estimated columns. */
void estimates_fill_columns(struct columns *columns, const struct catalog *catalog,
			    const struct interval *interval, const operator_sum_list *sums);

#endif
