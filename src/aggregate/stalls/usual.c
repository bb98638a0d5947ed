#include "aggregate/stalls/usual.h"

#include <math.h>

#define MEMORY 2048 /* stays */
/* A stay is a stall if chance would give one as long less than once in e to this power. */
#define SURPRISE 16
#define LEAST_STAYS 3
/* The longest of this many stays is left out of their mean, up to KEPT_OUTLIERS of them. */
#define STAYS_PER_OUTLIER 8
/* Beyond the first few, stalls that are more than one stay in this many are the usual. */
#define FREE_STALLS 8
#define STAYS_PER_STALL 32

static void forget_half(struct usual *usual)
{
	float *const sums[] = { &usual->count,	   &usual->ns,	      &usual->squares,
				&usual->waited_ns, &usual->worked_ns, &usual->stalls,
				&usual->stalled_ns };

	for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
		*sums[i] /= 2;
	for (size_t i = 0; i < KEPT_OUTLIERS; i++)
		usual->longest[i] = 2 * i + 1 < KEPT_OUTLIERS ? usual->longest[2 * i + 1] : 0;
}

void usual_add_stay(struct usual *usual, uint64_t ns, uint64_t waited_ns)
{
	float length = (float)ns;

	if (usual->count >= MEMORY)
		forget_half(usual);
	for (size_t i = 0; i < KEPT_OUTLIERS; i++) {
		float shorter = MIN(length, usual->longest[i]);

		usual->longest[i] = MAX(length, usual->longest[i]);
		length = shorter;
	}
	usual->count++;
	usual->ns += length;
	usual->squares += length * length;
	usual->waited_ns += (float)waited_ns;
	usual->worked_ns += (float)saturating_sub(ns, waited_ns);
}

void usual_add_stall(struct usual *usual, uint64_t ns)
{
	usual->stalls++;
	usual->stalled_ns += (float)ns;
}

/* For lengths that are spread exponentially, as runs of samples are, this is their plain mean. */
uint64_t usual_length(const struct usual *usual)
{
	float ns = usual->ns, squares = usual->squares;

	for (size_t i = (size_t)usual->count / STAYS_PER_OUTLIER; i < KEPT_OUTLIERS; i++) {
		ns += usual->longest[i];
		squares += usual->longest[i] * usual->longest[i];
	}
	return ns > 0 ? (uint64_t)(squares / ns / 2) : 0;
}

bool usual_is_mostly_waiting(const struct usual *usual)
{
	return usual->waited_ns > usual->worked_ns;
}

bool usual_outweighs_stalls(const struct usual *usual, uint64_t ns)
{
	return usual->stalled_ns + (float)ns < usual->ns;
}

/* After n exponential lengths that sum to S, the next exceeds x with the chance (1 + x/S)^-n. */
bool usual_is_far_exceeded(const struct usual *usual, uint64_t ns)
{
	double sum = usual->count * (double)MAX(usual_length(usual), 1);

	return usual->count >= LEAST_STAYS &&
	       usual->stalls < FREE_STALLS + usual->count / STAYS_PER_STALL &&
	       usual->count * log1p((double)ns / sum) > SURPRISE;
}
