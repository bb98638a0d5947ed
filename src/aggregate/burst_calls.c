#include "aggregate/burst_calls.h"

static void add_counts(const struct calls *calls, struct pool *pool, const struct burst_call *call)
{
	struct call_counts counts = { .cut = call->is_cut };

	if (!call->is_counted_already) {
		counts.calls = 1;
		counts.weighed_calls = call->counted_weight > 0;
		counts.unseen_calls = saturating_sub(call->counted_weight, 1);
	}
	if (call->timed_weight) {
		uint64_t weight = MIN(call->timed_weight, INT32_MAX);

		counts.finished = 1;
		counts.weight_squares = weight * weight - 1;
		counts.latency_ns = counts.min_ns = counts.max_ns = call->latency_ns;
		counts.slow = call->latency_ns >= calls->slow_ns;
		histogram_add_many(&pool->latencies, call->latency_ns, call->timed_weight);
	}
	call_counts_add(&pool->counts, &counts);
}

static void add_counters(struct pool *pool, const struct burst_call *call)
{
	vec_each(source, &call->role->counters) {
		const struct value *value = &source->value;

		if (value_find(value, TERM_RESULT)
			    ? call->timed_weight > 0
			    : call->arguments || !value_find(value, TERM_ARGUMENT))
			pool_count(pool, source->counter,
				   counter_total_of(
					   value_multiply(value, call->arguments, call->result),
					   saturating_sub(call->counted_weight, 1)));
	}
}

void burst_calls_add(const struct moment *at, const struct burst_call *call)
{
	struct thread *thread = at->thread;
	uint32_t node = call->node;

	add_counts(at->calls, pools_find(&thread->pools, node), call);
	if (call->split != NO_FUNCTION) {
		node = paths_child(at->paths, node, call->split);
		add_counts(at->calls, pools_find(&thread->pools, node), call);
	}
	if (!call->is_counted_already)
		add_counters(pools_find(&thread->pools, node), call);
	if (!call->timed_weight)
		return;

	const struct slow_call timed = { .node = node,
					 .function = paths_at(at->paths, node)->info.function,
					 .tid = (int32_t)thread->ledger.state.tid,
					 .start_ns = call->start_ns,
					 .duration_ns = call->latency_ns,
					 .subtracted_ns = saturating_sub(
						 call->end_ns - call->start_ns, call->latency_ns) };

	if (call->latency_ns >= at->calls->slow_ns)
		operators_offer_slow(&at->calls->operators, &timed);
	if (at->calls->sink)
		vec_push(at->calls->sink,
			 { timed.function, (uint32_t)timed.tid, call->start_ns, call->end_ns,
			   call->latency_ns, 0, thread->process->pid });
}
