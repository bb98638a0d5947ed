#include "model/admission.h"

#include "base/clock.h"
#include "base/map.h"

#include <math.h>

#define SIGHTING_BITS 16
#define LEAST_PRICE 4	       /* sightings */
#define DOUBLINGS_PER_STOCK 40 /* of the price, over a debt as large as the stock */

struct sighting {
	uint32_t fingerprint;
	uint32_t count;
};

void admission_free(struct admission *admission)
{
	free(admission->sightings);
}

void admission_pass_time(struct admission *admission, uint64_t ns)
{
	admission->spent = fmax(admission->spent - admission->per_second * (double)ns / SECOND, 0);
}

uint32_t admission_see(struct admission *admission, uint64_t key)
{
	uint64_t hash = map_mix(key);

	if (!admission->sightings)
		admission->sightings = memory_zeroed(1 << SIGHTING_BITS, sizeof(struct sighting));
	struct sighting *seen = &admission->sightings[hash >> (64 - SIGHTING_BITS)];
	uint32_t fingerprint = (uint32_t)(hash >> 16);

	/* Halving, so that a thing which has had its turn does not keep the place for long. */
	if (seen->fingerprint != fingerprint && (seen->count /= 2))
		return 0;
	seen->fingerprint = fingerprint;
	return ++seen->count;
}

uint32_t admission_price(const struct admission *admission)
{
	double doublings = DOUBLINGS_PER_STOCK * (admission->spent / admission->stock - 1);

	return (uint32_t)fmin(LEAST_PRICE * exp2(fmax(doublings, 0)), INT32_MAX);
}
