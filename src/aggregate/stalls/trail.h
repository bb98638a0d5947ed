/*
 * A trail is where a thread's time has lately gone, as rows of self time, oldest first. It is kept
 * in case that time turns out to be a stall, whose tree it then is. Private to src/aggregate.
 */
#ifndef AGGREGATE_STALLS_TRAIL_H
#define AGGREGATE_STALLS_TRAIL_H

#include "aggregate/paths.h"

/* Adds to the last row if that is of the same node, unless it is one of the first `sealed`. */
void trail_add(stall_time_list *trail, size_t sealed, struct stall_time row);

/* Some of a trail's rows. All of them are at `top` or below it. */
struct stretch {
	const struct stall_time *rows;
	size_t count;
	uint32_t top;
};

/*
 * Appends one row for each node, and no more than MAX_CONDENSED_ROWS: the time of a light node goes
 * to its caller.
 */
#define MAX_CONDENSED_ROWS 128
void trail_condense(const struct paths *paths, struct stretch stretch, stall_time_list *into);
/* The deepest node that has more than half of the time, callees included; or else the heaviest. */
uint32_t trail_find_cause(const struct paths *paths, const stall_time_list *rows);

#endif
