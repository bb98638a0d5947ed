/*
 * An interval as the history keeps it: its figures as variable-length numbers in one allocation.
 * That is a fifth of the size, and does not fragment the heap. What it introduces is left
 * out, because the catalog has that. The form never leaves the process, so it is trusted.
 */
#ifndef HISTORY_PACKED_H
#define HISTORY_PACKED_H

#include "model/interval.h"

struct packed_interval {
	uint64_t start_ns;
	uint64_t length_ns;
	size_t size;
	size_t calls_at; /* in the bytes */
	uint8_t bytes[];
};

/* The caller frees the result. */
struct packed_interval *interval_pack(const struct interval *interval);
/* Replaces the figures of an interval, so that one can serve for many in turn. */
void interval_unpack(const struct packed_interval *packed, struct interval *into);
/* The same for just its start, length and `times`, which is quicker. */
void interval_unpack_times(const struct packed_interval *packed, struct interval *into);
/* And for its `calls`, with their histograms. */
void interval_unpack_calls(const struct packed_interval *packed, struct interval *into);

#endif
