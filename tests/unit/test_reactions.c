/* Bursts on simulated loops that adapt to being delayed. Each turn has one call of `serve`. */
#include "tests/unit/support/made_run.h"

#include <math.h>

#include "policy/bursts/burst_log.h"
#include "policy/bursts/study.h"

#define HIT_NS 4200.0
#define ARMING_NS 25e3
#define PREEMPTION_NS 120e3 /* by proftop, on crowded CPUs */
#define BURSTS 40
#define SITE 0x1234

/* The call takes a fixed time, or serves what has arrived, or waits until the next turn is due. */
struct loop {
	double outside_ns;
	double call_ns;
	double load; /* the share of all time that arrivals take */
	bool is_paced;
	int other_threads; /* that are busy with something else */
};

struct thread {
	const struct loop *loop;
	double now, cpu_ns;
	double served_until, due;
};

static double true_call_ns(const struct loop *loop)
{
	return loop->call_ns + loop->outside_ns * loop->load / (1 - loop->load);
}

static void run(struct thread *thread, double ns)
{
	thread->now += ns;
	thread->cpu_ns += ns;
}

static void hit(struct thread *thread, struct burst_log *log, enum watch watch)
{
	if (log->is_at_limit || !log->plan.most_hits[watch])
		return;
	run(thread, HIT_NS / 2);
	burst_log_add_hit(log, &(struct burst_hit){ watch, watch, (uint64_t)thread->now,
						    (uint64_t)thread->cpu_ns, .frame = 64,
						    .return_address = SITE });
	run(thread, HIT_NS / 2);
}

static void turn(struct thread *thread, struct burst_log *log)
{
	const struct loop *loop = thread->loop;

	run(thread, loop->outside_ns);

	double arrived_ns = (thread->now - thread->served_until) * loop->load;

	thread->served_until = thread->now;
	thread->due += loop->outside_ns + loop->call_ns;
	hit(thread, log, WATCH_ENTRY);
	run(thread,
	    loop->is_paced ? fmax(thread->due - thread->now, 50) : loop->call_ns + arrived_ns);
	hit(thread, log, WATCH_EXIT);
}

/* Returns a window that would have fitted in it. */
static uint64_t run_burst(const struct loop *loop, const struct burst_plan *plan, double delay_ns,
			  struct evidence_sums *sums)
{
	struct thread thread = { loop, delay_ns, .served_until = -true_call_ns(loop) };
	struct burst_log log = { *plan, HIT_NS, .caller_share = 1,
				 .thread_share = true_call_ns(loop) /
						 (loop->outside_ns + true_call_ns(loop)) };
	evidence_list rows = { 0 };

	while (!log.is_at_limit)
		turn(&thread, &log);
	burst_log_note_end(&log, (uint64_t)thread.cpu_ns);
	burst_log_read(&log, &rows);
	vec_each(row, &rows) {
		/* It stands for the bursts on the other threads too, which see no calls. */
		row->base *= row->kind == EVIDENCE_RATE ? 1 + loop->other_threads : 1;
		evidence_add(sums, row);
	}

	uint64_t window_ns = (uint64_t)(0.8 * burst_log_span_ns(&log));

	vec_free(&rows);
	burst_log_free(&log);
	return window_ns;
}

/* Its calls and its bound are given as shares of the truth. */
static struct call_estimate judge_loop(struct loop loop, bool is_crowded)
{
	double call_ns = true_call_ns(&loop), calls = 10.0 * SECOND / (loop.outside_ns + call_ns);
	const struct evidence_span span = { 10.0 * SECOND * (1 + loop.other_threads),
					    .function_cpu_ns = calls * call_ns };
	const struct burst_plan timing = { BURST_TIMING,
					   SERVE,
					   .most_hits = { 17, 18 },
					   .return_address = SITE,
					   .stands_for_ns = SECOND,
					   .long_ns = SECOND };
	struct burst_plan counting = { BURST_COUNTING, SERVE, .most_hits = { 16 },
				       .stands_for_ns = SECOND };
	unsigned short seed[3] = { 1 };
	struct evidence_sums sums = { 0 };

	evidence_add(&sums, &(struct evidence_row){ .kind = EVIDENCE_SHARE,
						    .amount = (uint64_t)span.function_cpu_ns,
						    .base = (uint64_t)span.target_cpu_ns,
						    .doubt = 2000 });
	for (int i = 0; i < 2 * BURSTS; i++) {
		double delay_ns = (ARMING_NS + is_crowded * PREEMPTION_NS) * (0.5 + erand48(seed));

		if (i % 2)
			run_burst(&loop, &timing, delay_ns, &sums);
		else
			counting.window_ns = run_burst(&loop, &counting, delay_ns, &sums);
	}

	struct call_estimate estimate = evidence_judge(&sums, &span);

	estimate.calls /= calls;
	estimate.least /= calls;
	return estimate;
}

static void check_is_right_or_unclaimed(struct loop loop)
{
	for (int setting = 0; setting < 4; setting++) {
		bool is_crowded = setting % 2;

		loop.other_threads = setting / 2;

		const struct call_estimate estimate = judge_loop(loop, is_crowded);

		if (estimate.is_known ? fabs(estimate.calls - 1) > 0.25 : estimate.least > 1)
			fail_msg("%.0f ns outside, %.0f inside, load %.2f, setting %d: %.2f, at "
				 "least %.2f",
				 loop.outside_ns, loop.call_ns, loop.load, setting, estimate.calls,
				 estimate.least);
	}
}

static const double lengths_ns[] = { 1e3, 2e3, 4e3, 8e3, 15e3, 30e3, 60e3, 150e3 };

TEST(a_loop_that_does_not_adapt_has_its_count)
{
	for (size_t i = 0; i < ARRAY_SIZE(lengths_ns); i++)
		for (size_t j = 1; j < ARRAY_SIZE(lengths_ns); j++) {
			const struct call_estimate estimate = judge_loop(
				(struct loop){ lengths_ns[i], .call_ns = lengths_ns[j] }, true);

			assert_true(estimate.is_known && !estimate.overstates_lengths);
			assert_float_equal(estimate.calls, 1, 0.05);
		}
}

TEST(an_event_loop_gets_no_wrong_count_at_any_load)
{
	for (size_t i = 0; i < ARRAY_SIZE(lengths_ns); i++)
		for (int percent = 20; percent < 100; percent += 5)
			check_is_right_or_unclaimed(
				(struct loop){ lengths_ns[i], .load = percent / 100.0 });
}

TEST(an_event_loop_keeps_a_bound_on_its_calls_and_on_their_lengths)
{
	const struct call_estimate estimate = judge_loop((struct loop){ 4e3, .load = 0.7 }, true);

	assert_true(!estimate.is_known && estimate.least > 0.1);
	assert_true(estimate.overstates_lengths && estimate.reaction == REACTION_LONGER);
}

TEST(a_wait_that_takes_up_the_delays_gets_no_wrong_count_or_bound)
{
	for (size_t i = 0; i < ARRAY_SIZE(lengths_ns); i++)
		for (size_t j = 0; j < ARRAY_SIZE(lengths_ns); j++)
			check_is_right_or_unclaimed(
				(struct loop){ lengths_ns[i], lengths_ns[j], .is_paced = true });
	assert_int_equal(judge_loop((struct loop){ 8e3, 5e3, .is_paced = true }, false).reaction,
			 REACTION_SHORTER);
}

/* 10,000 calls of 20 us in a second, by 20 bursts of each kind. */
static void add_steady_calls(struct evidence_sums *sums, bool has_lengths, double sampled_share)
{
	const uint64_t millicalls = 10000ULL * MILLICALLS;

	evidence_add(sums, &(struct evidence_row){ .kind = EVIDENCE_SHARE,
						   .amount = (uint64_t)(sampled_share * SECOND),
						   .base = SECOND,
						   .doubt = 200 });
	for (int i = 0; i < 20; i++) {
		evidence_add(sums, &(struct evidence_row){ .kind = EVIDENCE_RATE,
							   .amount = millicalls,
							   .base = SECOND });
		evidence_add(sums,
			     &(struct evidence_row){ .kind = EVIDENCE_OUTLASTING, .base = SECOND });
		if (has_lengths)
			evidence_add(sums, &(struct evidence_row){ .kind = EVIDENCE_LENGTH,
								   .amount = SECOND / 5,
								   .base = millicalls });
	}
}

TEST(a_sampled_time_that_is_low_by_chance_is_no_reaction)
{
	struct evidence_sums sums = { 0 };

	add_steady_calls(&sums, true, 0.2 * 0.88);
	assert_true(evidence_judge(&sums, &(struct evidence_span){ SECOND, .function_cpu_ns =
										   0.176 * SECOND })
			    .is_known);
}

/* Of the outer one if the inner has this reaction, or of the inner one if the outer has. */
static enum reaction react_to_neighbour(enum reaction reaction, bool is_outer, bool is_long)
{
	struct subject subject = { .state = FUNCTION_PARKED };
	struct study own = { .subject = &subject }, neighbour = { .subject = &subject };
	struct study *stack[] = { is_outer ? &neighbour : &own, is_outer ? &own : &neighbour };

	add_steady_calls(&own.sums, false, is_long ? 0.2 : 0.01);
	add_steady_calls(&neighbour.sums, false, 0.2);
	neighbour.count = (struct call_estimate){ .calls = 10000, .reaction = reaction };
	for (int pick = 0; pick < 10; pick++)
		study_note_stack(stack, ARRAY_SIZE(stack));
	study_update(&own, &(struct subjects){ 0 }, &(struct stretch){ 0 });
	return own.count.reaction;
}

TEST(a_wait_that_bursts_shorten_shortens_its_caller)
{
	assert_int_equal(react_to_neighbour(REACTION_SHORTER, true, true), REACTION_SHORTER);
	assert_int_equal(react_to_neighbour(REACTION_LONGER, true, true), REACTION_NONE);
	assert_int_equal(react_to_neighbour(REACTION_SHORTER, false, true), REACTION_NONE);
}

TEST(a_turn_that_bursts_lengthen_takes_the_count_of_a_short_callee)
{
	assert_int_equal(react_to_neighbour(REACTION_LONGER, false, false), REACTION_LONGER);
	assert_int_equal(react_to_neighbour(REACTION_LONGER, false, true), REACTION_NONE);
	assert_int_equal(react_to_neighbour(REACTION_NONE, false, false), REACTION_NONE);
}
