#include "burst_world.h"

#include <math.h>

#include "model/interval.h"

/* The costs are those of a virtual machine. */
#define TID 7
#define SAMPLE_PERIOD (2 * MILLISECOND)
#define SAMPLE_COST (10 * MICROSECOND)
#define OWN_LOAD 0.01
#define PICK_COST (25 * MICROSECOND)
#define HIT_COST 4200
#define UNSEEN_HIT_COST 150 /* that no calibration shows */
#define OWN_HIT_COST 1200
#define OWN_BURST_COST (70 * MICROSECOND)
#define ARMING_COST (25 * MICROSECOND)
#define ARMING_DELAY (100 * MICROSECOND)
#define PROBE_COST 3000
#define ALARM_CALLS 100
/* A server of many processes, each of which switches at every request. */
#define SERVER_OWN_LOAD 0.02
#define SWITCHING_SHARE 0.04 /* of the time for which registers are armed */

#define ID(function) ((uint32_t)FIRST_FUNCTION_ID + (function))

static size_t step_at(const struct world *world)
{
	const struct program *program = world->program;
	uint64_t time = world->progress_ns % program->next.start_ns;
	size_t low = 0, high = program->steps.count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(program->steps.items[middle].start_ns <= time ? &low : &high) = middle;
	}
	return low;
}

/* The outermost call has the depth 0. Each function calls each other one from one place. */
static struct frame frame_at(const struct step *step, int depth)
{
	return (struct frame){ .function = ID(step->stack[depth]),
			       .address = 1000 - depth,
			       .return_address = 0x10000 +
						 256 * (depth ? step->stack[depth - 1] : 0) +
						 step->stack[depth] };
}

static void pay(struct world *world, uint64_t ns)
{
	world->now += ns;
	world->cpu_ns += ns;
	world->paid_ns += ns;
}

static void take_sample(struct world *world)
{
	const struct step *step = &world->program->steps.items[step_at(world)];

	governor_next_stack(world->governor, SAMPLE_PERIOD, 0);
	governor_charge_sampling(world->governor, TID, SAMPLE_COST);
	world->paid_ns += SAMPLE_COST;
	for (int i = 0; i < step->depth; i++) {
		governor_warm(world->governor, ID(step->stack[i]), (struct sampled_frame){ 0 });
		world->functions[step->stack[i]].sampled_ns += SAMPLE_PERIOD;
	}
}

/* The program does this much of its own work. */
static void progress(struct world *world, uint64_t ns)
{
	uint64_t end = world->progress_ns + ns;

	for (; world->next_sample <= end;
	     world->next_sample += (uint64_t)(SAMPLE_PERIOD * (0.8 + 0.4 * erand48(world->seed)))) {
		world->progress_ns = world->next_sample;
		take_sample(world);
	}
	world->progress_ns = end;
	world->cpu_ns += ns;
	world->now += (uint64_t)((double)ns / world->busy);
}

/* As the kernel would: a register stops at its limit, and the leader stops them all. */
static void hit(struct world *world, struct burst_log *log, uint64_t armed_at, enum watch watch,
		struct frame frame)
{
	const struct burst_plan *plan = &log->plan;
	enum watch leader = burst_leader(plan);

	if (log->hits[watch] >= plan->most_hits[watch] ||
	    log->hits[leader] >= plan->most_hits[leader])
		return;
	pay(world, HIT_COST / 2);
	if (watch == WATCH_EXIT && frame.address == log->origin_frame)
		burst_log_note_origin(log, world->cpu_ns - armed_at);
	burst_log_add_hit(log,
			  &(struct burst_hit){ watch, watch, world->cpu_ns,
					       world->cpu_ns - armed_at, .frame = frame.address,
					       .return_address = frame.return_address });
	pay(world, HIT_COST / 2 + UNSEEN_HIT_COST);
	governor_charge_passing(world->governor, TID, HIT_COST + UNSEEN_HIT_COST);
	world->own_ns += OWN_HIT_COST;
}

/* The program runs on to its next call, past the ends of those that are over by then. */
static size_t pass_step(struct world *world, struct burst_log *log, uint64_t armed_at, size_t at)
{
	const struct program *program = world->program;
	const struct burst_plan *plan = &log->plan;
	size_t after = (at + 1) % program->steps.count;
	const struct step *step = &program->steps.items[at], *next = &program->steps.items[after];
	const struct frame called = frame_at(next, next->depth - 1);

	progress(world, (after ? next->start_ns : program->next.start_ns) -
				world->progress_ns % program->next.start_ns);
	for (int depth = step->depth; plan->return_address && depth-- >= next->depth;)
		if (frame_at(step, depth).return_address == plan->return_address)
			hit(world, log, armed_at, WATCH_EXIT, frame_at(step, depth));
	if (called.function == plan->anchor)
		hit(world, log, armed_at, WATCH_ANCHOR, called);
	if (called.function == plan->function &&
	    (plan->kind != BURST_TIMING || called.return_address == plan->return_address))
		hit(world, log, armed_at, WATCH_ENTRY, called);
	return after;
}

static void keep_calls(struct world *world, const struct burst_log *log)
{
	struct bursts *bursts = governor_bursts(world->governor);
	struct function_outcome *outcome = &world->functions[log->plan.function - ID(0)];

	vec_each(call, &log->calls) {
		if (!bursts_stand_in(bursts, log->plan.function) || call->timed_weight <= 0)
			continue;
		outcome->timed_calls++;
		histogram_add_many(
			&outcome->lengths,
			(uint64_t)fmax(call->ended.elapsed_ns - call->began.elapsed_ns, 0),
			(uint64_t)ceil(call->timed_weight));
	}
}

static void keep_evidence(struct world *world, evidence_list *evidence)
{
	vec_each(row, evidence)
		evidence_add(&world->functions[row->function - ID(0)].evidence, row);
	vec_free(evidence);
}

static void run_burst(struct world *world, const struct burst_plan *plan, uint64_t origin_frame)
{
	struct burst_log log = { *plan, HIT_COST, .origin_frame = origin_frame };
	evidence_list evidence = { 0 };

	progress(world, (uint64_t)(ARMING_DELAY * (0.5 + erand48(world->seed))));
	world->own_ns += OWN_BURST_COST;
	governor_charge_passing(world->governor, TID, ARMING_COST);
	pay(world, ARMING_COST);

	uint64_t armed_at = world->cpu_ns - (uint64_t)(HIT_COST * (1 + 2 * erand48(world->seed)));

	for (size_t at = step_at(world); !burst_log_is_complete(&log, world->cpu_ns - armed_at);)
		for (uint64_t look = world->cpu_ns + ARMING_DELAY;
		     world->cpu_ns < look && !log.is_at_limit;)
			at = pass_step(world, &log, armed_at, at);
	burst_log_note_end(&log, world->cpu_ns - armed_at);
	burst_log_read(&log, &evidence);
	if (world->processes > 1) {
		uint64_t switching_ns = (uint64_t)(SWITCHING_SHARE * log.end_cpu_ns);

		governor_charge_passing(world->governor, TID, switching_ns);
		world->paid_ns += switching_ns;
	}
	bursts_learn(governor_bursts(world->governor), &log, &evidence);
	keep_evidence(world, &evidence);
	keep_calls(world, &log);
	burst_log_free(&log);
}

/* The innermost caller that all of its calls have. */
static uint32_t find_anchor(void *context, uint32_t function)
{
	const struct world *world = context;
	const struct step *first = NULL;
	int shared = DEPTH;

	vec_each(step, &world->program->steps) {
		if (ID(step->stack[step->depth - 1]) != function)
			continue;
		first = first ? first : step;
		shared = MIN(shared, step->depth - 1);
		while (shared && step->stack[shared - 1] != first->stack[shared - 1])
			shared--;
		if (step > first + 1000)
			break;
	}
	return first && shared ? ID(first->stack[shared - 1]) : NO_FUNCTION;
}

/* At a sample. */
static void offer_burst(struct world *world)
{
	struct bursts *bursts = governor_bursts(world->governor);
	const struct step *step = &world->program->steps.items[step_at(world)];
	struct frame frames[DEPTH];
	struct burst_plan plan;
	size_t place = 0;

	if (erand48(world->seed) >= bursts_pick_chance(bursts))
		return;
	world->own_ns += PICK_COST;
	for (int i = 0; i < step->depth; i++)
		frames[i] = frame_at(step, step->depth - 1 - i);

	const struct burst_chance chance = {
		frames,	       step->depth, world->now,
		SAMPLE_PERIOD, HIT_COST,    world->busy < 1 ? 0 : SECOND,
		find_anchor,   world,	    !governor_can_afford_burst(world->governor, TID)
	};

	if (bursts_plan(bursts, &chance, &plan, &place))
		run_burst(world, &plan, plan.kind == BURST_TIMING ? frames[place].address : 0);
}

static void tick(struct world *world)
{
	decision_list decisions = { 0 };

	world->own_ns += (uint64_t)((double)(world->now - world->last_tick) *
				    (world->processes > 1 ? SERVER_OWN_LOAD : OWN_LOAD));
	world->last_tick = world->now;
	world->has_alarm = false;
	governor_tick(world->governor,
		      (struct clocks){ world->now, world->progress_ns, 0, world->own_ns,
				       world->processes, PROBE_COST, true },
		      &decisions);
	vec_each(decision, &decisions) {
		struct function_outcome *outcome = &world->functions[decision->function - ID(0)];

		if (decision->action == ACTION_LEND)
			continue;
		outcome->has_probes = decision->action == ACTION_TRACE;
		outcome->is_only_counted = decision->only_counts;
		if (outcome->has_probes)
			governor_attached(world->governor, decision->function, world->now);
	}
	vec_free(&decisions);
}

/* Adds the calls since the program had come this far, and what the lasting probes made of them. */
static void count_calls(struct world *world, uint64_t since)
{
	const struct program *program = world->program;
	double cycles = (double)(world->progress_ns - since) / (double)program->next.start_ns;

	for (uint32_t function = 1; function < FUNCTIONS; function++) {
		struct function_outcome *outcome = &world->functions[function];
		double before = outcome->true_calls;

		outcome->true_calls += cycles * program->calls[function];

		/* The alarm ends a trial of a very hot function after this many. */
		uint64_t calls = MIN((uint64_t)outcome->true_calls - (uint64_t)before, ALARM_CALLS);
		uint64_t cost = calls * PROBE_COST * (outcome->is_only_counted ? 1 : 4) / 2;

		if (!outcome->has_probes || !calls)
			continue;
		governor_charge(world->governor,
				(struct charge){ world->now, TID, ID(function), cost });
		world->paid_ns += cost;
		world->has_alarm |= calls == ALARM_CALLS;
		for (uint64_t i = 0; i < calls; i++)
			governor_count(world->governor, ID(function), 1);
	}
}

static void close_interval(struct world *world, uint64_t start)
{
	struct interval interval = { .start_ns = start };

	tick(world);
	bursts_close_interval(governor_bursts(world->governor), &interval);
	keep_evidence(world, &interval.evidence);
	vec_free(&interval.estimates);
}

void world_run(struct world *world, int seconds)
{
	for (uint64_t start = world->now; seconds > 0;) {
		uint64_t since = world->progress_ns;

		progress(world, world->next_sample - world->progress_ns);
		offer_burst(world);
		count_calls(world, since);
		if (world->now >= world->last_tick + governor_tick_period(world->governor) ||
		    world->has_alarm)
			tick(world);
		if (world->now < start + SECOND)
			continue;
		close_interval(world, start);
		start = world->now;
		seconds--;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): along the anchors, which are callers */
struct call_estimate world_judge(const struct world *world, uint32_t function)
{
	const struct function_outcome *outcome = &world->functions[function];
	struct evidence_span span = { (double)world->progress_ns,
				      .function_cpu_ns = outcome->sampled_ns };

	if (outcome->has_probes)
		return (struct call_estimate){ true, .calls = outcome->true_calls };
	if (outcome->evidence.anchor)
		span.anchor = world_judge(world, outcome->evidence.anchor - ID(0));
	return evidence_judge(&outcome->evidence, &span);
}

struct world *world_create(const struct program *program, int seed, bool automatic)
{
	struct world *world = NEW(struct world);

	*world = (struct world){ .program = program,
				 .seed = { 1, (unsigned short)seed },
				 .busy = 1 };
	world->governor = governor_create(&(struct governor_options){
		.budget = BUDGET, .automatic = automatic, .max_automatic = 200 });
	return world;
}

void world_name(struct world *world, uint32_t function)
{
	world->functions[function].has_probes =
		governor_wish(world->governor, ID(function), WISH_NAMED);
	governor_attached(world->governor, ID(function), world->now);
}

void world_destroy(struct world *world)
{
	for (int function = 0; function < FUNCTIONS; function++)
		histogram_free(&world->functions[function].lengths);
	governor_destroy(world->governor);
	free(world);
}
