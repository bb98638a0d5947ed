#include "policy/ratio.h"

#include <math.h>

#include "base/clock.h"

#define MEMORY (4 * SECOND)
#define LEAST_FADE 0.8 /* so that rare bursts still add up */
/* A few bursts can agree by chance, so each ratio starts as if one had been this far off. */
#define PRIOR_SPREAD 0.09
#define PRIOR_SPREAD_TO_TIME 0.15 /* a phase of the load moves these more */
#define OUTLIER_DISTANCE 4	  /* standard deviations */
#define SETTLED_WEIGHT 3.6 /* six bursts, which seldom all fall in one phase of a periodic load */
#define LEAST_CHANGE 0.2

double ratio_value(const struct ratio *ratio)
{
	return ratio->sum.units > 0 ? ratio->sum.calls / ratio->sum.units : 0;
}

static double count_bursts(const struct ratio *ratio)
{
	return ratio->weight * ratio->weight / ratio->weight2;
}

/* The sum of the squares of how far each burst's calls are from what the ratio predicts. */
static double residuals(const struct ratio *ratio)
{
	double value = ratio_value(ratio);

	return fmax(ratio->calls2 - 2 * value * ratio->product + value * value * ratio->units2, 0);
}

static double find_spread(const struct ratio *ratio)
{
	if (ratio_value(ratio) <= 0)
		return INFINITY;

	double bursts = count_bursts(ratio), calls = ratio->sum.calls;
	double prior = ratio->is_to_time ? PRIOR_SPREAD_TO_TIME : PRIOR_SPREAD;
	double variance =
		(residuals(ratio) * bursts / fmax(bursts - 1, 0.5) + 1) / (calls * calls) +
		prior * prior / (bursts * bursts);

	/* The first factor is close to Student's t. */
	return (2 + 2 / bursts) * sqrt(variance);
}

double ratio_spread(const struct ratio *ratio)
{
	return ratio->weight ? ratio->spread : INFINITY;
}

double ratio_error(const struct ratio *ratio)
{
	return ratio->weight ? ratio->error : INFINITY;
}

static void accumulate(struct ratio *ratio, struct pairing pairing, double fade)
{
	ratio->weight = ratio->weight * fade + 1;
	ratio->sum = (struct pairing){ ratio->sum.calls * fade + pairing.calls,
				       ratio->sum.units * fade + pairing.units,
				       ratio->sum.doubt * fade + pairing.doubt };
	fade *= fade;
	ratio->weight2 = ratio->weight2 * fade + 1;
	ratio->calls2 = ratio->calls2 * fade + pairing.calls * pairing.calls;
	ratio->product = ratio->product * fade + pairing.calls * pairing.units;
	ratio->units2 = ratio->units2 * fade + pairing.units * pairing.units;
}

/* 1 if a burst is far above what a settled ratio predicts, -1 if far below, and otherwise 0. */
static int find_side(const struct ratio *ratio, struct pairing pairing)
{
	if (!ratio->weight || (!ratio->is_suspect && (ratio->weight < SETTLED_WEIGHT ||
						      ratio_spread(ratio) > LEAST_CHANGE)))
		return 0;

	double expected = ratio_value(ratio) * pairing.units, excess = pairing.calls - expected;
	double deviation = sqrt(residuals(ratio) / ratio->weight2 + 1);

	if (fabs(excess) < fmax(OUTLIER_DISTANCE * deviation, LEAST_CHANGE * expected) +
				   ratio_value(ratio) * pairing.doubt)
		return 0;
	return excess > 0 ? 1 : -1;
}

/* An outlier waits for the next burst. Two on the same side mean that the load has changed. */
void ratio_add(struct ratio *ratio, struct pairing pairing, uint64_t time)
{
	const struct pairing waiting = ratio->outlier;
	double fade = fmax(exp(-(double)(time - ratio->time) / MEMORY), LEAST_FADE);
	int side = find_side(ratio, pairing), last_side = ratio->outlier_side;

	if (side && !last_side && !ratio->is_suspect) {
		ratio->outlier = pairing;
		ratio->outlier_side = side;
		return;
	}

	bool is_outdated = side && (side == last_side || ratio->is_suspect);

	if (is_outdated)
		*ratio = (struct ratio){ .is_to_time = ratio->is_to_time };
	if (last_side && (!is_outdated || side == last_side))
		accumulate(ratio, waiting, 1);
	accumulate(ratio, pairing, fade);
	ratio->outlier_side = 0;
	ratio->is_suspect = false;
	ratio->time = time;
	ratio->spread = find_spread(ratio);
	ratio->error = ratio->sum.doubt < ratio->sum.units
			       ? hypot(ratio->spread,
				       ratio->sum.doubt / (ratio->sum.units - ratio->sum.doubt))
			       : INFINITY;
}
