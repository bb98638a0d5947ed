/*
 * Decides which of an endless stream of new things get a place: call paths, or scripts' functions.
 *
 * At first all do, from a stock of credit that refills slowly. Once that is spent, a thing must be
 * seen several times, and more often the deeper the debt. So the number that get in settles at the
 * rate of the refill whatever the target does, and a thing that stays busy always gets in.
 */
#ifndef MODEL_ADMISSION_H
#define MODEL_ADMISSION_H

#include "base/memory.h"

/* All zeroes but for the first two is full of credit. */
struct admission {
	uint32_t stock;
	uint32_t per_second;
	double spent;
	struct sighting *sightings; /* a fixed table, in which the frequent push out the rare */
};

void admission_free(struct admission *admission);
void admission_pass_time(struct admission *admission, uint64_t ns);

static inline bool admission_is_open(const struct admission *admission)
{
	return admission->spent < admission->stock;
}

/* Counts a sighting, and returns roughly how many this key has lately had. */
uint32_t admission_see(struct admission *admission, uint64_t key);
/* How many sightings earn a place, while it is not open. */
uint32_t admission_price(const struct admission *admission);

#endif
