#include "support.h"

#define FRAME_SIZE 64

uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*seed >> 24) % limit;
}

void stage_open(struct stage *stage, struct aggregate_limits limits, size_t capacity)
{
	static const struct {
		uint32_t id;
		const char *name;
	} specials[] = {
		{ UNKNOWN_CALLERS, "[unknown callers]" },
		{ DEEPER_CALLS, "[deeper calls]" },
		{ OTHER_PATHS, "[other paths]" },
		{ NOT_OBSERVED, "[not observed]" },
	};
	struct run_info run = { .pid = 4121,
				.command = string_copy("engine"),
				.program = string_copy("engine"),
				.host = string_copy("host"),
				.slow_ns = 10 * MILLISECOND,
				.cpu_hz = 2000000000,
				.capacity = capacity };

	vec_push(&run.counters, string_copy("bytes"));
	vec_push(&run.phases, string_copy("load"));
	vec_push(&run.phases, string_copy("compute"));
	*stage = (struct stage){
		.aggregate = aggregate_create(
			&(struct aggregate_options){ .limits = limits, .slow_ns = run.slow_ns }),
		.history = history_create(&run, capacity),
		.interval = NEW(struct interval),
	};
	for (size_t i = 0; i < ARRAY_SIZE(specials); i++)
		vec_push(&stage->interval->functions, { .id = specials[i].id,
							.kind = KIND_OTHER,
							.name = string_copy(specials[i].name) });
}

void stage_close(struct stage *stage)
{
	profile_destroy(stage->profile);
	aggregate_destroy(stage->aggregate);
	history_destroy(stage->history);
	interval_destroy(stage->interval);
	string_list_free(&stage->names);
	map_each(entry, &stage->roles) {
		vec_free(&((struct call_role *)entry->pointer)->groups);
		vec_free(&((struct call_role *)entry->pointer)->counters);
	}
	map_free_values(&stage->roles);
}

struct thread_state stage_state(const struct stage *stage, const struct actor *actor)
{
	return (struct thread_state){ .time = stage->now,
				      .tid = actor->tid,
				      .cpu_time = actor->cpu_time,
				      .runqueue_time = actor->runqueue_time,
				      .sleeps = actor->sleeps,
				      .preemptions = actor->preemptions,
				      .io_calls = actor->io_calls };
}

struct actor stage_actor(struct stage *stage, uint32_t tid, const char *name)
{
	const struct actor actor = { .tid = tid, .stack_top = (uint64_t)tid << 32 };
	const struct thread_state state = stage_state(stage, &actor);

	aggregate_thread_seen(stage->aggregate, &state, name);
	return actor;
}

uint32_t stage_function(struct stage *stage, const char *name)
{
	uint32_t id = FIRST_FUNCTION_ID;

	vec_each(known, &stage->names) {
		if (strcmp(*known, name) == 0)
			return id;
		id++;
	}
	vec_push(&stage->names, string_copy(name));
	vec_push(&stage->interval->functions, { .id = id,
						.name = string_copy(name),
						.symbol = string_copy(name),
						.module = string_copy("engine"),
						.offset = id * 0x100ULL });
	return id;
}

struct function_info *stage_info(struct stage *stage, const char *name)
{
	uint32_t id = stage_function(stage, name);

	vec_each(info, &stage->interval->functions)
		if (info->id == id)
			return info;
	abort();
}

void stage_change(struct stage *stage, const char *name, enum change_kind kind, const char *reason)
{
	uint32_t id = stage_function(stage, name);

	vec_push(&stage->interval->changes,
		 { id, kind, stage->now, false, reason ? string_copy(reason) : NULL });
}

struct call_role *stage_trace(struct stage *stage, const char *name)
{
	struct call_role *role = NEW(struct call_role);

	stage_change(stage, name, CHANGE_TRACED, NULL);
	map_put_pointer(&stage->roles, stage_function(stage, name), role);
	return role;
}

/* As the unwinder does: innermost first, up to the first open call but an entry's own frame. */
static struct stack unwind(const struct stage *stage, const struct actor *actor,
			   struct frame *frames, bool is_entry)
{
	struct stack stack = { .frames = frames,
			       .end = STACK_AT_THREAD,
			       .is_threads_own = true,
			       .top = actor->stack_top,
			       .bottom = actor->stack_top - (actor->depth + 1) * FRAME_SIZE };

	while (stack.count < actor->depth && stack.end == STACK_AT_THREAD) {
		frames[stack.count] = actor->frames[actor->depth - 1 - stack.count];
		if ((stack.count || !is_entry) &&
		    aggregate_is_open(stage->aggregate, 0, &frames[stack.count]))
			stack.end = STACK_AT_OPEN_CALL;
		stack.count++;
	}
	return stack;
}

static struct probe_hit hit_probe(struct stage *stage, struct actor *actor)
{
	stage->now += stage->probe_cost;

	const struct probe_hit hit = { stage_state(stage, actor), stage->probe_cost,
				       stage->probe_cost };

	stage->now += stage->probe_cost;
	actor->cpu_time += 2ULL * stage->probe_cost;
	return hit;
}

void stage_call_with(struct stage *stage, struct actor *actor, const char *name, uint64_t argument,
		     uint32_t split)
{
	uint32_t id = stage_function(stage, name),
		 caller = actor->depth ? actor->frames[actor->depth - 1].function : 0;
	const struct call_role *role = map_get_pointer(&stage->roles, id);
	const struct call_arguments arguments = { .values = { argument } };
	struct frame frames[ACTOR_DEPTH];

	actor->frames[actor->depth] =
		(struct frame){ actor->stack_top - (actor->depth + 1) * FRAME_SIZE,
				map_pair(caller, id), .function = id };
	actor->depth++;
	if (!role)
		return;

	const struct probe_hit hit = hit_probe(stage, actor);
	const struct stack stack = unwind(stage, actor, frames, true);

	aggregate_enter(
		stage->aggregate, &hit,
		&(struct call_entry){
			.stack = &stack, .role = role, .arguments = &arguments, .split = split });
}

void stage_call(struct stage *stage, struct actor *actor, const char *name)
{
	stage_call_with(stage, actor, name, 0, NO_FUNCTION);
}

void stage_return(struct stage *stage, struct actor *actor, uint64_t result)
{
	const struct frame *frame = &actor->frames[--actor->depth];

	if (!map_get(&stage->roles, frame->function))
		return;

	const struct probe_hit hit = hit_probe(stage, actor);

	aggregate_exit(stage->aggregate, &hit, frame, &result);
}

void stage_throw(struct stage *stage, struct actor *actor, size_t frames)
{
	struct frame seen[ACTOR_DEPTH];
	const struct stack stack = unwind(stage, actor, seen, false);
	const struct thread_state state = stage_state(stage, actor);

	aggregate_throw(stage->aggregate, &state, &stack);
	actor->depth -= frames;
}

struct stack stage_stack(struct stage *stage, struct actor *actor, struct frame *frames)
{
	return unwind(stage, actor, frames, false);
}

void stage_run(struct stage *stage, struct actor *actor, uint64_t ns)
{
	struct frame frames[ACTOR_DEPTH];

	stage->now += ns;
	actor->cpu_time += ns;

	const struct stack stack = unwind(stage, actor, frames, false);
	const struct thread_state state = stage_state(stage, actor);

	aggregate_running(stage->aggregate, &state, &stack, ns);
}

void stage_find_blocked(struct stage *stage, struct actor *actor, uint64_t blocked_for,
			uint64_t gap)
{
	struct frame frames[ACTOR_DEPTH];
	const struct stack stack = unwind(stage, actor, frames, false);
	struct thread_state state = stage_state(stage, actor);

	state.activity = ACTIVITY_BLOCKED;
	state.blocked_for = blocked_for;
	aggregate_blocked(stage->aggregate, &state, &stack, saturating_sub(gap, blocked_for));
}

void stage_find_running(struct stage *stage, const struct actor *actor)
{
	aggregate_stray_hit(stage->aggregate,
			    &(struct probe_hit){ .at = stage_state(stage, actor) });
}

void stage_wait(struct stage *stage, struct actor *actor, uint64_t ns)
{
	actor->sleeps++;
	stage_find_blocked(stage, actor, 0, 0);
	stage->now += ns;
	if (ns)
		stage_find_running(stage, actor);
}

void stage_end_interval(struct stage *stage)
{
	aggregate_close(stage->aggregate, stage->now, stage->interval);
	if (stage->listen)
		stage->listen(stage->listener, stage->interval);
	history_add(stage->history, stage->interval);
	stage->interval = NEW(struct interval);
	profile_destroy(stage->profile);
	stage->profile = profile_build(stage->history,
				       &(struct profile_options){ .window.kind = WINDOW_ALL });
}

const struct row *find_path(const struct table *table, const char *path)
{
	const struct row *row = table->rows.items;

	for (size_t length; row && *path; path += length + (path[length] == '/')) {
		const struct row *parent = row;

		length = strcspn(path, "/");
		row = NULL;
		for (uint32_t i = 0; i < parent->child_count; i++) {
			const struct row *child =
				&table->rows.items[table->children[parent->first_child + i]];

			if (strncmp(row_name(child), path, length) == 0 && !row_name(child)[length])
				row = child;
		}
	}
	return row;
}

static const struct row *require_path(const struct table *table, const char *path)
{
	const struct row *row = find_path(table, path);

	if (row)
		return row;
	fail_msg("there is no row %s", path);
	abort();
}

const struct row *stage_row(struct stage *stage, const char *path)
{
	return require_path(&stage->profile->tree, path);
}

const struct row *stage_operator(struct stage *stage, const char *name)
{
	return require_path(&stage->profile->operators, name);
}
