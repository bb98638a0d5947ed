/*
 * Makes room in a full table of paths. Of those that have long been out of use, the ones with the
 * least time go, unless they had one of the longest stalls or calls. Each has an heir, to which the
 * history moves its figures. Private to src/aggregate.
 */
#ifndef AGGREGATE_RETIREMENT_H
#define AGGREGATE_RETIREMENT_H

#include "aggregate/paths.h"

/* For an interval that has all its rows. `needs_room` is for when something else is full. */
void retirement_close_interval(struct paths *paths, struct interval *interval, bool needs_room);

#endif
