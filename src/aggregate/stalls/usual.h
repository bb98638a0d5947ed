/* How long a thread usually stays in one path, and whether a stay was far longer. */
#ifndef AGGREGATE_STALLS_USUAL_H
#define AGGREGATE_STALLS_USUAL_H

#include "base/memory.h"

#define KEPT_OUTLIERS 4

/* Sums over the stays that were no stalls, in which the old count for less. All zeroes is empty. */
struct usual {
	float count;
	float longest[KEPT_OUTLIERS]; /* longest first; they are not in the next two */
	float ns;
	float squares;
	float waited_ns; /* blocked on other threads or programs */
	float worked_ns;
	float stalls;
	float stalled_ns;
};

void usual_add_stay(struct usual *usual, uint64_t ns, uint64_t waited_ns);
void usual_add_stall(struct usual *usual, uint64_t ns);

/*
 * A mean in which long stays weigh more, so that a wide spread raises it. The few longest are left
 * out, or one stall that was missed would hide all that follow.
 */
uint64_t usual_length(const struct usual *usual);
bool usual_is_mostly_waiting(const struct usual *usual);
/* False too if there is little to go by, or if so many stays are this long that it is usual. */
bool usual_is_far_exceeded(const struct usual *usual, uint64_t ns);
/* Whether the usual stays would still have most of the time, after one more stall of this length.
 */
bool usual_outweighs_stalls(const struct usual *usual, uint64_t ns);

#endif
