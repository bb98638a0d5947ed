/*
 * A function's calls for each unit of something else, its anchor, as many bursts have shown it.
 * Older bursts fade. Private to src/policy.
 */
#ifndef POLICY_RATIO_H
#define POLICY_RATIO_H

#include "base/memory.h"

/* What one burst showed. */
struct pairing {
	double calls;
	double units;
	double doubt; /* by how much `units` may be wrong, in the same direction every time */
};

/* All zeroes is empty. */
struct ratio {
	uint64_t time; /* of the latest burst */
	double weight;
	struct pairing sum;
	/* These have the weights squared. */
	double weight2, calls2, product, units2;
	double spread; /* as the two functions below give them */
	double error;
	/* The latest burst, if it was far from all the others. */
	struct pairing outlier;
	int outlier_side;
	bool is_to_time; /* its anchor is a time, and no count */
	bool is_suspect; /* the load has changed, and the next burst will confirm it or replace it
			  */
};

void ratio_add(struct ratio *ratio, struct pairing pairing, uint64_t time);
/* 0 if it is unknown. */
double ratio_value(const struct ratio *ratio);
/* These two are relative half-widths of a 95% interval, and may be infinite. */
double ratio_spread(const struct ratio *ratio);
double ratio_error(const struct ratio *ratio);

#endif
