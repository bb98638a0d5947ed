/* Random programs, played into the aggregator and into a naive model that knows every stack. */
#include "tests/unit/support/support.h"

#include "base/text.h"

#define THREADS 3
#define STEPS 1500
#define MAX_DEPTH 12
#define SEEDS 150

/* Upper case is traced. */
static const char *const names[] = { "A", "B", "C", "D", "e", "f", "g" };

struct expected {
	char path[2 * ACTOR_DEPTH];
	struct call_counts counts;
	uint64_t total_ns;
};

struct model_thread {
	struct actor actor;
	const char *names[ACTOR_DEPTH];
	uint64_t starts[ACTOR_DEPTH];
};

struct model {
	struct stage stage;
	struct model_thread threads[THREADS];
	struct map paths;
	uint64_t seed;
};

static bool is_traced(const char *name)
{
	return name[0] < 'a';
}

static bool repeats_caller(const struct model_thread *thread, size_t level)
{
	return level && thread->names[level] == thread->names[level - 1];
}

static struct expected *expected_at(struct model *model, const struct model_thread *thread,
				    size_t level)
{
	struct expected made = { 0 }, *found;
	size_t length = 0;

	for (size_t i = 0; i <= level; i++) {
		if (repeats_caller(thread, i))
			continue;
		made.path[length++] = thread->names[i][0];
		made.path[length++] = '/';
	}
	found = map_get_pointer(&model->paths, text_hash(made.path, length, 0));
	if (!found) {
		found = memory_copy(&made, sizeof(made));
		map_put_pointer(&model->paths, text_hash(made.path, length, 0), found);
	}
	return found;
}

static void call(struct model *model, struct model_thread *thread, const char *name)
{
	size_t level = thread->actor.depth;

	thread->names[level] = name;
	thread->starts[level] = model->stage.now;
	stage_call(&model->stage, &thread->actor, name);
	expected_at(model, thread, level)->counts.calls += is_traced(name);
}

static void finish(struct model *model, struct model_thread *thread)
{
	size_t level = thread->actor.depth - 1;
	uint64_t length = model->stage.now - thread->starts[level];

	if (is_traced(thread->names[level]))
		call_counts_add(&expected_at(model, thread, level)->counts,
				&(struct call_counts){ .finished = 1,
						       .latency_ns = length,
						       .min_ns = length,
						       .max_ns = length });
	stage_return(&model->stage, &thread->actor, 0);
}

/* The next sample proves which calls died, and time passes before it. */
static void throw(struct model * model, struct model_thread *thread, size_t frames)
{
	for (size_t level = thread->actor.depth - frames; level < thread->actor.depth; level++)
		expected_at(model, thread, level)->counts.unwound +=
			is_traced(thread->names[level]);
	stage_throw(&model->stage, &thread->actor, frames);
}

/* Every thread is sampled for every span, so even the estimates have to come out exact. */
static void pass_time(struct model *model)
{
	uint64_t span = 2 + random_below(&model->seed, 100000), start = model->stage.now;

	for (struct model_thread *thread = model->threads; thread < model->threads + THREADS;
	     thread++) {
		model->stage.now = start;
		stage_run(&model->stage, &thread->actor, span);
		for (size_t level = 0; level < thread->actor.depth; level++)
			expected_at(model, thread, level)->total_ns +=
				repeats_caller(thread, level) ? 0 : span;
	}
}

static void play_step(struct model *model)
{
	struct model_thread *thread = &model->threads[random_below(&model->seed, THREADS)];
	uint64_t choice = random_below(&model->seed, 100);
	size_t depth = thread->actor.depth;

	if (choice < 40 && depth < MAX_DEPTH) {
		call(model, thread, names[random_below(&model->seed, ARRAY_SIZE(names))]);
	} else if (choice < 70 && depth > 1) {
		finish(model, thread);
	} else if (choice < 74 && depth > 1) {
		throw(model, thread, 1 + random_below(&model->seed, depth - 1));
		pass_time(model);
	} else if (choice < 76) {
		stage_end_interval(&model->stage);
	} else {
		pass_time(model);
	}
}

static void compare(struct model *model)
{
	uint64_t total = 0;

	for (struct model_thread *thread = model->threads; thread < model->threads + THREADS;
	     thread++)
		for (size_t level = 0; level < thread->actor.depth; level++)
			expected_at(model, thread, level)->counts.running +=
				is_traced(thread->names[level]);
	map_each(entry, &model->paths) {
		const struct expected *expected = entry->pointer;

		if (!expected->total_ns && !expected->counts.calls)
			continue;

		const struct row *row = stage_row(&model->stage, expected->path);
		struct call_counts counts = *row_counts(row);

		assert_int_equal(row_total(row), expected->total_ns);
		assert_int_equal(row_is_exact(row, model->stage.profile), is_traced(row_name(row)));
		counts.measured_ns = counts.slow = 0;
		assert_memory_equal(&counts, &expected->counts, sizeof(counts));
		total += row->self_ns;
	}
	/* So there is no time in any row that the model does not have. */
	assert_int_equal(total, THREADS * model->stage.now);
}

TEST(random_programs_match_the_naive_model)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct model model = { .seed = seed };

		stage_open(&model.stage, AGGREGATE_LIMITS, 8);
		for (size_t i = 0; i < ARRAY_SIZE(names) && is_traced(names[i]); i++)
			stage_trace(&model.stage, names[i]);
		for (uint32_t i = 0; i < THREADS; i++) {
			model.threads[i].actor = stage_actor(&model.stage, i + 1, "thread");
			call(&model, &model.threads[i], names[3 + i]);
		}
		pass_time(&model);
		for (int step = 0; step < STEPS; step++)
			play_step(&model);
		stage_end_interval(&model.stage);
		compare(&model);
		map_free_values(&model.paths);
		stage_close(&model.stage);
	}
}

static struct thread_state random_state(struct stage *stage, uint64_t *seed)
{
	stage->now += random_below(seed, 50 * MILLISECOND);
	return (struct thread_state){ .time = stage->now - random_below(seed, stage->now / 100 + 1),
				      .tid = 1 + (uint32_t)random_below(seed, 3),
				      .cpu_time = random_below(seed, stage->now + 1),
				      .runqueue_time = random_below(seed, stage->now + 1),
				      .sleeps = (uint32_t)random_below(seed, 9),
				      .preemptions = (uint32_t)random_below(seed, 9),
				      .activity = (enum activity)random_below(seed, 3),
				      .blocked_for = random_below(seed, SECOND) };
}

static void play_nonsense(struct stage *stage, uint64_t *seed)
{
	struct frame frames[4] = { 0 };
	struct stack stack = { .frames = frames,
			       .count = 1 + random_below(seed, 4),
			       .end = (enum stack_end)random_below(seed, 5),
			       .is_threads_own = random_below(seed, 2),
			       .bottom = 8,
			       .top = 800 + random_below(seed, 3) };
	const struct probe_hit hit = { random_state(stage, seed), 500, 900 };
	const uint64_t result = 1, choice = random_below(seed, 100);

	for (size_t i = 0; i < stack.count; i++)
		frames[i] = (struct frame){
			8 * (1 + 4 * i + random_below(seed, 6)), random_below(seed, 2),
			.function = stage_function(stage, names[random_below(seed, 4)])
		};
	if (choice < 35)
		aggregate_enter(stage->aggregate, &hit,
				&(struct call_entry){ .stack = &stack,
						      .role = map_get_pointer(
							      &stage->roles, frames[0].function) });
	else if (choice < 65)
		aggregate_exit(stage->aggregate, &hit, frames, choice % 2 ? &result : NULL);
	else if (choice < 75)
		aggregate_running(stage->aggregate, &hit.at, &stack, MILLISECOND);
	else if (choice < 85)
		aggregate_blocked(stage->aggregate, &hit.at, &stack, 100);
	else if (choice < 89)
		aggregate_throw(stage->aggregate, &hit.at, &stack);
	else if (choice < 92)
		aggregate_abandon(stage->aggregate, &(id_list){ &frames[0].function, 1, 1 },
				  stage->now, NULL);
	else if (choice < 94)
		aggregate_scan_ends(stage->aggregate, stage->now - stage->now / 100, choice % 2);
	else if (choice < 96)
		(choice % 2 ? aggregate_thread_starts : aggregate_thread_exits)(stage->aggregate,
										&hit.at, "thread");
	else
		stage_end_interval(stage);
}

/* Lost records and corrupt stacks make sequences that no program could. */
TEST(impossible_events_leave_the_books_balanced)
{
	for (uint64_t round = 1; round <= SEEDS; round++) {
		struct stage stage;
		uint64_t seed = round;

		stage_open(&stage, AGGREGATE_LIMITS, 8);
		for (uint32_t i = 0; i < 4; i++)
			stage_trace(&stage, names[i])->flags = i;
		for (int step = 0; step < STEPS; step++)
			play_nonsense(&stage, &seed);
		aggregate_exec(stage.aggregate,
			       &(struct thread_state){ .time = stage.now, .tid = 1 }, "new");
		stage_end_interval(&stage);

		const struct vitals *vitals = &stage.profile->span.vitals;
		const struct row *root = stage.profile->tree.rows.items;

		assert_int_equal(row_total(root) + root->subtracted_ns - vitals->suspended_ns,
				 vitals->life_ns);
		vec_each(row, &stage.profile->tree.rows) {
			const struct call_counts *counts = row_counts(row);

			assert_int_equal(counts->running, 0);
			assert_true(counts->finished + counts->unwound <= counts->calls);
			assert_true(counts->max_ns <= stage.now &&
				    row_total(row) <= 100 * stage.now);
		}
		stage_close(&stage);
	}
}
