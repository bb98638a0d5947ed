/* From one burst's hits to evidence, and from evidence to a count. */
#include "tests/unit/support/made_run.h"

#include <math.h>

#include "policy/bursts/burst_log.h"

#define HIT_NS 4000
#define SITE 0x1234
#define FRAME 64

static const struct burst_log timing_log = { { BURST_TIMING, SERVE, .most_hits = { 5, 6 },
					       .return_address = SITE, .stands_for_ns = MILLISECOND,
					       .long_ns = MILLISECOND },
					     .hit_ns = HIT_NS };

/* The thread runs for this long, and then has a hit, of which half comes before the timestamp. */
static void hit_after(struct burst_log *log, uint64_t *now, uint64_t ns, enum watch watch)
{
	*now += ns + HIT_NS / 2;
	burst_log_add_hit(log, &(struct burst_hit){ watch, watch, *now, *now, .frame = FRAME,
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

static struct evidence_sums time_calls(uint32_t switches_inside, uint32_t switches_between)
{
	struct burst_log log = timing_log;
	struct burst_hit hit = { .frame = FRAME, .return_address = SITE };

	for (int i = 0; i < 9; i++) {
		hit.watch = hit.sight = i % 2 ? WATCH_EXIT : WATCH_ENTRY;
		hit.time = hit.armed_ns += 2 * HIT_NS;
		hit.switches += i % 2 ? switches_inside : switches_between;
		hit.sleeps = hit.switches;
		burst_log_add_hit(&log, &hit);
	}

	const struct evidence_sums sums = read_log(&log, hit.time);

	burst_log_free(&log);
	return sums;
}

static double doubt_of_length(struct evidence_sums sums)
{
	return sums.of[EVIDENCE_LENGTH].doubt / sums.of[EVIDENCE_LENGTH].base * MILLICALLS;
}

TEST(a_switch_in_a_call_or_just_before_it_leaves_its_length_in_doubt)
{
	const struct evidence_sums waiting = time_calls(1, 0);

	assert_float_equal(doubt_of_length(time_calls(0, 0)), 120, 1);
	assert_float_equal(doubt_of_length(time_calls(0, 1)), 120 + 1000 * 3 / 4.0, 1);
	assert_float_equal(doubt_of_length(waiting), 120 + 600 + 2000 + 1000 * 3 / 4.0, 1);
	assert_true(waiting.of[EVIDENCE_SLEEPING].amount == waiting.of[EVIDENCE_LENGTH].base);
	assert_true(time_calls(0, 1).of[EVIDENCE_SLEEPING].amount == 0);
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
	assert_true(judge_by_anchor((struct call_estimate){ .calls = 1000,
							    .least = 800,
							    .reaction = REACTION_LONGER })
			    .least < 1000);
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
