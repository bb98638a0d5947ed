#include "app/pipeline_state.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* The first screen should not wait for a whole interval. */
#define FIRST_SCREEN_AT (350 * MILLISECOND)
/* Ticks start at this length and double, because what sampling costs is not yet known. */
#define FIRST_TICK MILLISECOND
#define MAX_AUTOMATIC 200
#define MAX_AUTOMATIC_WITHOUT_MULTI 10

static bool is_open(const void *context, const struct frame *frame)
{
	return aggregate_is_open(context, frame);
}

uint64_t pipeline_clock(const struct pipeline *pipeline)
{
	return pipeline->has_begun ? clock_now() - pipeline->origin : 0;
}

static void hand_on(struct pipeline *pipeline, enum news_kind kind, struct interval *interval)
{
	struct session *session = pipeline->session;
	const struct news news = { .kind = kind,
				   .interval = interval,
				   .calls = pipeline->finished };

	pipeline->finished = (finished_list){ 0 };
	if (session->relay)
		session->relay(session->relay_context, news);
	else
		session_post(session, news);
}

static void close_interval(struct pipeline *pipeline)
{
	const volatile struct control *control = pipeline->session->kernel.control;
	struct interval *interval = pipeline->interval;
	uint64_t lost = control->lost_probes + control->lost_samples;

	aggregate_close(pipeline->aggregate, pipeline->now, interval);
	if (pipeline->tracing_changed)
		aggregate_tracing_changed(pipeline->aggregate);
	pipeline->tracing_changed = false;
	vec_each(node, &interval->nodes)
		describe_function(pipeline, node->function);
	interval->vitals.lost_events = lost - pipeline->lost_before;
	interval->vitals.overhead_ns =
		(uint64_t)(governor_take_overhead(pipeline->governor, interval->length_ns) *
			   (double)interval->length_ns);
	pipeline->lost_before = lost;
	pipeline->intervals++;
	pipeline->interval = NEW(struct interval);
	hand_on(pipeline, NEWS_INTERVAL, interval);
}

static void set_alarm(struct pipeline *pipeline)
{
	const struct probe_costs *costs = &pipeline->costs.probes;
	uint64_t cost = governor_alarm_cost(pipeline->governor);
	uint64_t hit =
		costs->before + (costs->after[PROBE_EMULATED] + costs->after[PROBE_RETURN]) / 2;

	kernel_set_alarm(&pipeline->session->kernel, cost ? cost / MAX(hit, 1) + 1 : 0);
}

static void tick(struct pipeline *pipeline)
{
	uint64_t now = pipeline->now;

	if (pipeline->review_at && now >= pipeline->review_at)
		tracing_review(pipeline);
	tracing_tick(pipeline, sampling_take_time(&pipeline->sampling, now));
	pipeline->next_tick = MIN(2 * now + FIRST_TICK,
				  next_multiple(now, governor_tick_period(pipeline->governor)));
	set_alarm(pipeline);
}

static void end_run(struct pipeline *pipeline)
{
	uint64_t until = pipeline_clock(pipeline);

	if (pipeline->has_ended)
		return;
	while (!records_drain(pipeline) && pipeline->now < until)
		continue;
	/* Nothing is to be attached or parked any more, but the last costs must be counted. */
	pipeline->has_ended = true;
	tick(pipeline);
	close_interval(pipeline);
	sampling_switch(pipeline, false);
	pipeline->worker.wake_fd = -1;
	/* Not left to the main thread, which a slow reader of its output can hold up. */
	attacher_post_close(pipeline->session->attacher);
	/* A trace shows the calls that are still open, too. */
	aggregate_abandon(pipeline->aggregate, NULL, pipeline->now, NULL);
	hand_on(pipeline, NEWS_END, NULL);
}

static void schedule_close(struct pipeline *pipeline)
{
	const struct options *options = pipeline->session->options;
	uint64_t delay = options->delay_ns;

	/* After a late close, skip a boundary that is so near that it would make a sliver. */
	pipeline->next_close = next_multiple(pipeline->now + delay / 8, delay);
	if (!pipeline->intervals && pipeline->session->on_screen && !options->iterations &&
	    delay > 2 * FIRST_SCREEN_AT)
		pipeline->next_close = FIRST_SCREEN_AT;
	if (options->duration_ns)
		pipeline->next_close = MIN(pipeline->next_close, options->duration_ns);
}

static void on_boundary(struct pipeline *pipeline)
{
	const struct options *options = pipeline->session->options;

	scanner_scan(pipeline);
	if (pipeline->intervals + 1 == options->iterations ||
	    (options->duration_ns && pipeline->now >= options->duration_ns)) {
		end_run(pipeline);
		return;
	}
	tick(pipeline);
	close_interval(pipeline);
	schedule_close(pipeline);
}

static uint64_t routine(void *owner)
{
	struct pipeline *pipeline = owner;
	const struct kernel *kernel = &pipeline->session->kernel;

	if (pipeline->has_ended)
		return HOUR;

	bool emptied = records_drain(pipeline);

	if (pipeline->now >= pipeline->next_tick || kernel_alarm_has_rung(kernel))
		tick(pipeline);

	uint64_t next = sampling_step(pipeline);

	if (pipeline->now >= pipeline->next_close)
		on_boundary(pipeline);
	else if (pipeline->now >= pipeline->scanner.next_at)
		scanner_scan(pipeline);
	if (!emptied || kernel_alarm_has_rung(kernel))
		return 0;
	next = MIN(MIN(next, pipeline->scanner.next_at),
		   MIN(pipeline->next_tick, pipeline->next_close));
	if (pipeline->unload_checks)
		next = MIN(next, pipeline->next_miss_report);
	return saturating_sub(next, pipeline_clock(pipeline));
}

struct pipeline *pipeline_create(struct session *session)
{
	const struct options *options = session->options;
	bool multi = session->kernel.has_multi_links;
	struct pipeline *pipeline = NEW(struct pipeline);

	pipeline->session = session;
	pipeline->interval = NEW(struct interval);
	pipeline->costs = session->calibration.costs;
	pipeline->scanner.fd = pipeline->resting.hooks_fd = -1;
	pipeline->aggregate = aggregate_create(&(struct aggregate_options){
		.limits = AGGREGATE_LIMITS,
		.slow_ns = options->slow_ns,
		.counters = (uint32_t)options->selection.counters.count,
		.sink = session->keeps_calls ? &pipeline->finished : NULL });
	pipeline->governor = governor_create(&(struct governor_options){
		.budget = options->budget,
		.automatic = !selection_has(&options->selection, RULE_FUNCTION),
		.detaches_slowly = !multi,
		.max_automatic = multi ? MAX_AUTOMATIC : MAX_AUTOMATIC_WITHOUT_MULTI });
	pipeline->unwinder = unwinder_create(is_open, pipeline->aggregate);
	worker_init(&pipeline->worker, pipeline, routine);
	pipeline->worker.wake_fd = session->kernel.wake_fd;
	describe_groups(pipeline);
	return pipeline;
}

void pipeline_destroy(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	sampling_close(&pipeline->sampling);
	resting_close(&pipeline->resting);
	scanner_close(&pipeline->scanner);
	unwinder_destroy(pipeline->unwinder);
	governor_destroy(pipeline->governor);
	aggregate_destroy(pipeline->aggregate);
	interval_destroy(pipeline->interval);
	tracing_free(pipeline);
	map_free_values(&pipeline->arguments);
	vec_free(&pipeline->finished);
	map_free(&pipeline->mapped);
	map_free(&pipeline->probed);
	map_free(&pipeline->described);
	worker_destroy(&pipeline->worker);
	free(pipeline);
}

struct worker *pipeline_worker(struct pipeline *pipeline)
{
	return &pipeline->worker;
}

/*
 * A thread that the probes are slowing must not keep its governor from running. From Linux 6.12,
 * a short slice also lets a thread run as soon as it wakes. Threads that it starts inherit both.
 */
static void raise_priority(void *owner, const void *items, size_t count)
{
	/* The start of struct sched_attr, whose header clashes with the C library's. */
	const struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attributes = { .size = sizeof(attributes), .nice = -10, .runtime = 100 * MICROSECOND };

	(void)owner;
	(void)items;
	(void)count;
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

int pipeline_prepare(struct pipeline *pipeline, struct error *error)
{
	int status = scanner_open(pipeline, error);

	return status ? status : sampling_open(pipeline, error);
}

void pipeline_begin(struct pipeline *pipeline)
{
	worker_post(&pipeline->worker, raise_priority, NULL, 0, 0);
	worker_post(attacher_worker(pipeline->session->attacher), raise_priority, NULL, 0, 0);
	/* Calls that began during the setup are not part of the run. */
	records_drain(pipeline);
	pipeline->lost_before = pipeline->session->kernel.control->lost_probes;
	pipeline->losses = (uint32_t)pipeline->lost_before;
	pipeline->session->started_unix_ns = clock_read(CLOCK_REALTIME);
	pipeline->origin = clock_now();
	pipeline->has_begun = true;
	tracing_begin(pipeline);
	sampling_switch(pipeline, true);
	scanner_scan(pipeline);
	schedule_close(pipeline);
}

static void on_regions(void *owner, const void *items, size_t count)
{
	struct pipeline *pipeline = owner;
	const region_list regions = { .items = (struct region *)items, .count = count };
	struct map before = pipeline->mapped;
	bool changed = false;

	/* The records so far may be from modules that are leaving. */
	if (count < unwinder_regions(pipeline->unwinder)->count)
		records_drain(pipeline);
	pipeline->mapped = (struct map){ 0 };
	vec_each(region, &regions) {
		map_put(&pipeline->mapped, (uintptr_t)region->module, region->module != NULL);
		changed |= region->module && !map_get(&before, (uintptr_t)region->module);
	}
	changed |= before.count != pipeline->mapped.count;
	map_free(&before);
	unwinder_set_regions(pipeline->unwinder, &regions);
	if (changed)
		tracing_review(pipeline);
}

void pipeline_post_regions(struct pipeline *pipeline, const region_list *regions)
{
	worker_post_list(&pipeline->worker, on_regions, regions);
}

static void on_findings(void *owner, const void *items, size_t count)
{
	tracing_find(owner, items, count);
}

void pipeline_post_findings(struct pipeline *pipeline, const finding_list *findings)
{
	worker_post_list(&pipeline->worker, on_findings, findings);
}

static void on_outcomes(void *owner, const void *items, size_t count)
{
	struct pipeline *pipeline = owner;

	tracing_apply_outcomes(pipeline, items, count);
	if (pipeline->has_begun)
		set_alarm(pipeline);
}

void pipeline_post_outcomes(struct pipeline *pipeline, const outcome_list *outcomes)
{
	worker_post_list(&pipeline->worker, on_outcomes, outcomes);
}

static void on_callees(void *owner, const void *items, size_t count)
{
	const struct pipeline *pipeline = owner;

	for (size_t i = 0; i < count; i++)
		governor_wish(pipeline->governor, ((const uint32_t *)items)[i], WISH_EXPANDED);
}

void pipeline_post_callees(struct pipeline *pipeline, const id_list *functions)
{
	worker_post_list(&pipeline->worker, on_callees, functions);
}

static void on_renamed(void *owner, const void *items, size_t count)
{
	struct pipeline *pipeline = owner;
	const struct module *module = *(struct module *const *)items;

	(void)count;
	unwinder_forget(pipeline->unwinder);
	describe_again(pipeline, module->first_id,
		       module->first_id + (uint32_t)module->functions.count);
}

void pipeline_post_renamed(struct pipeline *pipeline, struct module *module)
{
	worker_post_one(&pipeline->worker, on_renamed, &module);
}

static void on_costs(void *owner, const void *items, size_t count)
{
	(void)count;
	((struct pipeline *)owner)->costs = *(const struct costs *)items;
}

void pipeline_post_costs(struct pipeline *pipeline, const struct costs *costs)
{
	worker_post_one(&pipeline->worker, on_costs, costs);
}

static void on_debugger(void *owner, const void *items, size_t count)
{
	struct pipeline *pipeline = owner;
	const struct debugger *debugger = items;

	(void)count;
	records_drain(pipeline);
	if (pipeline->has_ended || process_has_exited(&pipeline->session->process))
		return;
	if (debugger->pid)
		session_tell(pipeline->session, NEWS_WARNING,
			     "a debugger is attached (%s, %d), so probes are off until it leaves; "
			     "sampling goes on",
			     debugger->name, debugger->pid);
	else
		session_tell(pipeline->session, NEWS_WARNING,
			     "the debugger has left, so probes are on again");
	pipeline->is_debugged = debugger->pid;
	tracing_review(pipeline);
}

void pipeline_post_debugger(struct pipeline *pipeline, const struct debugger *debugger)
{
	worker_post_one(&pipeline->worker, on_debugger, debugger);
}

static void on_request(void *owner, const void *items, size_t count)
{
	(void)count;
	tracing_serve(owner, items);
}

void pipeline_post_request(struct pipeline *pipeline, const struct ui_request *request)
{
	worker_post_one(&pipeline->worker, on_request, request);
}

/* With a semaphore it suspends, and without one it resumes. */
static void on_suspension(void *owner, const void *items, size_t count)
{
	struct pipeline *pipeline = owner;

	records_drain(pipeline);
	pipeline->is_suspended = count;
	tracing_review(pipeline);
	sampling_switch(pipeline, !count && !pipeline->has_ended);
	if (count)
		attacher_post_barrier(pipeline->session->attacher, *(sem_t *const *)items);
}

void pipeline_post_suspend(struct pipeline *pipeline, sem_t *done)
{
	worker_post_one(&pipeline->worker, on_suspension, &done);
}

void pipeline_post_resume(struct pipeline *pipeline)
{
	worker_post(&pipeline->worker, on_suspension, NULL, 0, 0);
}

static void on_finish(void *owner, const void *items, size_t count)
{
	struct pipeline *pipeline = owner;

	(void)items;
	(void)count;
	/* Once it has exited every thread is gone, and all would seem to have left early. */
	if (!pipeline->has_ended && !process_has_exited(&pipeline->session->process))
		scanner_scan(pipeline);
	end_run(pipeline);
}

void pipeline_post_finish(struct pipeline *pipeline)
{
	worker_post(&pipeline->worker, on_finish, NULL, 0, 0);
}
