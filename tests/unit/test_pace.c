/* How often proftop samples and scans. */
#include "tests/unit/support/support.h"

#include "policy/budget/pace.h"

TEST(sampling_keeps_to_its_share_and_is_capped_on_a_large_host)
{
	struct pace_inputs inputs = { .busy_cpus = 1,
				      .timers = 2,
				      .sample_ns = 10000,
				      .scan_ns = 50000,
				      .waking_ns = 50000,
				      .blocked_share = 0.5 };

	for (int percent = 1; percent <= 5; percent++) {
		inputs.budget = percent / 100.0;

		struct pace pace = pace_choose(&inputs);
		double load =
			(double)inputs.sample_ns / (double)pace.timer_period_ns +
			(double)(inputs.scan_ns + inputs.waking_ns) / (double)pace.scan_gap_ns;

		assert_true(load > inputs.budget / 5 && load < inputs.budget / 3);
	}
	inputs.blocked_share = 0;
	assert_in_range(pace_choose(&inputs).scan_gap_ns, 25 * MILLISECOND, 100 * MILLISECOND / 3);
	inputs.timers = 256;
	assert_int_equal(pace_choose(&inputs).timer_period_ns, 16 * MILLISECOND);
	inputs.busy_cpus = 200;
	assert_int_equal(pace_choose(&inputs).timer_period_ns, 50 * MILLISECOND);
}

TEST(scans_slow_down_only_when_waking_for_them_threatens_the_budget)
{
	struct pace_inputs inputs = { .budget = 0.05, .scan_ns = 20000, .blocked_share = 0.5 };
	uint64_t usual_gap = pace_choose(&inputs).scan_gap_ns;

	inputs.waking_ns = 120 * MICROSECOND;
	assert_int_equal(pace_choose(&inputs).scan_gap_ns, usual_gap);
	inputs.waking_ns = 700 * MICROSECOND;
	assert_true((double)inputs.waking_ns / (double)pace_choose(&inputs).scan_gap_ns <
		    inputs.budget / 2);
}

TEST(a_settled_profile_gets_fewer_samples_only_while_proftop_is_costly)
{
	struct pace_inputs inputs = { .budget = 0.05,
				      .busy_cpus = 1,
				      .sample_ns = 5000,
				      .scan_ns = 20000,
				      .blocked_share = 0.5 };
	const struct pace first = pace_choose(&inputs);

	pace_note_own_time(&inputs, SECOND, SECOND, 100 * MILLISECOND);
	assert_int_equal(pace_choose(&inputs).timer_period_ns, first.timer_period_ns);
	pace_note_own_time(&inputs, 3 * SECOND, SECOND, 40 * MILLISECOND);
	assert_int_equal(pace_choose(&inputs).timer_period_ns, 3 * first.timer_period_ns);
	assert_in_range(pace_choose(&inputs).scan_gap_ns, 2 * first.scan_gap_ns, 33 * MILLISECOND);
	pace_note_own_time(&inputs, 4 * SECOND, SECOND, 5 * MILLISECOND);
	assert_int_equal(pace_choose(&inputs).timer_period_ns, first.timer_period_ns);
}
