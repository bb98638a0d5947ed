#include "base/keyed.h"

#include <string.h>

#include "base/memory.h"

#define FEW 48 /* are quicker to sort by insertion */
#define DIGIT_BITS 8
#define DIGITS (1U << DIGIT_BITS)

static void sort_by_insertion(struct keyed *items, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		const struct keyed item = items[i];
		size_t at = i;

		for (; at && items[at - 1].key > item.key; at--)
			items[at] = items[at - 1];
		items[at] = item;
	}
}

static void sort_by_digit(const struct keyed *from, struct keyed *to, size_t count, unsigned shift)
{
	size_t places[DIGITS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(from[i].key >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void keyed_sort(struct keyed *items, size_t count)
{
	if (count <= FEW) {
		sort_by_insertion(items, count);
		return;
	}

	struct keyed *spare = memory_resize(NULL, count, sizeof(*spare)), *sorted = items;
	uint64_t varying = 0;

	for (size_t i = 0; i < count; i++)
		varying |= items[i].key ^ items[0].key;
	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		struct keyed *other = sorted == items ? spare : items;

		if ((varying >> shift) % DIGITS) {
			sort_by_digit(sorted, other, count, shift);
			sorted = other;
		}
	}
	if (sorted != items)
		memcpy(items, sorted, count * sizeof(*items));
	free(spare);
}
