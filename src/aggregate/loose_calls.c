#include "aggregate/loose_calls.h"

struct call *loose_calls_find(const struct process_account *process, uint64_t frame)
{
	return process ? map_get_pointer(&process->loose_by_frame, frame) : NULL;
}

void loose_calls_open(const struct moment *at, uint32_t node, const struct probe_hit *hit,
		      const struct call_entry *entry)
{
	struct thread *thread = at->thread;
	struct call *dead = loose_calls_find(thread->process, entry->stack->frames[0].address);

	if (dead)
		calls_end(at->calls, dead, END_UNWOUND, at->time);

	struct call *call = calls_open_loose(at->calls, thread, node, at->time, entry);

	operators_enter(&at->calls->operators, call, entry->arguments);
	/* The hits of other tasks, while it is suspended, need not delay it. */
	if (entry->task)
		call->subtracted_ns = hit->cost_after;
	else
		call->paid_before_ns = thread->paid_ns + hit->cost_before;
}

void loose_calls_end(const struct moment *at, struct call *call, const struct probe_hit *hit,
		     enum ending ending)
{
	call->subtracted_ns += hit->cost_before;
	if (call->paid_before_ns && call->start_tid == hit->at.tid)
		call->subtracted_ns += saturating_sub(at->thread->paid_ns, call->paid_before_ns);
	calls_end(at->calls, call, ending, at->time);
}

void loose_calls_suspend(struct call *call, struct paths *paths, const struct stack *inside,
			 uint64_t ns)
{
	uint32_t node = paths_descend(paths, call->pool->node, inside->frames, inside->count);

	pools_find(call->pool->set, node)->suspended_ns += ns;
}
