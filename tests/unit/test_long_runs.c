/* What keeps a run of weeks flat: admission of new paths, retirement of cold ones, and pacing. */
#include "tests/unit/support/taping.h"

#include "analysis/describer.h"
#include "analysis/processes/follow_up.h"
#include "model/admission.h"

#include <stdio.h>

#define MS MILLISECOND
#define MOST_PATHS 6000
#define KEPT_INTERVALS 20
#define SAMPLES_PER_SECOND 100
#define SAMPLE (SECOND / SAMPLES_PER_SECOND)

static struct actor begin(struct stage *stage)
{
	struct aggregate_limits limits = AGGREGATE_LIMITS;

	limits.nodes = MOST_PATHS;
	stage_open(stage, limits, KEPT_INTERVALS);

	struct actor actor = stage_actor(stage, 1, "main");

	stage_call(stage, &actor, "main");
	return actor;
}

/* One sample in `leaf`, below a path that hardly ever comes again. */
static void wander(struct stage *stage, struct actor *actor, uint64_t *seed)
{
	size_t depth = actor->depth;
	char name[32];

	for (int i = 0; i < 6; i++) {
		snprintf(name, sizeof(name), "step%lu", random_below(seed, 8));
		stage_call(stage, actor, name);
	}
	stage_call(stage, actor, "leaf");
	stage_run(stage, actor, SAMPLE);
	while (actor->depth > depth)
		stage_return(stage, actor, 0);
}

static void wander_for(struct stage *stage, struct actor *actor, uint64_t *seed, int seconds)
{
	for (int i = 1; i <= seconds * SAMPLES_PER_SECOND; i++) {
		wander(stage, actor, seed);
		if (i % SAMPLES_PER_SECOND)
			continue;
		aggregate_ask_for_room(stage->aggregate);
		stage_end_interval(stage);
	}
}

/* The names end at NULL. */
static void check_endless_paths(const char *const *traced)
{
	struct stage stage;
	struct actor actor = begin(&stage);
	uint64_t seed = 1;

	for (const char *const *name = traced; *name; name++)
		stage_trace(&stage, *name);
	for (uint64_t seconds = 50; seconds <= 400; seconds += 50) {
		wander_for(&stage, &actor, &seed, 50);
		assert_in_range(stage.history->catalog.nodes.count, 1, 2 * MOST_PATHS);
		assert_int_equal(row_total(stage_operator(&stage, "leaf")), seconds * SECOND);
		if (*traced)
			assert_int_equal(row_counts(stage_operator(&stage, "leaf"))->calls,
					 seconds * SAMPLES_PER_SECOND);
	}
	assert_true(vec_last(&stage.history->catalog.nodes)->number >
		    stage.history->catalog.nodes.count);
	stage_close(&stage);
}

TEST(endless_new_paths_take_bounded_room_and_lose_no_time_and_no_call)
{
	check_endless_paths((const char *[]){ NULL });
	check_endless_paths((const char *[]){ "leaf", NULL });
	check_endless_paths((const char *[]){ "leaf", "step0", "step1", "step2", "step3", NULL });
}

struct recorded {
	struct taping taping;
	struct cutter *cutter; /* NULL if the run goes into one file */
	size_t retired;
};

static void record(void *context, const struct interval *interval)
{
	struct recorded *recorded = context;
	struct interval *copy = interval_copy(interval);

	recorded->retired += interval->retired.count;
	if (recorded->cutter)
		cutter_rewrite(recorded->cutter, copy);
	write_interval(&recorded->taping, copy);
	interval_destroy(copy);
}

static struct actor begin_recorded(struct stage *stage, struct recorded *recorded)
{
	struct actor actor = begin(stage);

	stage_trace(stage, "leaf");
	stage->listen = record;
	stage->listener = recorded;
	return actor;
}

TEST(a_replay_retires_the_same_paths_as_its_run)
{
	struct stage stage;
	struct recorded recorded = { 0 };
	struct actor actor = begin_recorded(&stage, &recorded);
	uint64_t seed = 1;

	recorded.taping = start_taping(NULL, stage.history);
	wander_for(&stage, &actor, &seed, 200);
	recorder_close(recorded.taping.recorder);
	assert_true(recorded.retired > MOST_PATHS / 4);
	assert_replays_alike(stage.history, recorded.taping.path, NULL, NULL);
	unlink(recorded.taping.path);
	stage_close(&stage);
}

static void check_leaf_in_piece(const char *path, uint32_t leaf, uint64_t seconds)
{
	struct error error;
	struct history *piece = store_read_each(path, 0, NULL, NULL, &error);

	assert_non_null(piece);

	struct profile *profile =
		profile_build(piece, &(struct profile_options){ .window.kind = WINDOW_ALL });
	const struct row *row = table_find(&profile->operators, leaf);

	assert_int_equal(row_total(row), seconds * SECOND);
	assert_int_equal(row_counts(row)->calls, seconds * SAMPLES_PER_SECOND);
	profile_destroy(profile);
	history_destroy(piece);
}

TEST(each_rotated_file_has_all_its_time_and_calls_while_paths_are_retired)
{
	struct stage stage;
	struct recorded recorded = { .cutter = cutter_create() };
	struct actor actor = begin_recorded(&stage, &recorded);
	uint64_t seed = 1;

	for (int seconds = 35; seconds < 80; seconds += 10) {
		recorded.taping = start_taping(NULL, stage.history);
		cutter_cut(recorded.cutter);
		wander_for(&stage, &actor, &seed, seconds);
		recorder_close(recorded.taping.recorder);
		check_leaf_in_piece(recorded.taping.path, stage_function(&stage, "leaf"),
				    (uint64_t)seconds);
		unlink(recorded.taping.path);
	}
	assert_true(recorded.retired > MOST_PATHS / 4);
	cutter_destroy(recorded.cutter);
	stage_close(&stage);
}

static void run_below(struct stage *stage, struct actor *actor, const char *const *path,
		      uint64_t ns)
{
	size_t depth = actor->depth;

	for (; *path; path++)
		stage_call(stage, actor, *path);
	stage_run(stage, actor, ns);
	while (actor->depth > depth)
		stage_return(stage, actor, 0);
}

TEST(a_traced_function_keeps_its_total_when_paths_inside_it_are_retired_or_turned_away)
{
	struct stage stage;
	struct actor actor = begin(&stage);
	uint64_t seed = 1;
	char name[32];

	stage_trace(&stage, "once");
	stage_trace(&stage, "often");
	for (int i = 0; i < 100; i++) {
		snprintf(name, sizeof(name), "caller%d", i);
		run_below(&stage, &actor, (const char *[]){ name, "once", "inner", NULL }, MS / 10);
	}
	run_below(&stage, &actor, (const char *[]){ "often", NULL }, MS / 10);
	for (int i = 1; i < 50; i++) {
		wander_for(&stage, &actor, &seed, 5);
		for (int k = 0; k < SAMPLES_PER_SECOND; k++)
			wander(&stage, &actor, &seed);
		snprintf(name, sizeof(name), "callee%d", i);
		run_below(&stage, &actor, (const char *[]){ "often", name, NULL }, MS / 10);
	}
	stage_end_interval(&stage);
	assert_int_equal(row_total(stage_operator(&stage, "once")), 10 * MS);
	assert_true(row_total(stage_row(&stage, "main/[other paths]/once/[other paths]")) > 0);
	assert_int_equal(row_total(stage_row(&stage, "main/often")), 5 * MS);
	assert_true(row_total(stage_row(&stage, "main/often/[other paths]")) > 0);
	stage_close(&stage);
}

TEST(idle_threads_do_not_make_a_busy_function_too_small_to_keep_its_name)
{
	struct stage stage;
	struct actor actor = begin(&stage), idlers[1500];
	uint64_t seed = 1;

	for (uint32_t i = 0; i < ARRAY_SIZE(idlers); i++) {
		idlers[i] = stage_actor(&stage, 2 + i, "idler");
		stage_call(&stage, &idlers[i], "idle");
		stage_wait(&stage, &idlers[i], 0);
	}
	wander_for(&stage, &actor, &seed, 200);
	assert_true(row_total(stage_operator(&stage, "idle")) > 1000 * (200 * SECOND));
	assert_int_equal(row_total(stage_operator(&stage, "leaf")), 200 * SECOND);
	stage_close(&stage);
}

TEST(a_slow_call_keeps_its_path_long_after_it_is_cold)
{
	struct stage stage;
	struct actor actor = begin(&stage);
	uint64_t seed = 1;

	stage_trace(&stage, "slow");
	run_below(&stage, &actor, (const char *[]){ "rare", "slow", "cause", NULL }, SAMPLE);
	wander_for(&stage, &actor, &seed, 400);
	assert_int_equal(stage.history->since_reset.slowest.count, 1);
	assert_int_equal(row_total(stage_row(&stage, "main/rare/slow/cause")), SAMPLE);
	stage_close(&stage);
}

TEST(a_busy_newcomer_gets_its_own_path_however_late_it_comes)
{
	for (int late = 20; late <= 200; late += 45) {
		struct stage stage;
		struct actor actor = begin(&stage);
		uint64_t seed = 1;

		wander_for(&stage, &actor, &seed, late);
		stage_call(&stage, &actor, "serve");
		stage_call(&stage, &actor, "newcomer");
		for (int second = 0; second < 70; second++) {
			for (int i = 0; i < SAMPLES_PER_SECOND; i++)
				stage_run(&stage, &actor, SAMPLE);
			stage_end_interval(&stage);
		}
		assert_int_equal(row_total(stage_operator(&stage, "newcomer")), 70 * SECOND);
		assert_true(row_total(stage_row(&stage, "main/serve/newcomer")) >= 30 * SECOND);
		stage_close(&stage);
	}
}

TEST(a_call_that_stays_open_keeps_its_path_while_others_are_retired)
{
	struct stage stage;
	struct actor actor = begin(&stage), sleeper = stage_actor(&stage, 2, "sleeper");
	uint64_t seed = 1;

	stage_trace(&stage, "rare");
	stage_call(&stage, &sleeper, "start");
	stage_call(&stage, &sleeper, "rare");
	wander_for(&stage, &actor, &seed, 200);
	stage_return(&stage, &sleeper, 0);
	stage_end_interval(&stage);
	assert_int_equal(row_counts(stage_row(&stage, "start/rare"))->max_ns, 200 * SECOND);
	stage_close(&stage);
}

TEST(admissions_settle_at_the_refill_whatever_is_offered)
{
	for (uint64_t kinds = 2000; kinds <= 2000000; kinds *= 10) {
		struct admission admission = { .stock = 1000, .per_second = 5 };
		struct map admitted = { 0 };
		uint64_t seed = kinds;

		for (int offer = 1; offer <= 200000; offer++) {
			uint64_t key = 1 + random_below(&seed, kinds);

			if (!map_get(&admitted, key) &&
			    (admission_is_open(&admission) ||
			     admission_see(&admission, key) >= admission_price(&admission))) {
				map_put(&admitted, key, 1);
				admission.spent++;
			}
			admission_pass_time(&admission, MS / 2);
		}
		assert_in_range(admitted.count, 1400, 1800);
		map_free(&admitted);
		admission_free(&admission);
	}
}

static uint32_t name_script(struct describer *describer, uint32_t line, struct name_ticket *ticket)
{
	return describer_name(describer, &(struct function_info){ .name = "made", .line = line },
			      ticket);
}

TEST(once_names_are_short_only_a_busy_function_gets_one_and_a_retired_one_is_named_anew)
{
	const pattern_list own = { 0 };
	struct describer *describer = describer_create(NULL, &own);
	struct name_ticket kept, retired, other;
	struct map in_use = { 0 };
	uint32_t line = 2, sightings = 1;

	name_script(describer, 0, &kept);
	name_script(describer, 1, &retired);
	while (!describer_is_short_of_names(describer))
		assert_int_not_equal(name_script(describer, line++, &other), NO_FUNCTION);
	while (!name_script(describer, line, &other))
		sightings++;
	assert_int_equal(sightings, 4);
	map_put(&in_use, kept.id, 1);
	describer_retire(describer, &in_use);
	assert_int_equal(describer_recall(describer, retired), NO_FUNCTION);
	assert_int_equal(name_script(describer, 0, &other), kept.id);
	describer_pass_time(describer, SECOND);
	assert_true(name_script(describer, 1, &other) > retired.id);
	map_free(&in_use);
	describer_destroy(describer);
}

TEST(columns_that_grow_as_they_are_used_hold_what_full_ones_would)
{
	enum {
		ROWS = 300,
		OPERATORS = 20,
		CAPACITY = 37
	};
	static uint64_t truth[OPERATORS][ROWS];
	struct columns columns;
	uint64_t seed = 1;

	columns_init(&columns, CAPACITY);
	for (uint64_t row = 0; row < ROWS; row++) {
		columns_add_row(&columns, row * SECOND, SECOND);
		for (uint32_t id = 0; id < OPERATORS; id++) {
			if (random_below(&seed, 1 + id * id / 4) == 0)
				columns_set(&columns, id + 1, 0, truth[id][row] = 1 + row);
			for (uint64_t past = columns.first_row; past <= row; past++)
				assert_int_equal(columns_get(&columns, id + 1, 0, past),
						 truth[id][past]);
		}
	}
	columns_free(&columns);
}

TEST(readings_of_a_map_that_never_rests_slow_down_to_eight_a_second)
{
	struct follow_up follow_up = { 0 };
	uint64_t now = 0, readings = 0;

	for (; follow_up_want(&follow_up), (now = follow_up_due(&follow_up)) < 100 * SECOND;
	     readings++)
		follow_up_done(&follow_up, now);
	assert_int_equal(readings, 100 + 8 * 100);
}
