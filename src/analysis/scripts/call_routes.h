/*
 * The interpreter's frames that lie between a script's function and its caller. A watch sees a call
 * while those are still being made, so they are taken from the latest sample that had both.
 * Otherwise a function's calls would be on one path, and its sampled time on another.
 */
#ifndef ANALYSIS_SCRIPTS_CALL_ROUTES_H
#define ANALYSIS_SCRIPTS_CALL_ROUTES_H

#include "base/map.h"
#include "model/stack.h"

struct describer;

/* All zeroes is empty. */
struct call_routes {
	struct map by_pair;
};

void call_routes_free(struct call_routes *routes);
void call_routes_learn(struct call_routes *routes, const struct describer *describer,
		       const struct stack *sample);
/* Appends the frames, innermost first. They have no addresses. */
void call_routes_append(const struct call_routes *routes, uint32_t function, uint32_t caller,
			frame_list *frames);

#endif
