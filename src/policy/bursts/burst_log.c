#include "policy/bursts/burst_log.h"

#include <math.h>

#include "base/clock.h"

/* Shares of a hit's cost. The code after a hit runs with cold caches, which no calibration shows.
 */
#define HIT_DOUBT 0.03
#define SWITCH_COST 0.5	       /* out and back, by way of an idle CPU */
#define INTERRUPTION_DOUBT 0.3 /* of the cost of a switch, a sample or a lasting probe */
#define BATCHING_DOUBT 0.4     /* of the share by which hits slow the thread */
#define ARMING_TAIL 2	       /* the thread's clock starts in the interrupt that arms it */

void burst_log_free(struct burst_log *log)
{
	vec_free(&log->calls);
	vec_free(&log->periods);
}

/* Half of it is the hypervisor's, which takes the registers back when a CPU goes idle. */
double burst_log_switch_ns(const struct burst_log *log)
{
	return log->hit_ns * SWITCH_COST / (log->is_crowded ? 2 : 1);
}

double burst_log_slowed_ns(const struct burst_log *log)
{
	return log->end_cpu_ns * log->thread_slowing / (1 + log->thread_slowing);
}

double burst_log_span_ns(const struct burst_log *log)
{
	return fmax(log->end_cpu_ns - ARMING_TAIL * log->hit_ns, fmax(log->doubt_ns, 1));
}

static void add_cost(struct burst_log *log, double ns)
{
	log->cost_ns += ns;
	log->doubt_ns += ns * INTERRUPTION_DOUBT;
}

void burst_log_add_cost(struct burst_log *log, uint64_t ns)
{
	if (!log->is_at_limit)
		add_cost(log, (double)ns);
}

void burst_log_note_origin(struct burst_log *log, uint64_t cpu_ns)
{
	log->has_outlasted |=
		!log->has_left_origin && (double)cpu_ns - log->cost_ns > (double)log->plan.long_ns;
}

/* Half of a hit's cost comes before its timestamp. */
static struct burst_moment pass_hit(struct burst_log *log, const struct burst_hit *hit)
{
	bool is_first = !(log->hits[WATCH_ENTRY] | log->hits[WATCH_EXIT] | log->hits[WATCH_ANCHOR]);

	if (!is_first)
		add_cost(log, (hit->switches - log->switches) * burst_log_switch_ns(log));
	log->switches = hit->switches;
	log->doubt_ns += log->hit_ns * HIT_DOUBT;

	double cost_ns = log->cost_ns + log->hit_ns / 2;

	log->cost_ns += log->hit_ns + hit->spent_ns;
	return (struct burst_moment){ (double)hit->time - cost_ns, (double)hit->armed_ns - cost_ns,
				      log->doubt_ns, hit->switches, hit->sleeps };
}

static struct logged_call *find_open(const struct burst_log *log, uint64_t frame)
{
	for (struct logged_call *call = log->calls.items + log->calls.count;
	     call-- > log->calls.items;)
		if (call->frame == frame && !call->has_ended && !call->is_lost)
			return call;
	return NULL;
}

static struct logged_call *enter(struct burst_log *log, const struct burst_hit *hit,
				 struct burst_moment now)
{
	struct logged_call *earlier = log->calls.count ? find_open(log, hit->frame) : NULL;

	if (earlier)
		earlier->is_lost = true;
	log->nested_calls += hit->is_nested;
	log->recursive_calls += hit->is_recursive;
	vec_push(&log->calls, { .frame = hit->frame,
				.return_address = hit->return_address,
				.began = now,
				.is_awaited = log->plan.return_address && !log->is_at_limit &&
					      !log->is_closing &&
					      hit->return_address == log->plan.return_address });
	return vec_last(&log->calls);
}

struct logged_call *burst_log_add_hit(struct burst_log *log, const struct burst_hit *hit)
{
	struct logged_call *call = NULL;

	if (log->is_at_limit) {
		log->hits[hit->watch]++;
		return NULL;
	}

	const struct burst_moment now = pass_hit(log, hit);

	log->is_at_limit = ++log->hits[hit->watch] >= log->plan.most_hits[hit->watch];
	log->end_cpu_ns = fmax(now.cpu_ns, log->doubt_ns);
	if (hit->sight == WATCHES)
		return NULL;
	if (hit->sight == WATCH_ANCHOR) {
		vec_push(&log->periods, { now.cpu_ns, log->calls.count });
		return NULL;
	}
	log->has_left_origin |= hit->frame == log->origin_frame;
	if (hit->sight == WATCH_ENTRY)
		return enter(log, hit, now);
	if (log->calls.count && (call = find_open(log, hit->frame))) {
		call->has_ended = true;
		call->ended = now;
	}
	return call;
}

bool burst_log_is_complete(struct burst_log *log, uint64_t armed_ns)
{
	log->is_closing |= (double)armed_ns - log->cost_ns >= BURST_PATIENCE;
	vec_each(call, &log->calls)
		if (call->is_awaited && !call->has_ended && !call->is_lost)
			return log->is_at_limit;
	return log->is_at_limit || log->is_closing;
}

static void add_row(const struct burst_log *log, evidence_list *evidence, enum evidence_kind kind,
		    double amount, double base, double doubt)
{
	bool has_anchor = kind == EVIDENCE_ANCHOR || kind == EVIDENCE_CHECK;

	vec_push(evidence, { .function = log->plan.function,
			     .kind = kind,
			     .anchor = has_anchor ? log->plan.anchor : NO_FUNCTION,
			     .amount = (uint64_t)fmin(amount + 0.5, 0x1p62),
			     .base = (uint64_t)fmin(base + 0.5, 0x1p62),
			     .doubt = (uint64_t)fmin(doubt + 0.5, 0x1p62),
			     .stands_for_ns = has_anchor ? log->plan.stands_for_ns : 0 });
}

static bool is_timed(const struct logged_call *call)
{
	return call->is_awaited && call->has_ended;
}

static double cpu_of(const struct burst_log *log, const struct logged_call *call)
{
	return fmin(fmax(call->ended.cpu_ns - call->began.cpu_ns, -log->hit_ns * HIT_DOUBT),
		    (double)log->plan.long_ns);
}

/*
 * Caches are cold after a switch. That makes the next hit dearer. And a call that comes straight
 * after a switch usually pays for it, but not once the hit at its entry has.
 */
static double doubt_of(const struct burst_log *log, const struct logged_call *call)
{
	const struct burst_moment *before =
		call > log->calls.items ? &call[-1].began : &call->began;
	bool follows_switch = before->switches != call->began.switches &&
			      call->began.cpu_ns - before->cpu_ns < 3 * log->hit_ns;

	return call->ended.doubt_ns - call->began.doubt_ns +
	       (call->ended.switches - call->began.switches + follows_switch / 2.0) * log->hit_ns *
		       SWITCH_COST;
}

/*
 * The thread's mean CPU time outside the function, for each call. The timed calls are only one
 * caller's share of all. A quarter of a hit is left out for the cold caches after it.
 */
static double least_time_between(const struct burst_log *log)
{
	const struct logged_call *last = NULL;
	double between_ns = 0, gaps = 0;

	vec_each(call, &log->calls) {
		if (!is_timed(call))
			continue;
		if (last) {
			between_ns +=
				log->caller_share * (call->began.cpu_ns - last->began.cpu_ns) -
				(last->ended.cpu_ns - last->began.cpu_ns) -
				(call->began.doubt_ns - last->began.doubt_ns);
			gaps++;
		}
		last = call;
	}
	return fmax(between_ns / fmax(gaps, 1) - log->hit_ns / 4, 0);
}

/*
 * The burst stands for some of the function's time, and so for more calls if calls are short just
 * then. Each call's weight comes from the lengths of the others. If its own had a part in it, a
 * burst that happened to meet a slow call would count for less, and the tail would shrink.
 */
static void read_lengths(struct burst_log *log, evidence_list *evidence)
{
	double time_ns = (double)log->plan.stands_for_ns, least_ns = log->hit_ns * HIT_DOUBT / 2;
	double count = 0, sum_ns = 0, calls = 0, sleeping = 0, weighted_ns = 0, doubt_ns = 0;

	vec_each(call, &log->calls) {
		count += is_timed(call);
		sum_ns += is_timed(call) ? cpu_of(log, call) : 0;
	}
	vec_each(call, &log->calls) {
		if (!is_timed(call))
			continue;

		double others_ns = count > 1		? (sum_ns - cpu_of(log, call)) / (count - 1)
				   : log->plan.usual_ns ? (double)log->plan.usual_ns
							: sum_ns;

		call->timed_weight = time_ns / count / fmax(others_ns, least_ns);
		calls += call->timed_weight;
		weighted_ns += call->timed_weight * cpu_of(log, call);
		sleeping += call->ended.sleeps != call->began.sleeps ? call->timed_weight : 0;
		doubt_ns += call->timed_weight * doubt_of(log, call);
	}
	if (count) {
		add_row(log, evidence, EVIDENCE_LENGTH, fmax(weighted_ns, 0), calls * MILLICALLS,
			doubt_ns);
		if (sum_ns < count * SHORTEST_WEIGHED)
			add_row(log, evidence, EVIDENCE_SHORT, calls * MILLICALLS, 0, 0);
		if (sleeping > 0)
			add_row(log, evidence, EVIDENCE_SLEEPING, sleeping * MILLICALLS, 0, 0);
		add_row(log, evidence, EVIDENCE_SPACING, calls * least_time_between(log),
			calls * MILLICALLS, time_ns);
		vec_last(evidence)->stands_for_ns =
			(uint64_t)(time_ns / fmax(log->thread_share, 1e-3));
		add_row(log, evidence, EVIDENCE_SLOWING, time_ns * log->own_slowing, time_ns, 0);
	}
	add_row(log, evidence, EVIDENCE_OUTLASTING, log->has_outlasted * time_ns, time_ns,
		!count && !log->has_outlasted ? time_ns : 0);
}

/*
 * The calls in a fixed window estimate the rate without bias, which calls over the time that they
 * took would not. Weights that taper towards its ends keep a periodic load from adding noise. If
 * the hits ran out or the thread ended within the window, the rest is a guess, and counts as doubt.
 */
static void read_rate(const struct burst_log *log, evidence_list *evidence)
{
	double start_ns = ARMING_TAIL * log->hit_ns, span_ns = burst_log_span_ns(log), seen = 0;
	/* A function's first burst takes what time it had, which will do unless calls are dense. */
	double window_ns = fmin(log->plan.window_ns ? (double)log->plan.window_ns : span_ns,
				log->is_at_limit || log->has_lost_thread ? INFINITY : span_ns);
	double scale = (double)log->plan.stands_for_ns * MILLICALLS;

	if (!log->plan.window_ns && (span_ns < 2 * log->cost_ns || log->has_lost_thread))
		return;
	vec_each(call, &log->calls) {
		double at = (call->began.cpu_ns - start_ns) / window_ns;

		seen += at > 0 && at < 1 ? 6 * at * (1 - at) / window_ns : 0;
	}

	double rate = span_ns < window_ns ? (double)log->calls.count / span_ns : seen;
	/* The start is uncertain by about a hit, which the taper makes little of in a long window.
	 */
	double hits_ns = (double)log->calls.count * log->hit_ns;
	double late = log->hit_ns / window_ns;
	double least =
		fmin(seen, rate) * span_ns / (span_ns + log->doubt_ns) / (1 + 3 * late * late);

	/* A server that is slowed works in larger batches, and so makes more calls in its CPU time.
	 */
	least /= 1 + BATCHING_DOUBT * hits_ns / (hits_ns + span_ns);
	rate *= 1 + log->thread_slowing;
	add_row(log, evidence, EVIDENCE_RATE, rate * scale, (double)log->plan.stands_for_ns,
		(rate - least) * scale);
}

/* The calls between the anchor's first entry and its last, which slowing the thread cannot change.
 */
static void read_periods(const struct burst_log *log, evidence_list *evidence)
{
	double time_ns = (double)log->plan.stands_for_ns;
	bool is_cut_short = log->hits[WATCH_ENTRY] >= log->plan.most_hits[WATCH_ENTRY];
	double periods = fmax((double)log->periods.count - 1, 0), calls = 0, length_ns = 1;
	enum evidence_kind kind =
		log->plan.kind == BURST_COUNTING ? EVIDENCE_ANCHOR : EVIDENCE_CHECK;

	if (periods) {
		const struct burst_period *first = log->periods.items,
					  *last = vec_last(&log->periods);

		calls = (double)(last->calls_before - first->calls_before);
		length_ns = fmax(last->cpu_ns - first->cpu_ns, log->doubt_ns);
	}

	/* Counting bursts fall as time does, and checking bursts as the function's calls do. */
	double weight =
		time_ns * MILLICALLS / (kind == EVIDENCE_ANCHOR ? length_ns : fmax(calls, 1));

	if (is_cut_short || (kind == EVIDENCE_ANCHOR ? periods : calls))
		add_row(log, evidence, kind, weight * (kind == EVIDENCE_ANCHOR ? calls : periods),
			weight * (kind == EVIDENCE_ANCHOR ? periods : calls),
			is_cut_short * time_ns);
}

/* Whether the first two both lie well above nearly all of the later half, or both below. */
static bool drifts(const double *ns, size_t count, double hit_ns)
{
	size_t above = 0, below = 0, later = count - count / 2;

	for (size_t i = count / 2; i < count; i++) {
		above += fmin(ns[0], ns[1]) > ns[i] + hit_ns / 2;
		below += ns[i] > fmax(ns[0], ns[1]) + hit_ns / 2;
	}
	return MAX(above, below) >= later - later / 8;
}

/*
 * Starting a burst delays its thread once, and each hit delays it again. A program that adapts to
 * delays takes some calls to settle from the one to the other. The very first call has cold caches
 * in any program, so it is not enough alone.
 */
static void read_drift(const struct burst_log *log, evidence_list *evidence)
{
	double gaps[FEWEST_HITS], lengths[FEWEST_HITS];
	size_t gap_count = 0, length_count = 0;

	vec_each(call, &log->calls) {
		if (call > log->calls.items && gap_count < ARRAY_SIZE(gaps))
			gaps[gap_count++] = call->began.cpu_ns - call[-1].began.cpu_ns;
		if (is_timed(call) && length_count < ARRAY_SIZE(lengths))
			lengths[length_count++] = cpu_of(log, call);
	}
	if (gap_count >= FEWEST_HITS / 2 - 1)
		add_row(log, evidence, EVIDENCE_DRIFT, drifts(gaps, gap_count, log->hit_ns), 1,
			length_count >= FEWEST_HITS / 2 - 1 &&
				drifts(lengths, length_count, log->hit_ns));
}

void burst_log_note_end(struct burst_log *log, uint64_t armed_ns)
{
	if (!log->is_at_limit)
		log->end_cpu_ns = fmax((double)armed_ns - log->cost_ns, fmax(log->end_cpu_ns, 1));
}

void burst_log_read(struct burst_log *log, evidence_list *evidence)
{
	double timed = 0;

	vec_each(call, &log->calls)
		timed += is_timed(call);
	if (log->plan.kind == BURST_TIMING)
		read_lengths(log, evidence);
	if (log->plan.kind == BURST_COUNTING) {
		double weight = (double)log->plan.stands_for_ns / log->end_cpu_ns;

		read_rate(log, evidence);
		/* Its one exit was drawn from all the calls, so those that it timed stand for all.
		 */
		vec_each(call, &log->calls) {
			call->counted_weight = weight;
			call->timed_weight =
				is_timed(call) ? weight * (double)log->calls.count / timed : 0;
		}
	}
	if (log->plan.kind == BURST_TIMING || log->plan.kind == BURST_COUNTING)
		read_drift(log, evidence);
	if (log->plan.anchor)
		read_periods(log, evidence);
	if (log->nested_calls)
		add_row(log, evidence, EVIDENCE_RECURSION, log->nested_calls,
			(double)log->calls.count, log->recursive_calls);
}
