/*
 * Gives a function's heaviest values a row each. The first ones get theirs at once. Later ones
 * share [other] while their time is added up, and take the row of a value that has far less.
 */
#ifndef ANALYSIS_TRACING_SPLITS_H
#define ANALYSIS_TRACING_SPLITS_H

#include "analysis/describer.h"
#include "model/value.h"

/* One function's. All zeroes but for the first two is empty. */
struct splits {
	uint32_t function;
	const struct value *value;
	struct map rows; /* a value's hash to its row's ID, even once it has lost that */
	struct split_weights *weights;
};

struct split_choice {
	uint32_t row;
	uint64_t *weight_ns; /* to add the call's length to; it may be NULL, and lasts as `splits`
				does */
};

void splits_free(struct splits *splits);
/* For one call. `label` is NULL if its value could not be read. */
struct split_choice splits_choose(struct splits *splits, struct describer *describer,
				  const char *label, uint64_t time);

#endif
