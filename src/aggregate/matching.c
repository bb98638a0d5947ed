#include "aggregate/state.h"

/* How far below an open call's frame an unfinished unwind still counts as being inside it. */
#define SAME_STACK_DISTANCE (1 << 20)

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

/* A frame of no function, such as a PLT stub's, counts as the call's own. */
static bool is_own_frame(const struct call *call, const struct frame *frame)
{
	return frame->function == call->frame.function || frame->function == NO_FUNCTION;
}

bool aggregate_is_open(const struct aggregate *aggregate, const struct frame *frame)
{
	const struct call *call = open_at(aggregate, frame);

	return call && (is_own_frame(call, frame) || (call->role->flags & CALL_TAIL_CALLS));
}

/* An unwind that stopped short is still inside the thread's open call if it is just below it. */
static bool is_inside_current(const struct thread *thread, const struct stack *stack, uint64_t time)
{
	const struct call *call = thread->current;

	if (call == &thread->base || calls_may_be_unwinding(call, time) ||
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
		calls_unwind(aggregate, enclosing->child, time);
	else if (stack->end != STACK_TRUNCATED)
		calls_unwind(aggregate, map_get_pointer(&aggregate->outermost_by_stack, stack->top),
			     time);
	if (unfinished && is_inside_current(thread, stack, time))
		enclosing = thread->current;
	return enclosing ? enclosing : &thread->base;
}

uint32_t matching_locate(struct aggregate *aggregate, struct thread *thread, uint64_t time,
			 const struct stack *stack)
{
	if (!stack->count) {
		calls_advance(thread, time);
		return thread->current->pool->node;
	}

	struct call *call = find_enclosing(aggregate, thread, time, stack);
	uint32_t node = call->pool->node;
	size_t count = stack->count;

	calls_switch_to(thread, call, time);
	if (stack->end == STACK_TRUNCATED || stack->end == STACK_BROKEN)
		node = paths_child(&aggregate->paths, node, UNKNOWN_CALLERS);
	/* Another function in the call's frame is one that it tail called. */
	else if (stack->end == STACK_AT_OPEN_CALL)
		count -= is_own_frame(call, &stack->frames[count - 1]);
	return paths_descend(&aggregate->paths, node, stack->frames, count);
}

static void pay(struct thread *thread, const struct probe_hit *hit, struct call *before)
{
	before->debt_ns += hit->cost_before;
	thread->current->debt_ns += hit->cost_after;
	thread->in_probe_until = hit->at.time + hit->cost_after;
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
		calls_unwind(aggregate, first_at_frame(call), time);
		return NULL;
	}
	calls_unwind(aggregate, call->child, time);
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
		calls_switch_to(thread, survivor, hit->at.time);
		if (survivor->frame.function == frame->function &&
		    (entry->role->flags & CALL_LOOPS)) {
			pay(thread, hit, survivor);
			return;
		}
		node = paths_child(&aggregate->paths, survivor->pool->node, frame->function);
	} else {
		node = matching_locate(aggregate, thread, hit->at.time, stack);
	}

	struct call *caller = thread->current;
	struct call *call = calls_open(aggregate, thread, node, hit, entry);

	/* Where the thread is between such calls, should no sample say. */
	if (caller == &thread->base)
		thread->last_node = aggregate->paths.nodes.items[node].info.parent;
	call->has_split = entry->split != NO_FUNCTION;
	operators_enter(aggregate, call, entry->arguments);
	if (call->has_split) {
		node = paths_child(&aggregate->paths, node, entry->split);
		call = calls_open(aggregate, thread, node, hit, entry);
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
		calls_unwind(aggregate, call ? first_at_frame(call) : NULL, hit->at.time);
		aggregate_stray_hit(aggregate, hit);
		return NO_FUNCTION;
	}

	struct thread *thread = threads_running(aggregate, hit->at.tid, hit->at.time);

	calls_unwind(aggregate, call->child, hit->at.time);
	calls_switch_to(thread, call, hit->at.time);
	call->debt_ns += hit->cost_before;
	while (thread->current->frame.slot == frame->slot) {
		function = thread->current->frame.function;
		if (result)
			operators_return(aggregate, thread->current, *result);
		calls_end(aggregate, thread->current, result ? END_RETURNED : END_CUT, &hit->at);
	}
	thread->current->debt_ns += hit->cost_after;
	thread->in_probe_until = hit->at.time + hit->cost_after;
	return function;
}

void aggregate_throw(struct aggregate *aggregate, const struct probe_hit *hit,
		     const struct stack *stack)
{
	struct thread *thread = threads_running(aggregate, hit->at.tid, hit->at.time);

	matching_locate(aggregate, thread, hit->at.time, stack);
	pay(thread, hit, thread->current);
	for (struct call *call = thread->current; call; call = call->parent)
		call->thrown_at = hit->at.time;
}

void aggregate_stray_hit(struct aggregate *aggregate, const struct probe_hit *hit)
{
	struct thread *thread = threads_running(aggregate, hit->at.tid, hit->at.time);

	pay(thread, hit, thread->current);
}
