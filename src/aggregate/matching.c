#include "aggregate/matching.h"

#include "aggregate/loose_calls.h"
#include "base/clock.h"

/* How far below an open call's frame an unfinished unwind still counts as being inside it. */
#define SAME_STACK_DISTANCE (1 << 20)

/* The first of the calls that share a frame through tail calls. */
static struct call *first_at_frame(struct call *call)
{
	while (call->parent && call->parent->frame.address == call->frame.address)
		call = call->parent;
	return call;
}

static struct call *open_at(const struct process_account *process, const struct frame *frame)
{
	struct call *call = map_get_pointer(&process->calls_by_frame, frame->address);

	if (call && frame->return_address == RETURN_ADDRESS_NOT_COPIED)
		return call->frame.function == frame->function ? call : NULL;
	return call && call->frame.return_address == frame->return_address ? call : NULL;
}

/* A frame of no function, such as a PLT stub's, counts as the call's own. */
static bool is_own_frame(const struct call *call, const struct frame *frame)
{
	return frame->function == call->frame.function || frame->function == NO_FUNCTION;
}

bool matching_is_open(const struct process_account *process, const struct frame *frame)
{
	const struct call *call = open_at(process, frame);

	return call && (is_own_frame(call, frame) || (call->role->flags & CALL_TAIL_CALLS));
}

const struct call *matching_find_call(const struct process_account *process,
				      const struct frame *frame)
{
	for (const struct call *call = map_get_pointer(&process->calls_by_frame, frame->address);
	     call && call->frame.address == frame->address; call = call->parent)
		if (call->frame.function == frame->function)
			return call;
	return NULL;
}

/*
 * Whether a stack that does not reach the thread's open call is inside that call all the same. A
 * sample is given the benefit of the doubt, because the call's own exit will settle the matter.
 */
static bool is_inside_current(const struct moment *at, const struct stack *stack, bool is_sample)
{
	const struct call *call = at->thread->current;
	bool is_unfinished = stack->end == STACK_TRUNCATED || stack->end == STACK_BROKEN;
	/* Addresses on an alternate signal stack say nothing about calls on the interrupted one. */
	uint64_t bottom = stack->interrupted ? stack->interrupted : stack->bottom;

	if (call == &at->thread->base || calls_may_be_unwinding(call, at->time))
		return false;
	if (stack->top < call->frame.address && call->frame.address <= stack->handler_top)
		return true;
	if (call->frame.address <= (is_sample || stack->handler_top ? bottom : stack->top))
		return false;
	/* A guessed frame can hold a zero, which looks like the start of a fiber. */
	if (call->is_on_threads_stack && stack->is_threads_own)
		return is_unfinished || (is_sample && stack->end == STACK_AT_FIBER);
	/* Fibers' stacks lie side by side, so nearness proves little on those. */
	return is_unfinished && call->frame.address - bottom <= SAME_STACK_DISTANCE &&
	       (call->stack_end == STACK_AT_THREAD ||
		(call->stack_end == STACK_TRUNCATED && stack->end == STACK_TRUNCATED));
}

/*
 * Finds the innermost open call that the stack passes through, and ends the calls that it proves
 * dead: every frame up to that call has been seen, and theirs were not among them.
 */
static struct call *find_enclosing(const struct moment *at, const struct stack *stack,
				   bool is_sample)
{
	struct calls *calls = at->calls;
	const struct process_account *process = at->thread->process;
	struct call *enclosing = NULL;

	if (stack->end == STACK_AT_OPEN_CALL)
		enclosing = open_at(process, &stack->frames[stack->count - 1]);
	if (enclosing) {
		calls_unwind(calls, enclosing->child, at->time);
		return enclosing;
	}
	if (stack->end != STACK_TRUNCATED)
		calls_unwind(calls, map_get_pointer(&process->outermost_by_stack, stack->top),
			     at->time);
	return is_inside_current(at, stack, is_sample) ? at->thread->current : &at->thread->base;
}

static uint32_t locate(const struct moment *at, const struct stack *stack, bool is_sample)
{
	struct call *call =
		stack->count ? find_enclosing(at, stack, is_sample) : at->thread->current;
	uint32_t node = call->pool->node;
	size_t count = stack->count;

	calls_switch_to(at->thread, call, at->time);
	if (!count)
		return node;
	/* Another function in the call's frame is one that it tail called. */
	if (stack->end == STACK_AT_OPEN_CALL)
		count -= is_own_frame(call, &stack->frames[count - 1]);
	else if (stack->end == STACK_TRUNCATED || stack->end == STACK_BROKEN ||
		 call != &at->thread->base)
		node = paths_child(at->paths, node, UNKNOWN_CALLERS);
	return paths_descend(at->paths, node, stack->frames, count);
}

uint32_t matching_locate(const struct moment *at, const struct stack *stack)
{
	return locate(at, stack, true);
}

static void pay(struct thread *thread, const struct probe_hit *hit, struct call *before)
{
	before->debt_ns += hit->cost_before;
	thread->current->debt_ns += hit->cost_after;
	thread->in_probe_until = hit->at.time + hit->cost_after;
	thread->paid_ns += hit->cost_before + hit->cost_after;
}

/* The open call at an entry's own frame, if it can still be alive. Ends it otherwise. */
static struct call *survivor_at(const struct moment *at, const struct frame *frame)
{
	struct calls *calls = at->calls;
	uint64_t time = at->time;
	struct call *call = map_get_pointer(&at->thread->process->calls_by_frame, frame->address);

	if (!call)
		return NULL;

	bool again = call->frame.function == frame->function;
	bool can_continue = (call->role->flags & CALL_TAIL_CALLS) ||
			    (again && (call->role->flags & CALL_LOOPS));
	/* A loop round a try block calls the same function from the same place after a throw. */
	bool is_retry = call->thrown_at && first_at_frame(call)->frame.function == frame->function;

	if (call->frame.return_address != frame->return_address || !can_continue || is_retry) {
		calls_unwind(calls, first_at_frame(call), time);
		return NULL;
	}
	calls_unwind(calls, call->child, time);
	return call;
}

static void count_only(const struct moment *at, uint32_t node, const struct call_entry *entry)
{
	struct pool *pool = pools_find(&at->thread->pools, node);

	pool->counts.calls++;
	pool->counts.cut += entry->has_unknown_exits;
	if (entry->split != NO_FUNCTION) {
		pool = pools_find(&at->thread->pools, paths_child(at->paths, node, entry->split));
		pool->counts.calls++;
		pool->counts.cut += entry->has_unknown_exits;
	}
	/* Its length is unknown, so values that are only counted compete by their calls. */
	if (entry->split_weight_ns)
		*entry->split_weight_ns += MICROSECOND;
	operators_count_entry(pool, entry->role, entry->arguments);
}

uint32_t matching_enter(const struct moment *at, const struct probe_hit *hit,
			const struct call_entry *entry)
{
	struct thread *thread = at->thread;
	const struct frame *frame = &entry->stack->frames[0];
	struct call *survivor = survivor_at(at, frame);
	uint32_t node;

	if (survivor) {
		calls_switch_to(thread, survivor, at->time);
		if (survivor->frame.function == frame->function &&
		    (entry->role->flags & CALL_LOOPS)) {
			pay(thread, hit, survivor);
			return survivor->pool->node;
		}
		node = paths_child(at->paths, survivor->pool->node, frame->function);
	} else {
		node = locate(at, entry->stack, false);
	}

	struct call *caller = thread->current;

	if (entry->is_only_counted || entry->is_loose) {
		if (entry->is_only_counted)
			count_only(at, node, entry);
		else
			loose_calls_open(at, node, hit, entry);
		pay(thread, hit, caller);
		return node;
	}

	struct call *call = calls_open(at->calls, thread, node, at->time, entry);

	call->has_split = entry->split != NO_FUNCTION;
	operators_enter(&at->calls->operators, call, entry->arguments);
	if (call->has_split) {
		call = calls_open(at->calls, thread, paths_child(at->paths, node, entry->split),
				  at->time, entry);
		call->split = entry->split;
		call->split_weight_ns = entry->split_weight_ns;
		operators_enter(&at->calls->operators, call, entry->arguments);
	}
	pay(thread, hit, caller);
	return node;
}

uint32_t matching_exit(const struct moment *at, const struct probe_hit *hit,
		       const struct frame *frame, enum ending ending, const uint64_t *result)
{
	struct thread *thread = at->thread;
	struct call *call = open_at(thread->process, frame);
	uint32_t function = NO_FUNCTION;

	if (!call) {
		call = map_get_pointer(&thread->process->calls_by_frame, frame->address);
		calls_unwind(at->calls, call ? first_at_frame(call) : NULL, at->time);
		matching_stray_hit(thread, hit);
		return NO_FUNCTION;
	}
	calls_unwind(at->calls, call->child, at->time);
	calls_switch_to(thread, call, at->time);
	call->debt_ns += hit->cost_before;
	while (thread->current->frame.address == frame->address) {
		function = thread->current->frame.function;
		at->calls->last_length_ns = saturating_sub(at->time, thread->current->start_time);
		if (result)
			operators_return(thread->current, *result);
		calls_end(at->calls, thread->current, ending, at->time);
	}
	thread->current->debt_ns += hit->cost_after;
	thread->in_probe_until = at->time + hit->cost_after;
	thread->paid_ns += hit->cost_before + hit->cost_after;
	return function;
}

void matching_throw(const struct moment *at, const struct stack *stack)
{
	locate(at, stack, false);
	for (struct call *call = at->thread->current; call; call = call->parent)
		call->thrown_at = at->time;
}

void matching_stray_hit(struct thread *thread, const struct probe_hit *hit)
{
	pay(thread, hit, thread->current);
}
