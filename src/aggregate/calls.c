#include "aggregate/state.h"

#include <string.h>

#include "base/clock.h"

/* How far below an open call's frame an unfinished unwind still counts as being inside it. */
#define SAME_STACK_DISTANCE (1 << 20)
/* Threads vanish one by one when a process exits. Their calls are still running at the end. */
#define STRANDED_GRACE (200 * MILLISECOND)
#define LONGEST_THROW (10 * MILLISECOND)

enum ending {
	END_RETURNED,
	END_CUT,
	END_UNWOUND,
	END_UNSEEN,
	END_ABANDONED,
};

void calls_advance(struct thread *thread, uint64_t time)
{
	if (time <= thread->clock)
		return;
	thread->current->spent_ns += time - thread->clock;
	thread->clock = time;
}

/* Brings an innermost call's account up to a time. */
static void catch_up(struct call *call, uint64_t time)
{
	if (call->runner) {
		calls_advance(call->runner, time);
	} else if (time > call->away_since && !call->is_stranded) {
		call->away_ns += time - call->away_since;
		call->waited_ns += time - call->away_since;
		call->away_since = time;
	}
}

/* The thread is now in `call`, an innermost call or its base, which may be on another stack. */
static void switch_to(struct thread *thread, struct call *call, uint64_t time)
{
	struct call *old = thread->current;

	calls_advance(thread, time);
	if (call == old)
		return;
	old->runner = NULL;
	old->away_since = thread->clock;
	if (call != &thread->base) {
		catch_up(call, thread->clock);
		if (call->runner)
			call->runner->current = &call->runner->base;
		call->runner = thread;
		call->is_stranded = false;
	}
	thread->current = call;
}

void calls_settle(struct call *call)
{
	uint64_t paid = MIN(call->debt_ns, call->spent_ns), net = call->spent_ns - paid;

	call->pool->time_ns += net;
	call->pool->away_ns += call->away_ns;
	call->pool->counts.subtracted_ns += paid;
	call->unreported_ns += net + call->away_ns;
	call->subtracted_ns += paid;
	call->debt_ns -= paid;
	call->spent_ns = call->away_ns = 0;
}

/* A recursive call's time reaches its node through the outer call, and so counts once. */
static void report_time(struct call *call)
{
	calls_settle(call);
	if (!call->parent || call->parent->pool->node != call->pool->node)
		call->pool->counts.measured_ns += call->unreported_ns;
	if (call->parent)
		call->parent->unreported_ns += call->unreported_ns;
	call->unreported_ns = 0;
}

static void count_ending(struct aggregate *aggregate, struct call *call, enum ending ending,
			 const struct thread_state *end)
{
	struct call_counts *counts = &call->pool->counts;
	uint64_t latency = saturating_sub(end->time, call->start.time + call->subtracted_ns);
	bool finished = ending == END_RETURNED || ending == END_CUT;

	counts->unwound += ending == END_UNWOUND;
	counts->cut += ending == END_CUT || ending == END_UNSEEN;
	if (finished) {
		counts->min_ns = counts->finished++ ? MIN(counts->min_ns, latency) : latency;
		counts->max_ns = MAX(counts->max_ns, latency);
		counts->latency_ns += latency;
		counts->slow += latency >= aggregate->options.slow_ns;
		histogram_add(&call->pool->latencies, latency);
	}
	operators_leave(aggregate, call, latency, finished ? end : NULL);
	if (aggregate->options.sink && !call->has_split)
		vec_push(aggregate->options.sink, { call_identity(call), call->start.tid,
						    call->start.time, end->time, latency });
}

static void release(struct aggregate *aggregate, struct call *call)
{
	struct call *parent = call->parent, *moved = *vec_last(&aggregate->calls);

	if (map_get_pointer(&aggregate->calls_by_slot, call->frame.slot) == call)
		map_put_pointer(&aggregate->calls_by_slot, call->frame.slot,
				parent && parent->frame.slot == call->frame.slot ? parent : NULL);
	if (call->stack_top &&
	    map_get_pointer(&aggregate->outermost_by_stack, call->stack_top) == call)
		map_put_pointer(&aggregate->outermost_by_stack, call->stack_top, call->child);
	moved->index = call->index;
	aggregate->calls.items[call->index] = moved;
	aggregate->calls.count--;
	call->pool->users--;
	vec_push(&aggregate->spare_calls, call);
}

/* Its parent takes over: its child if it has one, or else its thread. */
static void end_call(struct aggregate *aggregate, struct call *call, enum ending ending,
		     const struct thread_state *end)
{
	struct call *parent = call->parent, *child = call->child;

	if (!child)
		catch_up(call, end->time);
	report_time(call);
	count_ending(aggregate, call, ending, end);
	if (parent) {
		parent->waited_ns += call->waited_ns;
		parent->subtracted_ns += call->subtracted_ns;
		parent->child = child;
		parent->runner = call->runner;
		parent->away_since = call->away_since;
		parent->is_stranded = call->is_stranded;
	}
	if (child) {
		child->parent = parent;
		child->stack_top = call->stack_top;
	} else if (call->runner) {
		call->runner->current = parent ? parent : &call->runner->base;
	}
	release(aggregate, call);
}

static struct call *innermost(struct call *call)
{
	while (call->child)
		call = call->child;
	return call;
}

/* The call and those inside it are dead. They ended at the throw, if one was seen. */
static void unwind(struct aggregate *aggregate, struct call *dead, uint64_t proof_time)
{
	uint64_t end = 0;

	if (!dead)
		return;
	for (struct call *call = innermost(dead), *parent;; call = parent) {
		parent = call->parent;
		end = MAX(end, call->thrown_at ? call->thrown_at : proof_time);
		end_call(aggregate, call,
			 call->may_end_unseen && !call->thrown_at ? END_UNSEEN : END_UNWOUND,
			 &(struct thread_state){ .time = end });
		if (call == dead)
			return;
	}
}

/* The first of the calls that share a frame through tail calls. */
static struct call *first_at_frame(struct call *call)
{
	while (call->parent && call->parent->frame.slot == call->frame.slot)
		call = call->parent;
	return call;
}

static struct call *open_at(const struct aggregate *aggregate, const struct frame *frame)
{
	struct call *call = map_get_pointer(&aggregate->calls_by_slot, frame->slot);

	return call && call->frame.return_address == frame->return_address ? call : NULL;
}

bool aggregate_is_open(const struct aggregate *aggregate, const struct frame *frame)
{
	const struct call *call = open_at(aggregate, frame);

	return call &&
	       (call->frame.function == frame->function || (call->role->flags & CALL_TAIL_CALLS));
}

/* A throw marks the calls that will survive it too, so an old mark means nothing. */
static bool may_be_unwinding(const struct call *call, uint64_t time)
{
	return call->thrown_at && time < call->thrown_at + LONGEST_THROW;
}

/* An unwind that stopped short is still inside the thread's open call if it is just below it. */
static bool is_inside_current(const struct thread *thread, const struct stack *stack, uint64_t time)
{
	const struct call *call = thread->current;

	if (call == &thread->base || may_be_unwinding(call, time) ||
	    call->frame.slot < stack->top || call->frame.slot - stack->bottom > SAME_STACK_DISTANCE)
		return false;
	/* Fibers' stacks lie side by side, so nearness proves nothing on those. */
	return call->stack_end == STACK_AT_THREAD ||
	       (call->stack_end == STACK_TRUNCATED && stack->end == STACK_TRUNCATED);
}

/*
 * Finds the innermost open call that the stack passes through, and ends the calls that it proves
 * dead: every frame up to that call has been seen, and theirs were not among them.
 */
static struct call *find_enclosing(struct aggregate *aggregate, struct thread *thread,
				   uint64_t time, const struct stack *stack)
{
	bool unfinished = stack->end == STACK_TRUNCATED || stack->end == STACK_BROKEN;
	struct call *enclosing = NULL;

	if (stack->end == STACK_AT_OPEN_CALL)
		enclosing = open_at(aggregate, &stack->frames[stack->count - 1]);
	if (enclosing)
		unwind(aggregate, enclosing->child, time);
	else if (stack->end != STACK_TRUNCATED)
		unwind(aggregate, map_get_pointer(&aggregate->outermost_by_stack, stack->top),
		       time);
	if (unfinished && is_inside_current(thread, stack, time))
		enclosing = thread->current;
	return enclosing ? enclosing : &thread->base;
}

uint32_t calls_locate(struct aggregate *aggregate, struct thread *thread, uint64_t time,
		      const struct stack *stack)
{
	if (!stack->count) {
		calls_advance(thread, time);
		return thread->current->pool->node;
	}

	struct call *call = find_enclosing(aggregate, thread, time, stack);
	uint32_t node = call->pool->node;
	size_t count = stack->count;

	switch_to(thread, call, time);
	if (stack->end == STACK_TRUNCATED || stack->end == STACK_BROKEN)
		node = paths_child(&aggregate->paths, node, UNKNOWN_CALLERS);
	/* Another function in the call's frame is one that it tail called. */
	else if (stack->end == STACK_AT_OPEN_CALL)
		count -= stack->frames[count - 1].function == call->frame.function;
	return paths_descend(&aggregate->paths, node, stack->frames, count);
}

static void pay(struct thread *thread, const struct probe_hit *hit, struct call *before)
{
	before->debt_ns += hit->cost_before;
	thread->current->debt_ns += hit->cost_after;
	thread->in_probe_until = hit->at.time + hit->cost_after;
}

static struct call *new_call(struct aggregate *aggregate)
{
	if (!aggregate->spare_calls.count)
		return NEW(struct call);

	struct call *call = aggregate->spare_calls.items[--aggregate->spare_calls.count];

	memset(call, 0, offsetof(struct call, visits));
	call->visits.count = call->callees.count = 0;
	return call;
}

static struct call *open_call(struct aggregate *aggregate, struct thread *thread, uint32_t node,
			      const struct probe_hit *hit, const struct call_entry *entry)
{
	struct call *parent = thread->current == &thread->base ? NULL : thread->current;
	struct call *call = new_call(aggregate);
	const struct stack *stack = entry->stack;

	call->frame = stack->frames[0];
	call->role = entry->role;
	call->parent = parent;
	call->pool = pools_find(thread, node);
	call->runner = thread;
	call->start = hit->at;
	call->seen_switches = thread->seen_switches;
	call->index = (uint32_t)aggregate->calls.count;
	call->stack_end = parent ? parent->stack_end : stack->end;
	call->pool->users++;
	call->pool->counts.calls++;
	if (parent) {
		parent->child = call;
		parent->runner = NULL;
	} else if (stack->end != STACK_TRUNCATED) {
		call->stack_top = stack->top;
		map_put_pointer(&aggregate->outermost_by_stack, stack->top, call);
	}
	vec_push(&aggregate->calls, call);
	map_put_pointer(&aggregate->calls_by_slot, call->frame.slot, call);
	thread->current = call;
	return call;
}

/* The open call at an entry's own frame, if it can still be alive. Ends it otherwise. */
static struct call *survivor_at(struct aggregate *aggregate, const struct frame *frame,
				uint64_t time)
{
	struct call *call = map_get_pointer(&aggregate->calls_by_slot, frame->slot);

	if (!call)
		return NULL;

	bool again = call->frame.function == frame->function;
	bool can_continue = (call->role->flags & CALL_TAIL_CALLS) ||
			    (again && (call->role->flags & CALL_LOOPS));
	/* A loop round a try block calls the same function from the same place after a throw. */
	bool is_retry = call->thrown_at && first_at_frame(call)->frame.function == frame->function;

	if (call->frame.return_address != frame->return_address || !can_continue || is_retry) {
		unwind(aggregate, first_at_frame(call), time);
		return NULL;
	}
	unwind(aggregate, call->child, time);
	return call;
}

void aggregate_enter(struct aggregate *aggregate, const struct probe_hit *hit,
		     const struct call_entry *entry)
{
	const struct stack *stack = entry->stack;
	struct thread *thread = threads_running(aggregate, hit->at.tid, hit->at.time);
	const struct frame *frame = &stack->frames[0];
	struct call *survivor = survivor_at(aggregate, frame, hit->at.time);
	uint32_t node;

	if (survivor) {
		switch_to(thread, survivor, hit->at.time);
		if (survivor->frame.function == frame->function &&
		    (entry->role->flags & CALL_LOOPS)) {
			pay(thread, hit, survivor);
			return;
		}
		node = paths_child(&aggregate->paths, survivor->pool->node, frame->function);
	} else {
		node = calls_locate(aggregate, thread, hit->at.time, stack);
	}

	struct call *caller = thread->current;
	struct call *call = open_call(aggregate, thread, node, hit, entry);

	/* Where the thread is between such calls, should no sample say. */
	if (caller == &thread->base)
		thread->last_node = aggregate->paths.nodes.items[node].info.parent;
	call->has_split = entry->split != NO_FUNCTION;
	operators_enter(aggregate, call, entry->arguments);
	if (call->has_split) {
		node = paths_child(&aggregate->paths, node, entry->split);
		call = open_call(aggregate, thread, node, hit, entry);
		call->split = entry->split;
		operators_enter(aggregate, call, entry->arguments);
	}
	pay(thread, hit, caller);
}

uint32_t aggregate_exit(struct aggregate *aggregate, const struct probe_hit *hit,
			const struct frame *frame, const uint64_t *result)
{
	struct call *call = open_at(aggregate, frame);
	uint32_t function = NO_FUNCTION;

	if (!call) {
		call = map_get_pointer(&aggregate->calls_by_slot, frame->slot);
		unwind(aggregate, call ? first_at_frame(call) : NULL, hit->at.time);
		aggregate_stray_hit(aggregate, hit);
		return NO_FUNCTION;
	}

	struct thread *thread = threads_running(aggregate, hit->at.tid, hit->at.time);

	unwind(aggregate, call->child, hit->at.time);
	switch_to(thread, call, hit->at.time);
	call->debt_ns += hit->cost_before;
	while (thread->current->frame.slot == frame->slot) {
		function = thread->current->frame.function;
		if (result)
			operators_return(aggregate, thread->current, *result);
		end_call(aggregate, thread->current, result ? END_RETURNED : END_CUT, &hit->at);
	}
	thread->current->debt_ns += hit->cost_after;
	thread->in_probe_until = hit->at.time + hit->cost_after;
	return function;
}

void aggregate_throw(struct aggregate *aggregate, const struct probe_hit *hit,
		     const struct stack *stack)
{
	struct thread *thread = threads_running(aggregate, hit->at.tid, hit->at.time);

	calls_locate(aggregate, thread, hit->at.time, stack);
	pay(thread, hit, thread->current);
	for (struct call *call = thread->current; call; call = call->parent)
		call->thrown_at = hit->at.time;
}

void aggregate_stray_hit(struct aggregate *aggregate, const struct probe_hit *hit)
{
	struct thread *thread = threads_running(aggregate, hit->at.tid, hit->at.time);

	pay(thread, hit, thread->current);
}

static struct map set_of(const id_list *functions)
{
	struct map set = { 0 };

	if (functions)
		vec_each(function, functions)
			map_put(&set, *function, 1);
	return set;
}

void aggregate_exits_changed(struct aggregate *aggregate, const id_list *functions)
{
	struct map changed = set_of(functions);

	vec_each(call, &aggregate->calls)
		(*call)->may_end_unseen |= map_get(&changed, (*call)->frame.function) != 0;
	map_free(&changed);
}

void aggregate_abandon(struct aggregate *aggregate, const id_list *functions, uint64_t time,
		       id_list *abandoned)
{
	struct map wanted = set_of(functions);

	/* Ending a call moves the last one into its place, so go from the last. */
	for (size_t i = aggregate->calls.count; i-- > 0;) {
		struct call *call = aggregate->calls.items[i];

		if (functions && !map_get(&wanted, call->frame.function))
			continue;
		if (abandoned)
			vec_push(abandoned, call->frame.function);
		end_call(aggregate, call, END_ABANDONED, &(struct thread_state){ .time = time });
	}
	map_free(&wanted);
}

static struct call *outermost(struct call *call)
{
	while (call->parent)
		call = call->parent;
	return call;
}

void aggregate_unwind_all(struct aggregate *aggregate, uint64_t time)
{
	while (aggregate->calls.count)
		unwind(aggregate, outermost(aggregate->calls.items[0]), time);
}

void calls_thread_exits(struct aggregate *aggregate, struct thread *thread, uint64_t time)
{
	struct call *call = thread->current;

	if (call != &thread->base && may_be_unwinding(call, time)) {
		unwind(aggregate, outermost(call), time);
		call = &thread->base;
	}
	switch_to(thread, &thread->base, time);
	call->is_stranded = call != &thread->base;
}

void calls_flush(struct aggregate *aggregate, uint64_t time)
{
	VEC(struct call *) stranded = { 0 };

	vec_each(open, &aggregate->calls)
		if ((*open)->is_stranded && !(*open)->child &&
		    time - (*open)->away_since > STRANDED_GRACE)
			vec_push(&stranded, *open);
	vec_each(call, &stranded)
		unwind(aggregate, outermost(*call), (*call)->away_since);
	vec_free(&stranded);

	vec_each(open, &aggregate->calls) {
		(*open)->pool->counts.running++;
		if ((*open)->child)
			continue;
		catch_up(*open, time);
		for (struct call *call = *open; call; call = call->parent)
			report_time(call);
	}
}
