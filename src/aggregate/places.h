/*
 * Where in the code samples have found a thread, path by path. A path's time is settled without
 * this, which then only divides it. All zeroes is empty. Private to src/aggregate.
 */
#ifndef AGGREGATE_PLACES_H
#define AGGREGATE_PLACES_H

#include "base/map.h"
#include "model/interval.h"

struct place_weight {
	uint32_t node;
	struct code_place place;
	uint64_t cpu;
	int64_t wait; /* an estimate, whose error has either sign */
};

struct places {
	VEC(struct place_weight) weights;
	struct map by_key; /* to an index plus one */
};

/* The result is valid until the next call. */
struct place_weight *places_find(struct places *places, uint32_t node, struct code_place place);
void places_move(struct places *from, struct places *into);
/*
 * Divides one thread's rows, the last `count` of the interval's times, into line rows, and fills in
 * their time in the kernel. Empties `places`.
 */
void places_report(struct places *places, struct interval *interval, size_t count);
void places_free(struct places *places);

#endif
