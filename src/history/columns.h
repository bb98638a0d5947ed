/*
 * The sample columns: a column-major table of fixed capacity, with a row per interval and a
 * cyclic column per operator and measure. A column takes memory only while it has a value that
 * is not zero, because most operators are idle or only sampled.
 */
#ifndef HISTORY_COLUMNS_H
#define HISTORY_COLUMNS_H

#include "base/map.h"
#include "base/memory.h"

/* The operator whose COLUMN_TOTAL holds the run's overhead. No real one has this ID. */
#define OVERHEAD_OPERATOR 0
#define NO_DATA UINT64_MAX

enum column_measure {
	COLUMN_TOTAL,
	COLUMN_CALLS,
	COLUMN_P99,
	COLUMN_COUNTERS, /* plus the counter's index */
	/* Added to COLUMN_CALLS or to a counter's: an estimate from bursts, plus one. */
	COLUMN_ESTIMATED = 1 << 16,
	COLUMN_IN_BURSTS = 1 << 17, /* for how long the operator had their probes */
};

struct columns {
	size_t capacity;
	uint64_t first_row; /* rows are numbered from the start of the run */
	uint64_t end_row;
	uint64_t *start_ns;
	uint64_t *length_ns;
	struct map cells; /* (operator, measure) to struct column */
};

void columns_init(struct columns *columns, size_t capacity);
void columns_free(struct columns *columns);
/* Drops every row. Numbering goes on. */
void columns_clear(struct columns *columns);

/* Adds a row of zeroes, and drops the oldest if the table is full. */
void columns_add_row(struct columns *columns, uint64_t start_ns, uint64_t length_ns);
/* In the newest row. */
void columns_set(struct columns *columns, uint32_t operator_id, uint32_t measure, uint64_t value);

/* The row must be one that the table holds. */
uint64_t columns_get(const struct columns *columns, uint32_t operator_id, uint32_t measure,
		     uint64_t row);
uint64_t columns_start(const struct columns *columns, uint64_t row);
uint64_t columns_length(const struct columns *columns, uint64_t row);

#endif
