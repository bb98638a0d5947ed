#include "analysis/tracing/bursting.h"

#include "analysis/tracing/sightings.h"
#include "base/clock.h"
#include "base/median.h"

#define MOST_AT_ONCE 48
/* A burst that starts later than this says nothing of its sample, whose thread may be gone. */
#define LONGEST_DELAY (10 * MILLISECOND)
#define LONGEST_BURST SECOND /* for a thread that waits, or is in one long call */
#define FEWEST_HIT_COSTS 7
#define LAST_NUMBER (1U << 29)

/* A thread, at its last picked sample. */
struct pick {
	uint64_t cpu_time;
	uint64_t runqueue_time;
	uint32_t sleeps;
};

struct bursting {
	struct bursting_parts parts;
	struct bursts *bursts;
	struct sightings sightings;
	struct map by_number;
	struct map by_thread;		 /* those that are not ending */
	VEC(struct burst_order) planned; /* since the last bursting_act() */
	struct map picks;		 /* by tid */
	/* The return addresses whose calls are timed by their stack slot. */
	struct map slowing_sites;
	uint32_t last_number;
	const struct map *script_pids; /* NULL at first */
	unsigned script_registers;
	/* As calibrating bursts have measured it in the target. */
	struct recent_values hit_costs;
	uint64_t hit_ns;
};

struct bursting *bursting_create(const struct bursting_parts *parts)
{
	struct bursting *bursting = NEW(struct bursting);

	bursting->parts = *parts;
	bursting->bursts = governor_bursts(parts->governor);
	bursting->sightings.aggregate = parts->aggregate;
	return bursting;
}

void bursting_destroy(struct bursting *bursting)
{
	map_each(entry, &bursting->by_number)
		running_burst_destroy(entry->pointer);
	map_free(&bursting->by_number);
	map_free(&bursting->by_thread);
	map_free_values(&bursting->picks);
	map_free(&bursting->slowing_sites);
	vec_free(&bursting->planned);
	sightings_free(&bursting->sightings);
	free(bursting);
}

static uint64_t hit_cost(const struct bursting *bursting)
{
	return bursting->hit_ns ? bursting->hit_ns : MAX(bursting->parts.costs->breakpoint, 1);
}

bool bursting_is_in_hit(const struct bursting *bursting, const struct record *sample)
{
	const struct running_burst *burst = map_get_pointer(&bursting->by_thread, sample->tid);

	return burst && running_burst_is_in_hit(burst, sample);
}

bool bursting_wants_frames(const struct bursting *bursting, const struct record *sample)
{
	const struct running_burst *burst = map_get_pointer(&bursting->by_thread, sample->tid);

	return (sample->marks & RECORD_IS_PICKED) ||
	       (burst && burst->order.plan.kind == BURST_TIMING && !burst->log.has_left_origin);
}

static uint32_t find_anchor(void *context, uint32_t function)
{
	struct bursting *bursting = context;
	uint32_t anchor;

	while ((anchor = sightings_find_anchor(&bursting->sightings, function)) &&
	       governor_state(bursting->parts.governor, anchor) == FUNCTION_BARRED)
		sightings_rule_out_anchor(&bursting->sightings, anchor);
	return anchor;
}

/* What the thread has done since its last picked sample. */
static struct pick take_pick(struct bursting *bursting, const struct record *sample)
{
	struct pick *last = map_get_pointer(&bursting->picks, sample->tid);
	const struct pick now = { sample->cpu_time, sample->runqueue_time, sample->sleeps };
	const struct pick before = last ? *last : now;

	if (last)
		*last = now;
	else
		map_put_pointer(&bursting->picks, sample->tid, memory_copy(&now, sizeof(now)));
	return (struct pick){ saturating_sub(now.cpu_time, before.cpu_time),
			      saturating_sub(now.runqueue_time, before.runqueue_time),
			      now.sleeps - before.sleeps };
}

static bool is_barred(const struct bursting *bursting, const struct record *sample)
{
	struct running_burst *running = map_get_pointer(&bursting->by_thread, sample->tid);

	return (running && !running_burst_is_complete(running)) ||
	       (sample->marks & RECORD_IS_PTRACED) ||
	       !governor_can_afford_burst(bursting->parts.governor, sample->tid);
}

static void plan(struct bursting *bursting, const struct record *sample, uint64_t time,
		 const struct stack *stack)
{
	const struct pick since = take_pick(bursting, sample);
	const struct burst_chance chance = {
		stack->frames,	stack->count,	    time,
		sample->weight, hit_cost(bursting), since.cpu_time / (since.sleeps + 1ULL),
		find_anchor,	bursting,	    is_barred(bursting, sample)
	};
	struct burst_order order = { .pid = sample->pid,
				     .tid = sample->tid,
				     .time = time,
				     .cpu_time = sample->cpu_time,
				     .switches = sample->sleeps + sample->preemptions,
				     .is_crowded = since.runqueue_time > since.cpu_time };
	size_t place;

	if (!bursts_plan(bursting->bursts, &chance, &order.plan, &place))
		return;
	if (order.plan.kind == BURST_TIMING) {
		order.frame = stack->frames[place].address;
		order.is_callee = place + 1 == stack->count ||
				  stack->frames[place + 1].address != order.frame;
		if (order.is_callee && map_get(&bursting->slowing_sites, order.plan.return_address))
			order.slot_address =
				sample->sp + order.frame - stack->bottom - ARCH_CALL_PUSH_SIZE;
	}
	if (order.plan.kind != BURST_CALIBRATING)
		order.entry = traced_entry_settings(
			tracing_find(bursting->parts.tracer, order.plan.function));
	vec_each(earlier, &bursting->planned)
		if (earlier->tid == order.tid)
			*earlier = bursting->planned.items[--bursting->planned.count];
	vec_push(&bursting->planned, order);
}

void bursting_take_sample(struct bursting *bursting, const struct record *sample, uint64_t time,
			  const struct stack *stack, uint32_t node)
{
	struct running_burst *burst = map_get_pointer(&bursting->by_thread, sample->tid);

	/* In the kernel, its ip is only where it will go on. */
	sightings_add_sample(&bursting->sightings, sample->tid,
			     sample->marks & RECORD_IS_IN_KERNEL ? 0 : sample->ip, node);
	if (burst)
		running_burst_take_sample(burst, sample, stack);
	if (!(sample->marks & RECORD_IS_PICKED))
		return;
	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count;
	     frame++) {
		if (bursts_may_need_anchor(bursting->bursts, frame->function))
			sightings_add_path(&bursting->sightings, frame->function, node);
		sightings_add_caller(&bursting->sightings, frame->function, frame->return_address);
	}
	plan(bursting, sample, time, stack);
}

void bursting_note_thread(struct bursting *bursting, const struct record *record, uint64_t cost_ns)
{
	struct running_burst *burst = map_get_pointer(&bursting->by_thread, record->tid);

	if (burst)
		running_burst_note_thread(burst, record, cost_ns);
}

static void order_end(struct bursting *bursting, struct running_burst *burst)
{
	const struct effects *effects = bursting->parts.effects;

	if (map_get_pointer(&bursting->by_thread, burst->order.tid) == burst)
		map_remove(&bursting->by_thread, burst->order.tid);
	if (!burst->is_ending)
		effects_give(effects, EFFECT_END_BURST, .number = burst->order.number);
	burst->is_ending = true;
}

static bool lacks_registers(const struct bursting *bursting, const struct burst_order *order,
			    bool is_armed)
{
	unsigned needed = 0;

	for (int watch = 0; watch < WATCHES; watch++)
		needed += order->plan.most_hits[watch] > 0;
	/* The runner drops a counting burst's other watches if it must. */
	if (!is_armed && order->plan.kind == BURST_COUNTING)
		needed = 1;
	return needed + bursting->script_registers > SCRIPT_WATCHES &&
	       map_get(bursting->script_pids, order->pid);
}

void bursting_leave_registers(struct bursting *bursting, const struct map *pids, unsigned count)
{
	bursting->script_pids = pids;
	bursting->script_registers = count;
	map_each(entry, &bursting->by_number)
		if (lacks_registers(bursting, &((struct running_burst *)entry->pointer)->order,
				    true))
			order_end(bursting, entry->pointer);
}

void bursting_act(struct bursting *bursting, const struct process_set *processes, uint64_t now)
{
	const struct effects *effects = bursting->parts.effects;
	bool is_hindered = tracing_hindrance(bursting->parts.tracer);

	map_each(entry, &bursting->by_number) {
		struct running_burst *burst = entry->pointer;

		if (is_hindered || now > burst->order.time + LONGEST_BURST ||
		    running_burst_is_complete(burst))
			order_end(bursting, burst);
	}
	vec_each(order, &bursting->planned) {
		const struct profiled *process = process_set_find(processes, order->pid);

		if (is_hindered || !process || now > order->time + LONGEST_DELAY ||
		    bursting->by_thread.count >= MOST_AT_ONCE ||
		    map_get(&bursting->by_thread, order->tid) ||
		    lacks_registers(bursting, order, false))
			continue;
		order->number = bursting->last_number = bursting->last_number % LAST_NUMBER + 1;
		effects_give(effects, EFFECT_START_BURST, .data = order,
			     .regions = unwinder_regions(process->layout->unwinder));
	}
	bursting->planned.count = 0;
}

/* No limit on hits ends a burst that slows a loop. The looks thin out, as its thread may sleep. */
uint64_t bursting_next_due(const struct bursting *bursting, uint64_t now)
{
	uint64_t due = UINT64_MAX;

	map_each(entry, &bursting->by_thread) {
		const struct running_burst *burst = entry->pointer;
		uint64_t age = saturating_sub(now, burst->order.time);

		if (burst->log.thread_slowing > MOST_SLOWING)
			due = MIN(due, burst->order.time + MAX(age, BURST_PATIENCE) * 3 / 2);
	}
	return due;
}

/*
 * A small function's loop often shares a cache line with both its entry and the call to it. Its
 * calls are then timed by their return address's slot, which the call writes and the return reads.
 * That is only the second choice, because all else that uses the slot costs hits too.
 */
static void assess_slowing(struct bursting *bursting, struct running_burst *burst)
{
	const struct burst_order *order = &burst->order;
	uint32_t function = order->plan.function;
	struct slowing slowing = { 0 };

	if (!order->slot_address)
		slowing = sightings_slowing(&bursting->sightings, function, order->tid,
					    order->addresses, WATCHES);
	burst->log.own_slowing = slowing.of_function;
	burst->log.thread_slowing = slowing.of_thread;
	if (!order->slot_address && (!order->is_callee || slowing.of_function < MOST_SLOWING / 2))
		return;

	double by_data = sightings_slowing_by_data(&bursting->sightings, function,
						   order->plan.return_address);

	if (order->slot_address) {
		burst->log.own_slowing = by_data;
	} else if (by_data < slowing.of_function / 2 && bursting->parts.costs->can_watch_data) {
		map_put(&bursting->slowing_sites, order->plan.return_address, 1);
		burst->must_end = true;
	}
}

static void share_evidence(struct bursting *bursting, uint32_t tid, const struct burst_log *log,
			   evidence_list *evidence)
{
	bursts_learn(bursting->bursts, log, evidence);
	aggregate_add_evidence(bursting->parts.aggregate, tid, evidence);
	vec_free(evidence);
}

/* A rate is over the whole target's CPU time, so processes without the function count too. */
static void count_no_calls(struct bursting *bursting, const struct burst_order *order)
{
	struct burst_log log = { order->plan, .hit_ns = (double)hit_cost(bursting) };
	evidence_list evidence = { 0 };

	burst_log_note_end(&log, BURST_PATIENCE);
	burst_log_read(&log, &evidence);
	share_evidence(bursting, order->tid, &log, &evidence);
}

void bursting_begin(struct bursting *bursting, const struct burst_order *order)
{
	const struct burst_plan *plan = &order->plan;

	if (order->refused_anchor)
		sightings_rule_out_anchor(&bursting->sightings, order->refused_anchor);
	if (order->outcome == BURST_UNMAPPED && plan->kind == BURST_COUNTING)
		count_no_calls(bursting, order);
	if (order->outcome == BURST_REFUSED)
		bursts_refuse(bursting->bursts, plan);
	if (order->outcome != BURST_ARMED || map_get(&bursting->by_number, order->number))
		return;

	struct running_burst *burst = running_burst_create(order, hit_cost(bursting));

	burst->is_scouting = !bursting->hit_ns && order->time < SECOND;
	if (plan->kind == BURST_TIMING) {
		burst->log.caller_share = sightings_caller_share(
			&bursting->sightings, plan->function, plan->return_address);
		burst->log.thread_share =
			sightings_thread_share(&bursting->sightings, plan->function, order->tid);
	}
	assess_slowing(bursting, burst);
	map_put_pointer(&bursting->by_number, order->number, burst);
	map_put_pointer(&bursting->by_thread, order->tid, burst);
}

const struct burst_order *bursting_find(const struct bursting *bursting,
					const struct record *record)
{
	const struct running_burst *burst =
		map_get_pointer(&bursting->by_number, TAG_NUMBER(record->burst_tag));

	return burst && TAG_WATCH(record->burst_tag) < WATCHES ? &burst->order : NULL;
}

struct probe_hit bursting_price(const struct bursting *bursting, const struct record *record,
				const struct thread_state *state)
{
	uint32_t half = (uint32_t)hit_cost(bursting) / 2;

	return (struct probe_hit){ *state, half + (uint32_t)MIN(record->spent, MAX_SPENT), half };
}

void bursting_take_hit(struct bursting *bursting, const struct record *record, uint64_t time,
		       const struct watched_call *call)
{
	struct running_burst *burst =
		map_get_pointer(&bursting->by_number, TAG_NUMBER(record->burst_tag));
	uint64_t measured_ns = running_burst_take_hit(burst, record, time, call);

	if (!measured_ns)
		return;

	uint64_t median = recent_values_add(&bursting->hit_costs, MOST_RECENT_VALUES, measured_ns);

	if (bursting->hit_costs.count >= FEWEST_HIT_COSTS)
		bursting->hit_ns = median;
}

static void take_evidence(struct bursting *bursting, struct running_burst *burst)
{
	const struct burst_plan *plan = &burst->order.plan;
	evidence_list evidence = { 0 };

	running_burst_read(burst, &evidence);
	share_evidence(bursting, burst->order.tid, &burst->log, &evidence);
	if (plan->kind == BURST_COUNTING && burst->calls.count)
		sightings_add_path(&bursting->sightings, plan->function,
				   burst->calls.items[burst->calls.count / 2].call.node);
	if (plan->kind != BURST_CALIBRATING && !burst->is_scouting &&
	    bursts_stand_in(bursting->bursts, plan->function))
		bursts_count(bursting->bursts, plan->function,
			     running_burst_add_calls(
				     burst, tracing_find(bursting->parts.tracer, plan->function),
				     bursting->parts.aggregate));
}

static void finish(struct bursting *bursting, struct running_burst *burst, uint64_t armed_ns,
		   bool has_all_hits)
{
	burst_log_note_end(&burst->log, armed_ns);
	if (has_all_hits && !burst->must_end)
		take_evidence(bursting, burst);
	governor_charge_passing(bursting->parts.governor, burst->order.tid,
				running_burst_cost_ns(burst));
	order_end(bursting, burst);
	map_remove(&bursting->by_number, burst->order.number);
	running_burst_destroy(burst);
}

/* The kernel drops a hit that comes while another tracing program runs on that CPU. */
void bursting_end(struct bursting *bursting, const struct burst_result *result, uint64_t now)
{
	struct running_burst *burst = map_get_pointer(&bursting->by_number, result->number);
	bool has_all_hits = result->is_read;

	if (!burst)
		return;
	for (int watch = 0; watch < WATCHES; watch++)
		has_all_hits &= burst->log.hits[watch] >= result->hits[watch];
	burst->log.elapsed_ns = burst->log.is_at_limit ? result->armed_ns : now - burst->order.time;
	finish(bursting, burst, result->armed_ns, has_all_hits);
}

static struct running_burst *find_any(const struct bursting *bursting, uint32_t tid)
{
	map_each(entry, &bursting->by_number)
		if (((struct running_burst *)entry->pointer)->order.tid == tid)
			return entry->pointer;
	return NULL;
}

/* A burst that is ending cannot wait for its result, because its calls need their thread. */
void bursting_end_thread(struct bursting *bursting, const struct record *record, uint64_t time)
{
	free(map_get_pointer(&bursting->picks, record->tid));
	map_remove(&bursting->picks, record->tid);
	for (struct running_burst *burst; (burst = find_any(bursting, record->tid));) {
		uint64_t cpu_time = burst->is_ending ? burst->cpu_time : record->cpu_time;

		burst->log.elapsed_ns = saturating_sub(time, burst->order.time);
		burst->log.has_lost_thread = !burst->is_ending;
		finish(bursting, burst, saturating_sub(cpu_time, burst->order.cpu_time), true);
	}
}
