#include "aggregate/calls.h"

#include <string.h>

#include "base/clock.h"

#define LONGEST_THROW (10 * MILLISECOND)

static void free_call(struct call *call)
{
	vec_free(&call->visits);
	vec_free(&call->callees);
	free(call);
}

void calls_free(struct calls *calls)
{
	vec_each(call, &calls->open)
		free_call(*call);
	vec_each(call, &calls->spare)
		free_call(*call);
	vec_free(&calls->open);
	vec_free(&calls->spare);
	operators_free(&calls->operators);
}

/* It never goes past the thread's ledger, because nothing is known of the time after that. */
void calls_advance(struct thread *thread, uint64_t time)
{
	time = MIN(time, thread->ledger.state.time);
	if (time <= thread->clock)
		return;

	struct time_split span = split_take(&thread->uncharged, time - thread->clock);

	split_add(&thread->current->spent, &span);
	thread->current->waited_ns += time - thread->clock - span.ns[TIME_CPU];
	thread->clock = time;
}

/* Brings an innermost call's account up to a time. */
static void catch_up(struct call *call, uint64_t time)
{
	if (call->runner) {
		calls_advance(call->runner, time);
	} else if (time > call->suspended_since && !call->is_stranded && !call->is_loose) {
		call->suspended_ns += time - call->suspended_since;
		call->waited_ns += time - call->suspended_since;
		call->suspended_since = time;
	}
}

void calls_switch_to(struct thread *thread, struct call *call, uint64_t time)
{
	struct call *old = thread->current;

	calls_advance(thread, time);
	if (call == old)
		return;
	old->runner = NULL;
	old->suspended_since = thread->clock;
	if (call != &thread->base) {
		/* Its last thread is known to have been in it only until that was last seen. */
		if (call->runner) {
			calls_advance(call->runner, thread->clock);
			call->suspended_since = call->runner->clock;
			call->runner->current = &call->runner->base;
			call->runner = NULL;
		}
		catch_up(call, thread->clock);
		call->runner = thread;
		call->is_stranded = false;
	}
	thread->current = call;
}

/* Probes cost CPU time, but the scheduler may have counted some of that as stolen. */
static uint64_t pay_debt(struct call *call)
{
	uint64_t paid = 0;

	for (int kind = TIME_CPU; kind <= TIME_PREEMPTED; kind++) {
		uint64_t part = MIN(call->debt_ns, call->spent.ns[kind]);

		call->spent.ns[kind] -= part;
		call->debt_ns -= part;
		paid += part;
	}
	return paid;
}

void calls_settle(struct call *call)
{
	uint64_t paid = pay_debt(call);

	split_add(&call->pool->time, &call->spent);
	call->pool->suspended_ns += call->suspended_ns;
	call->pool->counts.subtracted_ns += paid;
	call->unreported_ns += split_total(&call->spent) + call->suspended_ns;
	call->subtracted_ns += paid;
	call->spent = (struct time_split){ 0 };
	call->suspended_ns = 0;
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

static void count_ending(struct calls *calls, struct call *call, enum ending ending, uint64_t time)
{
	struct call_counts *counts = &call->pool->counts;
	uint64_t latency = saturating_sub(time, call->start_time + call->subtracted_ns);

	calls->last_latency_ns = latency;
	counts->unwound += ending == END_UNWOUND;
	counts->cut += ending_is_cut(ending);
	if (ending == END_RETURNED) {
		counts->min_ns = counts->finished++ ? MIN(counts->min_ns, latency) : latency;
		counts->max_ns = MAX(counts->max_ns, latency);
		counts->latency_ns += latency;
		counts->slow += latency >= calls->slow_ns;
		histogram_add(&call->pool->latencies, latency);
	}
	operators_leave(&calls->operators, call, latency, ending);
	if (calls->sink && !call->has_split && !ending_is_cut(ending))
		vec_push(calls->sink, { call_identity(call), call->start_tid, call->start_time,
					time, latency, call->fiber, call->process->pid });
}

static void release(struct calls *calls, struct call *call)
{
	struct call *parent = call->parent, *moved = *vec_last(&calls->open);
	struct map *by_frame =
		call->is_loose ? &call->process->loose_by_frame : &call->process->calls_by_frame;
	struct map *by_stack = &call->process->outermost_by_stack;

	if (map_get_pointer(by_frame, call->frame.address) == call)
		map_put_pointer(by_frame, call->frame.address,
				parent && parent->frame.address == call->frame.address ? parent
										       : NULL);
	if (call->stack_top && map_get_pointer(by_stack, call->stack_top) == call)
		map_put_pointer(by_stack, call->stack_top, call->child);
	moved->index = call->index;
	calls->open.items[call->index] = moved;
	calls->open.count--;
	call->pool->users--;
	vec_push(&calls->spare, call);
}

void calls_end(struct calls *calls, struct call *call, enum ending ending, uint64_t time)
{
	struct call *parent = call->parent, *child = call->child;

	if (!child)
		catch_up(call, time);
	report_time(call);
	count_ending(calls, call, ending, time);
	if (parent) {
		parent->waited_ns += call->waited_ns;
		parent->subtracted_ns += call->subtracted_ns;
		parent->child = child;
		parent->runner = call->runner;
		parent->suspended_since = call->suspended_since;
		parent->is_stranded = call->is_stranded;
	}
	if (child) {
		child->parent = parent;
		child->stack_top = call->stack_top;
	} else if (call->runner) {
		call->runner->current = parent ? parent : &call->runner->base;
	}
	release(calls, call);
}

static struct call *innermost(struct call *call)
{
	while (call->child)
		call = call->child;
	return call;
}

void calls_unwind(struct calls *calls, struct call *dead, uint64_t proof_time)
{
	uint64_t end = 0;

	if (!dead)
		return;
	for (struct call *call = innermost(dead), *parent;; call = parent) {
		parent = call->parent;
		end = MAX(end, call->thrown_at ? call->thrown_at : proof_time);
		calls_end(calls, call,
			  call->may_end_unseen && !call->thrown_at ? END_UNSEEN : END_UNWOUND, end);
		if (call == dead)
			return;
	}
}

bool calls_may_be_unwinding(const struct call *call, uint64_t time)
{
	return call->thrown_at && time < call->thrown_at + LONGEST_THROW;
}

static struct call *new_call(struct calls *calls)
{
	if (!calls->spare.count)
		return NEW(struct call);

	struct call *call = calls->spare.items[--calls->spare.count];

	memset(call, 0, offsetof(struct call, visits));
	call->visits.count = call->callees.count = 0;
	return call;
}

/* A fiber's stack can lie anywhere, even inside the thread's own. */
static bool is_threads_stack(const struct stack *stack)
{
	return stack->end == STACK_AT_THREAD ||
	       (stack->is_threads_own && stack->end != STACK_AT_FIBER);
}

static uint64_t fiber_of(const struct stack *stack)
{
	bool is_threads = stack->is_threads_own && stack->end != STACK_AT_FIBER;

	return is_threads || stack->end == STACK_TRUNCATED ? 0 : stack->top;
}

static struct call *begin(struct calls *calls, struct thread *thread, uint32_t node, uint64_t time,
			  const struct call_entry *entry)
{
	struct call *call = new_call(calls);

	call->frame = entry->stack->frames[0];
	call->role = entry->role;
	call->process = thread->process;
	call->pool = pools_find(&thread->pools, node);
	call->start_time = time;
	call->start_tid = thread->ledger.state.tid;
	call->index = (uint32_t)calls->open.count;
	call->pool->users++;
	call->pool->counts.calls++;
	vec_push(&calls->open, call);
	return call;
}

struct call *calls_open_loose(struct calls *calls, struct thread *thread, uint32_t node,
			      uint64_t time, const struct call_entry *entry)
{
	struct call *call = begin(calls, thread, node, time, entry);

	call->is_loose = true;
	call->fiber = entry->task ? entry->task : fiber_of(entry->stack);
	if (!entry->task && thread->current != &thread->base)
		call->fiber = thread->current->fiber;
	map_put_pointer(&call->process->loose_by_frame, call->frame.address, call);
	return call;
}

struct call *calls_open(struct calls *calls, struct thread *thread, uint32_t node, uint64_t time,
			const struct call_entry *entry)
{
	struct call *parent = thread->current == &thread->base ? NULL : thread->current;
	struct call *call = begin(calls, thread, node, time, entry);
	const struct stack *stack = entry->stack;

	call->may_end_unseen = entry->role->flags & CALL_LACKS_EXITS;
	call->parent = parent;
	call->runner = thread;
	call->stack_end = parent ? parent->stack_end : stack->end;
	call->is_on_threads_stack = parent ? parent->is_on_threads_stack : is_threads_stack(stack);
	call->fiber = parent ? parent->fiber : fiber_of(stack);
	if (parent) {
		parent->child = call;
		parent->runner = NULL;
	} else if (stack->end != STACK_TRUNCATED) {
		call->stack_top = stack->top;
		map_put_pointer(&call->process->outermost_by_stack, stack->top, call);
	}
	map_put_pointer(&call->process->calls_by_frame, call->frame.address, call);
	thread->current = call;
	return call;
}

static struct map set_of(const id_list *functions)
{
	struct map set = { 0 };

	if (functions)
		vec_each(function, functions)
			map_put(&set, *function, 1);
	return set;
}

void calls_exits_changed(struct calls *calls, const id_list *functions)
{
	struct map changed = set_of(functions);

	vec_each(call, &calls->open)
		(*call)->may_end_unseen |= map_get(&changed, (*call)->frame.function) != 0;
	map_free(&changed);
}

void calls_give_up(struct calls *calls, const id_list *functions, enum ending ending, uint64_t time,
		   id_list *abandoned)
{
	struct map wanted = set_of(functions);

	/* Ending a call moves the last one into its place, so go from the last. */
	for (size_t i = calls->open.count; i-- > 0;) {
		struct call *call = calls->open.items[i];

		if (functions && !map_get(&wanted, call->frame.function))
			continue;
		if (abandoned)
			vec_push(abandoned, call->frame.function);
		calls_end(calls, call, ending, time);
	}
	map_free(&wanted);
}

static struct call *outermost(struct call *call)
{
	while (call->parent)
		call = call->parent;
	return call;
}

void calls_end_all(struct calls *calls, const struct process_account *process, enum ending ending,
		   uint64_t time)
{
	/* Ending a call moves the last one into its place, so go from the last. */
	for (size_t i = calls->open.count;
	     process->calls_by_frame.count + process->loose_by_frame.count && i-- > 0;) {
		struct call *call = i < calls->open.count ? calls->open.items[i] : NULL;

		if (call && call->process == process && ending == END_UNWOUND)
			calls_unwind(calls, outermost(call), time);
		else if (call && call->process == process)
			calls_end(calls, call, ending, time);
	}
}

void calls_thread_exits(struct calls *calls, struct thread *thread, uint64_t time)
{
	struct call *call = thread->current;

	if (call != &thread->base && calls_may_be_unwinding(call, time)) {
		calls_unwind(calls, outermost(call), time);
		call = &thread->base;
	}
	calls_switch_to(thread, &thread->base, time);
	call->is_stranded = call != &thread->base;
}

void calls_flush(struct calls *calls, uint64_t time)
{
	VEC(struct call *) stranded = { 0 };

	vec_each(open, &calls->open)
		if ((*open)->is_stranded && !(*open)->child &&
		    time - (*open)->suspended_since > STRANDED_GRACE)
			vec_push(&stranded, *open);
	vec_each(call, &stranded)
		calls_unwind(calls, outermost(*call), (*call)->suspended_since);
	vec_free(&stranded);

	vec_each(open, &calls->open) {
		(*open)->pool->counts.running++;
		if ((*open)->child)
			continue;
		catch_up(*open, time);
		for (struct call *call = *open; call; call = call->parent)
			report_time(call);
	}
}
