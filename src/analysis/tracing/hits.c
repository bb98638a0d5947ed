#include "analysis/tracing/hits.h"

#include <string.h>

#include "analysis/scripts/script_calls.h"
#include "analysis/stack_record.h"
#include "analysis/tracing/arguments.h"
#include "analysis/tracing/caller_exits.h"
#include "analysis/tracing/site_index.h"

/*
 * Calibration runs in a loop with warm caches. In a real program a probe also evicts the program's
 * own lines and predictions, so the budget is charged this much more, in percent.
 */
#define COST_IN_PRACTICE 150
#define BREAKPOINT_COST_IN_PRACTICE \
	110 /* a debug register's hit is measured in the target itself */
/* A sample shows a thread to be in a probe for only about half of the time that the probe takes. */
#define PROBE_TIME_PER_SIGHTING 2

struct hits {
	struct hits_parts parts;
	struct patch_room patches;
	struct profiled *current; /* whose record is in hand */
	struct site_index sites;
	struct caller_exits caller_exits;
	struct map arguments; /* by tid: the last struct arguments_record */
	uint32_t losses;
};

struct hits *hits_create(const struct hits_parts *parts)
{
	struct hits *hits = NEW(struct hits);

	hits->parts = *parts;
	hits->caller_exits =
		(struct caller_exits){ .tracer = parts->tracer, .aggregate = parts->aggregate };
	return hits;
}

void hits_destroy(struct hits *hits)
{
	site_index_free(&hits->sites);
	map_free_values(&hits->arguments);
	free(hits);
}

void hits_end_thread(struct hits *hits, uint32_t tid)
{
	free(map_get_pointer(&hits->arguments, tid));
	map_remove(&hits->arguments, tid);
}

void hits_update_site(struct hits *hits, const struct site *site, uint64_t time)
{
	site_index_update(&hits->sites, site, time);
}

uint64_t hits_usual_cost(const struct costs *costs)
{
	uint64_t after = (costs->after[PROBE_EMULATED] + costs->after[PROBE_RETURN]) / 2;

	return (costs->before + after) * COST_IN_PRACTICE / 100;
}

void hits_ignore_losses(struct hits *hits, uint32_t losses)
{
	hits->losses = losses;
}

void hits_note_losses(struct hits *hits, uint32_t losses)
{
	if ((int32_t)(losses - hits->losses) <= 0)
		return;
	tracing_note_gap(hits->parts.tracer, losses - hits->losses,
			 hits_usual_cost(hits->parts.costs));
	watching_note_gap(hits->parts.watching);
	hits->losses = losses;
}

void hits_keep_arguments(struct hits *hits, const struct record *record)
{
	size_t size = sizeof(*record) + record->stack_size;

	if (size < sizeof(struct arguments_record))
		return;

	void *kept = memory_resize(map_get_pointer(&hits->arguments, record->tid), 1, size);

	map_put_pointer(&hits->arguments, record->tid, memcpy(kept, record, size));
}

/* They came in a record of their own, just before the entry's. */
static void add_arguments(struct hits *hits, const struct record *record, uint64_t time,
			  struct traced *traced, struct call_entry *entry,
			  struct call_arguments *arguments)
{
	const struct hits_parts *parts = &hits->parts;
	const struct argument_source source = { map_get_pointer(&hits->arguments, record->tid),
						parts->effects,
						unwinder_regions(hits->current->layout->unwinder) };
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

static struct location locate(const struct profiled *process, uint64_t ip)
{
	const struct region *region = regions_find(unwinder_regions(process->layout->unwinder), ip);

	return region ? (struct location){ region->module, ip - region->bias }
		      : (struct location){ 0 };
}

static void on_entry(struct hits *hits, const struct record *record, struct traced *traced,
		     const struct probe_hit *hit)
{
	const struct hits_parts *parts = &hits->parts;
	const struct stack_copy copy = stack_of_record(record, &hits->patches);
	struct stack stack = unwinder_entry(hits->current->layout->unwinder, &copy,
					    traced->function, traced->depth);
	struct call_entry entry = { .stack = &stack,
				    .role = &traced->role,
				    .is_only_counted = traced->why_untimed,
				    .has_unknown_exits =
					    traced->why_untimed && !traced->only_counts };
	const region_list *regions = unwinder_regions(hits->current->layout->unwinder);

	tail_calls_restore(parts->tail_calls, regions, &stack);
	runtime_set_call(parts->runtimes, edit_stack, record, &stack);
	script_calls_trim(parts->watching, record, (struct sample_weight){ 0 }, &stack);
	if (stack.count && traced->helps == HELPS_THROW)
		aggregate_throw(parts->aggregate, &hit->at, &stack);
	hits->caller_exits.has_seen_throw |= traced->helps == HELPS_THROW;
	if (traced->helps == HELPS_UNLOAD)
		process_set_note_unload(parts->processes, hits->current, hit->at.time);
	if (!stack.count)
		tracing_mark_lossy(parts->tracer, traced);
	if (!stack.count || !traced->shown) {
		aggregate_stray_hit(parts->aggregate, hit);
		return;
	}

	struct call_arguments arguments;

	if (!traced->why_untimed)
		entry.is_only_counted =
			!caller_exits_admit(&hits->caller_exits, traced, record,
					    locate(hits->current, stack.frames[0].return_address));
	add_arguments(hits, record, hit->at.time, traced, &entry, &arguments);
	if (aggregate_is_full(parts->aggregate))
		tracing_give_up_calls(parts->tracer);
	tail_calls_note_entry(parts->tail_calls, regions, &stack.frames[0], parts->aggregate,
			      aggregate_enter(parts->aggregate, hit, &entry));
	governor_count(parts->governor, traced->function, 1);
	tracing_tune_stack(parts->tracer, traced, copy.size, &stack);
}

static uint32_t on_exit_site(struct hits *hits, const struct record *record, enum site_exit exit,
			     const struct probe_hit *hit)
{
	const struct stack_copy copy = stack_of_record(record, &hits->patches);
	struct frame frame = { .address = unwinder_number(&copy, record->sp + ARCH_CALL_PUSH_SIZE),
			       .return_address = record->ip };
	uint64_t result = record->probe.result;

	if (record->kind == RECORD_ENTRY && copy.size >= sizeof(frame.return_address))
		memcpy(&frame.return_address, copy.bytes, sizeof(frame.return_address));
	return aggregate_exit(hits->parts.aggregate, hit, &frame,
			      exit == EXIT_CUT ? NULL : &result);
}

static enum site_exit exit_at(const struct site *site, const struct record *record)
{
	if (record->kind == RECORD_LEFTOVER ||
	    !site_condition_holds(site->condition, record->conditions))
		return EXIT_NONE;
	return site->exit;
}

/* One instruction can end a callee's call, and be its own function's entry or exit, or both. */
static void on_probe(struct hits *hits, const struct record *record, const struct site *site,
		     const struct thread_state *state)
{
	const struct hits_parts *parts = &hits->parts;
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

	bursting_note_thread(parts->bursting, record, hit.cost_before + hit.cost_after);
	if (site->after.callee)
		closed = caller_exits_end_call(&hits->caller_exits, &site->after, record, &hit);
	if (record->kind == RECORD_ENTRY)
		traced = tracing_at_site(parts->tracer, site->number);
	if (traced) {
		struct probe_hit entry_hit = hit;

		if (exit != EXIT_NONE)
			entry_hit.cost_after = hit.cost_before = 0;
		on_entry(hits, record, traced, &entry_hit);
	}
	if (exit != EXIT_NONE)
		closed = on_exit_site(hits, record, exit, &hit);
	else if (!traced)
		aggregate_stray_hit(parts->aggregate, &hit);
	if (closed != NO_FUNCTION)
		governor_end_call(parts->governor, closed, aggregate_last_length(parts->aggregate));
	/* A closed entry is on its way out. It must not pass for the cost of the exits that are
	 * lent. */
	is_leftover |= !traced && site->exit == EXIT_NONE && !site->after.callee;
	if (is_leftover)
		governor_charge_passing(parts->governor, record->tid, cost);
	else
		governor_charge(parts->governor,
				(struct charge){ state->time, record->tid,
						 closed == NO_FUNCTION ? site->home : closed,
						 cost });
}

static void on_burst_entry(struct hits *hits, const struct record *record,
			   const struct burst_order *order, const struct probe_hit *hit)
{
	const struct hits_parts *parts = &hits->parts;
	struct unwinder *unwinder = hits->current->layout->unwinder;
	const struct stack_copy copy = stack_of_record(record, &hits->patches);
	uint32_t function = order->plan.function;
	struct stack stack =
		order->is_at_call
			? unwinder_call(unwinder, &copy, function, order->plan.return_address)
			: unwinder_entry(unwinder, &copy, function, ARCH_CALL_PUSH_SIZE);
	struct watched_call call = { 0 };
	struct call_entry entry = { 0 };
	struct call_arguments arguments;

	tail_calls_restore(parts->tail_calls, unwinder_regions(unwinder), &stack);
	for (size_t i = 1; i < stack.count; i++)
		call.is_nested |= stack.frames[i].function == function;
	if (stack.count) {
		call.frame = stack.frames[0].address;
		call.return_address = stack.frames[0].return_address;
		call.is_recursive = stack.count > 1 && stack.frames[1].function == function;
	}
	runtime_set_call(parts->runtimes, edit_stack, record, &stack);
	script_calls_trim(parts->watching, record, (struct sample_weight){ 0 }, &stack);
	call.node = aggregate_locate(parts->aggregate, hit, &stack);
	if (stack.count)
		tail_calls_note_entry(parts->tail_calls, unwinder_regions(unwinder),
				      &stack.frames[0], parts->aggregate, call.node);
	else
		call.node = ROOT_NODE;
	add_arguments(hits, record, hit->at.time, tracing_find(parts->tracer, function), &entry,
		      &arguments);
	/* Values whose calls are only sampled compete for rows by their number. */
	if (entry.split_weight_ns)
		*entry.split_weight_ns += MICROSECOND;
	call.split = entry.split;
	call.arguments = entry.arguments;
	bursting_take_hit(parts->bursting, record, hit->at.time, &call);
}

static void on_burst_hit(struct hits *hits, const struct record *record,
			 const struct thread_state *state)
{
	const struct hits_parts *parts = &hits->parts;
	const struct burst_order *order = bursting_find(parts->bursting, record);
	const struct probe_hit hit = bursting_price(parts->bursting, record, state);
	const struct stack_copy copy = stack_of_record(record, &hits->patches);

	bursting_note_thread(parts->bursting, record, 0);
	governor_charge_passing(parts->governor, record->tid,
				(uint64_t)(hit.cost_before + hit.cost_after) *
					BREAKPOINT_COST_IN_PRACTICE / 100);
	if (order && record->kind == RECORD_ENTRY) {
		on_burst_entry(hits, record, order, &hit);
		return;
	}
	aggregate_stray_hit(parts->aggregate, &hit);
	/* At a return address, sp is back at the call's frame address. */
	if (order)
		bursting_take_hit(
			parts->bursting, record, state->time,
			&(struct watched_call){ .frame = unwinder_number(&copy, record->sp) });
}

static void on_script_hit(struct hits *hits, const struct record *record,
			  const struct thread_state *state)
{
	const struct hits_parts *parts = &hits->parts;
	struct unwinder *unwinder = hits->current->layout->unwinder;
	struct stack stack = { 0 };

	if (script_calls_want_stack(parts->watching, record, state->time)) {
		const struct stack_copy copy = stack_of_record(record, &hits->patches);

		stack = unwinder_sample(unwinder, &copy);
		tail_calls_restore(parts->tail_calls, unwinder_regions(unwinder), &stack);
		runtime_set_call(parts->runtimes, edit_stack, record, &stack);
	}
	script_calls_take_hit(parts->watching, record, state, &stack);
}

void hits_take(struct hits *hits, struct profiled *process, const struct record *record,
	       const struct thread_state *state)
{
	const struct site *site = site_index_find(&hits->sites, record->probe.site);

	hits->current = process;
	if (record->marks & RECORD_IS_SCRIPT_HIT)
		on_script_hit(hits, record, state);
	else if (record->burst_tag)
		on_burst_hit(hits, record, state);
	else if (site)
		on_probe(hits, record, site, state);
}

/*
 * A thread in a breakpoint's handler, short of its function's entry probe or past its exit probe,
 * is outside that function's measured calls. Its stack would give the function time that is not its
 * own.
 */
bool hits_is_in_probe(const struct hits *hits, const struct profiled *process,
		      const struct record *record, uint64_t time)
{
	struct location at = locate(process, record->ip);

	if (!at.module)
		return record->marks & RECORD_IS_STEPPING;
	if (process->probing == PROBING_NONE)
		return false;

	const struct function *function = module_function_at(at.module, at.address);
	const struct traced *traced =
		function ? tracing_of_function(hits->parts.tracer,
					       at.module->first_id +
						       module_function_index(at.module, function))
			 : NULL;
	const struct site *entry = traced ? site_index_find(&hits->sites, traced->site) : NULL;
	/* The times of a breakpoint are only known roughly, but little else enters the kernel
	 * there. */
	bool is_in_kernel = record->marks & RECORD_IS_IN_KERNEL;
	uint64_t trap_time = is_in_kernel ? AT_ANY_TIME : time;

	return (entry && at.address <= entry->location.address) ||
	       site_index_trapped_at(&hits->sites, at, trap_time) ||
	       site_index_is_branching(&hits->sites, at, is_in_kernel, trap_time) ||
	       site_index_is_returning(&hits->sites, at, time);
}

bool hits_is_returning(const struct hits *hits, const struct profiled *process,
		       const struct record *record, uint64_t time)
{
	return site_index_is_returning(&hits->sites, locate(process, record->ip), time);
}

void hits_charge_inherited(struct hits *hits, const struct profiled *process,
			   const struct record *record, uint64_t time)
{
	struct location at =
		locate(process, record->probe.result ? record->probe.result : record->ip);
	const struct site *site = at.module ? site_index_trapped_at(&hits->sites, at, time) : NULL;

	if (site)
		governor_charge(
			hits->parts.governor,
			(struct charge){ time, 0, site->home,
					 (uint64_t)record->weight * PROBE_TIME_PER_SIGHTING });
}
