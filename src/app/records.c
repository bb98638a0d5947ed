#include "app/pipeline_state.h"

#include <string.h>

#include "app/scout.h"
#include "base/clock.h"

#define BATCH 2048
#define MAX_SPENT (20 * MICROSECOND) /* any longer, and the program was preempted */
#define WAIT_WEIGHT (100 * MICROSECOND)
#define MISS_PERIOD (20 * MILLISECOND)
#define UNLOAD_CHECKS 6 /* of the mappings, at gaps that double from a millisecond */
#define TUNING_CALLS 1024
#define SMALL_STACK 8192

static struct thread_state state_of(const struct pipeline *pipeline, const struct record *record)
{
	return (struct thread_state){ .time = saturating_sub(record->time, pipeline->origin),
				      .cpu_time = record->cpu_time,
				      .switches = record->switches,
				      .tid = record->tid };
}

/*
 * An entry copies the stack up to its top, because a copy that falls short loses the call's
 * path. Only where the copies are large and an open call always ends the unwinding much sooner,
 * as in deep recursion, is the limit lowered. One short copy raises it again.
 */
static void tune_stack(struct pipeline *pipeline, struct traced *traced,
		       const struct record *record, const struct stack *stack)
{
	volatile struct site_control *control =
		&pipeline->session->kernel.control->sites[traced->site];
	uint64_t needed =
		stack->end == STACK_TRUNCATED ? STACK_COPY_MAX : stack->top - stack->bottom;

	if (stack->end == STACK_TRUNCATED)
		control->stack_kib = STACK_COPY_MAX / 1024;
	traced->most_needed = MAX(traced->most_needed, (uint32_t)MIN(needed, STACK_COPY_MAX));
	if (++traced->entries < TUNING_CALLS)
		return;
	if (record->stack_size > SMALL_STACK && traced->most_needed < record->stack_size / 4)
		control->stack_kib = (uint8_t)MAX(traced->most_needed * 2 / 1024 + 1, 4);
	traced->entries = traced->most_needed = 0;
}

static void on_entry(struct pipeline *pipeline, const struct record *record, struct traced *traced,
		     const struct probe_hit *hit)
{
	struct stack stack =
		unwinder_entry(pipeline->unwinder, record, traced->function, traced->depth);
	struct call_entry entry = { .stack = &stack, .role = &traced->role };

	if (traced->helps == FOUND_FORK)
		attacher_post_fork(pipeline->session->attacher);
	if (stack.count && traced->helps == FOUND_THROW)
		aggregate_throw(pipeline->aggregate, &(struct probe_hit){ .at = hit->at }, &stack);
	if (traced->helps == FOUND_UNLOAD) {
		pipeline->unload_checks = UNLOAD_CHECKS;
		pipeline->next_miss_report = hit->at.time + MILLISECOND;
	}
	if (!stack.count)
		tracing_mark_lossy(pipeline, traced);
	if (!stack.count || !traced->shown) {
		aggregate_stray_hit(pipeline->aggregate, hit);
		return;
	}

	const struct arguments_record *arguments =
		map_get_pointer(&pipeline->arguments, record->tid);

	if (arguments && arguments->head.site == record->site && arguments->head.sp == record->sp) {
		entry.arguments = (const uint64_t *)arguments->values;
		entry.split =
			traced->split ? splits_find(pipeline, traced, arguments) : NO_FUNCTION;
	}
	if (aggregate_is_full(pipeline->aggregate))
		tracing_give_up_calls(pipeline);
	aggregate_enter(pipeline->aggregate, hit, &entry);
	tune_stack(pipeline, traced, record, &stack);
}

static uint32_t on_exit_site(struct pipeline *pipeline, const struct record *record,
			     enum site_exit exit, const struct probe_hit *hit)
{
	struct frame frame = { .slot = unwinder_slot(record, record->sp),
			       .return_address = record->ip };
	uint64_t result = record->ax;

	if (record->kind == RECORD_ENTRY && record->stack_size >= sizeof(frame.return_address))
		memcpy(&frame.return_address, record + 1, sizeof(frame.return_address));
	return aggregate_exit(pipeline->aggregate, hit, &frame, exit == EXIT_CUT ? NULL : &result);
}

static struct probe_hit hit_of(const struct pipeline *pipeline, const struct record *record,
			       enum site_exit exit)
{
	const struct site *site = &pipeline->session->sites.items[record->site];

	return (struct probe_hit){
		.at = state_of(pipeline, record),
		.cost_before =
			pipeline->costs.probes.before + (uint32_t)MIN(record->spent, MAX_SPENT),
		.cost_after = pipeline->costs.probes
				      .after[exit == EXIT_RETURN ? PROBE_RETURN : site->cost_class],
	};
}

static void on_leftover(struct pipeline *pipeline, const struct record *record)
{
	struct probe_hit hit = hit_of(pipeline, record, EXIT_NONE);

	aggregate_stray_hit(pipeline->aggregate, &hit);
	governor_charge_leftover(pipeline->governor, record->tid, hit.cost_before + hit.cost_after);
}

/* One instruction can be a function's entry and its exit too. */
static void on_probe(struct pipeline *pipeline, const struct record *record)
{
	const struct site *site = &pipeline->session->sites.items[record->site];
	struct traced *traced = record->kind == RECORD_ENTRY ? site->entry : NULL;
	enum site_exit exit =
		site_condition_holds(site->condition, record->flags) ? site->exit : EXIT_NONE;
	struct probe_hit hit = hit_of(pipeline, record, exit);
	uint32_t cost = hit.cost_before + hit.cost_after, payer = site->home;

	if (record->losses != pipeline->losses &&
	    (int32_t)(record->losses - pipeline->losses) > 0) {
		pipeline->losses = record->losses;
		tracing_give_up_calls(pipeline);
	}
	if (traced) {
		struct probe_hit entry_hit = hit;

		if (exit != EXIT_NONE)
			entry_hit.cost_after = hit.cost_before = 0;
		on_entry(pipeline, record, traced, &entry_hit);
	}
	if (exit != EXIT_NONE) {
		uint32_t closed = on_exit_site(pipeline, record, exit, &hit);

		payer = closed == NO_FUNCTION ? payer : closed;
	} else if (!traced) {
		aggregate_stray_hit(pipeline->aggregate, &hit);
	}
	governor_charge(pipeline->governor,
			(struct charge){ hit.at.time, record->tid, payer, cost });
}

static bool is_live_site(struct pipeline *pipeline, struct location location)
{
	const struct site_table *sites = &pipeline->session->sites;

	for (uint32_t count = sites->count; pipeline->sites_indexed < count;
	     pipeline->sites_indexed++)
		map_put(&pipeline->probed, site_key(sites->items[pipeline->sites_indexed].location),
			pipeline->sites_indexed + 1);

	uint64_t found = map_get(&pipeline->probed, site_key(location));

	/* A site that has been silenced keeps its breakpoint until its link is closed. */
	return found && (pipeline->session->kernel.control->sites[found - 1].generation ||
			 pipeline->session->closer.busy);
}

/*
 * A thread in a breakpoint's handler, or short of its function's entry probe, is outside that
 * function's measured calls. Its stack would give the function time that is not its own.
 */
static bool is_in_probe(struct pipeline *pipeline, const struct record *record)
{
	const struct region *region =
		regions_find(unwinder_regions(pipeline->unwinder), record->ip);

	if (!region || !region->module)
		return record->flags & TRAP_FLAG;

	struct location at = { region->module, record->ip - region->bias };
	const struct function *function = module_function_at(at.module, at.address);
	const struct traced *traced =
		function ? map_get_pointer(&pipeline->functions,
					   at.module->first_id +
						   module_function_index(at.module, function))
			 : NULL;

	if (traced && traced->state == TRACED_ON &&
	    at.address <= pipeline->session->sites.items[traced->site].location.address)
		return true;
	/* The breakpoint is one byte long, and the handler moves ip back over it. */
	return is_live_site(pipeline, at) ||
	       is_live_site(pipeline, (struct location){ at.module, at.address - 1 });
}

static void warm(struct pipeline *pipeline, uint32_t node, uint64_t weight)
{
	if (node == ROOT_NODE)
		return;
	governor_next_stack(pipeline->governor, weight);
	while (node != ROOT_NODE) {
		struct node_info info = aggregate_node(pipeline->aggregate, node);

		if (info.function >= FIRST_FUNCTION_ID && info.function < FIRST_GROUP_ID)
			governor_warm(pipeline->governor, info.function);
		node = info.parent;
	}
}

static struct stack unwind_sample(struct pipeline *pipeline, const struct record *record)
{
	struct stack stack = unwinder_sample(pipeline->unwinder, record);

	if (stack.count && is_in_probe(pipeline, record))
		stack.count = 0;
	return stack;
}

static void on_sample(struct pipeline *pipeline, const struct record *record)
{
	struct sampling *sampling = &pipeline->sampling;
	struct thread_state state = state_of(pipeline, record);
	struct stack stack = unwind_sample(pipeline, record);
	uint64_t cost = MIN(record->spent, MAX_SPENT);

	if (record->kind == RECORD_RUNNING) {
		uint64_t divisor = MAX(pipeline->session->kernel.control->sample_divisor, 1);
		uint64_t weight = sampling_weight(pipeline);

		cost += pipeline->costs.samples.timer * divisor;
		warm(pipeline, aggregate_running(pipeline->aggregate, &state, &stack, weight),
		     weight);
	} else {
		cost += pipeline->costs.samples.context_switch;
		/* A wait's length is not known yet. Where they are many, each is short. */
		warm(pipeline,
		     aggregate_waiting(pipeline->aggregate, &state, &stack,
				       sampling->is_dense ? cost : 0),
		     (uint64_t)(WAIT_WEIGHT * governor_sampling_duty(pipeline->governor)));
	}
	sampling->last_tid = record->tid;
	governor_charge_sample(pipeline->governor, record->tid, cost,
			       record->kind == RECORD_RUNNING && sampling->is_dense ? SAMPLE_EXTRA
										    : SAMPLE_BASIC);
}

void records_add_blocked(struct pipeline *pipeline, const struct record *record)
{
	struct thread_state state = state_of(pipeline, record);
	struct stack stack = unwind_sample(pipeline, record);

	aggregate_waiting(pipeline->aggregate, &state, &stack, 0);
}

static void forget_old_arguments(struct pipeline *pipeline, uint64_t time)
{
	struct map recent = { 0 };

	map_each(entry, &pipeline->arguments) {
		if (((const struct arguments_record *)entry->pointer)->head.time + SECOND > time)
			map_put_pointer(&recent, entry->key, entry->pointer);
		else
			free(entry->pointer);
	}
	map_free(&pipeline->arguments);
	pipeline->arguments = recent;
}

static void on_arguments(struct pipeline *pipeline, const struct record *record)
{
	struct arguments_record *kept = map_get_pointer(&pipeline->arguments, record->tid);

	if (!kept) {
		/* Only threads that are in an entry just now need theirs; most have exited. */
		if (pipeline->arguments.count > AGGREGATE_LIMITS.threads)
			forget_old_arguments(pipeline, record->time);
		kept = NEW(struct arguments_record);
		map_put_pointer(&pipeline->arguments, record->tid, kept);
	}
	*kept = *(const struct arguments_record *)record;
}

/* The old layout would give wrong names, so do without until the new one arrives. */
static void on_exec(struct pipeline *pipeline, uint64_t time)
{
	aggregate_unwind_all(pipeline->aggregate, time);
	unwinder_set_regions(pipeline->unwinder, &(region_list){ 0 });
	scout_post_refresh(pipeline->session->scout);
}

static bool on_record(void *context, const struct record *record)
{
	struct pipeline *pipeline = context;
	uint64_t time = saturating_sub(record->time, pipeline->origin);

	if (!pipeline->has_begun || pipeline->has_ended)
		return --pipeline->batch_left > 0;
	if (record->image != pipeline->image && pipeline->image)
		on_exec(pipeline, time);
	pipeline->image = record->image;
	if (record->kind == RECORD_ARGUMENTS)
		on_arguments(pipeline, record);
	else if (record->kind == RECORD_ENTRY || record->kind == RECORD_EXIT)
		on_probe(pipeline, record);
	else if (record->kind == RECORD_LEFTOVER)
		on_leftover(pipeline, record);
	else
		on_sample(pipeline, record);
	governor_note_thread(pipeline->governor,
			     (struct sighting){ time, record->tid, record->cpu_time });
	pipeline->interval->vitals.events += record->kind != RECORD_ARGUMENTS;
	pipeline->now = MAX(pipeline->now, time);
	return --pipeline->batch_left > 0;
}

static void check_mappings(struct pipeline *pipeline)
{
	uint64_t gap = MISS_PERIOD;

	if (pipeline->unload_checks)
		gap = MILLISECOND << (UNLOAD_CHECKS - pipeline->unload_checks--);
	else if (!unwinder_take_miss(pipeline->unwinder))
		return;
	pipeline->next_miss_report = pipeline->now + gap;
	scout_post_refresh(pipeline->session->scout);
}

bool records_drain(struct pipeline *pipeline)
{
	const volatile struct control *control = pipeline->session->kernel.control;
	uint64_t start = pipeline_clock(pipeline);
	uint32_t losses = (uint32_t)control->lost_probes;

	pipeline->batch_left = BATCH;

	bool emptied = kernel_drain(&pipeline->session->kernel, on_record, pipeline);

	/* No later record may come to show a loss. */
	if (emptied && pipeline->has_begun && (int32_t)(losses - pipeline->losses) > 0) {
		pipeline->losses = losses;
		tracing_give_up_calls(pipeline);
	}
	if (emptied)
		pipeline->now = MAX(pipeline->now, start);
	if (pipeline->now >= pipeline->next_miss_report)
		check_mappings(pipeline);
	return emptied;
}
