/* Adds the calls that a burst has seen to their paths. Private to src/aggregate. */
#ifndef AGGREGATE_BURST_CALLS_H
#define AGGREGATE_BURST_CALLS_H

#include "aggregate/matching.h"

void burst_calls_add(const struct moment *at, const struct burst_call *call);

#endif
