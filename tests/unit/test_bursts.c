/* The governor and its bursts, against simulated programs whose calls are known. */
#include "tests/unit/support/support.h"

#include <math.h>

#include "tests/unit/support/burst_world.h"

#define SEEDS 4
#define BUSY_SHARE 0.03
#define LEADING_ROWS 20

/* Over the functions with 3% of the time or more, in several runs. SHOW_SCORES=1 prints them. */
struct score {
	int rows;
	int leading_rows; /* of those; only these count for the percentiles */
	int with_p50;	  /* after 5 s */
	int with_count;	  /* after 10 s, as are the next four */
	int close;
	int inside;
	int bounds;
	int useful_bounds;
	int with_p99;	       /* after 20 s */
	double worst_overhead; /* in any second but the first two */
};

static bool is_busy(const struct world *world, uint32_t function)
{
	return world->program->calls[function] > 0 &&
	       world->program->total_ns[function] >=
		       BUSY_SHARE * (double)world->program->next.start_ns;
}

static bool is_leading(const struct world *world, uint32_t function)
{
	const struct program *program = world->program;
	int ahead = 0;

	for (uint32_t other = 1; other < FUNCTIONS; other++)
		ahead += is_busy(world, other) &&
			 program->total_ns[other] > program->total_ns[function];
	return is_busy(world, function) && ahead < LEADING_ROWS;
}

/* A very short mean bounds the percentiles, which will do. */
static int count_with_calls(const struct world *world, uint64_t least)
{
	int count = 0;

	for (uint32_t function = 1; function < FUNCTIONS; function++) {
		const struct function_outcome *outcome = &world->functions[function];
		const struct call_estimate calls = world_judge(world, function);

		count += is_leading(world, function) &&
			 (outcome->has_probes || outcome->timed_calls >= least ||
			  (calls.is_known &&
			   outcome->sampled_ns <= calls.calls * LONGEST_BOUNDING_MEAN));
	}
	return MIN(count, LEADING_ROWS); /* there can be ties */
}

static void judge_counts(struct score *score, const struct world *world)
{
	for (uint32_t function = 1; function < FUNCTIONS; function++) {
		const struct call_estimate count = world_judge(world, function);
		double truth = world->functions[function].true_calls;

		assert_true(count.is_known ? count.calls < 2 * truth && count.calls > truth / 2
					   : count.least <= truth);
		if (!is_busy(world, function))
			continue;
		score->rows++;
		score->with_count += count.is_known;
		score->close += count.is_known && fabs(count.calls - truth) <= truth / 4;
		score->inside +=
			count.is_known && fabs(count.calls - truth) <= count.error * count.calls;
		score->bounds += !count.is_known && count.least > 0;
		score->useful_bounds += !count.is_known && count.least >= truth / 10;
	}
}

static void run_and_watch_cost(struct score *score, struct world *world, int seconds)
{
	uint64_t start = world->now, cost = world->paid_ns + world->own_ns;

	world_run(world, seconds);
	score->worst_overhead =
		fmax(score->worst_overhead, (double)(world->paid_ns + world->own_ns - cost) /
						    (double)(world->now - start));
}

struct scenario {
	const char *name;
	struct program program;
	/* The shares of the rows that must have each figure. */
	double p50, counts, p99;
	/* If these are set, the first 5 s have this share of a CPU, and then another program runs.
	 */
	double busy;
	struct program later;
	size_t processes;
};

static void simulate(struct score *score, const struct scenario *scenario, int seed)
{
	struct world *world = world_create(&scenario->program, seed, true);

	world->busy = scenario->busy ? scenario->busy : 1;
	world->processes = scenario->processes;
	world_run(world, 2);
	run_and_watch_cost(score, world, 3);
	score->with_p50 += count_with_calls(world, 40);
	world->busy = 1;
	if (scenario->later.steps.count)
		world->program = &scenario->later;
	for (int second = 5; second < 20; second++) {
		if (second == 10)
			judge_counts(score, world);
		run_and_watch_cost(score, world, 1);
	}
	score->leading_rows += count_with_calls(world, 0);
	score->with_p99 += count_with_calls(world, 1000);
	world_destroy(world);
}

static void check_coverage(const struct scenario *scenario, const struct score *score)
{
	bool is_met = score->with_p50 >= scenario->p50 * score->leading_rows &&
		      score->with_count >= scenario->counts * score->rows &&
		      score->with_p99 >= scenario->p99 * score->leading_rows &&
		      score->worst_overhead <= BUDGET;

	if (!is_met || getenv("SHOW_SCORES"))
		print_message(
			"%s: %d leading, %d p50, %d p99; %d rows, %d counts, %d close, %d inside; "
			"%d bounds, %d useful; cost %.1f%%\n",
			scenario->name, score->leading_rows, score->with_p50, score->with_p99,
			score->rows, score->with_count, score->close, score->inside, score->bounds,
			score->useful_bounds, 100 * score->worst_overhead);
	assert_true(is_met);
}

TEST(busy_rows_get_right_figures_in_time_and_within_the_budget)
{
	struct scenario scenarios[] = {
		{ "no pipeline", make_server(1), 0.9, 0.85, .p99 = 0.9 },
		{ "a pipeline", make_server(16), 0.9, 0.85, .p99 = 0.9 },
		/* Beside 54 counts, the budget pays for about 20,000 timed calls in 20 s. */
		{ "a database", make_database(), 0.9, 0.85, .p99 = 0.5 },
		/* Switches make each call dearer, so its p99s come later; see the next test. */
		{ "backends", make_backend(), 0.9, 0.85, .processes = 50 },
		{ "a rare row", make_uneven(), 0.9, 0.85, .p99 = 0.8 },
		{ "loops", make_loops(), 0.9, 0.85, .p99 = 0.9 },
		{ "quick phases", make_phases(MILLISECOND), 0.9, 0.85, .p99 = 0.9 },
		{ "slow phases", make_phases(100 * MILLISECOND), 0.9, 0.85, .p99 = 0.9 },
		/* Nothing can count the short calls in these two. */
		{ "a dense phase", make_dense_phase(), 0.9, 0.5, .p99 = 0.9 },
		{ "a heavy tail", make_heavy_tail(), 0.9, 0.5, .p99 = 0.9 },
		{ "a rising load", make_server(16), 0.9, 0.7, 0.9, .busy = 0.1 },
		/* Most later rows were not busy before, and the change leaves most counts in doubt.
		 */
		{ "a changing ratio", make_server(4), 0.15, 0.05, 0.3, .later = make_server(40) },
	};
	struct score all = { 0 };

	for (struct scenario *at = scenarios; at < scenarios + ARRAY_SIZE(scenarios); at++) {
		struct score score = { 0 };

		for (int seed = 0; seed < SEEDS; seed++)
			simulate(&score, at, seed);
		check_coverage(at, &score);
		all.with_count += score.with_count;
		all.close += score.close;
		all.inside += score.inside;
		all.bounds += score.bounds;
		all.useful_bounds += score.useful_bounds;
		vec_free(&at->program.steps);
		vec_free(&at->later.steps);
	}
	assert_true(all.close >= 0.95 * all.with_count);
	assert_true(all.inside >= 0.85 * all.with_count);
	assert_true(all.useful_bounds >= 0.95 * all.bounds);
}

TEST(a_minute_gives_the_leading_rows_of_a_costly_server_their_p99_and_then_others)
{
	struct program program = make_backend();
	int leading = 0, all = 0;

	for (int seed = 0; seed < SEEDS; seed++) {
		struct world *world = world_create(&program, seed, true);

		world->processes = 50;
		world_run(world, 60);
		leading += count_with_calls(world, 1000);
		for (int function = 1; function < FUNCTIONS; function++)
			all += world->functions[function].timed_calls >= 1000;
		world_destroy(world);
	}
	if (getenv("SHOW_SCORES"))
		print_message("a minute: %d leading, %d in all\n", leading, all);
	assert_true(leading >= 0.9 * LEADING_ROWS * SEEDS);
	assert_true(all > leading);
	vec_free(&program.steps);
}

TEST(a_tight_loop_gets_only_a_bound)
{
	struct program program = { 0 };

	program_call(&program, 1, 100, 1000);

	struct world *world = world_create(&program, 0, true);

	world_run(world, 5);

	const struct call_estimate count = world_judge(world, 1);

	assert_false(count.is_known);
	assert_in_range(count.least, world->functions[1].true_calls / 10,
			world->functions[1].true_calls);
	world_destroy(world);
	vec_free(&program.steps);
}

/* Half of the time is in the long calls, so half of the bursts see nothing else. */
TEST(percentiles_count_a_dense_phase_by_its_calls)
{
	struct program program = { 0 };

	program_call(&program, 1, 5 * MICROSECOND, 4000);
	program_call(&program, 1, 50 * MICROSECOND, 400);

	struct world *world = world_create(&program, 0, true);
	const struct histogram *lengths = &world->functions[1].lengths;

	world_run(world, 10);
	assert_in_range(histogram_at_rank(lengths, histogram_count(lengths) * 85 / 100), 4800,
			5500);
	assert_in_range(histogram_at_rank(lengths, histogram_count(lengths) * 95 / 100), 48000,
			52000);
	world_destroy(world);
	vec_free(&program.steps);
}

/* Otherwise the functions of the deep phase would win it, and leave the other bursts the rest. */
TEST(deep_stacks_weigh_as_much_as_shallow_ones_though_bursts_win_there_less)
{
	struct program program = make_deep_and_shallow();

	for (int function = 1; function <= 2; function++) {
		double by_rate = 0, by_length = 0;

		for (int seed = 0; seed < SEEDS; seed++) {
			struct world *world = world_create(&program, seed, true);
			const struct function_outcome *outcome = &world->functions[function];

			world_run(world, 60);
			by_rate += evidence_ratio(&outcome->evidence, EVIDENCE_RATE) *
				   (double)world->progress_ns / outcome->true_calls;
			by_length += outcome->sampled_ns / outcome->true_calls /
				     evidence_ratio(&outcome->evidence, EVIDENCE_LENGTH);
			world_destroy(world);
		}
		assert_float_equal(by_rate / SEEDS / MILLICALLS, 1, 0.15);
		assert_float_equal(by_length / SEEDS / MILLICALLS, 1, 0.05);
	}
	vec_free(&program.steps);
}

TEST(a_named_function_gets_the_best_method_as_its_load_changes)
{
	struct program program = { 0 };

	program_call(&program, 1, 10 * MICROSECOND, 10);

	struct world *world = world_create(&program, 0, false);
	const struct function_outcome *named = &world->functions[1];

	world_name(world, 1);
	assert_true(named->has_probes);
	world_run(world, 3);
	assert_true(!named->has_probes && world_judge(world, 1).is_known);
	world->busy = 0.1;
	world_run(world, 5);
	assert_true(named->has_probes && named->is_only_counted);
	world->busy = 0.01;
	world_run(world, 10);
	assert_true(named->has_probes && !named->is_only_counted);
	world_destroy(world);
	vec_free(&program.steps);
}

static int count_timed(const struct world *world)
{
	int timed = 0;

	for (int function = 1; function < FUNCTIONS; function++)
		timed += world->functions[function].has_probes;
	return timed;
}

TEST(functions_that_were_crowded_out_are_timed_again_when_there_is_room)
{
	struct program crowded = { 0 }, calm = { 0 };

	for (int function = 1; function <= 10; function++) {
		program_call(&crowded, function, 200 * MICROSECOND, 1);
		program_call(&calm, function, 2 * MILLISECOND, 1);
	}

	struct world *world = world_create(&crowded, 0, true);

	world_run(world, 5);
	assert_in_range(count_timed(world), 1, 7);
	world->program = &calm;
	world_run(world, 30);
	assert_int_equal(count_timed(world), 10);
	world_destroy(world);
	vec_free(&crowded.steps);
	vec_free(&calm.steps);
}

static bool gets_probes_beside_many_busy_rows(size_t processes, uint64_t call_ns, int seconds)
{
	struct program program = make_backend();

	program_call(&program, 81, call_ns, 1);

	struct world *world = world_create(&program, 0, true);

	world->processes = processes;
	world_run(world, seconds);

	bool has_probes = world->functions[81].has_probes;

	world_destroy(world);
	vec_free(&program.steps);
	return has_probes;
}

TEST(many_processes_get_no_probes_where_bursts_will_do_and_are_short_of_budget)
{
	assert_true(gets_probes_beside_many_busy_rows(2, 2400 * MICROSECOND, 3));
	assert_false(gets_probes_beside_many_busy_rows(50, 2400 * MICROSECOND, 3));
}

TEST(many_processes_get_probes_for_long_calls_once_several_bursts_have_looked)
{
	assert_false(gets_probes_beside_many_busy_rows(50, 10 * MILLISECOND, 1));
	assert_true(gets_probes_beside_many_busy_rows(50, 10 * MILLISECOND, 10));
}

TEST(a_function_that_is_short_beside_its_probes_never_gets_them)
{
	struct program program = { 0 };

	program_call(&program, 1, 20 * MICROSECOND, 1);
	program_call(&program, 2, 2 * MILLISECOND, 1);

	struct world *world = world_create(&program, 0, true);

	for (int second = 0; second < 20; second++) {
		world_run(world, 1);
		assert_false(world->functions[1].has_probes);
	}
	assert_true(world->functions[2].has_probes);
	world_destroy(world);
	vec_free(&program.steps);
}
