#include "analysis/tracing/running_burst.h"

#include <math.h>

#define COLD_COST 1.5 /* of kernel code that seldom runs, over its cost in a loop */

struct running_burst *running_burst_create(const struct burst_order *order, uint64_t hit_ns)
{
	struct running_burst *burst = NEW(struct running_burst);

	*burst = (struct running_burst){ .order = *order,
					 .log = { order->plan, (double)hit_ns,
						  .origin_frame = order->frame,
						  .is_crowded = order->is_crowded },
					 .cpu_time = order->cpu_time,
					 .switches = order->switches };
	return burst;
}

void running_burst_destroy(struct running_burst *burst)
{
	burst_log_free(&burst->log);
	vec_free(&burst->calls);
	free(burst);
}

/* The timer's interrupt waits for the handler, and then finds the thread at the breakpoint. */
bool running_burst_is_in_hit(const struct running_burst *burst, const struct record *sample)
{
	for (int watch = 0; watch < WATCHES; watch++)
		if (sample->ip == burst->order.addresses[watch])
			return true;
	return sample->ip == burst->last_ip;
}

void running_burst_take_sample(struct running_burst *burst, const struct record *sample,
			       const struct stack *stack)
{
	for (size_t i = 0; burst->order.frame && i < stack->count; i++)
		if (stack->frames[i].address == burst->order.frame &&
		    stack->frames[i].return_address == burst->order.plan.return_address)
			burst_log_note_origin(&burst->log,
					      sample->cpu_time - burst->order.cpu_time);
}

void running_burst_note_thread(struct running_burst *burst, const struct record *record,
			       uint64_t cost_ns)
{
	burst->cpu_time = MAX(burst->cpu_time, record->cpu_time);
	burst->must_end |= record->marks & RECORD_IS_PTRACED;
	burst->entered_at = cost_ns ? 0 : burst->entered_at;
	if (!burst->log.is_at_limit)
		burst->switches = record->sleeps + record->preemptions;
	burst_log_add_cost(&burst->log, cost_ns);
}

static enum watch sight_of(const struct burst_order *order, const struct record *record)
{
	if (!order->slot_address || record->kind == RECORD_ENTRY)
		return TAG_WATCH(record->burst_tag);
	return record->ip == order->plan.return_address ? WATCH_EXIT : WATCHES;
}

uint64_t running_burst_take_hit(struct running_burst *burst, const struct record *record,
				uint64_t time, const struct watched_call *call)
{
	const struct burst_hit hit = { TAG_WATCH(record->burst_tag),
				       sight_of(&burst->order, record),
				       saturating_sub(time, record->spent),
				       record->probe.armed_ns,
				       record->spent,
				       record->sleeps + record->preemptions,
				       record->sleeps,
				       call->frame,
				       call->return_address,
				       call->is_nested,
				       call->is_recursive };
	bool measures_hit = hit.sight == WATCH_EXIT && burst->entered_at &&
			    burst->order.plan.kind == BURST_CALIBRATING;
	uint64_t hit_ns = measures_hit ? saturating_sub(time, burst->entered_at) : 0;

	if (hit.sight == WATCH_EXIT && call->frame == burst->order.frame)
		burst_log_note_origin(&burst->log,
				      saturating_sub(record->cpu_time, burst->order.cpu_time));
	burst->last_ip = record->ip;
	burst->entered_at = hit.sight == WATCH_ENTRY ? time : 0;

	const struct logged_call *logged = burst_log_add_hit(&burst->log, &hit);

	if (logged && hit.sight == WATCH_ENTRY) {
		vec_push(
			&burst->calls,
			{ .call = { .node = call->node, .split = call->split, .start_ns = time } });
		if (call->arguments)
			vec_last(&burst->calls)->arguments = *call->arguments;
		vec_last(&burst->calls)->has_arguments = call->arguments;
	} else if (logged) {
		struct burst_call *ended =
			&burst->calls.items[logged - burst->log.calls.items].call;

		ended->end_ns = time;
		ended->result = record->probe.result;
	}
	return hit_ns;
}

bool running_burst_is_complete(struct running_burst *burst)
{
	return burst->must_end ||
	       burst_log_is_complete(&burst->log, burst->cpu_time - burst->order.cpu_time);
}

static bool is_of_lengths(enum evidence_kind kind)
{
	return kind == EVIDENCE_LENGTH || kind == EVIDENCE_SHORT || kind == EVIDENCE_SLEEPING ||
	       kind == EVIDENCE_SPACING;
}

void running_burst_read(struct running_burst *burst, evidence_list *evidence)
{
	burst_log_read(&burst->log, evidence);
	for (size_t i = evidence->count; burst->is_scouting && i-- > 0;)
		if (is_of_lengths(evidence->items[i].kind))
			evidence->items[i] = evidence->items[--evidence->count];
}

static uint64_t whole_weight(double weight)
{
	return weight > 0 ? (uint64_t)fmin(fmax(weight + 0.5, 1), 0x1p40) : 0;
}

/* Counters of results need calls that have ended, so for those the timed calls are the sample. */
uint64_t running_burst_add_calls(struct running_burst *burst, const struct traced *traced,
				 struct aggregate *aggregate)
{
	bool needs_results = traced_needs_results(traced);
	uint64_t added = 0;

	for (size_t i = 0; i < burst->calls.count; i++) {
		const struct logged_call *logged = &burst->log.calls.items[i];
		struct call_details *details = &burst->calls.items[i];
		struct burst_call *call = &details->call;

		call->role = &traced->role;
		call->arguments = details->has_arguments ? &details->arguments : NULL;
		call->is_counted_already = traced->has_entry;
		call->timed_weight = whole_weight(logged->timed_weight);
		call->counted_weight =
			needs_results ? call->timed_weight : whole_weight(logged->counted_weight);
		call->is_cut = logged->is_awaited && !logged->has_ended;
		call->latency_ns =
			(uint64_t)fmax(logged->ended.elapsed_ns - logged->began.elapsed_ns, 0);
		if (call->node == ROOT_NODE ||
		    ((needs_results || traced->has_entry) && !logged->is_awaited))
			continue;
		aggregate_add_burst_call(aggregate, burst->order.tid, call);
		added += !traced->has_entry;
	}
	return added;
}

/*
 * Each register interrupts the thread as it is closed, and the group as it is opened and started,
 * for about as much as a hit. Each switch has written the registers, and any loop in a watched
 * line has run slowly.
 */
uint64_t running_burst_cost_ns(const struct running_burst *burst)
{
	const struct burst_log *log = &burst->log;
	double interrupts = 2, switches = burst->switches - burst->order.switches;

	for (int watch = 0; watch < WATCHES; watch++)
		interrupts += burst->order.addresses[watch] != 0;
	return (uint64_t)((interrupts * log->hit_ns + switches * burst_log_switch_ns(log)) *
				  COLD_COST +
			  burst_log_slowed_ns(log));
}
