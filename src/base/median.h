#ifndef BASE_MEDIAN_H
#define BASE_MEDIAN_H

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

#endif
