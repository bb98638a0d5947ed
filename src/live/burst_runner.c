#include "live/burst_runner.h"

#include <errno.h>

#include "kernel/debug_registers.h"
#include "model/stack.h"

struct armed_burst {
	struct register_group group;
	enum watch watches[WATCHES]; /* in the group's order */
};

static void drop_watch(struct burst_order *order, enum watch watch)
{
	order->plan.most_hits[watch] = 0;
	order->addresses[watch] = 0;
	if (watch == WATCH_ANCHOR)
		order->plan.anchor = NO_FUNCTION;
}

static void find_anchor(struct burst_runner *runner, struct burst_order *order,
			const region_list *regions)
{
	const struct entry_point entry =
		watch_points_entry(&runner->points, regions, order->plan.anchor);

	order->addresses[WATCH_ANCHOR] = entry.address;
	if (!entry.address && !entry.is_unmapped)
		order->refused_anchor = order->plan.anchor;
	if (!entry.address)
		drop_watch(order, WATCH_ANCHOR);
}

/*
 * Returns BURST_ARMED if it can be. A timing burst prefers the call to the entry. Other callers
 * then cost no hits, Go's restarts after growing a stack are not seen, and a loop at the function's
 * start is not slowed.
 */
static enum burst_outcome find_addresses(struct burst_runner *runner, struct burst_order *order,
					 const region_list *regions)
{
	const struct burst_plan *plan = &order->plan;
	uint64_t *addresses = order->addresses;

	addresses[WATCH_EXIT] = plan->most_hits[WATCH_EXIT] ? plan->return_address : 0;
	if (plan->kind == BURST_TIMING && !order->slot_address)
		addresses[WATCH_ENTRY] = watch_points_call(&runner->points, regions, plan->function,
							   plan->return_address, order->is_callee);
	order->is_at_call = addresses[WATCH_ENTRY];
	if (order->is_at_call)
		return BURST_ARMED;

	const struct entry_point entry =
		watch_points_entry(&runner->points, regions, plan->function);

	if (!entry.address)
		return entry.is_unmapped ? BURST_UNMAPPED : BURST_REFUSED;
	addresses[WATCH_ENTRY] = entry.address;
	if (order->slot_address) {
		order->plan.most_hits[WATCH_ENTRY] += plan->most_hits[WATCH_EXIT] - 2;
		drop_watch(order, WATCH_EXIT);
	}
	if (plan->kind == BURST_CALIBRATING) {
		addresses[WATCH_EXIT] = entry.next;
		return entry.next ? BURST_ARMED : BURST_REFUSED;
	}
	if (plan->anchor)
		find_anchor(runner, order, regions);
	return BURST_ARMED;
}

static int arm(const struct burst_runner *runner, const struct burst_order *order,
	       struct armed_burst *burst)
{
	uint8_t arguments = kernel_prepare_arguments(runner->kernel, &order->entry);
	struct register_request requests[WATCHES];
	size_t count = 0;

	for (int i = 0; i < WATCHES; i++) {
		enum watch watch = (burst_leader(&order->plan) + i) % WATCHES;
		uint32_t tag = BURST_TAG(order->number, watch);
		uint64_t address = order->addresses[watch];

		if (!order->plan.most_hits[watch])
			continue;
		burst->watches[count] = watch;
		requests[count++] = (struct register_request){
			order->slot_address ? order->slot_address : address,
			watch == WATCH_ENTRY ? ENTRY_COOKIE(tag, address, arguments)
					     : WATCH_COOKIE(tag),
			order->plan.most_hits[watch], order->slot_address
		};
	}
	return debug_registers_arm(&burst->group, runner->kernel, (pid_t)order->tid, requests,
				   count);
}

/* A debugger's registers stay reserved after it has left. One is enough to count calls. */
static enum burst_outcome start(struct burst_runner *runner, struct burst_order *order)
{
	struct armed_burst burst = { 0 };
	int status = arm(runner, order, &burst);

	if (status == -ENOSPC && order->plan.kind == BURST_COUNTING) {
		order->plan.return_address = 0;
		drop_watch(order, WATCH_EXIT);
		drop_watch(order, WATCH_ANCHOR);
		status = arm(runner, order, &burst);
	}
	if (status)
		return BURST_FAILED;
	map_put_pointer(&runner->running, order->number, memory_copy(&burst, sizeof(burst)));
	return BURST_ARMED;
}

void burst_runner_start(struct burst_runner *runner, const struct burst_order *order,
			const region_list *regions)
{
	struct burst_order begun = *order;

	begun.outcome = find_addresses(runner, &begun, regions);
	if (begun.outcome == BURST_ARMED)
		begun.outcome = start(runner, &begun);
	vec_push(&runner->begun, begun);
}

void burst_runner_end(struct burst_runner *runner, uint32_t number)
{
	struct armed_burst *burst = map_get_pointer(&runner->running, number);

	if (!burst)
		return;

	const struct register_reading reading = debug_registers_read(&burst->group);
	struct burst_result result = { number, reading.count == burst->group.count,
				       .armed_ns = reading.armed_ns };

	for (size_t i = 0; i < burst->group.count; i++)
		result.hits[burst->watches[i]] = reading.hits[i];
	vec_push(&runner->ended, result);
	debug_registers_close(&burst->group);
	free(burst);
	map_remove(&runner->running, number);
}

void burst_runner_end_all(struct burst_runner *runner)
{
	while (runner->running.count)
		burst_runner_end(runner, (uint32_t)map_next(&runner->running, NULL)->key);
}

void burst_runner_free(struct burst_runner *runner)
{
	burst_runner_end_all(runner);
	map_free(&runner->running);
	vec_free(&runner->begun);
	vec_free(&runner->ended);
	watch_points_free(&runner->points);
}
