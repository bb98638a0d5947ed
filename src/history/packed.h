/*
 * An interval as the history keeps it: its figures as variable-length numbers in one allocation.
 * That is a fifth of the size, and does not fragment the heap. What it introduces is left
 * out, because the catalog has that. The form never leaves the process, so it is trusted.
 */
#ifndef HISTORY_PACKED_H
#define HISTORY_PACKED_H

#include "model/tables.h"

struct packed_interval {
	uint64_t start_ns;
	uint64_t length_ns;
	size_t size;
	uint32_t tables_at[TABLES]; /* in the bytes */
	uint8_t bytes[];
};

/* The caller frees the result. */
struct packed_interval *interval_pack(const struct interval *interval);
/* Replaces the figures of an interval, so that one can serve for many in turn. */
void interval_unpack(const struct packed_interval *packed, struct interval *into);
/* Replaces only its start, its length and one table, which is quicker. */
void interval_unpack_table(const struct packed_interval *packed, enum table_id table,
			   struct interval *into);

#endif
