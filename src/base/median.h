#ifndef BASE_MEDIAN_H
#define BASE_MEDIAN_H

#include <string.h>

#include "base/memory.h"

static inline int median_compare(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Sorts the values. Of two middle ones it takes the lower, and of none it gives 0. */
static inline uint64_t median_of(uint64_t *values, size_t count)
{
	qsort(values, count, sizeof(*values), median_compare);
	return count ? values[(count - 1) / 2] : 0;
}

#define MOST_RECENT_VALUES 31

/* The latest of some measurements. All zeroes is none. */
struct recent_values {
	uint64_t values[MOST_RECENT_VALUES];
	uint64_t count; /* of all so far */
};

/* Adds a value, and returns the median of the last `kept`, which must be the same each time. */
static inline uint64_t recent_values_add(struct recent_values *recent, size_t kept, uint64_t value)
{
	uint64_t sorted[MOST_RECENT_VALUES];

	recent->values[recent->count++ % kept] = value;
	memcpy(sorted, recent->values, sizeof(sorted));
	return median_of(sorted, MIN(recent->count, kept));
}

#endif
