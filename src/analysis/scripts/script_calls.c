#include "analysis/scripts/script_calls.h"

#include "analysis/scripts/watched.h"
#include "model/turn_evidence.h"

#define COST_IN_PRACTICE 115		 /* percent; the code after a hit runs with cold caches */
#define OWN_ENTRY_COST (8 * MICROSECOND) /* proftop's, for the stack */
#define MOST_SPENT (200 * MICROSECOND)	 /* any longer, and the machine itself was held up */
#define HITS_PER_SWITCH_COST 4		 /* a hit costs as much as this many switches do */
#define MOST_OPEN_CALLS 100000		 /* in a process */
#define CALLS_PER_LATE 100		 /* with more late ends, samples give a function's time */
#define MADE_AT_ONCE MILLISECOND
#define POLLS_AT_ONCE 4
#define POLL_GAP (7 * MILLISECOND)
#define LONGEST_POLL_GAP (250 * MILLISECOND)

static struct script_process *process_of(const struct watching *watching, uint32_t pid)
{
	return map_get_pointer(&watching->processes, pid);
}

/* Stands for the caller of a call that no script has made. No frame has an odd address. */
static uint64_t thread_as_caller(uint32_t tid)
{
	return 2ULL * tid + 1;
}

static void remove_call(struct watching *watching, struct script_process *process,
			struct script_call *call, struct turn_call ended)
{
	turns_end_call(watching->turns, call->function->traced.function, ended);
	for (size_t i = 0; i < SCRIPT_WATCHES && call->anchored[i]; i++) {
		const struct script_function *inner =
			script_functions_on(watching, call->anchored[i]);

		if (inner)
			turns_end_anchor(watching->turns, inner->traced.function,
					 call->function->watch.tag);
	}
	map_remove(&process->by_frame, call->frame);
	if (call->task) {
		(*vec_last(&watching->suspendable))->index = call->index;
		watching->suspendable.items[call->index] =
			watching->suspendable.items[--watching->suspendable.count];
	} else {
		map_remove(&process->by_caller, call->caller);
	}
	free(call);
}

void script_calls_forget(struct watching *watching, struct script_process *process,
			 const struct script_function *function)
{
	VEC(struct script_call *) calls = { 0 };

	map_each(entry, &process->by_frame)
		if (!function || ((struct script_call *)entry->pointer)->function == function)
			vec_push(&calls, entry->pointer);
	vec_each(call, &calls)
		remove_call(watching, process, *call, (struct turn_call){ 0 });
	vec_free(&calls);
}

/* It has ended at some time since it was last seen. NULL is fine. */
static void drop(struct watching *watching, struct script_process *process,
		 struct script_call *call, uint64_t time)
{
	if (!call)
		return;
	call->function->late_calls++;
	aggregate_drop_call(watching->parts.aggregate, process->pid, call->frame, time);
	remove_call(watching, process, call, (struct turn_call){ 0 });
}

static bool is_scripts(const struct frame *frame)
{
	return id_is_scripts(frame->function) && frame->address;
}

/* The open call that one of a stack's frames is in, or NULL. */
static struct script_call *call_at(const struct script_process *process, const struct stack *stack,
				   size_t index)
{
	const struct frame *frame = &stack->frames[index], *end = stack->frames + stack->count;
	const struct frame *caller = frame + 1;

	if (!is_scripts(frame))
		return NULL;

	struct script_call *call = map_get_pointer(&process->by_frame, frame->address);

	while (!call && caller < end && !is_scripts(caller))
		caller++;
	if (!call && caller < end)
		call = map_get_pointer(&process->by_frame, caller->address + 1);
	return call && call->function->traced.function == frame->function ? call : NULL;
}

static void push_call(struct watching *watching, const struct script_call *call)
{
	vec_push(&watching->room,
		 { .address = call->frame, .function = call->function->traced.function });
}

/*
 * A call is open for a little longer than its frame is on the stack: while its arguments are set
 * up, and its locals are freed. Its caller is then still at the instruction that made it. Such
 * calls are put back, and a call whose caller has gone on is over.
 */
static void restore_calls(struct watching *watching, struct script_process *process,
			  const struct record *record, uint64_t time, struct stack *stack)
{
	const struct frame *inner = NULL;

	watching->room.count = 0;
	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count;
	     frame++) {
		struct script_call *call =
			is_scripts(frame) ? map_get_pointer(&process->by_caller, frame->address)
					  : NULL;

		if (call && !(inner && inner->function == call->function->traced.function)) {
			if (frame->position - call->position <= SAME_INSTRUCTION &&
			    !(inner && inner->address == call->frame))
				push_call(watching, call);
			else
				drop(watching, process, call, time);
		}
		inner = is_scripts(frame) ? frame : inner;
		vec_push(&watching->room, *frame);
	}

	const struct script_call *first =
		inner || stack->end == STACK_AT_OPEN_CALL
			? NULL
			: map_get_pointer(&process->by_caller, thread_as_caller(record->tid));

	if (first && !first->is_loose) {
		watching->room.count = record->kind == RECORD_ENTRY;
		push_call(watching, first);
	}
	stack->frames = watching->room.items;
	stack->count = watching->room.count;
}

static void weigh_calls(struct watching *watching, const struct script_process *process,
			struct sample_weight weight, const struct stack *stack)
{
	uint32_t callee = NO_FUNCTION;

	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count;
	     frame++) {
		struct script_call *call = call_at(process, stack, (size_t)(frame - stack->frames));

		if (call) {
			call->function->sampled_ns += weight.ns;
			call->function->slowed_ns += weight.slowed_ns;
		}
		if (call && call->is_loose)
			aggregate_sample_loose(watching->parts.aggregate, process->pid, call->frame,
					       (struct callee){ callee, 0, weight.ns },
					       weight.is_wait);
		if (!describer_is_interpreter(watching->parts.describer, frame->function))
			callee = frame->function;
	}
}

static void cut_at_open_call(const struct watching *watching, const struct script_process *process,
			     size_t first, struct stack *stack)
{
	for (size_t i = first; i < stack->count; i++) {
		if (!call_at(process, stack, i) ||
		    !aggregate_is_open(watching->parts.aggregate, process->pid, &stack->frames[i]))
			continue;
		stack->count = i + 1;
		stack->end = STACK_AT_OPEN_CALL;
		return;
	}
}

void script_calls_trim(struct watching *watching, const struct record *record,
		       struct sample_weight weight, struct stack *stack)
{
	struct script_process *process = process_of(watching, record->pid);

	if (process && weight.ns)
		call_routes_learn(&watching->routes, watching->parts.describer, stack);
	if (!process || !process->by_frame.count || !stack->count)
		return;
	restore_calls(watching, process, record,
		      saturating_sub(record->time, *watching->parts.origin), stack);
	if (weight.ns)
		weigh_calls(watching, process, weight, stack);
	cut_at_open_call(watching, process, 0, stack);
}

bool script_calls_want_stack(const struct watching *watching, const struct record *record,
			     uint64_t time)
{
	const struct script_function *function = script_functions_on(watching, record->burst_tag);

	return record->kind == RECORD_ENTRY && function && time >= function->watch.from;
}

/* What the open calls above a new one mean for it. */
struct above {
	struct turn_entry entry;
	const struct script_call *awaiter; /* the outermost that can be suspended, or NULL */
	bool has_lasting_awaiter;
};

static bool can_anchor(const struct script_function *function)
{
	return function->watch.is_lasting && !script_function_why_untimed(function);
}

/* A caller whose call began before its watch, as main's did, tells nothing of its calls. */
static struct above look_above(const struct script_process *process,
			       const struct script_function *function, uint64_t time,
			       const struct stack *stack)
{
	struct above above = { .entry.time = time };

	for (size_t i = 1; i < stack->count; i++) {
		const struct script_call *call = call_at(process, stack, i);

		above.entry.is_nested |= call && call->function == function;
		if (call && !above.entry.anchor && call->function != function &&
		    can_anchor(call->function))
			above.entry.anchor = call->function->traced.function;
		for (size_t at = 0; call && at < SCRIPT_WATCHES; at++)
			above.entry.is_in_anchor_call |= call->anchored[at] == function->watch.tag;
		if (!call || !call->task)
			continue;
		above.awaiter = call;
		above.has_lasting_awaiter |= call->function->watch.is_lasting && call->awaits;
	}
	return above;
}

/*
 * Makes the new call's frame the stack's first. The interpreter's frames that are making it give
 * way to those that will run it. Returns false if the watch is on other code by now.
 */
static bool put_first(struct watching *watching, struct script_process *process,
		      const struct record *record, struct script_call *call, struct stack *stack)
{
	uint64_t time = saturating_sub(record->time, *watching->parts.origin);
	size_t first = 0;

	while (first < stack->count && !is_scripts(&stack->frames[first]))
		first++;

	bool has_scripts = first < stack->count;
	bool is_on_stack = call->function->watch.kind == WATCH_BODY;
	struct script_call *sibling;

	if (is_on_stack && (!has_scripts || stack->frames[first].address != call->frame ||
			    stack->frames[first].function != call->function->traced.function))
		return false;
	drop(watching, process, map_get_pointer(&process->by_frame, call->frame), time);
	if (!call->task) {
		call->caller =
			has_scripts ? stack->frames[first].address : thread_as_caller(record->tid);
		call->position = has_scripts ? stack->frames[first].position : 0;
	}
	/* Each of a thread's greenlets has a first call. */
	if (has_scripts || stack->end != STACK_AT_FIBER)
		drop(watching, process, map_get_pointer(&process->by_caller, call->caller), time);
	else if ((sibling = map_get_pointer(&process->by_caller, call->caller)))
		sibling->caller = 0;
	map_remove(&process->by_caller, call->caller);
	if (has_scripts)
		restore_calls(watching, process, record, time, stack);
	for (first = 0; has_scripts && !is_scripts(&stack->frames[first]) &&
			(is_on_stack || describer_is_interpreter(watching->parts.describer,
								 stack->frames[first].function));)
		first++;
	watching->entered.count = 0;
	if (!is_on_stack)
		vec_push(&watching->entered,
			 { .address = call->frame, .function = call->function->traced.function });
	if (!is_on_stack && has_scripts)
		call_routes_append(&watching->routes, call->function->traced.function,
				   stack->frames[first].function, &watching->entered);
	for (; first < stack->count; first++)
		vec_push(&watching->entered, stack->frames[first]);
	stack->frames = watching->entered.items;
	stack->count = watching->entered.count;
	return true;
}

/* Where hits take longer than calls, what is left of those is too rough to be a row's time. */
static bool is_loose(const struct watching *watching, const struct script_function *function)
{
	double mean_ns = turns_mean_ns(watching->turns, function->traced.function);

	return function->watch.kind != WATCH_FRAME ||
	       function->late_calls * CALLS_PER_LATE > function->calls ||
	       (!(function->traced.named && function->watch.is_lasting) &&
		mean_ns < SHORTEST_SCRIPT_CALL);
}

static void keep_call(struct watching *watching, struct script_process *process,
		      const struct script_call *new_call, uint64_t time)
{
	struct script_call *call = memory_copy(new_call, sizeof(*call));
	size_t anchored = 0;

	vec_each(inner, &watching->on)
		if (turns_admit_anchor(watching->turns, (*inner)->traced.function,
				       call->function->traced.function, time))
			call->anchored[anchored++] = (*inner)->watch.tag;
	map_put_pointer(&process->by_frame, call->frame, call);
	call->index = watching->suspendable.count;
	if (call->task)
		vec_push(&watching->suspendable, call);
	else
		map_put_pointer(&process->by_caller, call->caller, call);
}

/* Native code can make several at one instruction, as in `await gather(*map(f, items))`. */
static bool is_made_again(const struct script_process *process, const struct script_call *call)
{
	const struct script_call *earlier = map_get_pointer(&process->by_frame, call->frame);

	return call->function->watch.kind == WATCH_AWAIT && earlier &&
	       earlier->function == call->function && call->began < earlier->began + MADE_AT_ONCE;
}

/* Returns whether the hit has been passed on. */
static bool enter(struct watching *watching, struct script_function *function,
		  const struct record *record, const struct probe_hit *hit, struct stack *stack)
{
	struct script_process *process = process_of(watching, record->pid);
	uint32_t id = function->traced.function;
	struct script_call call = { function,
				    record->pid,
				    record->script.frame,
				    .place = record->script.place,
				    .began = hit->at.time,
				    .task = function->watch.kind != WATCH_FRAME
						    ? record->script.frame
						    : 0,
				    .awaits = function->watch.awaits };

	if (process && is_made_again(process, &call))
		function->is_unfit = true;
	if (!process || (function->is_unfit && function->watch.kind == WATCH_AWAIT) ||
	    process->by_frame.count >= MOST_OPEN_CALLS ||
	    !put_first(watching, process, record, &call, stack)) {
		script_functions_doubt(watching, function);
		return false;
	}

	const struct above above = look_above(process, function, hit->at.time, stack);
	const char *why_untimed = script_function_why_untimed(function);

	if (!turns_admit(watching->turns, id, above.entry))
		return false;
	function->calls++;
	call.is_loose = is_loose(watching, function);
	call.task = call.task && above.awaiter ? above.awaiter->task : call.task;
	call.weight = above.has_lasting_awaiter ? 0 : turns_weight(watching->turns, id);
	cut_at_open_call(watching, process, 1, stack);
	aggregate_enter(watching->parts.aggregate, hit,
			&(struct call_entry){ stack, &function->traced.role,
					      .is_only_counted = why_untimed,
					      .has_unknown_exits = why_untimed,
					      .is_loose = call.is_loose, .task = call.task });
	if (!why_untimed) {
		keep_call(watching, process, &call, hit->at.time);
		return true;
	}
	turns_end_call(watching->turns, id, (struct turn_call){ 0 });
	if (function->watch.is_lasting)
		script_functions_tell(watching, function, CHANGE_TRACED, why_untimed);
	return true;
}

/* Returns whether the hit has been passed on. */
static bool leave(struct watching *watching, const struct script_function *function,
		  const struct record *record, const struct probe_hit *hit)
{
	struct aggregate *aggregate = watching->parts.aggregate;
	struct script_process *process = process_of(watching, record->pid);
	struct script_call *call =
		process ? map_get_pointer(&process->by_frame, record->script.frame) : NULL;

	if (!call || call->function != function)
		return false;

	uint32_t advance = record->script.place - call->place;

	if (function->watch.kind == WATCH_AWAIT && !advance)
		return false;
	if (advance > (function->watch.kind == WATCH_AWAIT ? AWAIT_LENGTH : 0)) {
		aggregate_stray_hit(aggregate, hit);
		drop(watching, process, call, hit->at.time);
		return true;
	}

	bool is_timed = aggregate_exit_script(aggregate, hit, call->frame,
					      record->script.event == SCRIPT_RAISES);

	remove_call(watching, process, call,
		    (struct turn_call){ aggregate_last_latency(aggregate), is_timed, !call->task });
	return true;
}

void script_calls_take_hit(struct watching *watching, const struct record *record,
			   const struct thread_state *state, struct stack *stack)
{
	struct script_function *function = script_functions_on(watching, record->burst_tag);
	enum script_event event = record->script.event;
	uint32_t half = watching->parts.costs->data_hit / 2;
	uint32_t spent = (uint32_t)MIN(record->spent, MOST_SPENT);
	/* An entry is stamped at the end of its handling, and any other hit at the start. */
	const struct probe_hit hit = { *state, half + (event == SCRIPT_BEGINS ? spent : 0),
				       half + (event == SCRIPT_BEGINS ? 0 : spent) };
	uint64_t cost = (uint64_t)(hit.cost_before + hit.cost_after) * COST_IN_PRACTICE / 100;
	bool is_passed_on = false;

	governor_charge_passing(watching->parts.governor, record->tid, cost);
	bursting_note_thread(watching->parts.bursting, record, hit.cost_before + hit.cost_after);
	if (function)
		turns_charge(watching->turns, function->traced.function,
			     (struct turn_cost){ state->time, cost,
						 event == SCRIPT_BEGINS ? OWN_ENTRY_COST : 0 });
	if (!function || state->time < function->watch.from)
		event = SCRIPT_NOTHING;
	if (event == SCRIPT_BEGINS)
		is_passed_on = enter(watching, function, record, &hit, stack);
	else if (event == SCRIPT_RETURNS || event == SCRIPT_RAISES)
		is_passed_on = leave(watching, function, record, &hit);
	else if (event == SCRIPT_FREED)
		function->watch.must_renew = true;
	else if (event != SCRIPT_NOTHING)
		script_functions_doubt(watching, function);
	if (event == SCRIPT_UNFIT)
		function->is_unfit = function->watch.must_renew = true;
	if (!is_passed_on)
		aggregate_stray_hit(watching->parts.aggregate, &hit);
}

static void charge_all(struct watching *watching, uint32_t tid, uint64_t time, uint64_t ns)
{
	governor_charge_passing(watching->parts.governor, tid, ns);
	turns_charge(watching->turns, NO_FUNCTION, (struct turn_cost){ time, ns, 0 });
}

uint64_t script_calls_find_slowing(struct watching *watching, const struct record *record,
				   uint64_t time)
{
	uint64_t ns = (uint64_t)record->weight * watching->parts.costs->copy_loss_percent / 100;

	if (!(record->marks & RECORD_IS_COPYING) || !process_of(watching, record->pid))
		return 0;
	charge_all(watching, record->tid, time, ns);
	return ns;
}

void script_calls_note_thread(struct watching *watching, const struct record *record, uint64_t time)
{
	if (!watching->last_tag || !process_of(watching, record->pid))
		return;

	uint64_t before = map_get(&watching->switches, record->tid);
	uint32_t switches = record->sleeps + record->preemptions;
	int32_t rise = (int32_t)(switches - (uint32_t)(before - 1));

	if (before && rise <= 0)
		return;
	map_put(&watching->switches, record->tid, switches + 1ULL);
	if (before && watching->on.count)
		charge_all(watching, record->tid, time,
			   (uint64_t)rise * watching->parts.costs->data_hit / HITS_PER_SWITCH_COST);
}

/* Calls that take turns are each a sample of their own function's, which has its time already. */
static bool awaits_other_sample(const struct watching *watching, const struct script_call *call,
				const struct stack *inside)
{
	for (size_t i = 0; i < inside->count && !call->function->watch.is_lasting; i++) {
		const struct script_function *other =
			map_get_pointer(&watching->functions, inside->frames[i].function);

		if (other && other->has_awaited &&
		    turns_weight(watching->turns, other->traced.function) > 0)
			return true;
	}
	return false;
}

/* One that is over may have returned since the scan, and the next scan's record follows that. */
static void poll(struct watching *watching, struct script_call *call, uint64_t time, double ns)
{
	struct script_process *process = process_of(watching, call->pid);
	frame_list *frames = &watching->room;

	frames->count = 0;

	bool is_awaited = call->function->watch.kind == WATCH_AWAIT;
	enum suspension found = process->runtime.runtime->find_await(
		process->runtime.state, call->pid, call->frame - is_awaited, frames);

	/* The outermost frame is then the one that awaits it. */
	if (is_awaited && frames->count)
		frames->count--;
	if (frames->count && vec_last(frames)->function != call->function->traced.function)
		found = CALL_IS_OVER;
	if (found == CALL_IS_OVER && call->seems_over)
		return drop(watching, process, call, time);
	call->seems_over = found == CALL_IS_OVER;
	if (found != CALL_AWAITS)
		return;

	const struct stack inside = { .frames = frames->items, .count = frames->count - 1 };
	uint32_t callee = inside.frames[inside.count - 1].function;

	call->function->has_awaited = true;
	aggregate_sample_loose(watching->parts.aggregate, call->pid, call->frame,
			       (struct callee){ callee, 0, (uint64_t)ns }, true);
	if (call->weight > 0 && !awaits_other_sample(watching, call, &inside))
		aggregate_suspend_loose(watching->parts.aggregate, call->pid, call->frame, &inside,
					(uint64_t)(ns * call->weight));
}

void script_calls_poll(struct watching *watching, uint64_t time)
{
	size_t open = watching->suspendable.count, count = MIN(open, POLLS_AT_ONCE);
	uint64_t gap = MIN(saturating_sub(time, watching->polled_at), LONGEST_POLL_GAP);

	if (gap < POLL_GAP)
		return;
	watching->polled_at = time;
	for (size_t i = 0; i < count && i < watching->suspendable.count; i++)
		poll(watching,
		     watching->suspendable
			     .items[watching->next_polled++ % watching->suspendable.count],
		     time, (double)gap * (double)open / (double)count);
}
