#include "aggregate/state.h"

#include <string.h>

#include "base/clock.h"

/* Threads vanish one by one when a process exits. Their calls are still running at the end. */
#define STRANDED_GRACE (200 * MILLISECOND)
#define LONGEST_THROW (10 * MILLISECOND)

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

void calls_switch_to(struct thread *thread, struct call *call, uint64_t time)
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

void calls_end(struct aggregate *aggregate, struct call *call, enum ending ending,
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

void calls_unwind(struct aggregate *aggregate, struct call *dead, uint64_t proof_time)
{
	uint64_t end = 0;

	if (!dead)
		return;
	for (struct call *call = innermost(dead), *parent;; call = parent) {
		parent = call->parent;
		end = MAX(end, call->thrown_at ? call->thrown_at : proof_time);
		calls_end(aggregate, call,
			  call->may_end_unseen && !call->thrown_at ? END_UNSEEN : END_UNWOUND,
			  &(struct thread_state){ .time = end });
		if (call == dead)
			return;
	}
}

bool calls_may_be_unwinding(const struct call *call, uint64_t time)
{
	return call->thrown_at && time < call->thrown_at + LONGEST_THROW;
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

struct call *calls_open(struct aggregate *aggregate, struct thread *thread, uint32_t node,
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
		calls_end(aggregate, call, END_ABANDONED, &(struct thread_state){ .time = time });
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
		calls_unwind(aggregate, outermost(aggregate->calls.items[0]), time);
}

void calls_thread_exits(struct aggregate *aggregate, struct thread *thread, uint64_t time)
{
	struct call *call = thread->current;

	if (call != &thread->base && calls_may_be_unwinding(call, time)) {
		calls_unwind(aggregate, outermost(call), time);
		call = &thread->base;
	}
	calls_switch_to(thread, &thread->base, time);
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
		calls_unwind(aggregate, outermost(*call), (*call)->away_since);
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
