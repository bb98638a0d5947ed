#include "analysis/dispatch.h"

#include "analysis/scripts/script_calls.h"
#include "analysis/stack_record.h"
#include "analysis/wait_causes.h"

#define HOOK_COST 500

struct dispatch {
	struct dispatch_parts parts;
	struct patch_room patches;
	struct process_set *processes;
	struct profiled *current; /* whose record is in hand */
	struct locator *locator;
	bool *passed_open_call; /* if set, unwinding goes on past open calls, and sets this */
	struct hits *hits;
	struct wait_causes wait_causes;
	struct runtime_host host;
	runtime_set runtimes;
	struct tail_calls *tail_calls;
	struct map last_paths; /* by tid: the node of its latest sample */
	uint64_t children_cpu_time;
};

static bool is_open(const void *context, const struct frame *frame)
{
	const struct dispatch *dispatch = context;
	bool found = aggregate_is_open(dispatch->parts.aggregate, dispatch->current->id.pid, frame);

	if (dispatch->passed_open_call)
		*dispatch->passed_open_call |= found;
	return found && !dispatch->passed_open_call;
}

static bool find_rule(const void *context, uint64_t ip, bool after_call, struct frame_rule *rule)
{
	const struct dispatch *dispatch = context;

	return runtime_set_find_rule(
		&dispatch->runtimes,
		(struct generated_frame){ dispatch->current->id.pid, ip, after_call }, rule);
}

static void on_regions(const void *context, uint32_t pid, const region_list *regions)
{
	const struct dispatch *dispatch = context;

	runtime_set_call(&dispatch->runtimes, follow, pid, regions);
	if (dispatch->parts.expects_processes)
		tail_calls_prepare(dispatch->tail_calls, regions);
}

static struct unwinder *unwinder_of(const struct dispatch *dispatch)
{
	return dispatch->current->layout->unwinder;
}

struct dispatch *dispatch_create(const struct dispatch_parts *parts)
{
	struct dispatch *dispatch = NEW(struct dispatch);

	dispatch->parts = *parts;
	dispatch->wait_causes = (struct wait_causes){ .modules = parts->modules,
						      .effects = parts->effects,
						      .aggregate = parts->aggregate };
	dispatch->parts.processes.unwinding =
		(struct unwinder_host){ dispatch, is_open, find_rule };
	dispatch->parts.processes.on_regions = on_regions;
	dispatch->host = (struct runtime_host){ parts->describer, parts->effects, parts->modules,
						parts->watching };
	dispatch->runtimes = runtime_set_create(&dispatch->host);
	dispatch->tail_calls = tail_calls_create(parts->modules);
	dispatch->processes = process_set_create(&dispatch->parts.processes);
	dispatch->hits = hits_create(&(struct hits_parts){
		parts->effects, parts->costs, parts->governor, parts->aggregate, parts->describer,
		parts->tracer, parts->bursting, &dispatch->runtimes, dispatch->processes,
		dispatch->tail_calls, parts->watching });
	dispatch->locator = locator_create(
		&(struct locator_parts){ parts->describer, parts->effects, parts->kernel_symbols });
	return dispatch;
}

void dispatch_destroy(struct dispatch *dispatch)
{
	process_set_destroy(dispatch->processes);
	locator_destroy(dispatch->locator);
	runtime_set_free(&dispatch->runtimes);
	hits_destroy(dispatch->hits);
	wait_causes_free(&dispatch->wait_causes);
	tail_calls_destroy(dispatch->tail_calls);
	map_free(&dispatch->last_paths);
	free(dispatch);
}

struct hits *dispatch_hits(const struct dispatch *dispatch)
{
	return dispatch->hits;
}

struct process_set *dispatch_processes(const struct dispatch *dispatch)
{
	return dispatch->processes;
}

uint64_t dispatch_children_cpu_time(const struct dispatch *dispatch)
{
	return dispatch->children_cpu_time;
}

static struct thread_state state_of(const struct record *record, uint64_t time)
{
	static const enum activity activities[] = { [RECORD_IS_ON_CPU] = ACTIVITY_ON_CPU,
						    [RECORD_IS_RUNNABLE] = ACTIVITY_RUNNABLE,
						    [RECORD_IS_BLOCKED] = ACTIVITY_BLOCKED };

	return (struct thread_state){
		.time = time,
		.pid = record->pid,
		.tid = record->tid,
		.cpu_time = record->cpu_time,
		.runqueue_time = record->runqueue_time,
		.sleeps = record->sleeps,
		.preemptions = record->preemptions,
		.activity = activities[record->activity],
		.blocked_for = record->activity == RECORD_IS_BLOCKED ? record->blocked_for : 0,
		.queued_for = record->activity == RECORD_IS_RUNNABLE ? record->queued_for : 0,
		.io_calls = record->io_calls
	};
}

static struct stack_copy copy_of(struct dispatch *dispatch, const struct record *record)
{
	return stack_of_record(record, &dispatch->patches);
}

/* A path needs the frames only up to an open call, but a place needs the callers of that too. */
static struct stack unwind_and_place(struct dispatch *dispatch, const struct record *record,
				     const struct stack_copy *copy)
{
	struct unwinder *unwinder = unwinder_of(dispatch);
	bool passed_open_call = false;

	dispatch->passed_open_call = &passed_open_call;

	struct stack stack = unwinder_sample(unwinder, copy);
	const struct code_place place =
		locator_place(dispatch->locator, record, &stack, unwinder_regions(unwinder));

	dispatch->passed_open_call = NULL;
	if (passed_open_call)
		stack = unwinder_sample(unwinder, copy);
	stack.place = place;
	return stack;
}

static struct stack unwind_sample(struct dispatch *dispatch, const struct record *record,
				  const struct stack_copy *copy)
{
	const struct effects *effects = dispatch->parts.effects;
	static const struct frame worker = { .function = IO_WORKER };
	struct stack stack = { &worker, 1, .end = STACK_AT_THREAD };

	if (record->marks & RECORD_IS_IO_WORKER) {
		stack.place = locator_place(dispatch->locator, record, &stack, &(region_list){ 0 });
		return stack;
	}
	stack = unwind_and_place(dispatch, record, copy);
	if (unwinder_gap(unwinder_of(dispatch)))
		effects_give(effects, EFFECT_HINT_STACK,
			     .number = unwinder_gap(unwinder_of(dispatch)));
	tail_calls_restore(dispatch->tail_calls, unwinder_regions(unwinder_of(dispatch)), &stack);
	return stack;
}

static void warm(struct dispatch *dispatch, uint32_t tid, uint32_t node, uint64_t cpu_ns,
		 uint64_t wait_ns)
{
	const struct dispatch_parts *parts = &dispatch->parts;

	if (node == ROOT_NODE)
		return;

	uint32_t earlier = (uint32_t)map_get(&dispatch->last_paths, tid);
	bool has_earlier = earlier != ROOT_NODE;

	map_put(&dispatch->last_paths, tid, node);
	governor_next_stack(parts->governor, cpu_ns, wait_ns);
	for (struct node_info info; node != ROOT_NODE; node = info.parent) {
		info = aggregate_node(parts->aggregate, node);
		/* A node is numbered after its parent. */
		while (earlier > node)
			earlier = aggregate_node(parts->aggregate, earlier).parent;

		struct sampled_frame frame = { describer_is_interpreter(parts->describer,
									info.function),
					       .is_new = has_earlier && earlier != node };

		if (id_is_scripts(info.function)
			    ? watching_knows(parts->watching, info.function, &frame)
			    : info.function >= FIRST_FUNCTION_ID && info.function < FIRST_GROUP_ID)
			governor_warm(parts->governor, info.function, frame);
	}
}

/* A burst can be for any function on the stack, also above a traced call. */
static void offer_to_bursts(struct dispatch *dispatch, const struct record *record, uint64_t time,
			    const struct stack_copy *copy, uint32_t node)
{
	struct stack stack = { 0 };
	bool passed_open_call = false;

	if (record->ip && bursting_wants_frames(dispatch->parts.bursting, record)) {
		dispatch->passed_open_call = &passed_open_call;
		stack = unwinder_sample(unwinder_of(dispatch), copy);
		dispatch->passed_open_call = NULL;
		tail_calls_restore(dispatch->tail_calls, unwinder_regions(unwinder_of(dispatch)),
				   &stack);
	}
	bursting_take_sample(dispatch->parts.bursting, record, time, &stack, node);
}

static void on_running(struct dispatch *dispatch, const struct record *record,
		       const struct thread_state *state)
{
	const struct dispatch_parts *parts = &dispatch->parts;
	const struct stack_copy copy = copy_of(dispatch, record);
	/* Waking the reader costs about as much as a debug register's hit. */
	uint64_t cost = (uint64_t)parts->costs->timer + MIN(record->spent, MAX_SPENT) +
			(record->marks & RECORD_IS_PICKED ? parts->costs->breakpoint : 0);
	struct stack stack = { 0 };

	if (dispatch->current->is_forked && dispatch->current->probing != PROBING_ON)
		hits_charge_inherited(dispatch->hits, dispatch->current, record, state->time);
	if (!bursting_is_in_hit(parts->bursting, record) &&
	    !hits_is_in_probe(dispatch->hits, dispatch->current, record, state->time))
		stack = unwind_sample(dispatch, record, &copy);
	runtime_set_call(&dispatch->runtimes, edit_stack, record, &stack);

	uint64_t slowed_ns = script_calls_find_slowing(parts->watching, record, state->time);

	script_calls_trim(parts->watching, record,
			  (struct sample_weight){ record->weight, slowed_ns, false }, &stack);

	uint32_t node =
		aggregate_running(parts->aggregate, state, &stack, record->weight - slowed_ns);

	if (slowed_ns)
		aggregate_note_slowing(parts->aggregate, record->tid, slowed_ns);
	governor_charge_sampling(parts->governor, record->tid, cost);
	bursting_note_thread(parts->bursting, record, cost);
	if (node == ROOT_NODE)
		return;
	if (wait_causes_is_polling(record))
		aggregate_note_poll(parts->aggregate, record->tid);
	if (wait_causes_is_reading_or_writing(record))
		aggregate_note_io(parts->aggregate, record->tid);
	warm(dispatch, record->tid, node, record->weight, 0);
	offer_to_bursts(dispatch, record, state->time, &copy, node);
}

static void on_blocked(struct dispatch *dispatch, const struct record *record,
		       const struct thread_state *state)
{
	struct aggregate *aggregate = dispatch->parts.aggregate;
	const struct stack_copy copy = copy_of(dispatch, record);
	struct stack stack = { 0 };

	if ((record->ip || (record->marks & RECORD_IS_IO_WORKER)) &&
	    !(record->marks & RECORD_IS_STEPPING) &&
	    !hits_is_returning(dispatch->hits, dispatch->current, record, state->time))
		stack = unwind_sample(dispatch, record, &copy);
	if (stack.count && stack.frames[0].function == UNKNOWN_CODE)
		dispatch->current->has_unknown_waits = true;
	runtime_set_call(&dispatch->runtimes, edit_stack, record, &stack);
	script_calls_trim(dispatch->parts.watching, record,
			  (struct sample_weight){ record->weight + state->blocked_for, 0, true },
			  &stack);
	aggregate_thread_seen(aggregate, state, record->name);

	uint32_t node = aggregate_blocked(aggregate, state, &stack, record->weight);
	struct wait_cause cause = wait_causes_find(&dispatch->wait_causes, record, node);

	runtime_set_call(&dispatch->runtimes, explain_wait, record, &cause);
	if (stack.count)
		aggregate_explain_wait(aggregate, record->tid, cause);
	warm(dispatch, record->tid, node, 0, MAX(record->weight + state->blocked_for, 1));
}

static void on_child_running(struct dispatch *dispatch, const struct record *record, uint64_t time)
{
	dispatch->children_cpu_time += record->weight;
	governor_charge_sampling(dispatch->parts.governor, 0, dispatch->parts.costs->timer);
	dispatch->current = process_set_find(dispatch->processes, record->parent);
	if (dispatch->current)
		hits_charge_inherited(dispatch->hits, dispatch->current, record, time);
}

static void on_milestone(struct dispatch *dispatch, const struct record *record,
			 const struct thread_state *state)
{
	const struct dispatch_parts *parts = &dispatch->parts;
	enum record_kind kind = record->kind;

	governor_charge_sampling(parts->governor, 0, HOOK_COST);
	if (kind == RECORD_THREAD_EXIT) {
		bursting_end_thread(parts->bursting, record, state->time);
		map_remove(&dispatch->last_paths, record->tid);
		aggregate_thread_exits(parts->aggregate, state, record->name);
		governor_end_thread(parts->governor, record->tid);
		wait_causes_note_thread(&dispatch->wait_causes, record);
		runtime_set_call(&dispatch->runtimes, end_thread, record->tid);
		hits_end_thread(dispatch->hits, record->tid);
	} else if (kind == RECORD_THREAD_FREED) {
		aggregate_thread_freed(parts->aggregate, state);
	} else if (kind != RECORD_THREAD_START) {
		process_set_note_record(dispatch->processes, record, state->time);
	}
	watching_note_milestone(parts->watching, record);
	if (kind == RECORD_THREAD_START || kind == RECORD_PROCESS_START)
		aggregate_thread_starts(parts->aggregate, state, record->name);
	else if (kind == RECORD_EXEC)
		aggregate_exec(parts->aggregate, state, record->name);
}

static void on_scan_end(struct dispatch *dispatch, const struct record *record, uint64_t time)
{
	uint64_t began = saturating_sub(time, record->time - record->scan.began);

	script_calls_poll(dispatch->parts.watching, time);
	if (!record->scan.is_complete)
		return;
	wait_causes_read_owners(&dispatch->wait_causes);
	aggregate_scan_ends(dispatch->parts.aggregate, began, record->scan.is_full);
	if (record->scan.is_full)
		process_set_drop_missing(dispatch->processes, began);
}

/* For the records that show where a thread is. */
static void on_sighting(struct dispatch *dispatch, const struct record *record,
			const struct thread_state *state)
{
	dispatch->current = process_set_get(dispatch->processes, record->pid, state->time);
	if (record->kind == RECORD_BLOCKED || record->kind == RECORD_THREAD) {
		wait_causes_note_thread(&dispatch->wait_causes, record);
		bursting_note_thread(dispatch->parts.bursting, record, 0);
	}
	script_calls_note_thread(dispatch->parts.watching, record, state->time);
	if (record->kind == RECORD_RUNNING)
		on_running(dispatch, record, state);
	else if (record->kind == RECORD_BLOCKED)
		on_blocked(dispatch, record, state);
	else if (record->kind == RECORD_THREAD)
		aggregate_thread_seen(dispatch->parts.aggregate, state, record->name);
	else
		hits_take(dispatch->hits, dispatch->current, record, state);
	if (unwinder_take_miss(unwinder_of(dispatch)))
		process_set_note_unknown_code(dispatch->processes, dispatch->current);
}

void dispatch_record(struct dispatch *dispatch, const struct record *record, uint64_t time)
{
	const struct thread_state state = state_of(record, time);

	/* A sample, an exit or an exec would otherwise end calls whose own exits were lost. */
	if (record->losses)
		hits_note_losses(dispatch->hits, record->losses);
	switch ((enum record_kind)record->kind) {
	case RECORD_ENTRY:
	case RECORD_EXIT:
	case RECORD_LEFTOVER:
	case RECORD_RUNNING:
	case RECORD_THREAD:
	case RECORD_BLOCKED:
		on_sighting(dispatch, record, &state);
		break;
	case RECORD_ARGUMENTS:
		hits_keep_arguments(dispatch->hits, record);
		break;
	case RECORD_KERNEL_STACK:
		locator_note_kernel_stack(dispatch->locator, record);
		break;
	case RECORD_SCRIPT_FRAMES:
	case RECORD_SCRIPT_NAME:
		runtime_set_call(&dispatch->runtimes, take_record, record);
		break;
	case RECORD_SCAN_END:
		on_scan_end(dispatch, record, time);
		break;
	case RECORD_CHILD_RUNNING:
		on_child_running(dispatch, record, time);
		break;
	default:
		on_milestone(dispatch, record, &state);
	}
}
