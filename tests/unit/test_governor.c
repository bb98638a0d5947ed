/* The governor against a simulated thread, which its probes slow down. */
#include "tests/unit/support/support.h"

#include "policy/budget/governor.h"

#define STEP MILLISECOND
#define CALL_COST 6000.0
#define MAX_FUNCTIONS 40

struct simulated {
	double calls_per_second; /* of the thread's own CPU time */
	double share;		 /* of the samples */
	double uncounted_calls;
	bool is_on;
	unsigned attaches;
	uint64_t parked_at;
};

struct world {
	struct governor *governor;
	struct simulated functions[MAX_FUNCTIONS];
	double busy; /* the share of the time that the thread wants the CPU */
	double sampling_load;
	double own_load; /* proftop's */
	size_t processes;
	uint32_t threads;     /* that take turns */
	uint64_t thread_life; /* after which another thread takes over; 0 for never */
	uint64_t now;
	uint64_t cpu_time;
	uint64_t next_tick;
	double cost_to_alarm;
	unsigned ticks;
};

static struct world make_world(double budget, bool automatic)
{
	return (struct world){ .governor = governor_create(
				       &(struct governor_options){ budget, automatic, false, 20 }),
			       .busy = 1,
			       .threads = 1 };
}

static void attach(struct world *world, uint32_t function)
{
	world->functions[function].is_on = true;
	world->functions[function].attaches++;
	governor_attached(world->governor, function, world->now);
}

static void tick(struct world *world)
{
	decision_list decisions = { 0 };

	governor_tick(
		world->governor,
		(struct clocks){ world->now, world->cpu_time,
				 .own_cpu_time = (uint64_t)((double)world->now * world->own_load),
				 .processes = world->processes,
				 .probe_hit_ns = (uint64_t)CALL_COST / 2 },
		&decisions);
	world->next_tick = world->now + governor_tick_period(world->governor);
	world->ticks++;
	vec_each(decision, &decisions) {
		world->functions[decision->function].is_on = decision->action == ACTION_LEND;
		if (decision->action == ACTION_TRACE)
			attach(world, decision->function);
		else if (decision->action != ACTION_LEND)
			world->functions[decision->function].parked_at = world->now;
	}
	vec_free(&decisions);
	world->cost_to_alarm = (double)governor_alarm_cost(world->governor);
}

/* Returns the cost, and adds the thread's own time. */
static double step(struct world *world, double *own_ns)
{
	double load = world->sampling_load;

	for (uint32_t i = 0; i < MAX_FUNCTIONS; i++)
		load += world->functions[i].is_on
				? world->functions[i].calls_per_second * CALL_COST / SECOND
				: 0;

	double own = STEP * MIN(world->busy, 1 / (1 + load));
	uint32_t tid = 1 + (world->thread_life ? (uint32_t)(world->now / world->thread_life)
					       : (uint32_t)(world->now / STEP % world->threads));

	governor_next_stack(world->governor, (uint64_t)own, 0);
	for (uint32_t i = 0; i < MAX_FUNCTIONS; i++) {
		const struct simulated *function = &world->functions[i];
		double *calls = &world->functions[i].uncounted_calls;

		*calls += own * function->calls_per_second / SECOND * function->is_on;
		for (uint64_t left = (uint64_t)*calls; left; left--)
			governor_count(world->governor, i, 1);
		*calls -= (double)(uint64_t)*calls;
		if (function->is_on)
			governor_charge(
				world->governor,
				(struct charge){ world->now, tid, i,
						 (uint64_t)(own * function->calls_per_second *
							    CALL_COST / SECOND) });
		if ((double)(world->now / STEP * 37 % 100) < function->share * 100)
			governor_warm(
				world->governor, i,
				(struct sampled_frame){ .is_new = function->calls_per_second > 0 });
	}
	governor_charge_sampling(world->governor, tid, (uint64_t)(own * world->sampling_load));
	world->cpu_time += (uint64_t)(own * (1 + load));
	world->now += STEP;

	double probes = own * (load - world->sampling_load);

	if (world->now >= world->next_tick ||
	    (world->cost_to_alarm > 0 && probes >= world->cost_to_alarm))
		tick(world);
	else
		world->cost_to_alarm -= probes;
	*own_ns += own;
	return own * load;
}

/* Returns the share of the thread's CPU time that tracing took. */
static double live(struct world *world, uint64_t ns)
{
	double cost = 0, own = 0;

	for (uint64_t end = world->now + ns; world->now < end;)
		cost += step(world, &own);
	return cost / (cost + own);
}

/* What the worst-hit thread has lost since the last call, as a share of this much time. */
static double take_worst_thread(struct world *world, uint64_t ns)
{
	return (double)governor_take_overhead(world->governor).worst_thread_ns / (double)ns;
}

static void name(struct world *world, uint32_t function, double calls_per_second)
{
	world->functions[function].calls_per_second = calls_per_second;
	assert_true(governor_wish(world->governor, function, WISH_NAMED));
	attach(world, function);
}

TEST(hot_named_functions_are_parked_within_100_ms_and_cheap_ones_stay)
{
	struct world world = make_world(0.05, false);

	name(&world, 0, 3000);
	for (uint32_t i = 1; i < MAX_FUNCTIONS; i++)
		name(&world, i, 1e7 / i / i);
	live(&world, 100 * MILLISECOND);
	for (uint32_t i = 1; i < 10; i++)
		assert_false(world.functions[i].is_on);
	assert_true(live(&world, 5 * SECOND) < 0.06);
	assert_true(world.functions[0].is_on);
	governor_destroy(world.governor);
}

/* A hot function rings the alarm, and so ticks come a fraction of a millisecond apart. */
TEST(one_call_in_a_short_tick_does_not_park_a_cheap_function)
{
	struct world world = make_world(0.02, false);

	name(&world, 0, 0);
	name(&world, 1, 0);
	live(&world, SECOND);
	tick(&world);
	world.now += STEP / 4;
	governor_charge(world.governor, (struct charge){ world.now, 1, 0, (uint64_t)CALL_COST });
	governor_charge(world.governor, (struct charge){ world.now, 1, 1, 20 * MILLISECOND });
	tick(&world);
	assert_false(world.functions[1].is_on);
	assert_true(world.functions[0].is_on);
	governor_destroy(world.governor);
}

TEST(a_named_function_may_use_the_whole_budget_and_burst)
{
	struct world world = make_world(0.05, false);

	name(&world, 0, 1e6);
	live(&world, 25 * MILLISECOND);
	world.functions[0].calls_per_second = 7500;
	assert_true(live(&world, MINUTE) > 0.04);
	assert_int_equal(world.functions[0].parked_at, 0);
	governor_destroy(world.governor);
}

static void add_pyramid(struct world *world)
{
	for (uint32_t i = 0; i < 30; i++)
		world->functions[i] = (struct simulated){ .calls_per_second = 10.0 * (1 << i / 2),
							  .share = 1.0 / (1 + i) };
}

TEST(the_automatic_choice_goes_top_down_and_holds_the_budget_through_a_change)
{
	struct world world = make_world(0.05, true);

	add_pyramid(&world);
	assert_true(live(&world, 2 * SECOND) < 0.05);
	for (uint32_t i = 0; i < 12; i++)
		assert_true(world.functions[i].is_on);
	governor_take_overhead(world.governor);
	world.ticks = 0;

	double cost = live(&world, 10 * SECOND), shown = take_worst_thread(&world, 10 * SECOND);

	assert_true(cost > 0.01 && cost < 0.04 && shown > cost - 0.002 && shown < cost + 0.002);
	assert_in_range(world.ticks, 100, 120);
	world.functions[3].calls_per_second = 2e6;
	assert_true(live(&world, SECOND) < 0.06);
	assert_false(world.functions[3].is_on);
	assert_true(world.functions[2].is_on && world.functions[4].is_on);
	governor_destroy(world.governor);
}

TEST(retries_grow_rare_but_a_function_that_has_cooled_comes_back)
{
	struct world world = make_world(0.05, true);

	add_pyramid(&world);
	live(&world, 5 * SECOND);
	assert_false(world.functions[25].is_on);
	world.functions[18].calls_per_second = world.functions[20].calls_per_second = 10;
	assert_true(live(&world, 10 * MINUTE) < 0.04);
	assert_true(world.functions[18].is_on && world.functions[20].is_on);
	for (uint32_t i = 0; i < 30; i++)
		assert_in_range(world.functions[i].attaches, 1, 4);
	governor_destroy(world.governor);
}

/* No sample meets function 0, and its probes come in mid-call: the first hit is at an exit. */
static void try_own_in_mid_call(struct world *world, uint64_t cost_ns)
{
	governor_wish(world->governor, 0, WISH_OWN);
	for (uint64_t end = world->now + SECOND; !world->functions[0].is_on && world->now < end;)
		live(world, STEP);
	assert_true(world->functions[0].is_on);
	governor_charge(world->governor, (struct charge){ world->now, 1, 0, cost_ns });
}

static void add_library(struct world *world, double calls_per_second)
{
	for (uint32_t i = 1; i <= 3; i++) {
		world->functions[i].calls_per_second = calls_per_second;
		world->functions[i].share = 1;
	}
}

TEST(a_cheap_own_function_keeps_its_probes_when_libraries_crowd_the_budget)
{
	struct world world = make_world(0.05, true);

	add_library(&world, 10);
	live(&world, 5 * SECOND);
	try_own_in_mid_call(&world, (uint64_t)CALL_COST);
	add_library(&world, 2500);
	live(&world, 2 * SECOND);
	assert_true(world.functions[0].is_on);
	assert_false(world.functions[1].is_on && world.functions[2].is_on &&
		     world.functions[3].is_on);
	governor_destroy(world.governor);
}

/* The library's functions are on the screen, and so rank higher. */
TEST(own_functions_keep_their_part_of_the_budget_and_no_more)
{
	for (int is_dear = 0; is_dear <= 1; is_dear++) {
		struct world world = make_world(0.05, true);

		world.functions[0].calls_per_second = 1000;
		try_own_in_mid_call(&world, 0);
		add_library(&world, 10);
		live(&world, 5 * SECOND);
		for (uint32_t i = 1; i <= 3; i++)
			governor_wish(world.governor, i, WISH_EXPANDED);
		add_library(&world, 1500);
		world.functions[0].calls_per_second = is_dear ? 2000 : 1000;
		live(&world, 5 * SECOND);
		assert_int_equal(world.functions[0].is_on, !is_dear);
		governor_destroy(world.governor);
	}
}

TEST(an_own_function_that_was_parked_before_its_first_entry_is_tried_again)
{
	struct world world = make_world(0.05, true);

	try_own_in_mid_call(&world, 5 * MILLISECOND);
	live(&world, SECOND);
	assert_false(world.functions[0].is_on);
	live(&world, 20 * SECOND);
	assert_true(world.functions[0].is_on);
	governor_destroy(world.governor);
}

TEST(a_quiet_thread_gets_probes_only_on_calls_that_are_far_longer)
{
	struct world world = make_world(0.05, true);

	world.busy = 0.005;
	world.functions[0] = (struct simulated){ .calls_per_second = 50000, .share = 1 };
	world.functions[1] = (struct simulated){ .calls_per_second = 10000, .share = 1 };
	live(&world, 10 * SECOND);
	assert_false(world.functions[0].is_on);
	assert_true(world.functions[1].is_on);
	assert_int_equal(world.functions[1].attaches, 1);
	governor_destroy(world.governor);
}

TEST(many_processes_get_no_trial_of_a_function_that_is_never_called_again)
{
	struct world world = make_world(0.05, true);

	world.processes = 50;
	world.functions[0] = (struct simulated){ .share = 1 };
	world.functions[1] = (struct simulated){ .calls_per_second = 10, .share = 0.5 };
	live(&world, 10 * SECOND);
	assert_int_equal(world.functions[0].attaches, 0);
	assert_true(world.functions[1].is_on);
	governor_destroy(world.governor);
}

TEST(many_processes_get_few_automatic_functions)
{
	struct world world = make_world(0.05, true);
	unsigned attaches = 0;

	world.processes = 50;
	add_pyramid(&world);
	live(&world, 10 * SECOND);
	for (uint32_t i = 0; i < 30; i++)
		attaches += world.functions[i].attaches;
	assert_in_range(attaches, 4, 10);
	governor_destroy(world.governor);
}

TEST(only_wishes_are_traced_without_the_automatic_choice)
{
	struct world world = make_world(0.05, false);

	add_pyramid(&world);
	governor_wish(world.governor, 2, WISH_EXPANDED);
	governor_wish(world.governor, 3, WISH_EXPANDED);
	governor_apply(world.governor, 3, FUNCTION_IS_BARRED);
	live(&world, SECOND);
	for (uint32_t i = 0; i < 30; i++)
		assert_int_equal(world.functions[i].attaches, i == 2);
	governor_destroy(world.governor);
}

TEST(a_start_among_hot_functions_stays_within_the_budget)
{
	struct world world = make_world(0.05, true);

	world.sampling_load = 0.01;
	for (uint32_t i = 0; i < MAX_FUNCTIONS; i++)
		world.functions[i] = (struct simulated){ .calls_per_second = 50000, .share = 1 };
	for (int second = 0; second < 5; second++)
		assert_true(live(&world, SECOND) < 0.05);
	governor_destroy(world.governor);
}

/* Function 1 is never chosen, but 0 makes a tail call to it. */
TEST(hot_exits_that_are_only_lent_go_at_once_and_alone)
{
	struct world world = make_world(0.05, true);

	world.functions[0] = (struct simulated){ .calls_per_second = 100, .share = 1 };
	live(&world, 5 * SECOND);
	world.functions[1] = (struct simulated){ .calls_per_second = 1e6, .is_on = true };
	live(&world, 10 * MILLISECOND);
	assert_false(world.functions[1].is_on);
	assert_true(world.functions[0].is_on);
	governor_destroy(world.governor);
}

TEST(probes_on_their_way_out_are_shown_but_park_nothing)
{
	struct world world = make_world(0.05, false);

	name(&world, 0, 100);
	live(&world, SECOND);
	governor_take_overhead(world.governor);
	governor_charge_passing(world.governor, 1, 100 * MILLISECOND);
	live(&world, SECOND);
	assert_true(world.functions[0].is_on);
	assert_in_range(take_worst_thread(&world, SECOND) * 1000, 100, 101);
	governor_destroy(world.governor);
}

TEST(threads_that_come_and_go_do_not_escape_the_budget)
{
	for (uint64_t life = 2; life < 30; life *= 3) {
		struct world world = make_world(0.05, false);

		world.thread_life = life * MILLISECOND;
		name(&world, 0, 1e6);
		name(&world, 1, 1000);
		live(&world, 100 * MILLISECOND);
		assert_false(world.functions[0].is_on);
		assert_true(governor_take_overhead(world.governor).paid_ns > 30 * MILLISECOND);
		live(&world, 5 * SECOND);
		assert_true(world.functions[1].is_on);
		governor_destroy(world.governor);
	}
}

TEST(many_new_threads_that_are_each_within_the_budget_park_nothing)
{
	struct world world = make_world(0.05, false);

	name(&world, 0, 0);
	while (world.now < 3 * SECOND) {
		for (uint32_t tid = 2; tid < 66; tid++) {
			governor_charge(world.governor,
					(struct charge){ world.now, tid, 0, STEP / 25 });
			world.cpu_time += STEP;
		}
		live(&world, STEP);
	}
	assert_true(world.functions[0].is_on);
	assert_in_range(take_worst_thread(&world, world.now) * 1000, 38, 42);
	governor_destroy(world.governor);
}

TEST(a_function_that_turns_hot_is_parked_and_the_bystanders_stay)
{
	static const double rates[] = { 4e4, 2e5, 1e7 };

	for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
		struct world world = make_world(0.05, true);

		world.functions[0] = (struct simulated){ .calls_per_second = 10, .share = 0.5 };
		for (uint32_t other = 1; other < 4; other++)
			world.functions[other] =
				(struct simulated){ .calls_per_second = 800, .share = 0.03 };
		live(&world, 5 * SECOND);
		world.functions[0].calls_per_second = rates[i];
		live(&world, 200 * MILLISECOND);
		for (uint32_t function = 0; function < 4; function++)
			assert_int_equal(world.functions[function].is_on, function > 0);
		governor_destroy(world.governor);
	}
}

TEST(parking_is_as_quick_under_any_budget)
{
	static const double budgets[] = { 0.001, 0.01, 0.3, 0.6 };

	for (size_t i = 0; i < ARRAY_SIZE(budgets); i++) {
		struct world world = make_world(budgets[i], false);

		name(&world, 0, 1e7);
		live(&world, 70 * MILLISECOND);
		assert_false(world.functions[0].is_on);
		governor_destroy(world.governor);
	}
}

/* Each of these costs its thread next to nothing, as a share of the least CPU that is credited. */
TEST(many_quiet_threads_are_one_large_cost)
{
	struct world world = make_world(0.05, true);

	world.busy = 0.1;
	world.threads = 300;
	for (uint32_t i = 0; i < 4; i++)
		world.functions[i] = (struct simulated){ .calls_per_second = 60000, .share = 0.5 };
	world.functions[4] = (struct simulated){ .calls_per_second = 100, .share = 0.5 };
	assert_true(live(&world, 5 * SECOND) < 0.05);
	for (uint32_t i = 0; i < 5; i++)
		assert_int_equal(world.functions[i].is_on, i == 4);
	governor_destroy(world.governor);
}

TEST(busy_threads_that_share_a_cpu_share_the_budget_for_named_functions)
{
	struct world world = make_world(0.05, false);

	world.threads = 64;
	name(&world, 0, 40000);
	name(&world, 1, 2000);
	assert_true(live(&world, 5 * SECOND) < 0.05);
	assert_false(world.functions[0].is_on);
	assert_true(world.functions[1].is_on);
	governor_destroy(world.governor);
}

TEST(what_a_forked_child_pays_parks_the_function)
{
	struct world world = make_world(0.05, true);

	world.functions[0] = world.functions[1] =
		(struct simulated){ .calls_per_second = 100, .share = 1 };
	live(&world, 5 * SECOND);
	for (int i = 0; i < 120 && world.functions[0].is_on; i++) {
		governor_charge(world.governor, (struct charge){ world.now, 0, 0, STEP });
		live(&world, STEP);
	}
	assert_false(world.functions[0].is_on);
	assert_true(world.functions[1].is_on);
	governor_destroy(world.governor);
}

TEST(nothing_is_tried_while_proftop_itself_uses_up_the_budget)
{
	struct world world = make_world(0.01, true);

	world.own_load = 0.01;
	live(&world, 4 * SECOND);
	add_pyramid(&world);
	live(&world, 10 * SECOND);
	assert_int_equal(world.functions[0].attaches, 0);
	governor_destroy(world.governor);
}

TEST(probes_leave_room_for_sampling_and_for_proftops_own_time)
{
	double paid[2];

	for (int is_costly = 0; is_costly < 2; is_costly++) {
		struct world world = make_world(0.05, true);

		world.sampling_load = 0.005;
		world.own_load = is_costly * 0.02;
		name(&world, 20, 2300);
		for (uint32_t i = 0; i < 20; i++)
			world.functions[i] =
				(struct simulated){ .calls_per_second = 200, .share = 0.5 };
		live(&world, 5 * SECOND);
		paid[is_costly] = live(&world, 30 * SECOND);
		assert_true(paid[is_costly] + world.own_load < 0.05);
		governor_destroy(world.governor);
	}
	assert_true(paid[1] > 0.02 && paid[0] > paid[1] + 0.01);
}

/* Function 1 is not traced, but 0 makes a tail call to it. */
TEST(a_burst_on_lent_exits_ends_within_a_few_milliseconds_and_they_are_lent_again_later)
{
	struct world world = make_world(0.05, false);

	name(&world, 0, 100);
	world.functions[1] = (struct simulated){ .calls_per_second = 100, .is_on = true };
	live(&world, 5 * SECOND);
	world.functions[1].calls_per_second = 1e7;
	live(&world, 6 * MILLISECOND);
	assert_false(world.functions[1].is_on);
	world.functions[1].calls_per_second = 100;
	live(&world, 10 * SECOND);
	assert_false(world.functions[1].is_on);
	live(&world, MINUTE);
	assert_true(world.functions[0].is_on && world.functions[1].is_on);
	governor_destroy(world.governor);
}

TEST(a_function_has_probes_only_by_choice_and_never_while_hindered_or_barred)
{
	static const struct {
		enum function_event event;
		enum function_state state;
	} steps[] = {
		{ FUNCTION_IS_PLACED, FUNCTION_UNTRACED },
		{ FUNCTION_IS_RELEASED, FUNCTION_UNTRACED },
		{ FUNCTION_IS_CHOSEN, FUNCTION_PLACING },
		{ FUNCTION_IS_PARKED, FUNCTION_PARKED },
		{ FUNCTION_IS_PLACED, FUNCTION_PARKED },
		{ FUNCTION_IS_HINDERED, FUNCTION_PARKED },
		{ FUNCTION_IS_CHOSEN, FUNCTION_PLACING },
		{ FUNCTION_IS_PLACED, FUNCTION_TRACED },
		{ FUNCTION_IS_NAMED, FUNCTION_TRACED },
		{ FUNCTION_IS_HINDERED, FUNCTION_HELD },
		{ FUNCTION_IS_NAMED, FUNCTION_HELD },
		{ FUNCTION_IS_PLACED, FUNCTION_HELD },
		{ FUNCTION_IS_RELEASED, FUNCTION_PLACING },
		{ FUNCTION_IS_BARRED, FUNCTION_BARRED },
		{ FUNCTION_IS_CHOSEN, FUNCTION_BARRED },
		{ FUNCTION_IS_PARKED, FUNCTION_BARRED },
		{ FUNCTION_IS_NAMED, FUNCTION_PLACING },
	};
	enum function_state now = FUNCTION_UNTRACED;

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		now = function_state_after(now, steps[i].event);
		assert_int_equal(now, steps[i].state);
	}
}

TEST(off_parks_nothing)
{
	struct world world = make_world(0, false);

	name(&world, 0, 1e7);
	live(&world, SECOND);
	assert_true(world.functions[0].is_on);
	assert_true(take_worst_thread(&world, SECOND) > 0.9);
	governor_destroy(world.governor);
}
