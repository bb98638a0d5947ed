#include "engine/bursting.h"

#include "base/clock.h"

#define RECENT_SAMPLES 256
#define WANTED_STACKS 16 /* for each function in a burst */
#define USUAL_STACK_RARITY 3
#define MOST_STACK_RARITY 5
#define DISTURBANCE (20 * MICROSECOND) /* after each hit of a heavy burst */
#define CALM_AFTER_FORK (100 * MILLISECOND)
#define LONG_WAIT_FOR_CPU (50 * MILLISECOND)
#define CALM_AFTER_CROWDING (500 * MILLISECOND)
#define WATCH_PERIOD (500 * MICROSECOND)

enum phase {
	PHASE_NONE,
	PHASE_ORDERED,
	PHASE_OPEN,
	PHASE_CLOSED,
};

struct bursting {
	struct bursting_parts parts;
	struct bursts *bursts;
	/* The processes that the last samples fell on; 0 for one that can have no burst. */
	uint32_t sampled_pids[RECENT_SAMPLES];
	uint64_t samples;
	enum phase phase;
	/* Of the present burst, or the last. */
	struct burst_plan plan;
	id_list timed; /* the functions that depend on its exits */
	uint32_t pid;
	uint32_t hits;
	uint64_t last_hit;
	uint32_t last_tid;
	uint64_t opened_at;
	uint64_t watched_at;
	bool was_cut_short;
	bool has_forked;
	bool is_ending;
	bool has_lost;
};

struct bursting *bursting_create(const struct bursting_parts *parts)
{
	struct bursting *bursting = NEW(struct bursting);

	bursting->parts = *parts;
	bursting->bursts = governor_bursts(parts->governor);
	return bursting;
}

void bursting_destroy(struct bursting *bursting)
{
	vec_free(&bursting->timed);
	free(bursting);
}

static bool can_have_bursts(const struct profiled *process, uint64_t now)
{
	return process && process->probing == PROBING_ON && now >= process->no_bursts_until;
}

static double share_of(const struct bursting *bursting, uint32_t pid)
{
	size_t count = MIN(bursting->samples, RECENT_SAMPLES), found = 0;

	for (size_t i = 0; i < count; i++)
		found += bursting->sampled_pids[i] == pid;
	return (double)found / (double)MAX(count, 1);
}

/* That of the latest sample, which gives each process a chance in proportion to its CPU time. */
static const struct profiled *pick_process(const struct bursting *bursting,
					   const struct process_set *processes, uint64_t now)
{
	for (uint64_t age = 1; age <= MIN(bursting->samples, RECENT_SAMPLES); age++) {
		const struct profiled *process = process_set_find(
			processes,
			bursting->sampled_pids[(bursting->samples - age) % RECENT_SAMPLES]);

		if (can_have_bursts(process, now))
			return process;
	}
	return NULL;
}

static struct burst_function order_function(struct bursting *bursting, size_t place)
{
	struct traced *traced =
		tracing_find(bursting->parts.tracer, bursting->plan.functions[place].function);
	struct burst_function wanted = { traced->function, 0, traced_entry_settings(traced) };
	uint32_t hits = bursting->plan.functions[place].expected_hits;

	traced->shown |= bursting->plan.functions[place].is_shown;
	if (bursting->plan.is_timed)
		vec_push(&bursting->timed, traced->function);
	if (traced->has_entry || !traced->shown)
		return (struct burst_function){ traced->function, MOST_STACK_RARITY, wanted.entry };
	if (bursting->plan.is_timed || traced->role.counters.count || traced->splits.value)
		return wanted;
	if (!hits)
		wanted.stack_rarity = USUAL_STACK_RARITY;
	for (; hits >= 2 * WANTED_STACKS && wanted.stack_rarity < MOST_STACK_RARITY; hits /= 2)
		wanted.stack_rarity++;
	return wanted;
}

void bursting_start_if_due(struct bursting *bursting, const struct process_set *processes,
			   uint64_t now)
{
	const struct effects *effects = bursting->parts.effects;
	const struct profiled *process =
		bursting->phase ? NULL : pick_process(bursting, processes, now);
	const struct burst_plan *plan = &bursting->plan;

	if (bursting->phase || tracing_is_hindered(bursting->parts.tracer))
		return;

	const struct burst_place place = { process ? governor_busy_cpus(bursting->parts.governor) *
							     share_of(bursting, process->id.pid)
						   : 0,
					   share_of(bursting, 0) };

	if (!bursts_plan(bursting->bursts, now, place, &bursting->plan) || !process)
		return;

	struct burst_order order = { process->id, plan->length_ns, plan->most_hits, plan->is_timed,
				     .count = plan->count };

	bursting->timed.count = 0;
	for (size_t i = 0; i < plan->count; i++)
		order.functions[i] = order_function(bursting, i);
	bursting->phase = PHASE_ORDERED;
	bursting->pid = process->id.pid;
	bursting->hits = 0;
	bursting->is_ending = bursting->has_lost = bursting->has_forked = false;
	aggregate_expect_probe_change(bursting->parts.aggregate, now);
	effects->start_burst(effects->context, &order);
}

/* A function that has since got lasting exits no longer depends on the burst's. */
static const id_list *list_timed(struct bursting *bursting)
{
	size_t kept = 0;

	vec_each(function, &bursting->timed) {
		const struct traced *traced =
			tracing_of_function(bursting->parts.tracer, *function);

		if (!traced || traced->why_untimed)
			bursting->timed.items[kept++] = *function;
	}
	bursting->timed.count = kept;
	return &bursting->timed;
}

void bursting_watch(struct bursting *bursting, uint64_t now)
{
	const struct effects *effects = bursting->parts.effects;

	bursting->watched_at = now;
	if (!bursting->phase || bursting->is_ending)
		return;
	bursting->is_ending =
		bursting->has_forked || bursting->hits >= bursting->plan.most_hits ||
		(bursting->phase == PHASE_CLOSED && bursting->plan.is_timed &&
		 !aggregate_has_open_calls(bursting->parts.aggregate, list_timed(bursting)));
	if (bursting->is_ending)
		effects->end_burst(effects->context);
}

uint64_t bursting_next_due(const struct bursting *bursting)
{
	if (bursting->phase != PHASE_CLOSED || !bursting->plan.is_timed || bursting->is_ending)
		return UINT64_MAX;
	return bursting->watched_at +
	       MAX(WATCH_PERIOD, saturating_sub(bursting->watched_at, bursting->last_hit) / 2);
}

void bursting_end(struct bursting *bursting, const struct burst_result *result, uint64_t now)
{
	struct burst_result judged = *result;

	if (list_timed(bursting)->count)
		aggregate_cut(bursting->parts.aggregate, &bursting->timed, now);
	judged.has_run &= !bursting->has_lost &&
			  (!bursting->was_cut_short || bursting->hits >= bursting->plan.most_hits);
	/* Placing or removing a breakpoint interrupts a running thread as a timer does. */
	governor_charge_burst(bursting->parts.governor, 0,
			      2 * bursting->plan.count * bursting->parts.costs->timer);
	aggregate_expect_probe_change(bursting->parts.aggregate, now);
	bursts_end(bursting->bursts, now, &judged);
	bursting->phase = PHASE_NONE;
}

void bursting_pass_edge(struct bursting *bursting, const struct record *record, uint64_t time)
{
	const struct work work = { record->cpu_time, record->reads, record->writes };

	if (record->kind == RECORD_BURST_OPENS && bursting->phase == PHASE_ORDERED) {
		bursting->phase = PHASE_OPEN;
		bursting->opened_at = time;
		bursts_open_window(bursting->bursts, time, work);
	} else if (record->kind == RECORD_BURST_CLOSES && bursting->phase == PHASE_OPEN) {
		bursting->phase = PHASE_CLOSED;
		bursting->was_cut_short = time < bursting->opened_at + bursting->plan.length_ns / 2;
		bursts_close_window(bursting->bursts, time, work);
	}
}

struct traced *bursting_note_hit(struct bursting *bursting, const struct record *record,
				 const struct site *site, const struct probe_hit *hit)
{
	uint32_t role = record->burst_role;

	bursting->hits += bursting->phase != PHASE_ORDERED;
	bursting->last_hit = hit->at.time;
	bursting->last_tid = hit->at.tid;
	if (!(role & BURST_ENTRY) || bursting->phase != PHASE_OPEN)
		return NULL;
	bursts_add_call(bursting->bursts,
			&(struct burst_call){ site->home, record->tid, record->reads,
					      record->writes, hit->cost_before + hit->cost_after });

	struct traced *traced = tracing_find(bursting->parts.tracer, site->home);

	/* A counter of results is scaled by the calls that were counted, so all must have one. */
	if (traced->has_entry || !traced->shown ||
	    (!bursting->plan.is_timed && traced_needs_results(traced)))
		return NULL;
	traced->depth = BURST_DEPTH(role);
	traced->role.flags = (role & BURST_LOOPS ? CALL_LOOPS : 0) |
			     (role & BURST_TAIL_CALLS ? CALL_TAIL_CALLS : 0);
	return record->kind == RECORD_ENTRY || traced->last_node ? traced : NULL;
}

uint64_t bursting_limit_cost(const struct bursting *bursting, const struct thread_state *state,
			     uint64_t cost)
{
	return state->tid == bursting->last_tid
		       ? MIN(cost, saturating_sub(state->time, bursting->last_hit))
		       : cost;
}

bool bursting_is_timing(const struct bursting *bursting, uint32_t pid, uint32_t function)
{
	if (bursting->phase == PHASE_OPEN && pid == bursting->pid)
		vec_each(timed, &bursting->timed)
			if (*timed == function)
				return true;
	return false;
}

void bursting_note_fork(struct bursting *bursting, struct profiled *parent, uint64_t time)
{
	if (!parent)
		return;
	parent->no_bursts_until = MAX(parent->no_bursts_until, time + CALM_AFTER_FORK);
	bursting->has_forked |= parent->id.pid == bursting->pid;
}

/*
 * Placing a probe makes running threads wait for their memory's lock, and removing it must wait
 * until each of them has had a CPU again. Meanwhile the others pay for the probe.
 */
void bursting_note_scanned(struct profiled *process, const struct record *record, uint64_t time)
{
	if (record->activity == RECORD_IS_RUNNABLE && record->queued_for > LONG_WAIT_FOR_CPU &&
	    record->tid != record->pid)
		process->no_bursts_until = time + CALM_AFTER_CROWDING;
}

void bursting_note_loss(struct bursting *bursting)
{
	bursting->has_lost = true;
}

bool bursting_admits_sample(struct bursting *bursting, const struct profiled *process,
			    uint64_t time)
{
	bursting->sampled_pids[bursting->samples++ % RECENT_SAMPLES] =
		can_have_bursts(process, time) ? process->id.pid : 0;
	return !bursting->plan.is_heavy || process->id.pid != bursting->pid ||
	       time > bursting->last_hit + DISTURBANCE;
}

void bursting_note_function(struct bursting *bursting, const struct record *sample,
			    uint32_t function)
{
	bursts_add_sample(bursting->bursts, function, sample->weight);
	if (bursting->phase == PHASE_OPEN && sample->pid == bursting->pid)
		bursts_add_window_sample(bursting->bursts, function);
}
