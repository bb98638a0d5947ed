#include "model/turn_evidence.h"

#include <math.h>

#define FEWEST_TURNS 3.0
/* Until there are several times this many, turns can agree by chance. */
#define TRUSTED_TURNS 4.0
#define USEFUL_BOUND 0.2 /* of the guess */

struct source {
	double calls;
	double error; /* may be infinite */
};

/* Chance matters only for the time that went unwatched. */
static double find_chance(const struct evidence_sums *sums, enum evidence_kind kind)
{
	const struct moments *sum = &sums->of[kind], *turns = &sums->of[EVIDENCE_TURN];
	double watched = fmin(turns->stands_for_ns / turns->base, 1);
	double seen = turns->amount / MILLICALLS * watched;
	double few = TRUSTED_TURNS / (sum->rows + TRUSTED_TURNS);

	if (sum->rows < FEWEST_TURNS)
		return 2 * (1 - watched) / watched;
	/* Calls that came at random would scatter this much, and a few turns cannot show less. */
	return sqrt(1 - watched) *
	       hypot(evidence_scatter(sum) / evidence_ratio(sums, kind), few * 2 / sqrt(seen));
}

static struct source from_rate(const struct evidence_sums *sums, double elapsed_ns)
{
	const struct moments *turns = &sums->of[EVIDENCE_TURN];
	double uncovered = fmax(1 - turns->base / elapsed_ns, 0);

	if (turns->amount <= 0)
		return (struct source){ 0, INFINITY };
	/* The function may not have run at all before it was found. */
	return (struct source){ evidence_ratio(sums, EVIDENCE_TURN) * elapsed_ns / MILLICALLS,
				hypot(hypot(find_chance(sums, EVIDENCE_TURN),
					    turns->doubt / turns->amount),
				      uncovered / (1 - uncovered)) };
}

static struct source from_length(const struct evidence_sums *sums, double function_ns)
{
	const struct moments *lengths = &sums->of[EVIDENCE_TURN_TIME];
	double calls_per_ns = evidence_ratio(sums, EVIDENCE_TURN_TIME) / MILLICALLS;

	if (calls_per_ns <= 0 || function_ns <= 0 || lengths->doubt > 0)
		return (struct source){ 0, INFINITY };
	return (struct source){ calls_per_ns * function_ns,
				hypot(hypot(find_chance(sums, EVIDENCE_TURN_TIME),
					    2 / sqrt(sums->of[EVIDENCE_SHARE].doubt + 1)),
				      SCRIPT_LENGTH_DOUBT * calls_per_ns) };
}

static struct source combine(struct source rate, struct source length)
{
	if (length.error > 2 * MOST_COUNT_ERROR || rate.error <= 0)
		return rate;
	if (rate.error > 1)
		return length;

	double trust = pow(rate.error, 2) / (pow(rate.error, 2) + pow(length.error, 2));
	double calls = length.calls * trust + rate.calls * (1 - trust);
	double gap = fabs(rate.calls - length.calls) / calls;

	/* Turns can all miss a rare clump of calls, or a rare long one. Samples miss neither. */
	return (struct source){ calls, gap > rate.error + length.error ? gap
								       : length.error * sqrt(trust) };
}

struct call_estimate turn_evidence_judge(const struct evidence_sums *sums, double elapsed_ns,
					 double function_ns)
{
	const struct source rate = from_rate(sums, elapsed_ns);
	const struct source best = combine(rate, from_length(sums, function_ns));
	double least = fmin(best.calls, rate.calls) * (1 - best.error);

	if (best.error <= MOST_COUNT_ERROR)
		least = best.calls / (1 + 2 * best.error);
	return (struct call_estimate){ best.error <= MOST_COUNT_ERROR, best.calls, best.error,
				       least >= USEFUL_BOUND * best.calls ? least : 0,
				       .most = INFINITY };
}
