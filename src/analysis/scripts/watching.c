#include "analysis/scripts/watched.h"

#include "analysis/own_code.h"
#include "base/text.h"

/* A search waits until samples have shown no new code for a moment, but not for ever. */
#define SEARCH_DELAY (30 * MILLISECOND)
#define LONGEST_SEARCH_DELAY SECOND
/* A thread is known to the kernel's lists this long at most after it has inherited its watches. */
#define STARTING_TIME_OF_THREAD (200 * MICROSECOND)
#define RENEWAL_GAP (50 * MILLISECOND)
#define RETRY_DELAY (2 * SECOND)
#define MOST_ROUNDS 5 /* of orders in one act */

#define TOO_MANY_COPIES "its code is loaded more times than there are debug registers"
#define SHARED_CODE "it shares its bytecode with a function that is being watched"

static const char *const failures[] = {
	[WATCH_LACKS_REGISTERS] =
		"another tool has the debug registers, or has had: gdb keeps them",
	[WATCH_HAS_TOO_MANY_THREADS] = "over 1,024 threads would each need a debug register",
	[WATCH_FAILED] = "the kernel refused its debug registers",
};

static const char *const turn_reasons[] = {
	[TURNS_FOR_REGISTERS] = "it takes turns with other functions in the four debug registers",
	[TURNS_FOR_HITS] = "it is called too often for the budget, so it is watched in turns",
	[TURNS_FOR_WATCHING] =
		"any watch slows this program's copies or switches, so it takes turns",
	[TURNS_FOR_LENGTH] = "its calls are so short beside their cost that it is watched in turns",
};

struct watching *watching_create(const struct watching_parts *parts)
{
	struct watching *watching = NEW(struct watching);

	watching->parts = *parts;
	watching->turns = governor_turns(parts->governor);
	watching->next_search = UINT64_MAX;
	return watching;
}

static void free_process(struct watching *watching, struct script_process *process)
{
	script_calls_forget(watching, process, NULL);
	code_index_free(&process->index);
	map_free(&process->by_frame);
	map_free(&process->by_caller);
	free(process);
}

static void free_function(struct script_function *function)
{
	traced_free(&function->traced);
	map_free(&function->watch.places);
	free(function);
}

void watching_destroy(struct watching *watching)
{
	map_each(entry, &watching->processes)
		free_process(watching, entry->pointer);
	map_free(&watching->processes);
	map_each(entry, &watching->functions)
		free_function(entry->pointer);
	map_free(&watching->functions);
	map_free_values(&watching->known);
	map_free(&watching->switches);
	call_routes_free(&watching->routes);
	vec_free(&watching->on);
	vec_free(&watching->suspendable);
	vec_free(&watching->room);
	vec_free(&watching->entered);
	free(watching);
}

static void want_search(struct watching *watching, struct script_process *process, uint64_t delay)
{
	uint64_t now = *watching->parts.now;

	if (!process->wants_search)
		process->search_wanted_at = now;
	process->wants_search = true;
	process->search_at = MIN(now + delay, process->search_wanted_at + LONGEST_SEARCH_DELAY);
	watching->next_search = MIN(watching->next_search, process->search_at);
}

/* A Python that is started anew has no watches, and can load and call anything before a search. */
static void note_if_unsearched(struct watching *watching, const struct script_process *process)
{
	if (!process->index.searched)
		vec_each(function, &watching->on)
			script_functions_mark_lossy(watching, *function);
}

void watching_set_runtime(struct watching *watching, uint32_t pid, struct runtime_state runtime)
{
	struct script_process *process = map_get_pointer(&watching->processes, pid);

	if (process) {
		note_if_unsearched(watching, process);
		free_process(watching, process);
	}
	process = runtime.runtime ? NEW(struct script_process) : NULL;
	map_put_pointer(&watching->processes, pid, process);
	if (!process)
		return;
	process->pid = pid;
	process->runtime = runtime;
	want_search(watching, process, 0);
}

static uint64_t key_of(const struct watching *watching, const struct script_function *function)
{
	const struct known_function *known =
		map_get_pointer(&watching->known, function->traced.function);

	return known->key;
}

/* Those that have a watch lack this copy, and those that had no code now have some. */
static void note_new_copy(struct watching *watching, struct script_function *function)
{
	if (function->watch.tag)
		script_functions_doubt(watching, function);
	else if (function->lacks_code)
		turns_put_off(watching->turns, function->traced.function, 0, *watching->parts.now);
	function->lacks_code = false;
}

void watching_note_code(struct watching *watching, const struct function_info *info,
			struct script_code code, bool is_function)
{
	struct script_process *process = map_get_pointer(&watching->processes, code.pid);
	struct script_function *function = map_get_pointer(&watching->functions, info->id);
	uint64_t key = describer_key(info);

	if (!process)
		return;
	if (code_index_add(&process->index, key, code.address)) {
		want_search(watching, process, SEARCH_DELAY);
		if (function)
			note_new_copy(watching, function);
	}
	if (!is_function || !info->id || map_get(&watching->known, info->id))
		return;

	const struct known_function known = {
		key, info->is_own || own_code_is_named(&watching->parts.selection->own, info),
		text_ends_with(info->name, ">")
	};

	map_put_pointer(&watching->known, info->id, memory_copy(&known, sizeof(known)));
	script_functions_match(watching, info);
}

void watching_note_milestone(struct watching *watching, const struct record *record)
{
	struct script_process *process = map_get_pointer(&watching->processes, record->pid);
	const struct script_process *parent =
		record->kind == RECORD_PROCESS_START
			? map_get_pointer(&watching->processes, record->parent)
			: NULL;

	if (record->kind == RECORD_THREAD_EXIT)
		map_remove(&watching->switches, record->tid);
	if (!process || (!parent && record->kind != RECORD_THREAD_START))
		return;
	if (parent) {
		code_index_inherit(&process->index, &parent->index);
		process->wants_search = false;
		if (parent->wants_search || parent->is_searching)
			want_search(watching, process, SEARCH_DELAY);
	}
	/* It began while a watch was being set up, and may have been passed over. */
	vec_each(function, &watching->on)
		if ((*function)->watch.is_lasting &&
		    (parent || record->time >= (*function)->watch.began) &&
		    record->time <= (*function)->watch.armed_at + STARTING_TIME_OF_THREAD)
			script_functions_doubt(watching, *function);
}

static void replace_index(struct watching *watching, struct script_process *process,
			  const struct found_codes *found)
{
	struct code_index earlier = { 0 };
	address_list addresses = { 0 };

	code_index_inherit(&earlier, &process->index);
	code_index_replace(&process->index, found);
	map_each(entry, &watching->functions) {
		addresses.count = 0;
		code_index_find(&earlier, key_of(watching, entry->pointer), &addresses);

		size_t known = addresses.count;

		code_index_find(&process->index, key_of(watching, entry->pointer), &addresses);
		if (addresses.count > known)
			note_new_copy(watching, entry->pointer);
	}
	vec_free(&addresses);
	code_index_free(&earlier);
}

static uint32_t plan_copy(const struct script_process *process, uint64_t address,
			  struct watch_plan *plan)
{
	*plan = (struct watch_plan){ 0 };
	return process->runtime.runtime->plan_watches(
		process->runtime.state, (struct script_code){ process->pid, address }, plan);
}

void watching_add_codes(struct watching *watching, const struct found_codes *found)
{
	struct script_process *process = map_get_pointer(&watching->processes, found->id.pid);
	struct watch_plan plan;

	if (!process)
		return;
	if (found->is_whole) {
		process->is_searching = false;
		watching->next_search = 0;
		note_if_unsearched(watching, process);
		replace_index(watching, process, found);
	}
	for (const struct found_code *code = found->codes; code < found->codes + found->count;
	     code++) {
		/* Naming it applies the rules. */
		uint32_t function =
			code->wish ? plan_copy(process, code->address, &plan) : NO_FUNCTION;

		if (!map_get(&watching->known, function))
			continue;
		if (code->wish == CODE_IS_PICKED)
			watching_serve(watching, (struct request){ ASK_TRACE, function });
		if (code->wish == CODE_IS_OWN && watching->parts.costs->data_hit)
			governor_wish(watching->parts.governor, function, WISH_OWN);
	}
}

void watching_note_gap(struct watching *watching)
{
	vec_each(function, &watching->on)
		script_functions_doubt(watching, *function);
}

static uint32_t taken_slots(const struct watching *watching)
{
	uint32_t slots = 0;

	vec_each(function, &watching->on)
		slots |= (*function)->watch.slots;
	return slots;
}

static void share_with_bursts(const struct watching *watching)
{
	bursting_leave_registers(watching->parts.bursting, &watching->processes,
				 (unsigned)__builtin_popcount(taken_slots(watching)));
}

/* A turn's calls that are still open are the long ones, so they must not just be left out. */
static void stop(struct watching *watching, struct script_function *function)
{
	const id_list functions = { &function->traced.function, 1, 1 };

	if (!function->watch.tag)
		return;
	effects_give(watching->parts.effects, EFFECT_END_WATCH, .number = function->watch.tag);
	if (function->watch.is_lasting)
		aggregate_abandon(watching->parts.aggregate, &functions, *watching->parts.now,
				  NULL);
	else
		aggregate_cut(watching->parts.aggregate, &functions, *watching->parts.now);
	vec_each(on, &watching->on)
		if (*on == function)
			*on = watching->on.items[--watching->on.count];
	map_free(&function->watch.places);
	function->watch = (struct armed_watch){ 0 };
	map_each(entry, &watching->processes)
		script_calls_forget(watching, entry->pointer, function);
	share_with_bursts(watching);
}

/* All that a function needs, in every process. */
struct needs {
	VEC(struct watch_order) orders;
	size_t registers;	/* the most in any one */
	struct watch_plan plan; /* of its last copy */
};

/* A watch that proves unfit loses a call or two, so a named function has one only in need. */
static bool takes_one_register(const struct watching *watching,
			       const struct script_function *function,
			       const struct watch_plan *plan)
{
	return plan->awaited.address && !function->is_unfit &&
	       (!function->traced.named || plan->why_untimed ||
		plan->count * watching->named > SCRIPT_WATCHES);
}

static void plan_process(const struct watching *watching, const struct script_process *process,
			 const struct script_function *function, struct needs *needs)
{
	struct watch_order order = { .pid = process->pid };
	address_list addresses = { 0 };
	struct watch_plan plan;
	size_t registers = 0;

	code_index_find(&process->index, key_of(watching, function), &addresses);
	vec_each(address, &addresses) {
		if (plan_copy(process, *address, &plan) != function->traced.function)
			continue;
		if (takes_one_register(watching, function, &plan))
			plan = (struct watch_plan){ .kind = WATCH_AWAIT,
						    .awaits = true,
						    .count = 1,
						    .watches = { plan.awaited } };
		if (!needs->plan.refusal && !needs->plan.why_untimed)
			needs->plan = plan;
		for (size_t i = 0; i < plan.count; i++)
			if (registers++ < SCRIPT_WATCHES)
				order.watches[order.count++] = plan.watches[i];
	}
	vec_free(&addresses);
	needs->registers = MAX(needs->registers, registers);
	if (order.count)
		vec_push(&needs->orders, order);
}

static uint64_t place_of(const struct watch_order *order, size_t watch)
{
	return map_mix(order->pid) ^ order->watches[watch].address;
}

/* The kernel tells watches apart by their addresses, and in 3.10 like functions share bytecode. */
static bool shares_address(const struct watching *watching, const struct needs *needs)
{
	vec_each(order, &needs->orders)
		for (size_t i = 0; i < order->count; i++)
			vec_each(other, &watching->on)
				if (map_get(&(*other)->watch.places, place_of(order, i)))
					return true;
	return false;
}

static void arm(struct watching *watching, struct script_function *function, struct needs *needs,
		bool is_lasting)
{
	struct armed_watch *watch = &function->watch;
	uint32_t slots[SCRIPT_WATCHES] = { 0 }, taken = taken_slots(watching);

	*watch = (struct armed_watch){ ++watching->last_tag,
				       .is_lasting = is_lasting,
				       .kind = needs->plan.kind,
				       .awaits = needs->plan.awaits,
				       .why_untimed = needs->plan.why_untimed,
				       .awaited = needs->orders.count,
				       .began = UINT64_MAX };
	for (size_t i = 0; i < needs->registers; i++) {
		slots[i] = (uint32_t)__builtin_ctz(~(taken | watch->slots));
		watch->slots |= 1U << slots[i];
	}
	vec_push(&watching->on, function);
	share_with_bursts(watching);
	vec_each(order, &needs->orders) {
		order->tag = watch->tag;
		memcpy(order->slots, slots, sizeof(slots));
		for (size_t i = 0; i < order->count; i++)
			map_put(&watch->places, place_of(order, i), 1);
		effects_give(watching->parts.effects, EFFECT_START_WATCH, .data = order);
	}
}

static void start(struct watching *watching, struct script_function *function,
		  const struct turn_order *order)
{
	uint64_t now = *watching->parts.now;
	struct needs needs = { 0 };

	map_each(entry, &watching->processes)
		plan_process(watching, entry->pointer, function, &needs);
	function->lacks_code = !needs.orders.count;
	function->has_failed =
		needs.plan.refusal || function->lacks_code || needs.registers > SCRIPT_WATCHES;
	if (needs.plan.refusal) {
		script_functions_tell(watching, function, CHANGE_SKIPPED, needs.plan.refusal);
		turns_put_off(watching->turns, order->function, 0, now);
		governor_apply(watching->parts.governor, order->function, FUNCTION_IS_BARRED);
	} else if (function->lacks_code) {
		/* Code that has gone makes no calls, so a count that was exact stays so. */
		turns_put_off(watching->turns, order->function, 0, now + RETRY_DELAY);
	} else if (needs.registers > SCRIPT_WATCHES) {
		script_functions_tell(watching, function, CHANGE_DROPPED, TOO_MANY_COPIES);
		turns_put_off(watching->turns, order->function, 0, now + RETRY_DELAY);
	} else if (shares_address(watching, &needs)) {
		function->has_failed = true;
		script_functions_tell(watching, function, CHANGE_DROPPED, SHARED_CODE);
		turns_put_off(watching->turns, order->function, 0, now + RETRY_DELAY);
	} else if (needs.registers != order->registers) {
		turns_put_off(watching->turns, order->function, (unsigned)needs.registers, now);
	} else {
		arm(watching, function, &needs, order->is_lasting);
	}
	vec_free(&needs.orders);
}

void watching_begin(struct watching *watching, const struct watch_result *result)
{
	struct script_function *function = script_functions_on(watching, result->tag);

	if (!function)
		return;

	struct armed_watch *watch = &function->watch;
	uint64_t origin = *watching->parts.origin;

	watch->outcome = MAX(watch->outcome, result->outcome);
	watch->threads += result->threads;
	watch->began = MIN(watch->began, result->began);
	watch->armed_at = MAX(watch->armed_at, result->armed_at);
	if (--watch->awaited)
		return;
	if (watch->outcome != WATCH_ARMED) {
		function->has_failed = true;
		script_functions_tell(watching, function, CHANGE_DROPPED, failures[watch->outcome]);
		stop(watching, function);
		turns_put_off(watching->turns, function->traced.function, 0,
			      *watching->parts.now + RETRY_DELAY);
		return;
	}
	/* It is still taken to be traced if its last watch had to be renewed. */
	script_functions_mark_lossy(watching, function);
	watch->from = origin ? saturating_sub(watch->armed_at, origin) : 0;
	turns_begin(watching->turns, function->traced.function, watch->from, watch->threads);
	if (watch->is_lasting)
		script_functions_tell(watching, function, CHANGE_TRACED,
				      script_function_why_untimed(function));
}

static void carry_out(struct watching *watching, const struct turn_order *order,
		      const char *hindrance)
{
	/* It has been retired since samples met it. */
	if (!map_get(&watching->known, order->function)) {
		turns_put_off(watching->turns, order->function, 0, UINT64_MAX);
		return;
	}

	struct script_function *function = script_functions_find(watching, order->function);

	if (order->action == TURN_START) {
		start(watching, function, order);
	} else if (order->action == TURN_STOP) {
		stop(watching, function);
		if (function->was_told && function->told.kind == CHANGE_TRACED)
			script_functions_tell(
				watching, function, CHANGE_DROPPED,
				hindrance ? hindrance
					  : "other functions have more need of its register");
	} else if (!function->has_failed) {
		script_functions_tell(watching, function, CHANGE_PARKED,
				      turn_reasons[order->reason]);
	}
}

static void renew_doubted(struct watching *watching)
{
	uint64_t now = *watching->parts.now;

	for (size_t i = watching->on.count; i-- > 0;) {
		struct script_function *function = watching->on.items[i];

		if (!function->watch.must_renew || now < function->renewable_at)
			continue;
		function->renewable_at = now + RENEWAL_GAP;
		stop(watching, function);
		turns_put_off(watching->turns, function->traced.function, 0, now);
	}
}

void watching_search(struct watching *watching, const struct process_set *processes)
{
	uint64_t now = *watching->parts.now;

	if (now < watching->next_search)
		return;
	watching->next_search = UINT64_MAX;
	if (!watching->parts.costs->data_hit &&
	    !selection_names_functions(watching->parts.selection))
		return;
	map_each(entry, &watching->processes) {
		struct script_process *process = entry->pointer;
		const struct profiled *profiled = process_set_find(processes, process->pid);

		if (!process->wants_search || process->is_searching || !profiled)
			continue;
		if (now < process->search_at) {
			watching->next_search = MIN(watching->next_search, process->search_at);
			continue;
		}
		process->wants_search = false;
		process->is_searching = true;
		effects_give(watching->parts.effects, EFFECT_SEARCH_CODE, .process = profiled->id,
			     .regions = unwinder_regions(profiled->layout->unwinder));
	}
}

void watching_act(struct watching *watching, const struct process_set *processes)
{
	const char *hindrance = tracing_hindrance(watching->parts.tracer);
	turn_order_list orders = { 0 };

	watching_search(watching, processes);
	for (int round = 0; round < MOST_ROUNDS && (round < 2 || orders.count); round++) {
		orders.count = 0;
		turns_act(watching->turns, *watching->parts.now, hindrance, &orders);
		vec_each(order, &orders)
			carry_out(watching, order, hindrance);
		/* Those that are to end for good have now ended, and the user has been told. */
		if (!round)
			renew_doubted(watching);
	}
	vec_free(&orders);
}

void watching_tick(struct watching *watching)
{
	turn_order_list orders = { 0 };

	turns_stop_those_over(watching->turns, *watching->parts.now, &orders);
	vec_each(order, &orders)
		carry_out(watching, order, NULL);
	vec_free(&orders);
}

uint64_t watching_next_due(const struct watching *watching)
{
	uint64_t due = MIN(watching->next_search, turns_next_due(watching->turns));

	vec_each(function, &watching->on)
		if ((*function)->watch.must_renew)
			due = MIN(due, (*function)->renewable_at);
	return due;
}

bool watching_knows(const struct watching *watching, uint32_t function, struct sampled_frame *frame)
{
	const struct known_function *known = map_get_pointer(&watching->known, function);

	frame->is_own_script = known && known->is_own;
	frame->is_hidden = known && known->is_anonymous;
	return known && watching->parts.costs->data_hit;
}

size_t watching_count(const struct watching *watching)
{
	return watching->named;
}

void watching_retire(struct watching *watching, struct map *functions)
{
	id_list retired = { 0 };

	turns_put_functions(watching->turns, functions);
	map_each(entry, &watching->functions) {
		const struct script_function *function = entry->pointer;

		if (function->traced.named || function->traced.excluded)
			map_put(functions, entry->key, 1);
	}
	map_each(entry, &watching->known)
		if (!map_get(functions, entry->key))
			vec_push(&retired, (uint32_t)entry->key);
	vec_each(function, &retired) {
		struct script_function *watched = map_get_pointer(&watching->functions, *function);

		if (watched)
			free_function(watched);
		map_remove(&watching->functions, *function);
		free(map_get_pointer(&watching->known, *function));
		map_remove(&watching->known, *function);
	}
	vec_free(&retired);
}
