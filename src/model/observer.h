/* Turns each interval's changes into its observations. All zeroes is the start of a run. */
#ifndef MODEL_OBSERVER_H
#define MODEL_OBSERVER_H

#include "base/map.h"
#include "model/interval.h"

struct observer {
	struct map functions; /* the state that each was left in */
};

/*
 * Adds an observation for each function in `changes`. Give it every interval of a run, in order,
 * once the start and the length are set. A change outside the interval counts as at its edge.
 */
void observer_fill(struct observer *observer, struct interval *interval);
void observer_free(struct observer *observer);

#endif
