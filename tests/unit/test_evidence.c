/* From one burst's hits to evidence, and from evidence to what a window shows. */
#include "made_run.h"

#include <math.h>

#include "policy/burst_log.h"
#include "view/latencies.h"

#define HIT_NS 4000
#define SITE 0x1234
#define SLOT 64

static const struct burst_log timing_log = { { BURST_TIMING, SERVE, .most_hits = { 5, 6 },
					       .return_address = SITE, .stands_for_ns = MILLISECOND,
					       .long_ns = MILLISECOND },
					     .hit_ns = HIT_NS };

/* The thread runs for this long, and then has a hit, of which half comes before the timestamp. */
static void hit_after(struct burst_log *log, uint64_t *now, uint64_t ns, enum watch watch)
{
	*now += ns + HIT_NS / 2;
	burst_log_add_hit(log, &(struct burst_hit){ watch, watch, *now, *now, .slot = SLOT,
						    .return_address = SITE });
	*now += HIT_NS / 2;
}

static struct evidence_sums read_log(struct burst_log *log, uint64_t now)
{
	struct evidence_sums sums = { 0 };
	evidence_list rows = { 0 };

	burst_log_note_end(log, now);
	burst_log_read(log, &rows);
	vec_each(row, &rows)
		evidence_add(&sums, row);
	vec_free(&rows);
	return sums;
}

TEST(a_timed_call_has_its_hits_taken_out_and_stands_for_as_many_as_fill_the_time)
{
	struct burst_log log = timing_log;
	uint64_t now = 0;

	for (int call = 0; call < 5; call++) {
		hit_after(&log, &now, 777, WATCH_ENTRY);
		hit_after(&log, &now, 10 * MICROSECOND, WATCH_EXIT);
	}

	const struct evidence_sums sums = read_log(&log, now);

	assert_float_equal(evidence_ratio(&sums, EVIDENCE_LENGTH) * MILLICALLS, 10 * MICROSECOND,
			   1);
	assert_float_equal(log.calls.items[0].timed_weight, 25, 1e-6);
	/* The last entry ended the burst, so nothing could have seen that call's exit. */
	assert_false(vec_last(&log.calls)->is_awaited);
	burst_log_free(&log);
}

TEST(a_call_that_outlasts_its_burst_has_no_length)
{
	struct burst_log log = timing_log;
	uint64_t now = 0;

	hit_after(&log, &now, 777, WATCH_ENTRY);
	assert_true(read_log(&log, now + 100 * MILLISECOND).of[EVIDENCE_LENGTH].rows == 0);
	assert_true(log.calls.items->is_awaited && log.calls.items->timed_weight == 0);
	burst_log_free(&log);
}

TEST(only_whole_periods_of_an_anchor_count)
{
	struct burst_log log = {
		{ BURST_COUNTING, SERVE, MAIN, { 100, 0, 3 }, .stands_for_ns = MILLISECOND },
		.hit_ns = HIT_NS
	};
	uint64_t now = 0;

	for (int call = 3; call < 30; call++)
		hit_after(&log, &now, 100, call % 8 ? WATCH_ENTRY : WATCH_ANCHOR);

	const struct evidence_sums sums = read_log(&log, now);

	assert_float_equal(evidence_ratio(&sums, EVIDENCE_ANCHOR), 7, 1e-3);
	burst_log_free(&log);
}

TEST(a_thread_that_ends_early_in_the_window_leaves_its_rate_in_doubt)
{
	struct burst_log log = { { BURST_COUNTING, SERVE, .most_hits = { 16 },
				   .stands_for_ns = MILLISECOND, .window_ns = 4 * MILLISECOND },
				 .hit_ns = HIT_NS,
				 .has_lost_thread = true };
	uint64_t now = 0;

	hit_after(&log, &now, 100 * MICROSECOND, WATCH_ENTRY);

	const struct moments rate = read_log(&log, now + 100 * MICROSECOND).of[EVIDENCE_RATE];

	assert_true(rate.amount > 0 && rate.doubt > 0.9 * rate.amount);
	burst_log_free(&log);
}

static void add_rates(struct evidence_sums *sums, int bursts, uint64_t stands_for_ns)
{
	for (int i = 0; i < bursts; i++)
		evidence_add(sums, &(struct evidence_row){ .kind = EVIDENCE_RATE,
							   .amount = stands_for_ns / 100,
							   .base = stands_for_ns });
}

TEST(bursts_that_agree_give_a_count_unless_one_outweighs_the_rest)
{
	const struct evidence_span span = { .target_cpu_ns = SECOND };
	struct evidence_sums sums = { 0 };

	evidence_add(&sums, &(struct evidence_row){ .kind = EVIDENCE_SHARE, .base = SECOND });
	add_rates(&sums, 8, MILLISECOND);
	assert_true(evidence_judge(&sums, &span).is_known);
	assert_float_equal(evidence_judge(&sums, &span).calls, 10000, 1e-3);
	add_rates(&sums, 1, SECOND);
	assert_false(evidence_judge(&sums, &span).is_known);
}

/* Seven calls for each of the anchor's, which samples find in too little time to check. */
static struct call_estimate judge_by_anchor(struct call_estimate anchor)
{
	struct evidence_sums sums = { 0 };

	for (int i = 0; i < 8; i++) {
		evidence_add(&sums, &(struct evidence_row){ .kind = EVIDENCE_ANCHOR,
							    .anchor = MAIN,
							    .amount = 7000,
							    .base = 1000,
							    .stands_for_ns = MILLISECOND });
		evidence_add(&sums, &(struct evidence_row){ .kind = EVIDENCE_LENGTH,
							    .amount = 100,
							    .base = MILLICALLS,
							    .doubt = 300 });
		evidence_add(&sums, &(struct evidence_row){ .kind = EVIDENCE_OUTLASTING,
							    .base = MILLISECOND });
	}
	return evidence_judge(
		&sums, &(struct evidence_span){ SECOND, 200 * MICROSECOND, .anchor = anchor });
}

TEST(an_anchor_passes_on_its_count_or_its_bound)
{
	const struct call_estimate known =
		judge_by_anchor((struct call_estimate){ true, .calls = 1000 });
	const struct call_estimate bound =
		judge_by_anchor((struct call_estimate){ .calls = 1000, .least = 800 });

	assert_true(known.is_known && !bound.is_known);
	assert_float_equal(known.calls, 7000, 1e-3);
	assert_in_range(bound.least, 4000, 5600);
	assert_false(judge_by_anchor((struct call_estimate){ .is_known = true }).is_known);
}

TEST(one_period_that_did_not_fit_in_a_burst_may_hide_most_of_the_calls)
{
	const struct evidence_span span = { SECOND, 0.8 * SECOND,
					    .anchor = { true, .calls = 40000 } };
	const struct evidence_row whole = { .kind = EVIDENCE_ANCHOR,
					    .anchor = MAIN,
					    .amount = 4000,
					    .base = 1000,
					    .stands_for_ns = MILLISECOND };
	struct evidence_sums sums = { 0 };

	for (int i = 0; i < 40; i++)
		evidence_add(&sums, &whole);
	assert_true(evidence_judge(&sums, &span).is_known);
	evidence_add(&sums, &(struct evidence_row){ .kind = EVIDENCE_ANCHOR,
						    .anchor = MAIN,
						    .doubt = MILLISECOND,
						    .stands_for_ns = MILLISECOND });
	assert_false(evidence_judge(&sums, &span).is_known);
}

static void add_length(struct evidence_sums *sums, uint64_t call_ns)
{
	uint64_t millicalls = MILLISECOND * MILLICALLS / call_ns;

	evidence_add(sums, &(struct evidence_row){ .kind = EVIDENCE_LENGTH,
						   .amount = MILLISECOND,
						   .base = millicalls,
						   .doubt = millicalls / 8 });
	evidence_add(sums,
		     &(struct evidence_row){ .kind = EVIDENCE_OUTLASTING, .base = MILLISECOND });
	if (call_ns < SHORTEST_WEIGHED)
		evidence_add(sums, &(struct evidence_row){ .kind = EVIDENCE_SHORT,
							   .amount = millicalls });
}

TEST(one_timing_burst_in_a_dense_phase_outweighs_counting_bursts_that_all_missed_it)
{
	const struct evidence_span span = { SECOND, .function_cpu_ns = SECOND / 20.0 };
	struct evidence_sums sums = { 0 };

	evidence_add(&sums, &(struct evidence_row){ .kind = EVIDENCE_SHARE,
						    .amount = SECOND / 20,
						    .base = SECOND,
						    .doubt = 1000 });
	add_rates(&sums, 20, MILLISECOND);
	for (int i = 0; i < 30; i++)
		add_length(&sums, 5 * MICROSECOND);
	assert_true(evidence_judge(&sums, &span).is_known);
	add_length(&sums, 100);
	assert_false(evidence_judge(&sums, &span).is_known);
}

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
		   0,
		   (uint32_t)interval->histograms.count });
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
