/* One interval's figures by operator, for the sample columns. */
#ifndef HISTORY_OPERATOR_SUMS_H
#define HISTORY_OPERATOR_SUMS_H

#include "history/catalog.h"
#include "history/columns.h"
#include "history/tally.h"

struct operator_sum {
	uint32_t id;
	uint32_t nesting;	    /* its calls on the path that is being summed */
	uint64_t total_ns;	    /* time in nested calls counts once */
	struct call_figures *calls; /* NULL if it was only sampled */
};

typedef VEC(struct operator_sum) operator_sum_list;

/* Every operator on a path that has a row. The catalog must have absorbed the interval. */
operator_sum_list operator_sums_of(const struct catalog *catalog, const struct interval *interval);
/* Into the newest row. */
void operator_sums_store(const operator_sum_list *sums, struct columns *columns);
void operator_sums_free(operator_sum_list *sums);

#endif
