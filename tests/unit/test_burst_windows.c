/* What a window shows of a function that has relied on bursts, for all of it or for a part. */
#include "tests/unit/support/made_run.h"

#include <math.h>

#include "view/latencies.h"

/* `serve` takes half of a second, and the policy's estimate is this many calls. */
static struct history *make_estimated_second(uint64_t calls, int bursts, uint64_t bursts_calls)
{
	struct history *history = made_history(100);
	struct interval *interval = made_interval(history);

	interval->vitals.cpu_ns = SECOND;
	vec_push(&interval->changes, { SERVE, CHANGE_PARKED, 0, false, NULL });
	vec_push(&interval->times, { .node = SERVE_NODE, .thread = 1, .cpu_ns = SECOND / 2 });
	vec_push(&interval->calls, { SERVE_NODE, 1, .counts.calls = 16 });
	vec_push(&interval->estimates,
		 { SERVE, calls, .error_calls = calls / 10, .counted_calls = 16 });
	vec_push(&interval->evidence,
		 { SERVE, .kind = EVIDENCE_SHARE, .amount = SECOND / 2, .base = SECOND });
	for (int i = 0; i < bursts; i++)
		vec_push(&interval->evidence,
			 { SERVE, 1, EVIDENCE_RATE, .amount = bursts_calls * MILLICALLS,
			   .base = SECOND });
	history_add(history, interval);
	return history;
}

static struct row look_at_serve(struct history *history, struct latency *p99)
{
	struct profile *profile =
		profile_build(history, &(struct profile_options){ .window.kind = WINDOW_RECENT });
	const struct row row = *table_find(&profile->tree, map_pair(MERGED_TREE, SERVE_NODE));

	*p99 = row_latency(&row, 99);
	profile_destroy(profile);
	history_destroy(history);
	return row;
}

TEST(a_very_short_mean_bounds_the_p99_without_timed_calls)
{
	struct latency p99;

	look_at_serve(make_estimated_second(2000000, 0, 0), &p99);
	assert_true(p99.is_upper_bound);
	assert_float_equal(p99.ns, 250 * 100 * 1.2, 1);
	look_at_serve(make_estimated_second(200000, 0, 0), &p99);
	assert_true(isnan(p99.ns));
}

TEST(an_estimate_from_earlier_bursts_gives_way_to_a_few_that_contradict_it)
{
	struct latency p99;

	assert_true(look_at_serve(make_estimated_second(1000, 2, 1000), &p99).estimate.is_known);
	assert_false(look_at_serve(make_estimated_second(1000, 2, 20000), &p99).estimate.is_known);
	assert_false(look_at_serve(make_estimated_second(1000, 2, 100), &p99).estimate.is_known);
}

/* In each second bursts time 50 calls of `serve`, of which one is ten times as long. */
static void add_second(struct history *history, uint64_t usual_ns)
{
	struct interval *interval = made_interval(history);
	struct histogram lengths = { 0 };

	histogram_add_many(&lengths, usual_ns, 4900);
	histogram_add_many(&lengths, 10 * usual_ns, 100);
	histogram_pack(&lengths, &interval->histograms);
	histogram_free(&lengths);
	if (!interval->start_ns)
		vec_push(&interval->changes, { SERVE, CHANGE_PARKED, 0, false, NULL });
	vec_push(&interval->times, { .node = SERVE_NODE, .thread = 1, .cpu_ns = SECOND / 2 });
	vec_push(&interval->calls,
		 { SERVE_NODE,
		   1,
		   { .calls = 50, .finished = 50, .min_ns = usual_ns, .max_ns = 10 * usual_ns },
		   { 0, (uint32_t)interval->histograms.count } });
	vec_push(&interval->estimates, { SERVE, 50, .counted_calls = 50, .is_lower_bound = true });
	vec_push(&interval->evidence, { SERVE, .kind = EVIDENCE_SHARE, .amount = 1, .base = 2 });
	history_add(history, interval);
}

static double recent_p99(const struct history *history)
{
	struct profile *profile =
		profile_build(history, &(struct profile_options){ .window.kind = WINDOW_RECENT });
	double ns =
		row_latency(table_find(&profile->tree, map_pair(MERGED_TREE, SERVE_NODE)), 99).ns;

	profile_destroy(profile);
	return ns;
}

TEST(the_recent_window_borrows_a_p99_from_the_last_minute_unless_calls_have_changed)
{
	struct history *history = made_history(100);

	for (int second = 0; second < 19; second++)
		add_second(history, 100 * MICROSECOND);
	assert_true(isnan(recent_p99(history)));
	add_second(history, 100 * MICROSECOND);
	assert_in_range(recent_p99(history), 980 * MICROSECOND, 1020 * MICROSECOND);
	for (int second = 0; second < 10; second++)
		add_second(history, 30 * MICROSECOND);
	assert_true(isnan(recent_p99(history)));
	history_destroy(history);
}

/* One second of `serve`, whose calls all take as long. */
struct second {
	enum observation_method method;
	uint64_t calls;
	uint64_t call_ns;
	uint64_t target_cpu_ns;
	int bursts; /* each counts the calls rightly, and times 16 unless it is only counted */
	uint64_t lost_calls;
};

static void add_call_row(struct interval *interval, struct call_counts counts, uint64_t call_ns,
			 uint64_t weight)
{
	struct histogram lengths = { 0 };

	if (counts.finished)
		histogram_add_many(&lengths, call_ns, counts.finished * weight);
	histogram_pack(&lengths, &interval->histograms);
	histogram_free(&lengths);
	counts.min_ns = counts.max_ns = counts.finished ? call_ns : 0;
	counts.latency_ns = counts.finished * call_ns;
	counts.weight_squares = weight > 1 ? counts.finished * (weight * weight - 1) : 0;
	vec_push(&interval->calls,
		 { SERVE_NODE, 1, counts, { 0, (uint32_t)interval->histograms.count } });
}

static void add_bursts(struct interval *interval, const struct second *second)
{
	uint64_t seen = 16ULL * second->bursts;

	vec_push(&interval->evidence,
		 { SERVE, .kind = EVIDENCE_SHARE, .amount = second->calls * second->call_ns,
		   .base = second->target_cpu_ns });
	for (int i = 0; i < second->bursts; i++)
		vec_push(&interval->evidence,
			 { SERVE, 1, EVIDENCE_RATE, .amount = second->calls * MILLICALLS,
			   .base = second->target_cpu_ns });
	if (second->method != METHOD_BURSTS)
		return;
	vec_push(&interval->estimates,
		 { SERVE, seen, .counted_calls = seen, .is_lower_bound = true });
	if (seen)
		add_call_row(interval, (struct call_counts){ .calls = seen, .finished = seen },
			     second->call_ns, second->calls / seen);
}

static void add_seconds(struct history *history, int count, struct second second)
{
	uint64_t seen = second.calls - second.lost_calls;
	bool is_timed = second.method == METHOD_TIMED;

	for (int i = 0; i < count; i++) {
		struct interval *interval = made_interval(history);

		interval->vitals.cpu_ns = second.target_cpu_ns;
		vec_push(&interval->changes,
			 { SERVE, second.method == METHOD_BURSTS ? CHANGE_PARKED : CHANGE_TRACED,
			   interval->start_ns, true, is_timed ? NULL : string_copy("too hot") });
		if (second.lost_calls)
			vec_push(&interval->changes,
				 { SERVE, CHANGE_LOSS, .time = interval->start_ns + 1 });
		vec_push(&interval->times, { .node = SERVE_NODE,
					     .thread = 1,
					     .cpu_ns = second.calls * second.call_ns });
		if (second.method != METHOD_BURSTS)
			add_call_row(interval,
				     (struct call_counts){ .calls = seen,
							   .finished = is_timed * seen,
							   .measured_ns = is_timed * seen *
									  second.call_ns },
				     second.call_ns, 1);
		if (!is_timed)
			add_bursts(interval, &second);
		history_add(history, interval);
	}
}

/* Ten seconds fill the recent window. Its p99 is NAN unless it is a figure. */
static struct call_estimate look_at_three(struct second first, struct second middle, int middles,
					  struct second last, double *p99_ns)
{
	struct history *history = made_history(100);
	struct latency p99;

	add_seconds(history, 5, first);
	add_seconds(history, middles, middle);
	add_seconds(history, 5 - middles, last);

	const struct call_estimate estimate = look_at_serve(history, &p99).estimate;

	*p99_ns = p99.is_upper_bound ? NAN : p99.ns;
	return estimate;
}

static const struct second calm = { METHOD_TIMED, 400, 40 * MICROSECOND, .target_cpu_ns = SECOND };

TEST(a_spike_between_times_with_probes_is_counted_or_leaves_no_count)
{
	struct second spike = { METHOD_BURSTS, 20000, 40 * MICROSECOND, SECOND, .bursts = 12 };
	double p99_ns;

	assert_float_equal(look_at_three(calm, spike, 1, calm, &p99_ns).calls, 23600, 1);
	spike.bursts = 0;
	assert_false(look_at_three(calm, spike, 1, calm, &p99_ns).is_known);
	spike.calls = calm.calls;
	assert_true(look_at_three(calm, spike, 1, calm, &p99_ns).is_known);
}

TEST(time_in_which_calls_were_only_counted_is_no_spike)
{
	const struct second parked = { METHOD_BURSTS, calm.calls, calm.call_ns,
				       .target_cpu_ns = SECOND };
	const struct second counted = { METHOD_COUNTED, calm.calls, calm.call_ns,
					.target_cpu_ns = SECOND };
	double p99_ns;
	const struct call_estimate estimate = look_at_three(calm, parked, 1, counted, &p99_ns);

	assert_true(estimate.is_known);
	assert_float_equal(estimate.calls, 4000, 1);
}

TEST(bursts_count_the_calls_that_lasting_probes_have_lost)
{
	const struct second lossy = { METHOD_COUNTED, 9000, 2000, SECOND, 4, .lost_calls = 6000 };
	double p99_ns;
	const struct call_estimate estimate = look_at_three(lossy, lossy, 0, lossy, &p99_ns);

	assert_true(estimate.is_known);
	assert_float_equal(estimate.calls, 90000, 1);
}

TEST(the_part_of_a_window_with_bursts_counts_by_its_cpu_time)
{
	const struct second quiet = { METHOD_COUNTED, 4000, 2000, SECOND / 5, .bursts = 4 };
	const struct second busy = { METHOD_BURSTS, 20000, 2000, SECOND, .bursts = 4 };
	double p99_ns;
	const struct call_estimate estimate = look_at_three(quiet, busy, 0, busy, &p99_ns);

	assert_true(estimate.is_known);
	assert_float_equal(estimate.calls, 120000, 1);
}

TEST(a_few_calls_that_stand_for_most_give_no_p99_beside_many_that_probes_timed)
{
	struct second spike = { METHOD_BURSTS, 20000, 40 * MICROSECOND, SECOND, .bursts = 1 };
	double p99_ns;

	look_at_three(calm, calm, 4, spike, &p99_ns);
	assert_true(isnan(p99_ns));
	look_at_three(calm, spike, 1, calm, &p99_ns);
	assert_true(isnan(p99_ns));
	spike.bursts = 70;
	look_at_three(calm, spike, 1, calm, &p99_ns);
	assert_float_equal(p99_ns, 40 * MICROSECOND, MICROSECOND);
}

/* One second of `serve`, with 10,000 calls. Its counting bursts agree with that. */
struct watched {
	uint64_t cpu_ns, wait_ns; /* of each call */
	uint64_t timed_cpu_ns, timed_ns;
	bool is_counted;
	bool has_doubtful_rate;
	enum reaction earlier; /* as the policy had found */
};

static void add_watched(struct history *history, struct watched made)
{
	const uint64_t calls = 10000, millicalls = calls * MILLICALLS, cpu_ns = calls * made.cpu_ns;
	const uint64_t timed_cpu_ns = made.timed_cpu_ns ? calls * made.timed_cpu_ns : cpu_ns;
	struct interval *interval = made_interval(history);
	const struct evidence_row rows[] = {
		{ SERVE, 1, EVIDENCE_RATE, .amount = millicalls, .base = SECOND,
		  .doubt = made.has_doubtful_rate * millicalls / 2 },
		{ SERVE, 1, EVIDENCE_LENGTH, .amount = timed_cpu_ns, .base = millicalls,
		  .doubt = made.wait_ns ? timed_cpu_ns / 2 : 0 },
		{ SERVE, 1, EVIDENCE_OUTLASTING, .base = SECOND },
		{ SERVE, 1, EVIDENCE_SPACING, .amount = SECOND - cpu_ns, .base = millicalls },
	};

	interval->vitals.cpu_ns = SECOND;
	vec_push(&interval->changes, { SERVE, made.is_counted ? CHANGE_TRACED : CHANGE_PARKED,
				       interval->start_ns, true, string_copy("too hot") });
	vec_push(&interval->times, { .node = SERVE_NODE,
				     .thread = 1,
				     .cpu_ns = cpu_ns,
				     .wait_ns = calls * made.wait_ns });
	vec_push(&interval->evidence, { SERVE, .kind = EVIDENCE_SHARE, .amount = cpu_ns,
					.base = SECOND, .doubt = 1000 });
	vec_push(&interval->evidence, { SERVE, .kind = EVIDENCE_REACTION,
					.amount = made.earlier == REACTION_SHORTER ? SECOND : 0,
					.doubt = made.earlier ? SECOND : 0 });
	for (size_t i = 0; i < 20 * ARRAY_SIZE(rows); i++)
		vec_push(&interval->evidence, rows[i % ARRAY_SIZE(rows)]);
	if (!made.is_counted)
		vec_push(&interval->estimates,
			 { SERVE, 320, .counted_calls = 320, .is_lower_bound = true });
	add_call_row(
		interval,
		(struct call_counts){ .calls = made.is_counted ? calls : 320, .finished = 320 },
		made.timed_ns, 30);
	history_add(history, interval);
}

struct outcome {
	struct call_estimate count;
	struct latency p50;
	double timed_mean;
};

/* Lasting probes have timed it for the seconds before. */
static struct outcome look_at_watched(int seconds_before, struct watched made)
{
	struct history *history = made_history(100);

	add_seconds(history, seconds_before,
		    (struct second){ METHOD_TIMED, 10000, made.cpu_ns, .target_cpu_ns = SECOND });
	add_watched(history, made);

	struct profile *profile =
		profile_build(history, &(struct profile_options){ .window.kind = WINDOW_RECENT });
	const struct row *row = table_find(&profile->tree, map_pair(MERGED_TREE, SERVE_NODE));
	const struct outcome outcome = { row->estimate, row_latency(row, 50), row_timed_mean(row) };

	profile_destroy(profile);
	history_destroy(history);
	return outcome;
}

TEST(a_wait_that_bursts_shorten_keeps_only_what_lasting_probes_have_counted)
{
	struct watched wait = { 20 * MICROSECOND, .timed_cpu_ns = 8 * MICROSECOND,
				.timed_ns = 8 * MICROSECOND };
	const struct outcome parked = look_at_watched(0, wait), mixed = look_at_watched(5, wait);

	assert_true(!parked.count.is_known && parked.count.least == 0);
	assert_true(isnan(parked.p50.ns) && isnan(parked.timed_mean));
	assert_in_range(mixed.count.least, 50000, 60000);
	wait.is_counted = true;

	const struct outcome counted = look_at_watched(0, wait);

	assert_true(counted.count.is_known && counted.count.calls == 10000 &&
		    isnan(counted.p50.ns));
}

TEST(a_reaction_that_only_the_policy_could_see_holds_for_the_window)
{
	struct watched turn = { 20 * MICROSECOND, .timed_ns = 20 * MICROSECOND };
	struct outcome outcome = look_at_watched(0, turn);

	assert_true(outcome.count.is_known && outcome.p50.ns > 0 && !outcome.p50.is_upper_bound);
	turn.earlier = REACTION_LONGER;
	outcome = look_at_watched(0, turn);
	assert_true(!outcome.count.is_known && outcome.p50.is_upper_bound);
	assert_in_range(outcome.count.least, 7000, 10000);
	turn.earlier = REACTION_SHORTER;
	outcome = look_at_watched(0, turn);
	assert_true(outcome.count.least == 0 && isnan(outcome.p50.ns));
}

TEST(a_short_sleep_has_a_bound_that_allows_for_the_hits_unless_bursts_have_skipped_it)
{
	struct watched sleep = { 5 * MICROSECOND, 35 * MICROSECOND, .timed_ns = 28 * MICROSECOND };
	struct outcome outcome = look_at_watched(0, sleep);

	assert_float_equal(outcome.count.calls, 10000, 1);
	assert_true(outcome.p50.is_upper_bound && outcome.p50.ns >= 40 * MICROSECOND);
	sleep.has_doubtful_rate = true;
	assert_false(look_at_watched(0, sleep).count.is_known);
	outcome = look_at_watched(
		0, (struct watched){ 5 * MICROSECOND, 35 * MICROSECOND, .timed_ns = MICROSECOND });
	assert_true(isnan(outcome.p50.ns));
	outcome = look_at_watched(0, (struct watched){ 5 * MICROSECOND, 195 * MICROSECOND,
						       .timed_ns = 188 * MICROSECOND });
	assert_true(!outcome.p50.is_upper_bound &&
		    fabs(outcome.p50.ns / (188 * MICROSECOND) - 1) < 0.02);
}

static struct latency p50_of_two_lengths(int long_seconds)
{
	struct history *history = made_history(100);

	for (int second = 0; second < 10; second++)
		add_second(history, (second < long_seconds ? 30 : 6) * MICROSECOND);

	struct profile *profile =
		profile_build(history, &(struct profile_options){ .window.kind = WINDOW_RECENT });
	const struct latency p50 =
		row_latency(table_find(&profile->tree, map_pair(MERGED_TREE, SERVE_NODE)), 50);

	profile_destroy(profile);
	history_destroy(history);
	return p50;
}

TEST(a_median_at_a_step_between_two_lengths_is_a_bound_above_both)
{
	const struct latency even = p50_of_two_lengths(5), most = p50_of_two_lengths(8);

	assert_true(even.is_upper_bound && even.ns >= 30 * MICROSECOND);
	assert_true(!most.is_upper_bound && fabs(most.ns / (30 * MICROSECOND) - 1) < 0.02);
}

/* 2,000 timed calls of 100 us, but for this many of 2 ms. */
static struct latency p99_of_tail(uint64_t long_calls, uint64_t runqueue_ns)
{
	struct call_figures calls = { .counts = {
					      .finished = 2000, .min_ns = 1, .max_ns = SECOND } };
	const struct row row = { .calls = &calls,
				 .cpu_ns = SECOND,
				 .wait_ns = runqueue_ns,
				 .runqueue_ns = runqueue_ns,
				 .tracing = { .state = STATE_PARKED, .has_evidence = true },
				 .estimate.sleeping_share = runqueue_ns > 0 };

	histogram_add_many(&calls.latencies, 100 * MICROSECOND, 2000 - long_calls);
	histogram_add_many(&calls.latencies, 2 * MILLISECOND, long_calls);

	const struct latency p99 = row_timed_latency(&row, 99);

	histogram_free(&calls.latencies);
	return p99;
}

TEST(a_p99_is_a_bound_at_a_step_and_for_sleeps_on_crowded_cpus)
{
	assert_false(p99_of_tail(4, 0).is_upper_bound || p99_of_tail(40, 0).is_upper_bound);
	assert_true(p99_of_tail(4, 0).ns < MILLISECOND && p99_of_tail(40, 0).ns > MILLISECOND);
	assert_true(p99_of_tail(16, 0).is_upper_bound && p99_of_tail(16, 0).ns > 2 * MILLISECOND);
	assert_true(p99_of_tail(24, 0).is_upper_bound);
	assert_true(p99_of_tail(40, SECOND / 10).is_upper_bound);
}
