/* Works out each row's calls in the whole window, from those that were counted and from bursts. */
#include "view/build/steps.h"

#include <math.h>

#include "model/turn_evidence.h"
#include "view/latencies.h"
#include "view/missing_time.h"

#define MOST_ERROR 0.5 /* in formats 1 and 2 */
#define LEAST_BURST_COVERAGE 0.25
#define LEAST_LOSS_ERROR 0.02
#define MOST_LOSS 0.25 /* with more, a count is only a bound */
/* Probes that saw less of the window than this, or of the calls, give no bound worth showing. */
#define LEAST_BOUND_COVERAGE 0.125
/* Missed calls that took up to this long in all can have escaped every sample. */
#define UNSAMPLED_NS (3.0 * MILLISECOND)
/* Calls that bursts see come in runs, so this many tell as much about paths as one would alone. */
#define CALLS_PER_SIGHTING 16
#define CALLS_PER_TURN_SIGHTING 3
#define LONGEST_CHAIN 32 /* of anchors */

/* One function in the window. */
struct function_calls {
	struct call_counts counts;
	uint64_t total_ns; /* in which the time of a call within another of its own is twice */
	uint64_t cpu_ns;
	uint64_t suspended_ns;
	uint64_t measured_ns;
	bool lacks_time;
	bool is_judged;
	struct call_estimate whole;
};

static struct function_calls *find_calls(struct profile *profile, uint32_t id)
{
	if (!map_get(&profile->bursts.function_calls, id))
		map_put_pointer(&profile->bursts.function_calls, id, NEW(struct function_calls));
	return map_get_pointer(&profile->bursts.function_calls, id);
}

/*
 * The share of the calls that may have been missed. They took time too, which samples put beyond
 * what the probes measured. Without measured time, nothing limits it. A full ring has no room for
 * samples either, but the calls that it lost are counted.
 */
static double find_loss(const struct function_calls *calls, struct tracing tracing)
{
	if (!tracing.lossy)
		return 0;
	if (tracing_method(tracing) != METHOD_TIMED)
		return 1;

	double by_time = 1 - (double)calls->measured_ns / ((double)calls->total_ns + UNSAMPLED_NS);
	double by_count = (double)tracing.lost_calls /
			  fmax((double)(calls->counts.calls + tracing.lost_calls), 1);

	return fmax(fmax(by_time, by_count), LEAST_LOSS_ERROR);
}

/* How a function's window divides into intervals with lasting probes, and those with estimates. */
struct division {
	const struct estimate_sum *sum;
	struct tracing tracing;
	uint64_t lasting_ns;
	double lasting_share;
	double lasting_calls;
	double estimated_share;
};

static struct division divide(const struct profile *profile, uint32_t id,
			      const struct function_calls *calls)
{
	static const struct estimate_sum none;
	const struct estimate_sum *found = map_get_pointer(&profile->bursts.estimates, id),
				  *sum = found ? found : &none;
	const struct tracing tracing = profile_tracing(profile, id);
	double elapsed = (double)MAX(profile->span.elapsed_ns, 1);
	uint64_t lasting_ns = saturating_sub(tracing.traced_ns, sum->observed_ns + sum->traced_ns);

	return (struct division){ sum,
				  tracing,
				  lasting_ns,
				  (double)lasting_ns / elapsed,
				  (double)saturating_sub(calls->counts.calls, sum->counted_calls),
				  profile->span.vitals.cpu_ns
					  ? (double)sum->cpu_ns /
						    (double)profile->span.vitals.cpu_ns
					  : (double)sum->length_ns / elapsed };
}

/*
 * Whether the part of the window that had no count had far more of the function's time than its
 * share. A function is parked when its calls have multiplied, so its count so far says little.
 */
static bool has_uncounted_spike(const struct division *parts, const struct function_calls *calls,
				double covered)
{
	return parts->tracing.state == STATE_PARKED ||
	       (parts->tracing.has_bursts && parts->estimated_share <= 0 &&
		tracing_method(parts->tracing) == METHOD_TIMED &&
		covered * ((double)calls->total_ns - UNSAMPLED_NS) >
			(1 + MOST_COUNT_ERROR) * (double)calls->measured_ns);
}

/* From each interval's own count or estimate. */
static struct call_estimate add_up_intervals(const struct profile *profile,
					     const struct division *parts,
					     const struct function_calls *calls)
{
	const struct estimate_sum *sum = parts->sum;
	double covered = fmin(parts->lasting_share + parts->estimated_share, 1);
	double known = sum->calls + parts->lasting_calls;
	double loss = parts->estimated_share > 0 ? 0 : find_loss(calls, parts->tracing);
	struct call_estimate estimate = {
		.calls = known / covered,
		.error = sum->error_calls / fmax(known, 1) + (1 - covered) * MOST_ERROR + loss,
		.least = fmax(known - sum->error_calls + sum->least_calls,
			      (double)calls->counts.calls),
	};

	if (known > 0)
		estimate.error += 2 * sqrt((1 - covered) / known);
	estimate.is_known =
		parts->estimated_share > 0
			? covered >= LEAST_BURST_COVERAGE && estimate.error <= MOST_ERROR
			: coverage_of(parts->lasting_ns, profile->span.elapsed_ns) !=
					  COVERAGE_LITTLE &&
				  loss <= MOST_LOSS;
	if (profile->history->run.lacks_evidence)
		return estimate;

	bool is_typical = !has_uncounted_spike(parts, calls, covered);

	estimate.error = fmax(estimate.error, (double)parts->tracing.lost_calls / fmax(known, 1));
	if (parts->tracing.lossy && parts->estimated_share > 0)
		estimate.error += parts->lasting_share;
	estimate.is_known &= estimate.least <= estimate.calls * (1 + estimate.error);
	estimate.is_known &=
		is_typical ? parts->estimated_share <= 0 || estimate.error <= MOST_COUNT_ERROR
			   : covered > 1 - LEAST_LOSS_ERROR && estimate.error <= MOST_COUNT_ERROR;
	if (!estimate.is_known &&
	    (!is_typical || (parts->lasting_share +
			     (double)sum->traced_ns / (double)MAX(profile->span.elapsed_ns, 1)) *
					    (1 - loss) <
				    LEAST_BOUND_COVERAGE))
		estimate.least = 0;
	return estimate;
}

static struct call_estimate judge(struct profile *profile, uint32_t id, int depth);

/* The share of the target's CPU time that fell outside the time with lasting probes. */
static double find_rest(const struct profile *profile, const struct division *parts)
{
	double rest = fmax(1 - parts->lasting_share, 0);

	if (!profile->span.vitals.cpu_ns || !parts->lasting_ns || !parts->sum->all_length_ns)
		return rest;

	/* These are of the intervals in which it relied on bursts. */
	double length = (double)parts->sum->all_length_ns / (double)profile->span.elapsed_ns;
	double cpu = (double)parts->sum->all_cpu_ns / (double)profile->span.vitals.cpu_ns;

	return rest <= length ? cpu * rest / length
			      : cpu + (1 - cpu) * (rest - length) / (1 - length);
}

/* The evidence is for the part of the window in which lasting probes did not count every call. */
/* NOLINTNEXTLINE(misc-no-recursion): as judge() does */
static struct call_estimate weigh_evidence(struct profile *profile,
					   const struct evidence_sums *sums,
					   const struct division *parts,
					   const struct function_calls *calls, int depth)
{
	bool is_lossy = parts->tracing.lossy;
	double rest = is_lossy ? 1 : find_rest(profile, parts);
	double lasting_calls = is_lossy ? 0 : parts->lasting_calls;
	double unmeasured = calls->measured_ns && parts->lasting_ns && !is_lossy
				    ? 1 - (double)calls->measured_ns / (double)calls->total_ns
				    : rest;
	struct evidence_span span = { rest * (double)(profile->processes.only.number
							      ? profile->processes.only.cpu_ns
							      : profile->span.vitals.cpu_ns),
				      /* A function that is folded away has no rows. */
				      calls->cpu_ns ? unmeasured * (double)calls->cpu_ns
						    : sums->of[EVIDENCE_SHARE].amount,
				      .lacks_time = calls->lacks_time };

	if (sums->anchor && depth < LONGEST_CHAIN) {
		span.anchor = judge(profile, sums->anchor, depth + 1);
		span.anchor.calls *= rest;
		span.anchor.least *= rest;
	}

	struct call_estimate estimate = evidence_judge(sums, &span);

	estimate.error *= estimate.calls / fmax(estimate.calls + lasting_calls, 1);
	estimate.calls = fmax(estimate.calls + lasting_calls, (double)calls->counts.calls);
	estimate.most += lasting_calls;
	if (estimate.least > 0 || (estimate.reaction && 1 - rest >= LEAST_BOUND_COVERAGE))
		estimate.least = fmax(estimate.least + lasting_calls, (double)calls->counts.calls);
	return estimate;
}

/* A short window has too few turns, but its intervals' estimates rest on earlier ones. */
/* NOLINTNEXTLINE(misc-no-recursion): as judge() does */
static struct call_estimate weigh_turns(struct profile *profile, const struct evidence_sums *sums,
					const struct function_calls *calls,
					struct call_estimate summed, int depth)
{
	const struct turn_span span = {
		(double)MAX(profile->span.elapsed_ns, 1),
		(double)saturating_sub(calls->total_ns, calls->suspended_ns),
		sums->anchor && depth < LONGEST_CHAIN ? judge(profile, sums->anchor, depth + 1)
						      : (struct call_estimate){ 0 }
	};
	struct call_estimate weighed = turn_evidence_judge(sums, &span);
	double counted = (double)calls->counts.calls;

	if (!weighed.is_known && summed.is_known && weighed.least <= summed.calls)
		return summed;
	weighed.calls = fmax(weighed.calls, counted);
	weighed.error = fmax(weighed.error, LEAST_LOSS_ERROR);
	if (weighed.least > 0 || counted >= LEAST_BOUND_COVERAGE * weighed.calls)
		weighed.least = fmax(weighed.least, counted);
	return weighed;
}

/* NOLINTNEXTLINE(misc-no-recursion): along a chain of anchors, up to LONGEST_CHAIN */
static struct call_estimate judge(struct profile *profile, uint32_t id, int depth)
{
	struct function_calls *calls = find_calls(profile, id);
	const struct evidence_sums *sums = map_get_pointer(&profile->bursts.evidence, id);

	if (calls->is_judged)
		return calls->whole;
	calls->is_judged = true;

	const struct division parts = divide(profile, id, calls);
	const struct call_estimate summed = add_up_intervals(profile, &parts, calls);

	/* No measured time limits what a coroutine's watch has missed, but its gaps are known. */
	if (evidence_has_turns(sums) &&
	    (parts.tracing.has_turns ||
	     (parts.tracing.lossy && !calls->measured_ns && !profile->span.vitals.lost_events)))
		return calls->whole = weigh_turns(profile, sums, calls, summed, depth);
	if (!sums || id_is_scripts(id))
		return calls->whole = summed;

	struct call_estimate weighed = weigh_evidence(profile, sums, &parts, calls, depth);

	bool is_refuted = weighed.least > summed.calls * (1 + summed.error) ||
			  weighed.most < summed.calls * (1 - summed.error);

	/* A short window has too few bursts, but its intervals' estimates rest on earlier ones. */
	if ((summed.is_known && parts.estimated_share <= 0 &&
	     !(is_refuted && parts.tracing.has_bursts)) ||
	    (!weighed.is_known && !is_refuted && !weighed.reaction &&
	     (summed.is_known || summed.least > weighed.least))) {
		weighed.is_known = summed.is_known;
		weighed.calls = summed.calls;
		weighed.error = summed.error;
		weighed.least = summed.least;
	}
	return calls->whole = weighed;
}

static const struct evidence_sums *evidence_of(const struct profile *profile, const struct row *row)
{
	const struct function_info *info = &row->function->info;

	return map_get_pointer(&profile->bursts.evidence,
			       info->kind == KIND_SPLIT ? info->source : info->id);
}

/* The error of a share of the calls, by how many of them bursts saw. */
static double doubt_of_share(double share, uint64_t seen)
{
	return seen ? 2 * sqrt((1 - share) * CALLS_PER_SIGHTING / (double)seen) : INFINITY;
}

static struct call_estimate scale(struct call_estimate whole, double share, double doubt,
				  double most_error)
{
	struct call_estimate part = whole;

	part.calls *= share;
	part.error = hypot(whole.error, doubt);
	part.least *= share * fmax(1 - doubt, 0);
	part.is_known &= part.error <= most_error;
	return part;
}

/* A split's values are many, so each has few of the calls that bursts see. */
static double most_error_of(const struct row *row)
{
	return row->kind == KIND_SPLIT ? 2 * MOST_COUNT_ERROR : MOST_COUNT_ERROR;
}

/* Of the calls of a function that bursts have weighed. */
struct whole {
	struct call_estimate estimate;
	const struct call_counts *counts;
	uint64_t cpu_ns;
	double samples; /* of its time; 0 if that is unknown */
};

/* Its share of the calls that bursts saw, which is surer where its share of the time agrees. */
static struct call_estimate share_by_weight(const struct row *row, const struct whole *whole)
{
	const struct call_counts *counts = row_counts(row);
	double share =
		fmin(call_counts_weight(counts) / fmax(call_counts_weight(whole->counts), 1), 1);
	double of_time = whole->cpu_ns ? (double)row->cpu_ns / (double)whole->cpu_ns : 1;
	double doubt = doubt_of_share(row->kind == KIND_SPLIT ? share : fmin(share, of_time),
				      counts->weighed_calls);

	if (row->kind != KIND_SPLIT && of_time > 0 && counts->calls >= 2ULL * CALLS_PER_SIGHTING)
		doubt = fmin(doubt,
			     fabs(share / of_time - 1) +
				     2 * sqrt((1 - of_time) / (whole->samples * of_time + 1)));

	struct call_estimate part = scale(whole->estimate, share, doubt, most_error_of(row));

	/* A bound on a rough share is of no more use than one on rough calls. */
	if (doubt > 0.5)
		part.least = 0;
	return part;
}

/* A turn sees whole runs of calls, and the more of them it sees, the less is left to chance. */
static double doubt_of_turns(double share, uint64_t seen, const struct whole *whole)
{
	double unseen = 1 - fmin((double)whole->counts->calls / fmax(whole->estimate.calls, 1), 1);

	return seen ? 2 * sqrt((1 - share) * unseen * CALLS_PER_TURN_SIGHTING / (double)seen)
		    : INFINITY;
}

static struct call_estimate estimate_share(const struct row *row, const struct whole *whole)
{
	uint64_t counted = row_counts(row)->calls;
	double share = fmin((double)counted / fmax((double)whole->counts->calls, 1), 1);
	struct call_estimate part = scale(whole->estimate, share, 0, INFINITY);

	if (row->tracing.has_bursts && row->tracing.has_evidence && whole->counts->weighed_calls)
		return share_by_weight(row, whole);
	if (row->tracing.has_turns)
		part = scale(whole->estimate, share, doubt_of_turns(share, counted, whole),
			     MOST_COUNT_ERROR);
	else if (row->tracing.has_bursts)
		part = scale(whole->estimate, share, doubt_of_share(share, counted),
			     row->tracing.has_evidence ? most_error_of(row) : MOST_ERROR);
	part.least = row->tracing.has_bursts ? fmax(part.least, (double)counted) : (double)counted;
	if (!whole->estimate.is_known && whole->estimate.least <= 0)
		part.least = 0;
	return part;
}

/* A path whose own calls are long has a count, however short the function's others are. */
static void try_own_lengths(struct row *row, const struct whole *whole,
			    const struct evidence_sums *sums)
{
	const struct call_counts *counts = row_counts(row);

	if (row->kind != KIND_FUNCTION || counts->finished < 4ULL * CALLS_PER_SIGHTING ||
	    counts->cut || row->measured_ns || whole->estimate.overstates_lengths ||
	    sums->of[EVIDENCE_RECURSION].amount > 0 || row_total_kind(row) != TOTAL_IS_FIGURE)
		return;

	const struct histogram *histogram = &row->calls->latencies;
	double weight = (double)histogram_count(histogram), mean = row_weighed_mean(row);
	double variance = fmax(histogram_sum(histogram, 2) / weight / (mean * mean) - 1, 0);
	double samples = whole->samples * (double)row->cpu_ns / (double)MAX(whole->cpu_ns, 1);
	double error = 2 * sqrt(variance * CALLS_PER_SIGHTING / 2 / (double)counts->finished +
				1 / (samples + 1)) +
		       evidence_ratio(sums, EVIDENCE_OUTLASTING) +
		       (SHORTEST_TIMED / 10.0 + row_lost_wait_ns(row, 0.9)) / mean;
	double calls = (double)row_total(row) / mean;
	double at_least =
		call_counts_weight(counts) * (1 - doubt_of_share(0, counts->weighed_calls));

	if (error <= MOST_COUNT_ERROR &&
	    (!row->estimate.is_known || error < row->estimate.error / 2) && !(at_least > 2 * calls))
		row->estimate =
			(struct call_estimate){ true, calls, error,
						.least = calls / (1 + 2 * error),
						.sleeping_share = row->estimate.sleeping_share };
}

/* Of a path, a thread or a split value. */
static void estimate_part(const struct profile *profile, struct row *row)
{
	const struct function_info *info = &row->function->info;
	const struct function_calls *calls =
		map_get_pointer(&profile->bursts.function_calls,
				info->kind == KIND_SPLIT ? info->source : info->id);
	const struct evidence_sums *sums = evidence_of(profile, row);

	if (!calls || !row_was_traced(row))
		return;

	const struct whole whole = { calls->whole, &calls->counts, calls->cpu_ns,
				     sums ? sums->of[EVIDENCE_SHARE].doubt : 0 };

	row->estimate = estimate_share(row, &whole);
	if (!sums || !row->tracing.has_evidence)
		return;
	if (row->tracing.has_bursts)
		try_own_lengths(row, &whole, sums);
	/* Direct recursion stays in one row, which has the time of all its levels once. */
	row->recursive_ns = sums->of[EVIDENCE_RECURSION].doubt > 0 ? NAN : 0;
}

void profile_estimate_share(struct row *part, const struct row *whole)
{
	part->estimate = estimate_share(
		part, &(struct whole){ whole->estimate, row_counts(whole), whole->cpu_ns, 0 });
	part->recursive_ns = whole->recursive_ns == 0 ? 0 : NAN;
}

static void scale_counters(struct row *row, const struct profile *profile)
{
	struct call_figures *figures = row->calls;
	const struct function_calls *whole =
		map_get_pointer(&profile->bursts.function_calls,
				row->kind == KIND_SPLIT ? row->function->info.source : 0);

	/* A rare value's own calls are not known, but they are a fair part of its function's. */
	row->has_rough_counters = !row->estimate.is_known && row->tracing.has_evidence && whole &&
				  whole->whole.is_known;

	bool is_known = row->estimate.is_known || row->has_rough_counters;
	double calls = is_known ? row->estimate.calls : row->estimate.least;

	for (size_t i = 0; i < figures->counters.count; i++)
		vec_push(&figures->counter_estimates,
			 figures->counts.calls && calls != (double)figures->counts.calls
				 ? calls * call_figures_counter_mean(figures, i)
				 : (double)figures->counters.items[i].sum);
	row->counter_coverage = row_coverage(row, profile);
	if (row->counter_coverage != COVERAGE_WHOLE)
		row->counter_coverage = is_known ? COVERAGE_MOST : COVERAGE_LITTLE;
}

void profile_estimate_tree(struct profile *profile)
{
	id_list functions = { 0 };

	vec_each(row, &profile->tree.rows) {
		if (row->kind != KIND_FUNCTION ||
		    (!row_was_traced(row) && !evidence_of(profile, row)))
			continue;

		struct function_calls *calls = find_calls(profile, row->function->info.id);

		call_counts_add(&calls->counts, row_counts(row));
		calls->total_ns += row_total(row);
		calls->cpu_ns += row->cpu_ns;
		calls->suspended_ns += row->suspended_ns;
		calls->measured_ns += MIN(row->measured_ns, row_total(row));
		calls->lacks_time |= row_total_kind(row) != TOTAL_IS_FIGURE;
	}
	map_each(entry, &profile->bursts.estimates)
		find_calls(profile, (uint32_t)entry->key);
	/* Judging adds the anchors to the map. */
	map_each(entry, &profile->bursts.function_calls)
		vec_push(&functions, (uint32_t)entry->key);
	vec_each(id, &functions)
		judge(profile, *id, 0);
	vec_free(&functions);
	vec_each(row, &profile->tree.rows) {
		if (row->kind == KIND_FUNCTION || row->kind == KIND_SPLIT)
			estimate_part(profile, row);
		if (row->calls && row->calls->counters.count)
			scale_counters(row, profile);
	}
}

static struct call_estimate estimate_function(const struct profile *profile, uint32_t id)
{
	static const struct function_calls none;
	const struct function_calls *calls = map_get_pointer(&profile->bursts.function_calls, id);

	if (calls)
		return calls->whole;

	const struct division parts = divide(profile, id, &none);

	return add_up_intervals(profile, &parts, &none);
}

/* A member that cannot be traced at all leaves the rest as they are. */
static struct call_estimate estimate_group(const struct profile *profile, const struct row *row)
{
	struct call_estimate sum = { .is_known = row_was_traced(row) };

	vec_each(member, &row->function->members) {
		const struct call_estimate part = estimate_function(profile, *member);

		sum.least += part.least;
		sum.short_share = fmax(sum.short_share, part.short_share);
		sum.sleeping_share = fmax(sum.sleeping_share, part.sleeping_share);
		sum.overstates_lengths |= part.overstates_lengths;
		sum.reaction = MAX(sum.reaction, part.reaction);
		if (part.is_known) {
			sum.calls += part.calls;
			sum.error += part.error * part.calls;
		} else {
			sum.is_known &= profile_tracing(profile, *member).skipped;
		}
	}
	sum.error /= fmax(sum.calls, 1);
	return sum;
}

void profile_estimate_operator(const struct profile *profile, struct row *row)
{
	if (row->kind == KIND_GROUP)
		row->estimate = estimate_group(profile, row);
	if (row->kind == KIND_SPLIT)
		estimate_part(profile, row);
	if (row->kind != KIND_FUNCTION || !row_was_traced(row))
		return;

	uint32_t id = row->function->info.id;
	const struct evidence_sums *sums = evidence_of(profile, row);
	const struct function_calls *calls = map_get_pointer(&profile->bursts.function_calls, id);

	row->estimate = estimate_function(profile, id);
	if (sums && calls && sums->of[EVIDENCE_RECURSION].amount > 0)
		row->recursive_ns =
			sums->of[EVIDENCE_RECURSION].doubt > 0
				? NAN
				: (double)saturating_sub(calls->total_ns, row_total(row));
}
