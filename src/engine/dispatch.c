#include "engine/dispatch.h"

#include <string.h>

#include "base/clock.h"
#include "engine/arguments.h"
#include "engine/scripts.h"
#include "engine/site_index.h"
#include "engine/spinning.h"
#include "engine/stack_record.h"
#include "engine/wait_causes.h"

#define MAX_SPENT (20 * MICROSECOND) /* any longer, and the program was preempted */
#define HOOK_COST 500
/*
 * Calibration runs in a loop with warm caches. In a real program a probe also evicts the program's
 * own lines and predictions, so the budget is charged this much more, in percent.
 */
#define COST_IN_PRACTICE 150
/* A sample shows a thread to be in a probe for only about half of the time that the probe takes. */
#define PROBE_TIME_PER_SIGHTING 2
/* Functions that wait are worth tracing too, but must not crowd out those that work. */
#define MAX_WAIT_HEAT (250 * MICROSECOND)

struct dispatch {
	struct dispatch_parts parts;
	struct patch_room patches;
	struct process_set *processes;
	struct profiled *current; /* whose record is in hand */
	struct locator *locator;
	bool *passed_open_call; /* if set, unwinding goes on past open calls, and sets this */
	struct site_index sites;
	struct wait_causes wait_causes;
	struct scripts *scripts;
	struct spinning spinning;
	struct map arguments; /* by tid: the last struct arguments_record */
	uint32_t losses;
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

static void on_regions(const void *context, uint32_t pid, const region_list *regions)
{
	scripts_follow(((const struct dispatch *)context)->scripts, pid, regions);
}

static struct unwinder *unwinder_of(const struct dispatch *dispatch)
{
	return dispatch->current->layout->unwinder;
}

struct dispatch *dispatch_create(const struct dispatch_parts *parts)
{
	struct dispatch *dispatch = NEW(struct dispatch);

	dispatch->parts = *parts;
	dispatch->wait_causes = (struct wait_causes){ .modules = parts->describer->modules,
						      .effects = parts->effects,
						      .aggregate = parts->aggregate };
	dispatch->spinning.modules = parts->describer->modules;
	dispatch->parts.processes.is_open = is_open;
	dispatch->parts.processes.open_context = dispatch;
	dispatch->parts.processes.on_regions = on_regions;
	dispatch->scripts = scripts_create(parts->effects, parts->describer);
	dispatch->processes = process_set_create(&dispatch->parts.processes);
	dispatch->locator = locator_create(
		&(struct locator_parts){ parts->describer, parts->effects, parts->kernel_symbols });
	return dispatch;
}

void dispatch_destroy(struct dispatch *dispatch)
{
	process_set_destroy(dispatch->processes);
	locator_destroy(dispatch->locator);
	scripts_destroy(dispatch->scripts);
	site_index_free(&dispatch->sites);
	wait_causes_free(&dispatch->wait_causes);
	spinning_free(&dispatch->spinning);
	map_free_values(&dispatch->arguments);
	free(dispatch);
}

void dispatch_update_site(struct dispatch *dispatch, const struct site *site, uint64_t time)
{
	site_index_update(&dispatch->sites, site, time);
}

struct process_set *dispatch_processes(const struct dispatch *dispatch)
{
	return dispatch->processes;
}

uint64_t dispatch_children_cpu_time(const struct dispatch *dispatch)
{
	return dispatch->children_cpu_time;
}

uint64_t dispatch_usual_hit_cost(const struct costs *costs)
{
	uint64_t after = (costs->after[PROBE_EMULATED] + costs->after[PROBE_RETURN]) / 2;

	return (costs->before + after) * COST_IN_PRACTICE / 100;
}

void dispatch_ignore_losses(struct dispatch *dispatch, uint32_t losses)
{
	dispatch->losses = losses;
}

void dispatch_note_losses(struct dispatch *dispatch, uint32_t losses)
{
	if ((int32_t)(losses - dispatch->losses) <= 0)
		return;
	dispatch->losses = losses;
	tracing_give_up_calls(dispatch->parts.tracer);
	bursting_note_loss(dispatch->parts.bursting);
}

static struct thread_state state_of(const struct record *record, uint64_t time)
{
	static const enum activity activities[] = { [RECORD_IS_ON_CPU] = ACTIVITY_ON_CPU,
						    [RECORD_IS_RUNNABLE] = ACTIVITY_RUNNABLE,
						    [RECORD_IS_BLOCKED] = ACTIVITY_BLOCKED };

	return (struct thread_state){ .time = time,
				      .pid = record->pid,
				      .tid = record->tid,
				      .cpu_time = record->cpu_time,
				      .runqueue_time = record->runqueue_time,
				      .sleeps = record->sleeps,
				      .preemptions = record->preemptions,
				      .activity = activities[record->activity],
				      .blocked_for = record->activity == RECORD_IS_BLOCKED
							     ? record->blocked_for
							     : 0,
				      .reads = record->reads,
				      .writes = record->writes };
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
	struct stack stack = unwind_and_place(dispatch, record, copy);

	if (unwinder_gap(unwinder_of(dispatch)) && effects->hint_stack)
		effects->hint_stack(effects->context, unwinder_gap(unwinder_of(dispatch)));
	return stack;
}

/* They came in a record of their own, just before the entry's. */
static void add_arguments(struct dispatch *dispatch, const struct record *record, uint64_t time,
			  struct traced *traced, struct call_entry *entry,
			  struct call_arguments *arguments)
{
	const struct dispatch_parts *parts = &dispatch->parts;
	const struct argument_source source = { map_get_pointer(&dispatch->arguments, record->tid),
						parts->effects,
						unwinder_regions(unwinder_of(dispatch)) };
	char label[SPLIT_LABEL_SIZE];

	if (!source.record || source.record->head.probe.site != record->probe.site ||
	    source.record->head.sp != record->sp)
		return;
	*arguments = arguments_read(&source);
	entry->arguments = arguments;
	if (!traced->splits.value)
		return;

	bool is_read = arguments_label(&source, arguments, traced->splits.value, label);
	struct split_choice choice =
		splits_choose(&traced->splits, parts->describer, is_read ? label : NULL, time);

	entry->split = choice.row;
	entry->split_weight_ns = choice.weight_ns;
}

static void on_entry(struct dispatch *dispatch, const struct record *record, struct traced *traced,
		     const struct probe_hit *hit)
{
	const struct dispatch_parts *parts = &dispatch->parts;
	const struct stack_copy copy = copy_of(dispatch, record);
	struct stack stack =
		unwinder_entry(unwinder_of(dispatch), &copy, traced->function, traced->depth);
	struct call_entry entry = { .stack = &stack,
				    .role = &traced->role,
				    .is_only_counted =
					    (record->burst_role || traced->why_untimed) &&
					    !bursting_is_timing(parts->bursting, record->pid,
								traced->function) };

	scripts_add_frames(dispatch->scripts, record, &stack);
	if (stack.count && traced->helps == HELPS_THROW)
		aggregate_throw(parts->aggregate, &hit->at, &stack);
	if (traced->helps == HELPS_UNLOAD)
		process_set_note_unload(dispatch->processes, dispatch->current, hit->at.time);
	if (!stack.count)
		tracing_mark_lossy(parts->tracer, traced);
	if (!stack.count || !traced->shown) {
		aggregate_stray_hit(parts->aggregate, hit);
		return;
	}

	struct call_arguments arguments;

	add_arguments(dispatch, record, hit->at.time, traced, &entry, &arguments);
	if (aggregate_is_full(parts->aggregate))
		tracing_give_up_calls(parts->tracer);
	traced->last_node = aggregate_enter(parts->aggregate, hit, &entry);
	bursts_count(governor_bursts(parts->governor), traced->function);
	if (!record->burst_role)
		tracing_tune_stack(parts->tracer, traced, copy.size, &stack);
}

static uint32_t on_exit_site(struct dispatch *dispatch, const struct record *record,
			     enum site_exit exit, const struct probe_hit *hit)
{
	const struct stack_copy copy = copy_of(dispatch, record);
	struct frame frame = { .slot = unwinder_slot(&copy, record->sp),
			       .return_address = record->ip };
	uint64_t result = record->probe.ax;

	if (record->kind == RECORD_ENTRY && copy.size >= sizeof(frame.return_address))
		memcpy(&frame.return_address, copy.bytes, sizeof(frame.return_address));
	return aggregate_exit(dispatch->parts.aggregate, hit, &frame,
			      exit == EXIT_CUT ? NULL : &result);
}

static enum site_exit exit_at(const struct site *site, const struct record *record)
{
	if (record->kind == RECORD_LEFTOVER ||
	    !site_condition_holds(site->condition, record->flags))
		return EXIT_NONE;
	if (!record->burst_role)
		return site->exit;
	return record->burst_role & BURST_RETURN ? EXIT_RETURN
	       : record->burst_role & BURST_CUT	 ? EXIT_CUT
						 : EXIT_NONE;
}

/* One instruction can be a function's entry and its exit too. */
static void on_probe(struct dispatch *dispatch, const struct record *record,
		     const struct site *site, const struct thread_state *state)
{
	const struct dispatch_parts *parts = &dispatch->parts;
	bool is_leftover = record->kind == RECORD_LEFTOVER;
	struct traced *traced = NULL;
	enum site_exit exit = exit_at(site, record);
	bool is_stepped_return = exit == EXIT_RETURN && site->cost_class != PROBE_EMULATED;
	struct probe_hit hit = {
		.at = *state,
		.cost_before = parts->costs->before + (uint32_t)MIN(record->spent, MAX_SPENT),
		.cost_after =
			parts->costs->after[is_stepped_return ? PROBE_RETURN : site->cost_class],
	};
	uint64_t cost = (uint64_t)(hit.cost_before + hit.cost_after) * COST_IN_PRACTICE / 100;
	uint32_t closed = NO_FUNCTION;

	dispatch_note_losses(dispatch, record->probe.losses);
	if (record->burst_role) {
		cost = bursting_limit_cost(parts->bursting, state, cost);
		site_index_note_hit(&dispatch->sites, site->number, state->time);
		traced = bursting_note_hit(parts->bursting, record, site, &hit);
	} else if (record->kind == RECORD_ENTRY) {
		traced = tracing_at_site(parts->tracer, site->number);
	}
	if (traced && record->kind != RECORD_ENTRY) {
		aggregate_count(parts->aggregate, &hit, traced->last_node);
		bursts_count(governor_bursts(parts->governor), traced->function);
	} else if (traced) {
		struct probe_hit entry_hit = hit;

		if (exit != EXIT_NONE)
			entry_hit.cost_after = hit.cost_before = 0;
		on_entry(dispatch, record, traced, &entry_hit);
	}
	if (exit != EXIT_NONE)
		closed = on_exit_site(dispatch, record, exit, &hit);
	else if (!traced)
		aggregate_stray_hit(parts->aggregate, &hit);
	if (record->burst_role)
		governor_charge_burst(parts->governor, record->tid, cost);
	else if (is_leftover)
		governor_charge_leftover(parts->governor, record->tid, cost);
	else
		governor_charge(parts->governor,
				(struct charge){ state->time, record->tid,
						 closed == NO_FUNCTION ? site->home : closed,
						 cost });
}

static struct location locate(const struct dispatch *dispatch, uint64_t ip)
{
	const struct region *region = regions_find(unwinder_regions(unwinder_of(dispatch)), ip);

	return region ? (struct location){ region->module, ip - region->bias }
		      : (struct location){ 0 };
}

/*
 * A thread in a breakpoint's handler, or short of its function's entry probe, is outside that
 * function's measured calls. Its stack would give the function time that is not its own.
 */
static bool is_in_probe(const struct dispatch *dispatch, const struct record *record, uint64_t time)
{
	struct location at = locate(dispatch, record->ip);

	if (!at.module)
		return record->flags & TRAP_FLAG;
	if (dispatch->current->probing == PROBING_NONE)
		return false;

	const struct function *function = module_function_at(at.module, at.address);
	const struct traced *traced =
		function ? tracing_of_function(dispatch->parts.tracer,
					       at.module->first_id +
						       module_function_index(at.module, function))
			 : NULL;
	const struct site *entry = traced ? site_index_find(&dispatch->sites, traced->site) : NULL;

	return (entry && at.address <= entry->location.address) ||
	       site_index_trapped_at(&dispatch->sites, at, time);
}

static void warm(struct dispatch *dispatch, const struct record *record, uint32_t node,
		 uint64_t weight)
{
	if (node == ROOT_NODE)
		return;
	governor_next_stack(dispatch->parts.governor, weight);
	if (record->kind == RECORD_RUNNING)
		bursting_note_function(dispatch->parts.bursting, record, NO_FUNCTION);
	while (node != ROOT_NODE) {
		struct node_info info = aggregate_node(dispatch->parts.aggregate, node);

		if (info.function >= FIRST_FUNCTION_ID && info.function < FIRST_GROUP_ID &&
		    governor_warm(
			    dispatch->parts.governor, info.function,
			    describer_is_interpreter(dispatch->parts.describer, info.function)) &&
		    record->kind == RECORD_RUNNING)
			bursting_note_function(dispatch->parts.bursting, record, info.function);
		node = info.parent;
	}
}

/* Hits on breakpoints that a process has inherited reach no program, but samples see them. */
static void charge_inherited_probes(struct dispatch *dispatch, const struct record *record,
				    uint64_t time)
{
	struct location at = locate(dispatch, record->probe.ax ? record->probe.ax : record->ip);
	const struct site *site =
		at.module ? site_index_trapped_at(&dispatch->sites, at, time) : NULL;

	if (site)
		governor_charge(
			dispatch->parts.governor,
			(struct charge){ time, 0, site->home,
					 (uint64_t)record->weight * PROBE_TIME_PER_SIGHTING });
}

static void on_running(struct dispatch *dispatch, const struct record *record,
		       const struct thread_state *state)
{
	const struct dispatch_parts *parts = &dispatch->parts;
	const struct stack_copy copy = copy_of(dispatch, record);
	struct stack stack = { 0 };

	if (dispatch->current->is_forked && dispatch->current->probing != PROBING_ON)
		charge_inherited_probes(dispatch, record, state->time);
	if (bursting_admits_sample(parts->bursting, dispatch->current, state->time) &&
	    !is_in_probe(dispatch, record, state->time))
		stack = unwind_sample(dispatch, record, &copy);
	scripts_add_frames(dispatch->scripts, record, &stack);
	spinning_mark(&dispatch->spinning, &stack);

	uint32_t node = aggregate_running(parts->aggregate, state, &stack, record->weight);

	if (node != ROOT_NODE && wait_causes_is_polling(record))
		aggregate_note_poll(parts->aggregate, record->tid);
	warm(dispatch, record, node, record->weight);
	governor_charge_sampling(parts->governor, record->tid,
				 parts->costs->timer + MIN(record->spent, MAX_SPENT));
}

static void on_blocked(struct dispatch *dispatch, const struct record *record,
		       const struct thread_state *state)
{
	struct aggregate *aggregate = dispatch->parts.aggregate;
	const struct stack_copy copy = copy_of(dispatch, record);
	struct stack stack = { 0 };

	if (record->ip)
		stack = unwind_sample(dispatch, record, &copy);
	if (stack.count && stack.frames[0].function == UNKNOWN_CODE)
		dispatch->current->has_unknown_waits = true;
	scripts_add_frames(dispatch->scripts, record, &stack);
	aggregate_thread_seen(aggregate, state, record->name);

	uint32_t node = aggregate_blocked(aggregate, state, &stack, record->weight);
	struct wait_cause cause = wait_causes_find(&dispatch->wait_causes, record, node);

	scripts_explain_wait(dispatch->scripts, record, &cause);
	if (stack.count)
		aggregate_explain_wait(aggregate, record->tid, cause);
	warm(dispatch, record, node, MAX_WAIT_HEAT);
}

static void on_child_running(struct dispatch *dispatch, const struct record *record, uint64_t time)
{
	dispatch->children_cpu_time += record->weight;
	governor_charge_sampling(dispatch->parts.governor, 0, dispatch->parts.costs->timer);
	dispatch->current = process_set_find(dispatch->processes, record->parent);
	if (dispatch->current)
		charge_inherited_probes(dispatch, record, time);
}

static void on_arguments(struct dispatch *dispatch, const struct record *record)
{
	size_t size = sizeof(*record) + record->stack_size;

	if (size < sizeof(struct arguments_record))
		return;

	void *kept = memory_resize(map_get_pointer(&dispatch->arguments, record->tid), 1, size);

	map_put_pointer(&dispatch->arguments, record->tid, memcpy(kept, record, size));
}

static void on_milestone(struct dispatch *dispatch, const struct record *record,
			 const struct thread_state *state)
{
	const struct dispatch_parts *parts = &dispatch->parts;
	enum record_kind kind = record->kind;

	governor_charge_sampling(parts->governor, 0, HOOK_COST);
	if (kind == RECORD_THREAD_EXIT) {
		aggregate_thread_exits(parts->aggregate, state, record->name);
		governor_end_thread(parts->governor, record->tid);
		wait_causes_note_thread(&dispatch->wait_causes, record);
		scripts_end_thread(dispatch->scripts, record->tid);
		free(map_get_pointer(&dispatch->arguments, record->tid));
		map_remove(&dispatch->arguments, record->tid);
	} else if (kind == RECORD_THREAD_FREED) {
		aggregate_thread_freed(parts->aggregate, state);
	} else if (kind != RECORD_THREAD_START) {
		process_set_note_record(dispatch->processes, record, state->time);
	}
	if (kind == RECORD_PROCESS_START || kind == RECORD_CHILD_START)
		bursting_note_fork(parts->bursting,
				   process_set_find(dispatch->processes, record->parent),
				   state->time);
	if (kind == RECORD_THREAD_START || kind == RECORD_PROCESS_START)
		aggregate_thread_starts(parts->aggregate, state, record->name);
	else if (kind == RECORD_EXEC)
		aggregate_exec(parts->aggregate, state, record->name);
}

static void on_scan_end(struct dispatch *dispatch, const struct record *record, uint64_t time)
{
	uint64_t began = saturating_sub(time, record->time - record->scan.began);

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
	const struct site *site;

	dispatch->current = process_set_get(dispatch->processes, record->pid, state->time);
	if (record->kind == RECORD_BLOCKED || record->kind == RECORD_THREAD)
		wait_causes_note_thread(&dispatch->wait_causes, record);
	if (record->kind == RECORD_RUNNING)
		on_running(dispatch, record, state);
	else if (record->kind == RECORD_BLOCKED)
		on_blocked(dispatch, record, state);
	else if (record->kind == RECORD_THREAD)
		aggregate_thread_seen(dispatch->parts.aggregate, state, record->name);
	else if ((site = site_index_find(&dispatch->sites, record->probe.site)))
		on_probe(dispatch, record, site, state);
	if (unwinder_take_miss(unwinder_of(dispatch)))
		process_set_note_unknown_code(dispatch->processes, dispatch->current);
	governor_note_thread(dispatch->parts.governor,
			     (struct sighting){ record->tid, record->cpu_time });
}

void dispatch_record(struct dispatch *dispatch, const struct record *record, uint64_t time)
{
	const struct thread_state state = state_of(record, time);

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
		on_arguments(dispatch, record);
		break;
	case RECORD_KERNEL_STACK:
		locator_note_kernel_stack(dispatch->locator, record);
		break;
	case RECORD_PYTHON_FRAMES:
	case RECORD_PYTHON_CODE:
		scripts_take_record(dispatch->scripts, record);
		break;
	case RECORD_SCAN_END:
		on_scan_end(dispatch, record, time);
		break;
	case RECORD_BURST_OPENS:
	case RECORD_BURST_CLOSES:
		bursting_pass_edge(dispatch->parts.bursting, record, time);
		break;
	case RECORD_CHILD_RUNNING:
		on_child_running(dispatch, record, time);
		break;
	default:
		on_milestone(dispatch, record, &state);
	}
}
