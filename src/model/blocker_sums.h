/* Blocker rows, summed by everything but their time. All zeroes is empty. */
#ifndef MODEL_BLOCKER_SUMS_H
#define MODEL_BLOCKER_SUMS_H

#include "base/map.h"
#include "model/interval.h"

/* A program can have a lock in every object. Past this many rows, new ones lose their lock. */
#define MAX_DISTINCT_BLOCKERS 4096

struct blocker_sums {
	blocker_list rows;
	struct map places; /* a row's hash to its index plus one */
};

void blocker_sums_add(struct blocker_sums *sums, struct blocker_row row);
void blocker_sums_free(struct blocker_sums *sums);

#endif
