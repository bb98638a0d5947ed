/*
 * A stable sort by 64-bit keys. It is a radix sort, because qsort() takes longer over 100,000 rows
 * than a key press may.
 */
#ifndef BASE_KEYED_H
#define BASE_KEYED_H

#include <stddef.h>
#include <stdint.h>

struct keyed {
	uint64_t key;
	uint32_t value;
};

void keyed_sort(struct keyed *items, size_t count);

#endif
