#include "view/latencies.h"

#include <math.h>

#include "model/turn_evidence.h"
#include "view/missing_time.h"

/* Bursts weigh short calls more on purpose. That alone makes calls seem this many times fewer. */
#define UNEVEN_WEIGHTS 4
#define CALLS_BEYOND 10 /* that a percentile must have on its rarer side */
#define TURN_CALLS_BEYOND 4
#define FEWEST_ALIKE 3
#define CALLS_ALIKE 4			 /* in a row, where one burst is unlike the next */
#define SHORTEST_TAIL (20 * MICROSECOND) /* one hit in a hundred takes some microseconds more */

/* Whether the calls that bursts stand for are enough to move its p99. */
static bool has_weighed_lengths(const struct row *row)
{
	return row_counts(row)->weight_squares &&
	       0.99 * (double)histogram_count(&row->calls->latencies) >
		       (double)row_counts(row)->finished;
}

/* Where a few timed calls stand for most of all, the many others tell little. */
static double count_telling_calls(const struct row *row)
{
	const struct call_counts *counts = row_counts(row);
	double calls = (double)counts->finished;

	return evidence_effective_count(calls, (double)histogram_count(&row->calls->latencies),
					(double)counts->weight_squares + calls, UNEVEN_WEIGHTS);
}

static bool is_scripts(const struct row *row)
{
	return row->function && id_is_scripts(row->function->info.id);
}

/* A script's turns time a fair sample of whole calls, as probes that were on for a while do. */
bool row_is_timed_in_part(const struct row *row)
{
	if (is_scripts(row) || row->tracing.has_turns)
		return tracing_method(row->tracing) == METHOD_COUNTED || !row_has_lengths(row);
	return has_weighed_lengths(row) || row->tracing.state == STATE_PARKED ||
	       tracing_method(row->tracing) == METHOD_COUNTED ||
	       (row->tracing.state != STATE_TRACED && row->tracing.has_bursts);
}

bool row_has_lengths(const struct row *row)
{
	return finished_calls_are_typical(row_counts(row)->finished, row_counts(row)->cut);
}

bool row_extremes_are_bounds(const struct row *row, const struct profile *profile)
{
	return row_counts(row)->cut || row_coverage(row, profile) == COVERAGE_LITTLE ||
	       tracing_method(row->tracing) == METHOD_COUNTED ||
	       tracing_method(row->tracing) == METHOD_BURSTS;
}

/* A trial's rate is from a moment in which its probes were slowing it. */
bool row_rate_is_own(const struct row *row)
{
	return !row->estimate.is_known && row->tracing.state != STATE_PARKED &&
	       !row->tracing.has_bursts && !row->tracing.lossy;
}

/* The latency at this share of the calls, if bursts of short calls counted this many times. */
static double find_reweighed(const struct row *row, double share, double short_weight)
{
	const struct histogram *histogram = &row->calls->latencies;
	double all = (double)histogram_count(histogram), shorts = 0;

	for (uint32_t i = 0; i < histogram->length; i++)
		if (histogram->bars[i].bucket < histogram_bucket(SHORTEST_WEIGHED))
			shorts += (double)histogram->bars[i].count;
	/* A path may have more than its share of the function's short bursts. */
	shorts = fmin(shorts, row->estimate.short_share * all * SHORT_CALLS_DOUBT);

	double rank = fmin(share, 1) * (all + shorts * (short_weight - 1));

	rank = rank <= shorts * short_weight ? rank / short_weight
					     : rank - shorts * (short_weight - 1);
	return (double)histogram_at_rank(histogram, (uint64_t)fmax(fmin(ceil(rank), all), 1));
}

/* Sampled time over calls needs nothing taken away, so it holds far below a probe's cost. */
static double sampled_mean(const struct row *row)
{
	return row->estimate.is_known && row->estimate.calls >= 1 && row_total(row) &&
			       row_total_kind(row) == TOTAL_IS_FIGURE
		       ? ((double)row_total(row) + row->recursive_ns) / row->estimate.calls
		       : NAN;
}

double row_weighed_mean(const struct row *row)
{
	return histogram_sum(&row->calls->latencies, 1) /
	       (double)histogram_count(&row->calls->latencies);
}

static double blocked_share(const struct row *row)
{
	return (double)saturating_sub(row->wait_ns, row->runqueue_ns) /
	       fmax((double)row_total(row), 1);
}

/* Counting bursts do not say which calls block, and one path may be unlike the others. */
double row_lost_wait_ns(const struct row *row, double share)
{
	return row->estimate.sleeping_share > 0.8 * (1 - share) ||
			       (blocked_share(row) > 0.25 &&
				row_weighed_mean(row) < SHORTEST_FIRM_CALL)
		       ? MOST_LOST_WAIT
		       : 0;
}

/*
 * A thread that has fallen behind in a burst may not wait at all until it has caught up. So short
 * calls that block much must have at least half of the wait that samples give them.
 */
static bool is_shortened(const struct row *row)
{
	double mean_ns = sampled_mean(row), blocked = blocked_share(row);
	double timed_ns = mean_ns < SHORTEST_FIRM_CALL ? (double)row_percentile(row, 50)
						       : row_weighed_mean(row);

	return row->estimate.reaction == REACTION_SHORTER ||
	       (blocked > 0.25 && timed_ns < SHORTEST_FIRM_CALL &&
		(isnan(mean_ns) || timed_ns < mean_ns * (1 - blocked / 2)));
}

/*
 * Whether the calls just around a percentile differ so much that chance can tip it far. The calls
 * of one burst tend to be alike, which matters for a median from a few.
 */
static bool is_at_step(const struct row *row, double share)
{
	double ns = find_reweighed(row, share, 1);

	/* Most tails climb steeply above their p99, so only a cliff counts there. */
	if (share > 0.5)
		return 2 * find_reweighed(row, share - 0.005, 1) < ns ||
		       find_reweighed(row, share + 0.004, 1) > 4 * ns;

	double reach = fmax(0.5 * sqrt(CALLS_ALIKE / count_telling_calls(row)), 0.1);

	return 1.5 * find_reweighed(row, share - reach, 1) < ns ||
	       find_reweighed(row, share + reach, 1) > 1.5 * ns;
}

/* A thread that hits keep busier waits longer for a CPU when it wakes, if CPUs are crowded. */
static bool has_queued_tail(const struct row *row)
{
	return row->estimate.sleeping_share > 0.5 && row->runqueue_ns > row_total(row) / 50;
}

/*
 * A timed call stands for as many as would fit in its burst's time, and for a very short one that
 * is known only roughly. So a percentile that depends on how many of those there are is a bound.
 * So is one that the hits' own spread could account for, or a wait that has taken up their cost.
 */
static struct latency judge_weighed(const struct row *row, unsigned percent)
{
	double share = percent / 100.0, ns = (double)row_percentile(row, percent);
	bool is_unsteady = row->estimate.reaction || is_at_step(row, share);
	double calls = count_telling_calls(row) / (is_unsteady ? CALLS_ALIKE : 1);
	double chance = 2.5 * sqrt(share * (1 - share) / calls);
	double lost_ns = row_lost_wait_ns(row, share);
	double shortest_ns = percent > 50 ? fmax(SHORTEST_TAIL, 4 * lost_ns)
					  : fmax(SHORTEST_TIMED, 10 * lost_ns);

	if (is_shortened(row))
		return (struct latency){ NAN, false };
	if (ns >= shortest_ns && !is_unsteady && !(percent > 50 && has_queued_tail(row)) &&
	    !row->estimate.overstates_lengths &&
	    find_reweighed(row, share, SHORT_CALLS_DOUBT) >= 0.75 * ns &&
	    find_reweighed(row, share, 0.5) <= 1.25 * ns)
		return (struct latency){ ns, false };
	return (struct latency){ fmax(1.25 * find_reweighed(row, share + chance, 0.5) + lost_ns,
				      SHORTEST_TIMED),
				 true };
}

/* A few calls will do for a median if they have all been alike. */
static bool have_turns_timed_enough(const struct row *row, unsigned percent)
{
	const struct call_counts *counts = row_counts(row);

	return counts->finished * (100 - percent) >= 100ULL * TURN_CALLS_BEYOND ||
	       (percent == 50 && counts->finished >= FEWEST_ALIKE &&
		(double)counts->max_ns <= (1 + MOST_COUNT_ERROR) * (double)counts->min_ns);
}

struct latency row_timed_latency(const struct row *row, unsigned percent)
{
	uint64_t ns = row_percentile(row, percent);

	if (percent == 99 && row->earlier_p99.ns > 0)
		return row->earlier_p99;
	if (!row->calls || !call_figures_know_percentile(row->calls, percent))
		return (struct latency){ NAN, false };
	if (row->tracing.has_turns && !have_turns_timed_enough(row, percent))
		return (struct latency){ NAN, false };
	if (is_scripts(row) && ns < SHORTEST_SCRIPT_CALL + (percent > 50 ? SHORTEST_TAIL : 0))
		return (struct latency){ (double)(ns + SCRIPT_LENGTH_DOUBT), true };
	if (!row_is_timed_in_part(row))
		return (struct latency){ (double)ns, false };

	double calls = count_telling_calls(row);

	if (calls * (100 - percent) < 100.0 * CALLS_BEYOND)
		return (struct latency){ NAN, false };
	if (!row->tracing.has_evidence)
		return (struct latency){ (double)MAX(ns, SHORTEST_TIMED), ns < SHORTEST_TIMED };
	return calls < FEWEST_TIMED ? (struct latency){ NAN, false } : judge_weighed(row, percent);
}

/*
 * If a hundredth of the calls took over a hundred times the mean, those alone would take more than
 * all the time. So the mean bounds every percentile, which for very short calls is about all that
 * timing them could tell.
 */
struct latency row_latency(const struct row *row, unsigned percent)
{
	const struct latency timed = row_timed_latency(row, percent);

	if (!row->tracing.has_evidence || !row_is_timed_in_part(row) ||
	    (!isnan(timed.ns) && !timed.is_upper_bound))
		return timed;

	double mean_ns = sampled_mean(row);
	double most_ns = mean_ns * (1 + 2 * row->estimate.error) * 100 / (100 - percent);

	return mean_ns <= LONGEST_BOUNDING_MEAN
		       ? (struct latency){ fmin(timed.ns, fmax(most_ns, SHORTEST_TIMED)), true }
		       : timed;
}

/* One cut call can outweigh all the others, so samples must show that none did. */
double row_timed_mean(const struct row *row)
{
	const struct call_counts *counts = row_counts(row);

	if (!row_has_lengths(row) || (row->estimate.reaction && row_is_timed_in_part(row)))
		return NAN;

	double mean = row->tracing.has_evidence
			      ? row_weighed_mean(row)
			      : (double)counts->latency_ns / (double)counts->finished;

	if (is_scripts(row) && mean < SHORTEST_SCRIPT_CALL)
		return NAN;
	return !counts->cut || fabs(mean / sampled_mean(row) - 1) <= 0.25 ? mean : NAN;
}

double row_mean_estimate(const struct row *row)
{
	double timed = row_timed_mean(row);

	return row_is_timed_in_part(row) || (is_scripts(row) && isnan(timed)) ? sampled_mean(row)
									      : timed;
}
