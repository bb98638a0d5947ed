#include "model/evidence.h"

#include <math.h>

/* A few bursts can agree by chance. So each source starts as if one had been this far off. */
#define PRIOR_SPREAD 0.35
#define UNEVEN_WEIGHTS 1.4 /* the unevenness that any few bursts have */
/* What no burst shows: a slowed server works in larger batches, and samples have blind spots. */
#define MODEL_ERROR 0.05
/* Where bursts did not look, calls are taken to be as long as elsewhere, to within this. */
#define EXTRAPOLATION_ERROR 0.25
#define COLD_DOUBT 1.5
/* With fewer, a function's own time is a poor measure of its calls. */
#define SAMPLES_TO_TRUST 10.0
#define SHORTEST_CALL_NS 20.0 /* for judging whether a bound is of any use */
/* Of bursts. Up to one in eight drifts by chance, and more where a load has quick phases. */
#define MOST_DRIFT 0.25
#define PRECISE 0.2 /* the most error of a source whose disagreement tells of the program */
#define SHORTEST_COUNTED (2 * MICROSECOND) /* by its length */
#define USEFUL_BOUND 10			   /* times below the most that the calls can be */

const char *const evidence_names[] = {
	[EVIDENCE_LENGTH] = "length",	    [EVIDENCE_OUTLASTING] = "outlasting",
	[EVIDENCE_SLOWING] = "slowing",	    [EVIDENCE_RATE] = "rate",
	[EVIDENCE_ANCHOR] = "anchor",	    [EVIDENCE_CHECK] = "check",
	[EVIDENCE_RECURSION] = "recursion", [EVIDENCE_SHARE] = "share",
	[EVIDENCE_SHORT] = "short",	    [EVIDENCE_SPACING] = "spacing",
	[EVIDENCE_SLEEPING] = "sleeping",   [EVIDENCE_DRIFT] = "drift",
	[EVIDENCE_REACTION] = "reaction",   [EVIDENCE_TURN] = "turn",
	[EVIDENCE_TURN_TIME] = "turn_time", [EVIDENCE_KINDS] = NULL,
};

void evidence_add(struct evidence_sums *sums, const struct evidence_row *row)
{
	struct moments *sum = &sums->of[row->kind];
	double amount = (double)row->amount, base = (double)row->base;

	if (row->anchor && row->anchor != sums->anchor) {
		sums->of[EVIDENCE_ANCHOR] = sums->of[EVIDENCE_CHECK] = (struct moments){ 0 };
		sums->anchor = row->anchor;
	}
	sum->rows++;
	sum->amount += amount;
	sum->base += base;
	sum->doubt += (double)row->doubt;
	sum->stands_for_ns += (double)row->stands_for_ns;
	sum->amount2 += amount * amount;
	sum->product += amount * base;
	sum->base2 += base * base;
}

void evidence_fade(struct evidence_sums *sums, double factor)
{
	for (struct moments *sum = sums->of; sum < sums->of + EVIDENCE_KINDS; sum++) {
		sum->rows *= factor;
		sum->amount *= factor;
		sum->base *= factor;
		sum->doubt *= factor;
		sum->stands_for_ns *= factor;
		sum->amount2 *= factor * factor;
		sum->product *= factor * factor;
		sum->base2 *= factor * factor;
	}
}

static double ratio_of(const struct moments *sum)
{
	return sum->base > 0 ? sum->amount / sum->base : 0;
}

double evidence_ratio(const struct evidence_sums *sums, enum evidence_kind kind)
{
	return ratio_of(&sums->of[kind]);
}

double evidence_scatter(const struct moments *sum)
{
	if (sum->base2 <= 0)
		return INFINITY;

	double ratio = ratio_of(sum), bursts = sum->base * sum->base / sum->base2;
	double residuals = sum->amount2 - 2 * ratio * sum->product + ratio * ratio * sum->base2;

	/* The first factor is close to Student's t. */
	return (2 + 2 / bursts) * sqrt(fmax(residuals, 0) * bursts / fmax(bursts - 1, 0.5)) /
	       sum->base;
}

double evidence_effective_count(double count, double weight, double squares, double unevenness)
{
	return squares > 0 ? fmin(count, unevenness * weight * weight / squares) : 0;
}

static double count_bursts(const struct moments *sum)
{
	return evidence_effective_count(sum->rows, sum->base, sum->base2, UNEVEN_WEIGHTS);
}

/* The scatter as a share of the ratio, with what its few bursts may have missed. */
static double spread_of(const struct moments *sum, double other_bursts)
{
	if (count_bursts(sum) < FEWEST_BURSTS / 2 || sum->amount <= 0)
		return INFINITY;
	return hypot(evidence_scatter(sum) / ratio_of(sum),
		     2 * PRIOR_SPREAD / (count_bursts(sum) + other_bursts));
}

struct source {
	double calls;
	double error; /* may be infinite */
	/* `least` and `most` are far outside the error, so that they all but always hold. */
	double least;
	double most;
	double likely_least; /* at the edge of the error */
	double low;	     /* with all the doubt taken off, but nothing for chance */
	/* Its bursts have met a dense phase, so chance cannot be why it has more calls than others.
	 */
	bool has_dense_phase;
	/* The time between `low` calls, over all that their threads have outside them. */
	double excess;
};

static const struct source no_source = { .error = INFINITY, .most = INFINITY };

/* `low` and `high` allow for the doubt, and `spread` is for chance. */
static struct source make_source(double calls, double low, double high, double spread)
{
	if (calls <= 0)
		return no_source;
	return (struct source){ calls,
				hypot(hypot(spread, MODEL_ERROR), 1 - low / calls),
				low / (1 + 2 * (spread + MODEL_ERROR)),
				high * (1 + spread),
				low / (1 + spread + MODEL_ERROR),
				.low = low };
}

static double sampling_error(const struct evidence_sums *sums)
{
	return 2 / sqrt(sums->of[EVIDENCE_SHARE].doubt + 1);
}

/* The code after a hit runs with cold caches, so calls can be far denser than they seem. */
static double cold_error(double doubt)
{
	return COLD_DOUBT * doubt / fmax(1 - COLD_DOUBT * doubt, 0);
}

/* For the kinds that are a part of the timed calls. */
static double share_of_timed(const struct evidence_sums *sums, enum evidence_kind kind)
{
	return sums->of[kind].amount / fmax(sums->of[EVIDENCE_LENGTH].base, 1);
}

/* The CPU time of the threads that run the function. */
static double threads_cpu_ns(const struct evidence_sums *sums, const struct evidence_span *span)
{
	const struct moments *spacing = &sums->of[EVIDENCE_SPACING];

	return spacing->doubt > 0
		       ? fmin(span->function_cpu_ns * spacing->stands_for_ns / spacing->doubt,
			      span->target_cpu_ns)
		       : span->target_cpu_ns;
}

static struct source from_length(const struct evidence_sums *sums, const struct evidence_span *span)
{
	const struct moments *length = &sums->of[EVIDENCE_LENGTH];
	const struct moments *outlasting = &sums->of[EVIDENCE_OUTLASTING];
	double timed = 1 - ratio_of(outlasting);

	if (length->base <= 0 || outlasting->base <= 0 || timed <= 0)
		return no_source;

	double mean_ns = fmax(ratio_of(length) * MILLICALLS, SHORTEST_CALL_NS);
	double doubt_ns = length->doubt / length->base * MILLICALLS;
	double slowed = 1 + evidence_ratio(sums, EVIDENCE_SLOWING);
	double time_ns = span->function_cpu_ns * timed;
	/* Bursts that met no call say nothing of the time that they stand for. */
	double unmet = outlasting->doubt / outlasting->base / timed;
	/* The ceiling only judges whether a bound is of use, so it takes less of the doubt. */
	struct source source =
		make_source(time_ns / mean_ns, time_ns * (1 - unmet) / (mean_ns + doubt_ns),
			    time_ns * slowed / fmax(mean_ns - doubt_ns / 3, SHORTEST_CALL_NS),
			    hypot(hypot(spread_of(length, 0), evidence_scatter(outlasting) / timed),
				  sampling_error(sums)));

	source.error = fmax(source.error, cold_error(doubt_ns / mean_ns)) + slowed - 1 +
		       (SHORT_CALLS_DOUBT - 1) * share_of_timed(sums, EVIDENCE_SHORT);
	source.has_dense_phase = share_of_timed(sums, EVIDENCE_SHORT) >= MOST_COUNT_ERROR;
	source.excess =
		source.low * evidence_ratio(sums, EVIDENCE_SPACING) * MILLICALLS /
		fmax(fmax(threads_cpu_ns(sums, span), span->function_cpu_ns) * (1 + MODEL_ERROR) -
			     span->function_cpu_ns / (1 + sampling_error(sums)),
		     1);
	/* Time in a call within a call is sampled once, but is in the length of both. */
	if (sums->of[EVIDENCE_RECURSION].amount > 0 || span->lacks_time) {
		source.error = source.most = INFINITY;
		source.excess = 0;
	}
	source.least /= fmax(source.excess, 1);
	return source;
}

static struct source from_rate(const struct evidence_sums *sums, const struct evidence_span *span)
{
	const struct moments *rate = &sums->of[EVIDENCE_RATE], *share = &sums->of[EVIDENCE_SHARE];

	if (rate->amount <= 0 || share->base <= 0)
		return no_source;

	/* The time without bursts goes by the function's own time, as far as samples can tell it.
	 */
	double unseen = fmax(span->target_cpu_ns / share->base - 1, 0);
	double by_own_time = share->amount > 0 ? span->function_cpu_ns / share->amount - 1 : 0;
	double trust = share->doubt / (share->doubt + SAMPLES_TO_TRUST);
	double more = fmin(fmax(by_own_time, 0) * trust + unseen * (1 - trust), unseen);
	double cpu_ns = fmin(share->base, span->target_cpu_ns) * (1 + more);
	double calls = ratio_of(rate) * cpu_ns / MILLICALLS, doubt = rate->doubt / rate->amount;
	struct source source =
		make_source(calls, calls * (1 - doubt), calls * (1 + cold_error(doubt)),
			    hypot(spread_of(rate, 0), EXTRAPOLATION_ERROR * more / (1 + more)));

	source.error = fmax(source.error, cold_error(doubt));
	/* A few bursts can all have fallen in the part of a cycle that has the calls. */
	source.least /= 1 + FEWEST_BURSTS / count_bursts(rate);
	/* A program with time to spare keeps its pace, and then no hit's cost should come off. */
	source.least /= 1 + 2 * doubt;
	return source;
}

/*
 * Counting bursts can miss a rare phase in which the function is called a great deal. Checking
 * bursts go where the function's time is, and miss the phases in which it is not called at all.
 * The truth lies between what the two give.
 */
static struct source from_anchor(const struct evidence_sums *sums, const struct evidence_span *span)
{
	const struct moments *counted = &sums->of[EVIDENCE_ANCHOR],
			     *checked = &sums->of[EVIDENCE_CHECK];

	/* A turn that a burst has made longer holds too many calls. */
	if (span->anchor.calls <= 0 || span->anchor.reaction || counted->amount <= 0)
		return no_source;

	double low = ratio_of(counted), high = low, spread = spread_of(counted, checked->rows);
	double cut_short = counted->doubt / counted->stands_for_ns;

	/* A function that samples all but never find has no phase that they could point to. */
	if (sums->of[EVIDENCE_SHARE].doubt >= SAMPLES_TO_TRUST) {
		high = checked->amount > 0 && checked->rows >= FEWEST_BURSTS - 1
			       ? fmax(1 / ratio_of(checked), low)
			       : INFINITY;
		cut_short = fmax(cut_short, checked->doubt / fmax(checked->stands_for_ns, 1));
	}

	double calls = span->anchor.calls * low;
	struct source source =
		make_source(calls, span->anchor.is_known ? calls : span->anchor.least * low,
			    calls * high / low, spread);

	/* A bound on the anchor's calls still gives one on these. */
	if (!span->anchor.is_known) {
		source.error = source.most = INFINITY;
		return source;
	}
	/* The periods that did not fit in a burst may be filled with the shortest of calls. */
	source.error = hypot(hypot(spread, span->anchor.error), high / low - 1) +
		       cut_short * fmax(span->function_cpu_ns / SHORTEST_CALL_NS / calls, 2);
	source.least /= 1 + span->anchor.error;
	source.likely_least /= 1 + span->anchor.error;
	source.most = cut_short > 0 ? INFINITY : source.most * (1 + span->anchor.error);
	return source;
}

static bool contradicts(const struct source *other, const struct source *best)
{
	return other->likely_least > best->calls * (1 + MOST_COUNT_ERROR) ||
	       (other->has_dense_phase && other->low >= best->calls * (1 + 2 * MOST_COUNT_ERROR)) ||
	       (other->error <= 2 * MOST_COUNT_ERROR &&
		fabs(other->calls - best->calls) >
			other->calls * other->error + best->calls * best->error);
}

/* Whether more bursts have drifted than chance explains. */
static bool is_beyond_chance(double drifted, double bursts)
{
	return drifted > MOST_DRIFT * bursts + 0.6 * sqrt(bursts + 1);
}

/* One burst that outweighs the others leaves no spread to go by, but is the very sign. */
static bool is_too_many(const struct source *by_length, const struct evidence_sums *sums)
{
	const struct moments *spacing = &sums->of[EVIDENCE_SPACING];
	double chance = fmin(spread_of(spacing, 0), 2 * FEWEST_BURSTS / spacing->rows);

	return by_length->excess > (1 + MOST_COUNT_ERROR) * (1 + chance);
}

/* Whether they are further apart than their errors explain. A rate's doubt is all on one side. */
static bool disagree(const struct source *by_length, const struct source *by_rate)
{
	double chance = hypot(by_rate->low / by_rate->likely_least - 1, by_length->error);

	return by_length->error <= PRECISE &&
	       (by_rate->low > by_length->calls * (1 + chance) ||
		(by_length->least > by_rate->most &&
		 by_rate->low < by_rate->likely_least * (1 + MOST_COUNT_ERROR)) ||
		(by_rate->error <= PRECISE && contradicts(by_rate, by_length)));
}

/*
 * A program that adapts slowly shows it by drifting: a burst's first calls are unlike its later
 * ones. One that adapts at once does so twice as much to a timing burst's two hits for each call
 * as to a counting burst's one, so that length and rate disagree. A function that is too short to
 * go by its length is taken to adapt if it runs about once in each call of a caller that does.
 *
 * This goes by all the time in which it could have bursts, whatever part of that is being judged.
 */
static enum reaction find_reaction(const struct evidence_sums *sums,
				   const struct evidence_span *judged)
{
	const struct moments *share = &sums->of[EVIDENCE_SHARE], *drift = &sums->of[EVIDENCE_DRIFT],
			     *earlier = &sums->of[EVIDENCE_REACTION];
	const struct evidence_span span = { share->base, share->amount,
					    .lacks_time = judged->lacks_time };
	const struct source by_length = from_length(sums, &span), by_rate = from_rate(sums, &span);
	bool is_firm = share->amount >= fmax(by_length.calls, by_rate.calls) * SHORTEST_FIRM_CALL;
	bool are_apart = disagree(&by_length, &by_rate);
	bool adapts = are_apart || is_beyond_chance(drift->amount, drift->base);
	/* With nearly all of the time, it leaves too little between its calls to show an excess. */
	bool may_hide_excess = !is_firm && share->amount > 0.75 * threads_cpu_ns(sums, &span);

	if (is_too_many(&by_length, sums) || (adapts && may_hide_excess) ||
	    (judged->holds_slack && !is_firm) || (are_apart && by_length.calls > by_rate.calls) ||
	    earlier->amount > share->base / 3)
		return REACTION_SHORTER;
	if (by_length.error > PRECISE && share->amount < by_rate.calls * SHORTEST_COUNTED &&
	    !judged->anchor.is_known && fabs(judged->turns - by_rate.calls) < by_rate.calls / 3)
		return REACTION_LONGER;
	return adapts || earlier->doubt > share->base / 3 ? REACTION_LONGER : REACTION_NONE;
}

/*
 * Timing bursts go where the time is, so only counting ones see calls that take none. If a few of
 * those agree on more calls, it takes more of them to rule out a reaction.
 */
static bool is_length_checked(const struct source *by_length, const struct source *by_rate,
			      const struct evidence_sums *sums)
{
	const struct moments *rate = &sums->of[EVIDENCE_RATE];

	return rate->rows >= FEWEST_BURSTS / 2 &&
	       !(by_rate->low >
		 by_length->calls *
			 (1 + hypot(by_length->error, evidence_scatter(rate) / ratio_of(rate)) +
			  MODEL_ERROR));
}

struct call_estimate evidence_judge(const struct evidence_sums *sums,
				    const struct evidence_span *span)
{
	const struct source sources[] = { from_length(sums, span), from_rate(sums, span),
					  from_anchor(sums, span) };
	const struct source *by_length = &sources[0], *by_rate = &sources[1], *best = sources;
	enum reaction reaction = find_reaction(sums, span);
	double least = 0, most = INFINITY, guess = 0;

	for (const struct source *source = sources; source < sources + ARRAY_SIZE(sources);
	     source++) {
		best = source->error < best->error ? source : best;
		least = fmax(least, source->least);
		guess = fmax(guess, source->calls);
	}
	/* A source whose ceiling is under another's floor has missed some calls. */
	for (const struct source *source = sources; source < sources + ARRAY_SIZE(sources);
	     source++)
		most = source->most >= guess ? fmin(most, source->most) : most;

	bool is_known = !reaction && best->error <= MOST_COUNT_ERROR &&
			(best != by_length || is_length_checked(by_length, by_rate, sums));
	bool overstates_lengths =
		reaction || least > by_length->most ||
		evidence_ratio(sums, EVIDENCE_SLOWING) > MOST_SLOWING ||
		2 * sums->of[EVIDENCE_DRIFT].doubt > sums->of[EVIDENCE_LENGTH].rows;

	for (const struct source *source = sources; source < sources + ARRAY_SIZE(sources);
	     source++)
		is_known &= !contradicts(source, best);
	if (is_known)
		least = fmax(least, best->calls / (1 + 2 * best->error));
	/* A thread that is catching up has too high a rate. */
	if (reaction)
		least = reaction == REACTION_LONGER ? by_length->least : 0;
	return (struct call_estimate){ is_known,
				       is_known ? best->calls : guess,
				       best->error,
				       is_known || least * USEFUL_BOUND >= most ? least : 0,
				       share_of_timed(sums, EVIDENCE_SHORT),
				       share_of_timed(sums, EVIDENCE_SLEEPING),
				       overstates_lengths,
				       reaction,
				       most };
}
