#include "aggregate/operators.h"

#define MAX_CALLEES 32

static const struct slow_limits slow_limits = { .calls = 48, .calls_per_function = 10 };

/* Which threads are inside an operator. */
struct occupancy {
	uint32_t operator_id;
	uint32_t threads;
	uint64_t meetings; /* how often a thread has come in to find another there */
	struct concurrency ended;
};

void operators_free(struct operators *operators)
{
	map_free_values(&operators->occupancies);
	vec_free(&operators->used_occupancies);
	slow_list_free(&operators->slowest);
}

static void visit(struct operators *operators, struct call *call, uint32_t operator_id)
{
	struct occupancy *occupancy = map_get_pointer(&operators->occupancies, operator_id);
	struct map *depths = &call->pool->set->depths;
	uint64_t depth = map_get(depths, operator_id);

	if (!occupancy) {
		occupancy = NEW(struct occupancy);
		occupancy->operator_id = operator_id;
		map_put_pointer(&operators->occupancies, operator_id, occupancy);
	}
	map_put(depths, operator_id, depth + 1);
	if (!depth && occupancy->threads++)
		occupancy->meetings++;
	vec_push(&call->visits, { .occupancy = occupancy,
				  .meetings = occupancy->meetings - (occupancy->threads > 1),
				  .is_outermost = !depth });
}

void operators_enter(struct operators *operators, struct call *call,
		     const struct call_arguments *arguments)
{
	const struct call_role *role = call->role;

	if (call->split || !role->groups.count)
		visit(operators, call, call_identity(call));
	else
		vec_each(group, &role->groups)
			visit(operators, call, *group);
	if (!call->has_split)
		operators_count_entry(call->pool, role, arguments);
}

void operators_count_entry(struct pool *pool, const struct call_role *role,
			   const struct call_arguments *arguments)
{
	vec_each(source, &role->counters) {
		const struct value *value = &source->value;

		if (!value_find(value, TERM_RESULT) &&
		    (arguments || !value_find(value, TERM_ARGUMENT)))
			pool_count(pool, source->counter,
				   counter_total_of(value_multiply(value, arguments, 0), 0));
	}
}

void operators_return(struct call *call, uint64_t result)
{
	vec_each(source, &call->role->counters)
		if (value_find(&source->value, TERM_RESULT) && !call->has_split)
			pool_count(
				call->pool, source->counter,
				counter_total_of(value_multiply(&source->value, NULL, result), 0));
}

void operators_add_callee(struct call *call, struct callee callee)
{
	if (callee.function == NO_FUNCTION)
		call->own_weight += callee.total_ns;
	if (callee.function == NO_FUNCTION || callee.function == call_identity(call))
		return;
	vec_each(known, &call->callees) {
		if (known->function == callee.function) {
			known->calls += callee.calls;
			known->total_ns += callee.total_ns;
			return;
		}
	}
	if (call->callees.count < MAX_CALLEES)
		vec_push(&call->callees, callee);
}

static void end_visits(struct operators *operators, struct call *call, uint64_t latency,
		       bool is_cut)
{
	struct map *depths = &call->pool->set->depths;

	vec_each(ended, &call->visits) {
		struct occupancy *occupancy = ended->occupancy;
		uint64_t depth = map_get(depths, occupancy->operator_id) - 1;
		bool multi = occupancy->meetings != ended->meetings;

		map_put(depths, occupancy->operator_id, depth);
		occupancy->threads -= !depth;
		if (is_cut)
			continue;
		if (!occupancy->ended.calls[0] && !occupancy->ended.calls[1])
			vec_push(&operators->used_occupancies, occupancy);
		occupancy->ended.calls[multi]++;
		occupancy->ended.total_ns[multi] += ended->is_outermost ? latency : 0;
	}
}

void operators_offer_slow(struct operators *operators, const struct slow_call *call)
{
	slow_list_offer(&operators->slowest, call, slow_limits);
}

static void offer_slow(struct operators *operators, struct call *call, uint64_t latency)
{
	/* As in the tree, the samples share out what the traced callees leave. */
	uint64_t left = latency, sampled = call->own_weight;

	vec_each(callee, &call->callees) {
		left = saturating_sub(left, callee->calls ? callee->total_ns : 0);
		sampled += callee->calls ? 0 : callee->total_ns;
	}
	vec_each(callee, &call->callees)
		if (!callee->calls && sampled)
			callee->total_ns = proportion(left, callee->total_ns, sampled);

	const struct slow_call slow = { .node = call->pool->node,
					.function = call_identity(call),
					.tid = (int32_t)call->start_tid,
					.start_ns = call->start_time,
					.duration_ns = latency,
					.wait_ns = MIN(call->waited_ns, latency),
					.subtracted_ns = call->subtracted_ns,
					.callees = call->callees };

	operators_offer_slow(operators, &slow);
	call->pool->slow_floor = slow_list_floor(&operators->slowest, slow.function, slow_limits);
}

/* Spares most calls the search of the list, and even the first of each path in an interval. */
static bool may_be_slowest(const struct operators *operators, const struct call *call,
			   uint64_t latency)
{
	return latency > call->pool->slow_floor &&
	       (operators->slowest.count < slow_limits.calls ||
		latency > vec_last(&operators->slowest)->duration_ns);
}

void operators_leave(struct operators *operators, struct call *call, uint64_t latency,
		     enum ending ending)
{
	bool is_cut = ending_is_cut(ending);

	end_visits(operators, call, latency, is_cut);
	if (call->split_weight_ns)
		*call->split_weight_ns += latency;
	/* A cut call's time so far is only evidence, as are the samples of the rest of it. */
	if (call->parent)
		operators_add_callee(call->parent,
				     (struct callee){ call_identity(call), !is_cut, latency });
	if (ending == END_RETURNED && !call->has_split && may_be_slowest(operators, call, latency))
		offer_slow(operators, call, latency);
}

void operators_report(struct operators *operators, struct interval *interval)
{
	vec_each(used, &operators->used_occupancies) {
		vec_push(&interval->concurrency, { (*used)->operator_id, (*used)->ended });
		(*used)->ended = (struct concurrency){ 0 };
	}
	operators->used_occupancies.count = 0;
	interval->slowest = operators->slowest;
	operators->slowest = (slow_list){ 0 };
}
