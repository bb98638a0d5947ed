/* Arrays whose items each begin with a uint32_t number, in ascending order and with gaps. */
#ifndef BASE_NUMBERED_H
#define BASE_NUMBERED_H

#include <stddef.h>
#include <stdint.h>

static inline uint32_t numbered_at(const void *items, size_t size, size_t index)
{
	return *(const uint32_t *)((const char *)items + index * size);
}

/* Where a number is or belongs. Those before the first gap and after the last need no search. */
static inline size_t numbered_place(const void *items, size_t count, size_t size, uint32_t number)
{
	if (number < count && numbered_at(items, size, number) == number)
		return number;
	size_t low = 0, high = count;
	uint32_t behind = count ? numbered_at(items, size, count - 1) - number : 0;

	if (behind < count && numbered_at(items, size, count - 1 - behind) == number)
		return count - 1 - behind;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (numbered_at(items, size, middle) < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The index of a number, or 0 if it is absent. */
static inline size_t numbered_index(const void *items, size_t count, size_t size, uint32_t number)
{
	size_t at = numbered_place(items, count, size, number);

	return at < count && numbered_at(items, size, at) == number ? at : 0;
}

#define vec_index_of(vec, number) \
	numbered_index((vec)->items, (vec)->count, sizeof(*(vec)->items), number)

#endif
