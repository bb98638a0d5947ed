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
#define USEFUL_BOUND 10	      /* times below the most that the calls can be */

const char *const evidence_names[] = {
	[EVIDENCE_LENGTH] = "length",	    [EVIDENCE_OUTLASTING] = "outlasting",
	[EVIDENCE_SLOWING] = "slowing",	    [EVIDENCE_RATE] = "rate",
	[EVIDENCE_ANCHOR] = "anchor",	    [EVIDENCE_CHECK] = "check",
	[EVIDENCE_RECURSION] = "recursion", [EVIDENCE_SHARE] = "share",
	[EVIDENCE_SHORT] = "short",	    [EVIDENCE_KINDS] = NULL,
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

/* The half-width of a ratio's 95% interval, from how far its rows are from it. */
static double scatter_of(const struct moments *sum)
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
	return hypot(scatter_of(sum) / ratio_of(sum),
		     2 * PRIOR_SPREAD / (count_bursts(sum) + other_bursts));
}

struct source {
	double calls;
	double error; /* may be infinite */
	double least; /* these two are far outside the error, so that they all but always hold */
	double most;
	double likely_least; /* at the edge of the error */
	double low;	     /* with all the doubt taken off, but nothing for chance */
	/* Its bursts have met a dense phase, so chance cannot be why it has more calls than others.
	 */
	bool has_dense_phase;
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

static double find_short_share(const struct evidence_sums *sums)
{
	return sums->of[EVIDENCE_SHORT].amount / fmax(sums->of[EVIDENCE_LENGTH].base, 1);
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
			    hypot(hypot(spread_of(length, 0), scatter_of(outlasting) / timed),
				  sampling_error(sums)));

	source.error = fmax(source.error, cold_error(doubt_ns / mean_ns)) + slowed - 1 +
		       (SHORT_CALLS_DOUBT - 1) * find_short_share(sums);
	source.has_dense_phase = find_short_share(sums) >= MOST_COUNT_ERROR;
	/* Time in a call within a call is sampled once, but is in the length of both. */
	if (sums->of[EVIDENCE_RECURSION].amount > 0 || span->lacks_time)
		source.error = source.most = INFINITY;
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

	if (span->anchor.calls <= 0 || counted->amount <= 0)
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

struct call_estimate evidence_judge(const struct evidence_sums *sums,
				    const struct evidence_span *span)
{
	const struct source sources[] = { from_length(sums, span), from_rate(sums, span),
					  from_anchor(sums, span) };
	const struct source *by_length = sources, *best = sources;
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

	/* Timing bursts go where the time is, so only counting ones see calls that take none. */
	bool is_known = best->error <= MOST_COUNT_ERROR &&
			(best != by_length || sums->of[EVIDENCE_RATE].rows >= FEWEST_BURSTS / 2);

	for (const struct source *source = sources; source < sources + ARRAY_SIZE(sources);
	     source++)
		is_known &= !contradicts(source, best);
	if (is_known)
		least = fmax(least, best->calls / (1 + 2 * best->error));
	return (struct call_estimate){ is_known,
				       is_known ? best->calls : guess,
				       best->error,
				       is_known || least * USEFUL_BOUND >= most ? least : 0,
				       find_short_share(sums),
				       evidence_ratio(sums, EVIDENCE_SLOWING) > MOST_SLOWING ||
					       least > by_length->most,
				       most };
}
