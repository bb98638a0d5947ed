/* Turns in the debug registers, on made-up scripts whose calls are known. */
#include "tests/unit/support/support.h"

#include <math.h>

#include "model/turn_evidence.h"
#include "policy/subjects.h"
#include "policy/turns/shares.h"
#include "policy/turns/turns.h"

#define STEP (100 * MICROSECOND)
#define TICK (20 * MILLISECOND)
#define CALL_COST (40 * MICROSECOND)
#define NAMED_ROOM 0.025
#define AUTOMATIC_ROOM 0.04
#define MOST_SCRIPTS 24

struct script {
	double rate; /* of its calls, which come at random */
	bool is_named;
	unsigned registers;	/* 0 for one */
	uint64_t clump_period;	/* if it is called only in a tenth of each such time */
	uint64_t turns_hot_at;	/* from then it is called at every step */
	bool misses_some_calls; /* in every turn, and that shows */

	bool is_on;
	bool is_lasting;
	uint64_t calls;
	uint64_t counted;
	struct evidence_sums sums;
};

struct world {
	struct script scripts[MOST_SCRIPTS];
	size_t count;
	uint64_t seed;
	bool is_hindered;
	bool has_backlog;

	struct governor_options options;
	struct subjects subjects;
	struct turns *turns;
	uint64_t now;
	uint64_t cost_ns;
};

static uint32_t id_of(const struct world *world, const struct script *script)
{
	return FIRST_SCRIPT_ID + (uint32_t)(script - world->scripts);
}

#define each_script(world)                                                                         \
	for (struct script *script = (world)->scripts; script < (world)->scripts + (world)->count; \
	     script++)

static void open_world(struct world *world)
{
	world->options.budget = 0.05;
	world->subjects.options = &world->options;
	world->turns = turns_create(&world->subjects);
	each_script(world) {
		struct subject *subject = subjects_find(&world->subjects, id_of(world, script));

		script->registers = MAX(script->registers, 1);
		subject->named = script->is_named;
		subject->is_own = true;
		vec_push(&world->subjects.scripts, subject);
	}
	turns_review(world->turns);
}

static void close_world(struct world *world)
{
	turns_destroy(world->turns);
	subjects_free(&world->subjects);
}

static unsigned count_taken(struct world *world)
{
	unsigned taken = 0;

	each_script(world)
		taken += script->is_on * script->registers;
	return taken;
}

static void act(struct world *world)
{
	turn_order_list orders = { 0 };

	if (world->has_backlog)
		turns_stop_those_over(world->turns, world->now, &orders);
	else
		turns_act(world->turns, world->now, world->is_hindered, &orders);
	vec_each(order, &orders) {
		struct script *script = &world->scripts[order->function - FIRST_SCRIPT_ID];

		if (order->action == TURN_STOP) {
			script->is_on = script->is_lasting = false;
		} else if (order->action == TURN_START && order->registers != script->registers) {
			turns_put_off(world->turns, order->function, script->registers, world->now);
		} else if (order->action == TURN_START) {
			assert_false(script->is_on);
			script->is_on = true;
			script->is_lasting = order->is_lasting;
			turns_begin(world->turns, order->function, world->now, 1);
		}
	}
	assert_in_range(count_taken(world), 0, TURN_REGISTERS);
	vec_free(&orders);
}

static bool is_called(struct world *world, const struct script *script)
{
	double chance = script->rate * STEP / SECOND;

	if (script->turns_hot_at && world->now >= script->turns_hot_at)
		return true;
	if (script->clump_period)
		chance *= world->now % script->clump_period < script->clump_period / 10 ? 10 : 0;
	return (double)random_below(&world->seed, 1 << 20) < chance * (1 << 20);
}

/* Its calls are recursive, as it were, so that only their rate tells how many there are. */
static void call(struct world *world, struct script *script)
{
	uint32_t function = id_of(world, script);

	script->calls++;
	if (!script->is_on)
		return;
	world->cost_ns += CALL_COST;
	turns_charge(world->turns, function, (struct turn_cost){ world->now, CALL_COST, 0 });
	if (script->misses_some_calls && script->calls % 2)
		return turns_doubt(world->turns, function);
	if (!turns_admit(world->turns, function, (struct turn_entry){ .time = world->now }))
		return;
	script->counted++;
	turns_end_call(world->turns, function, (struct turn_call){ MILLISECOND, true, false });
}

static void close_interval(struct world *world)
{
	struct interval *interval = NEW(struct interval);

	interval->start_ns = world->now - SECOND;
	interval->length_ns = SECOND;
	turns_close_interval(world->turns, interval, false);
	vec_each(row, &interval->evidence)
		evidence_add(&world->scripts[row->function - FIRST_SCRIPT_ID].sums, row);
	interval_destroy(interval);
}

static void run_for(struct world *world, uint64_t length)
{
	for (uint64_t end = world->now + length; world->now < end;) {
		act(world);
		each_script(world)
			if (is_called(world, script))
				call(world, script);
		world->subjects.clocks.time = world->now += STEP;
		if (world->now % TICK == 0)
			turns_tick(world->turns,
				   (struct turn_room){ NAMED_ROOM, AUTOMATIC_ROOM, 0.5 }, TICK);
		if (world->now % (SECOND / 4) == 0)
			turns_review(world->turns);
		if (world->now % SECOND == 0)
			close_interval(world);
	}
}

static struct call_estimate judge(const struct world *world, const struct script *script)
{
	return turn_evidence_judge(&script->sums,
				   &(struct turn_span){ .elapsed_ns = (double)world->now });
}

static double miss_of(const struct world *world, const struct script *script)
{
	return fabs(judge(world, script).calls / (double)script->calls - 1);
}

TEST(named_functions_that_fit_have_every_call_counted)
{
	struct world world = { .count = TURN_REGISTERS, .seed = 1 };

	each_script(&world)
		*script = (struct script){ 100, .is_named = true };
	open_world(&world);
	run_for(&world, 10 * SECOND);
	each_script(&world) {
		assert_true(script->is_lasting);
		assert_int_equal(script->counted, script->calls);
	}
	close_world(&world);
}

TEST(more_names_than_registers_take_turns_and_are_estimated)
{
	struct world world = { .count = 9, .seed = 2 };

	each_script(&world)
		*script = (struct script){ 100, .is_named = true };
	open_world(&world);
	run_for(&world, 10 * SECOND);
	each_script(&world) {
		assert_true(script->counted < script->calls);
		assert_true(judge(&world, script).is_known);
		assert_true(miss_of(&world, script) < 0.15);
	}
	close_world(&world);
}

TEST(turns_keep_to_their_room_and_the_stated_errors_hold)
{
	size_t known = 0, within = 0;

	for (uint64_t seed = 1; seed <= 8; seed++) {
		struct world world = { .count = 12, .seed = seed };

		each_script(&world)
			script->rate = 10 << random_below(&world.seed, 8);
		open_world(&world);
		run_for(&world, 10 * SECOND);
		assert_true((double)world.cost_ns < 1.1 * AUTOMATIC_ROOM * (double)world.now);
		each_script(&world) {
			const struct call_estimate estimate = judge(&world, script);

			known += estimate.is_known;
			within += estimate.is_known && miss_of(&world, script) <= estimate.error;
			assert_true(estimate.least <= (double)script->calls);
		}
		close_world(&world);
	}
	assert_in_range(known, 72, 96);
	assert_in_range(within, known * 9 / 10, known);
}

TEST(calls_in_clumps_get_no_estimate_that_is_far_off)
{
	for (uint64_t seed = 1; seed <= 8; seed++) {
		struct world world = { .count = 8, .seed = seed };

		each_script(&world)
			*script = (struct script){ 500, .clump_period = seed * SECOND / 4 };
		open_world(&world);
		run_for(&world, 10 * SECOND);
		each_script(&world)
			if (judge(&world, script).is_known)
				assert_true(miss_of(&world, script) < 0.5);
		close_world(&world);
	}
}

TEST(turns_that_miss_calls_give_no_estimate)
{
	struct world world = { .count = 1, .seed = 3 };

	world.scripts[0] = (struct script){ 3000, .misses_some_calls = true };
	open_world(&world);
	run_for(&world, 10 * SECOND);
	assert_true(world.scripts[0].counted);
	assert_false(judge(&world, &world.scripts[0]).is_known);
	close_world(&world);
}

TEST(a_function_that_turns_hot_loses_its_lasting_watch_even_behind_a_backlog)
{
	for (int has_backlog = 0; has_backlog < 2; has_backlog++) {
		struct world world = { .count = 1, .seed = 4 };
		struct script *script = world.scripts;

		*script = (struct script){ 10, .is_named = true, .turns_hot_at = 2 * SECOND };
		open_world(&world);
		run_for(&world, 2 * SECOND);
		assert_true(script->is_lasting);
		world.has_backlog = has_backlog;
		run_for(&world, 200 * MILLISECOND);
		assert_false(script->is_lasting);
		close_world(&world);
	}
}

TEST(lasting_watches_leave_a_named_generator_its_three_registers)
{
	struct world world = { .count = 4, .seed = 5 };

	each_script(&world)
		script->rate = 5;
	world.scripts[0] = (struct script){ 3000, .is_named = true, .registers = 3 };
	open_world(&world);
	run_for(&world, 10 * SECOND);
	assert_true(miss_of(&world, &world.scripts[0]) < 0.25);
	each_script(&world)
		assert_true(script->counted);
	close_world(&world);
}

TEST(a_hindrance_frees_every_register_until_it_is_over)
{
	struct world world = { .count = 6, .seed = 6 };

	each_script(&world)
		script->rate = 20;
	open_world(&world);
	run_for(&world, SECOND);
	assert_true(count_taken(&world));
	world.is_hindered = true;
	run_for(&world, STEP);
	assert_int_equal(count_taken(&world), 0);
	run_for(&world, SECOND);
	assert_int_equal(count_taken(&world), 0);
	world.is_hindered = false;
	run_for(&world, SECOND);
	assert_true(count_taken(&world));
	close_world(&world);
}
