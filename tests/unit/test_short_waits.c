/* Waits that are over before a scan gets to look, and the holders of locks that are held briefly.
 */
#include "tests/unit/support/watched_server.h"

#define SCAN_DELAY (50 * US) /* from its timer to its look, in which it has the waiter's CPU */
#define LOCK 0x5000

static void find_waking(struct server *server, uint64_t queued_for, uint64_t gap)
{
	struct thread_state state = stage_state(server->stage, &server->actor);
	struct frame frames[ACTOR_DEPTH];
	const struct stack stack = stage_stack(server->stage, &server->actor, frames);

	state.activity = ACTIVITY_RUNNABLE;
	state.queued_for = queued_for;
	aggregate_blocked(server->stage->aggregate, &state, &stack, gap);
}

/* The thread is blocked for `ns`, and then in the run queue for `queued_ns`. */
static void wait_briefly(struct server *server, const char *name, enum wait_kind kind, uint64_t ns,
			 uint64_t queued_ns)
{
	struct stage *stage = server->stage;
	uint64_t start = stage->now, woken = start + ns, end = woken + queued_ns;
	uint64_t earlier_queue = server->actor.runqueue_time;

	stage_call(stage, &server->actor, name);
	server->actor.sleeps++;
	if (server->next_scan < end) {
		stage->now = MAX(server->next_scan, start) + SCAN_DELAY;
		end = MAX(end, stage->now);
		server->actor.runqueue_time += saturating_sub(stage->now, woken);
		if (stage->now < woken)
			stage_find_blocked(stage, &server->actor, stage->now - start, 8 * MS);
		else
			find_waking(server, stage->now - woken, 8 * MS);
		aggregate_explain_wait(stage->aggregate, server->actor.tid,
				       (struct wait_cause){ .kind = kind, .lock = LOCK });
		end_scan(server);
	}
	stage->now = end;
	server->actor.runqueue_time = earlier_queue + end - woken;
	stage_return(stage, &server->actor, 0);
}

static void check_mix(uint64_t lock_ns, uint64_t queued_ns, uint64_t sleep_ns)
{
	struct stage stage;
	uint64_t truth = 0;

	stage_open(&stage, AGGREGATE_LIMITS, 100);

	struct server server = start(&stage, 1);

	while (stage.now < 20 * SECOND) {
		wait_briefly(&server, "sleep", WAIT_FOR_TIME, sleep_ns, 0);

		uint64_t began = stage.now;

		wait_briefly(&server, "lock", WAIT_FOR_LOCK, lock_ns, queued_ns);
		truth += stage.now - began;
	}
	stage_find_running(&stage, &server.actor);
	finish(&server);
	assert_near(row_total(stage_row(&stage, "main/event_loop/lock")), truth, truth / 5);
	assert_int_equal(stage.profile->holdups.lock_waits.count, 1);
	assert_near(stage.profile->holdups.lock_waits.items->wait_ns, truth, truth / 5);
	stage_close(&stage);
}

TEST(a_wait_that_ends_while_a_scan_gets_under_way_has_its_share)
{
	check_mix(15 * US, 0, 100 * US);
	check_mix(100 * US, 0, 30 * US);
	check_mix(150 * US, 0, MS);
}

TEST(the_run_queue_after_a_wait_for_a_lock_belongs_to_that_wait)
{
	check_mix(15 * US, 30 * US, 100 * US);
	check_mix(15 * US, MS, 2 * MS);
}

/*
 * The waiter sleeps for 100 us, and then waits 20 us for the lock. `scan` plays a scan whose timer
 * goes off so far into that turn.
 */
#define ASLEEP (100 * US)
#define TURN (120 * US)

static void check_scans(void (*scan)(struct server *, struct actor *holder, uint64_t phase))
{
	struct stage stage;

	stage_open(&stage, AGGREGATE_LIMITS, 100);

	struct server server = start(&stage, 1);
	struct actor holder = stage_actor(&stage, 4122, "holder");

	while (stage.now < 40 * SECOND) {
		stage.now += 8 * MS;
		server.actor.sleeps += 2 * 8 * MS / TURN;
		scan(&server, &holder, random_below(&server.seed, TURN));
		end_scan(&server);
	}
	finish(&server);

	uint64_t truth = stage.now * (TURN - ASLEEP) / TURN;

	assert_near(row_total(stage_row(&stage, "main/event_loop/lock")), truth, truth / 8);
	stage_close(&stage);
}

static void find_in_turn(struct server *server, const struct actor *holder, uint64_t phase)
{
	const struct wait_cause lock = { .kind = WAIT_FOR_LOCK,
					 .lock = LOCK,
					 .holder = holder->tid };
	bool is_asleep = phase < ASLEEP;

	stage_call(server->stage, &server->actor, is_asleep ? "sleep" : "lock");
	stage_find_blocked(server->stage, &server->actor, is_asleep ? phase : phase - ASLEEP,
			   8 * MS);
	aggregate_explain_wait(server->stage->aggregate, server->actor.tid,
			       is_asleep ? (struct wait_cause){ .kind = WAIT_FOR_TIME } : lock);
	stage_return(server->stage, &server->actor, 0);
}

/* The copy of a stack takes 8 us, and is lost if the wait ends meanwhile. */
static void scan_from_another_cpu(struct server *server, struct actor *holder, uint64_t phase)
{
	if ((phase < ASLEEP ? ASLEEP : TURN) - phase < 8 * US)
		stage_find_running(server->stage, &server->actor);
	else
		find_in_turn(server, holder, phase);
}

/* It looks 25 us after it has taken the CPU, and no wait for the lock can end meanwhile. */
static void scan_from_the_holders_cpu(struct server *server, struct actor *holder, uint64_t phase)
{
	struct thread_state state = stage_state(server->stage, holder);

	state.activity = ACTIVITY_RUNNABLE;
	state.queued_for = 25 * US;
	aggregate_thread_seen(server->stage->aggregate, &state, "holder");
	/* Half of the time the holder was stopped outside the lock, so the next sleep begins. */
	if (phase < ASLEEP && random_below(&server->seed, 2))
		find_in_turn(server, holder, (phase + state.queued_for) % ASLEEP);
	else
		find_in_turn(server, holder, phase + state.queued_for);
}

TEST(the_ends_of_waits_that_scans_miss_go_by_the_number_of_waits)
{
	check_scans(scan_from_another_cpu);
}

TEST(a_wait_that_the_scan_itself_has_caused_stands_for_no_others)
{
	check_scans(scan_from_the_holders_cpu);
}

/* The holder is sampled in `place` just before the wait, and perhaps again during it. */
static void wait_for_holder(struct server *server, struct actor *holder, const char *place,
			    bool is_seen_in_the_wait, uint64_t ns)
{
	struct stage *stage = server->stage;

	stage_call(stage, holder, place);
	stage_run(stage, holder, MS);
	stage->now += 10 * US;
	stage_call(stage, &server->actor, "lock");
	stage_find_running(stage, &server->actor);
	server->actor.sleeps++;
	if (is_seen_in_the_wait)
		stage_run(stage, holder, ns);
	else
		stage->now += ns;
	stage_find_blocked(stage, &server->actor, ns, ns);
	aggregate_explain_wait(
		stage->aggregate, server->actor.tid,
		(struct wait_cause){ .kind = WAIT_FOR_LOCK, .lock = LOCK, .holder = holder->tid });
	end_scan(server);
	stage_return(stage, &server->actor, 0);
	stage_find_running(stage, &server->actor);
	stage_return(stage, holder, 0);
}

TEST(a_holder_is_named_only_by_a_sample_from_the_time_of_the_wait)
{
	for (int is_ever_seen = 0; is_ever_seen <= 1; is_ever_seen++) {
		struct stage stage;

		stage_open(&stage, AGGREGATE_LIMITS, 100);

		struct server server = start(&stage, 1);
		struct actor holder = stage_actor(&stage, 4122, "holder");

		for (int i = 0; i < 100; i++) {
			bool is_seen = is_ever_seen && i % 20 == 0;

			wait_for_holder(&server, &holder, is_seen ? "holds" : "never_holds",
					is_seen, 30 * US);
		}
		finish(&server);

		uint32_t expected = is_ever_seen ? row_node(stage_row(&stage, "holds")) : ROOT_NODE;
		uint64_t waited = stage_row(&stage, "main/event_loop/lock")->wait_ns;
		const blocker_list *waits = &stage.profile->holdups.lock_waits;

		assert_int_equal(waits->count, 1);
		assert_int_equal(waits->items->holder, expected);
		assert_int_equal(waits->items->wait_ns, waited);
		stage_close(&stage);
	}
}
