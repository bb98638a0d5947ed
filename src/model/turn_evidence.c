#include "model/turn_evidence.h"

#include <math.h>

#define FEWEST_TURNS 3.0
/* Until there are several times this many, turns can agree by chance. */
#define TRUSTED_TURNS 4.0
#define MOST_TELLING_ERROR 0.5
#define USEFUL_BOUND 0.2 /* of the guess */

struct source {
	double calls;
	double error; /* may be infinite */
};

/* Chance matters only for the time that went unwatched. */
static double find_chance(const struct evidence_sums *sums, enum evidence_kind kind,
			  double elapsed_ns)
{
	const struct moments *sum = &sums->of[kind], *turns = &sums->of[EVIDENCE_TURN];
	double watched = fmin(turns->stands_for_ns / fmax(turns->base, elapsed_ns), 1);
	double seen = turns->amount / MILLICALLS * turns->stands_for_ns / turns->base;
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
				hypot(hypot(find_chance(sums, EVIDENCE_TURN, elapsed_ns),
					    turns->doubt / turns->amount),
				      uncovered / (1 - uncovered / 2)) };
}

static struct source from_length(const struct evidence_sums *sums, const struct turn_span *span)
{
	double function_ns = span->function_ns;
	const struct moments *lengths = &sums->of[EVIDENCE_TURN_TIME];
	double calls_per_ns = evidence_ratio(sums, EVIDENCE_TURN_TIME) / MILLICALLS;

	if (calls_per_ns <= 0 || function_ns <= 0 || lengths->doubt > 0)
		return (struct source){ 0, INFINITY };
	return (struct source){ calls_per_ns * function_ns,
				hypot(hypot(find_chance(sums, EVIDENCE_TURN_TIME, span->elapsed_ns),
					    2 / sqrt(sums->of[EVIDENCE_SHARE].doubt + 1)),
				      SCRIPT_LENGTH_DOUBT * calls_per_ns) };
}

/* Its rows have the number of the anchor's calls, and of those not followed to the end. */
static struct source from_anchor(const struct evidence_sums *sums, struct call_estimate anchor)
{
	const struct moments *counted = &sums->of[EVIDENCE_ANCHOR];
	double ratio = evidence_ratio(sums, EVIDENCE_ANCHOR), seen = counted->stands_for_ns;

	if (!anchor.is_known || ratio <= 0 || seen < FEWEST_TURNS || counted->doubt > 0)
		return (struct source){ 0, INFINITY };
	/* Calls that have all been alike leave room for one more that differs by half. */
	return (struct source){ ratio * anchor.calls,
				hypot(hypot(evidence_scatter(counted) / ratio, 0.5 / (seen + 1)),
				      anchor.error) };
}

/* Turns can all miss a rare clump of calls, or a rare long one. Samples miss neither. */
static struct source combine(const struct source *sources, size_t count)
{
	const struct source *best = sources;
	double weights = 0, calls = 0;

	for (const struct source *source = sources; source < sources + count; source++)
		best = source->error < best->error ? source : best;
	if (best->error <= 0 || best->error > MOST_TELLING_ERROR)
		return *best;
	for (const struct source *source = sources; source < sources + count; source++) {
		double gap = fabs(source->calls - best->calls) / fmax(source->calls, best->calls);
		double weight = pow(source->error, -2);

		if (source->error > MOST_TELLING_ERROR)
			continue;
		if (gap > source->error + best->error)
			return (struct source){ fmin(source->calls, best->calls), gap / (1 - gap) };
		weights += weight;
		calls += weight * source->calls;
	}
	return (struct source){ calls / weights, 1 / sqrt(weights) };
}

struct call_estimate turn_evidence_judge(const struct evidence_sums *sums,
					 const struct turn_span *span)
{
	const struct source sources[] = { from_rate(sums, span->elapsed_ns),
					  from_length(sums, span),
					  from_anchor(sums, span->anchor) };
	const struct source best = combine(sources, ARRAY_SIZE(sources));
	bool is_known = best.error <= MOST_COUNT_ERROR;
	double least =
		is_known ? best.calls / (1 + 2 * best.error) : best.calls * (1 - 1.5 * best.error);

	return (struct call_estimate){ is_known, best.calls, best.error,
				       least >= USEFUL_BOUND * best.calls ? least : 0,
				       .most = INFINITY };
}
