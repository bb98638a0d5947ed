#include "engine/capture.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "engine/analysis.h"
#include "engine/follow_up.h"
#include "engine/sampler.h"

#define BATCH 2048 /* records, between two looks at what else is due */
/* Ticks start at this length and double, because named functions may be far too hot. */
#define FIRST_TICK MILLISECOND
#define HELD_UP_PAUSE (200 * MICROSECOND) /* the writer may need this very CPU to finish */
#define CLOSING_SCAN_SHARE \
	10 /* a scan at the end of each interval may take one part in this many */
#define MAX_AUTOMATIC 200
#define MAX_AUTOMATIC_WITHOUT_MULTI 10

struct capture {
	struct worker worker;
	struct capture_parts parts;
	struct ring *ring;
	enum ring_state ring_state; /* as of the last drain */
	struct analysis *analysis;
	struct sampler *sampler;
	struct follow_up follow_up;
	struct hindrances hindrances;
	struct process_names names;
	size_t region_count;
	bool has_unknown_waits;
	bool has_ended;
	struct beginning beginning; /* its origin is 0 until the run begins */
	uint64_t own_cpu_before;
	uint64_t next_tick;
	uint64_t next_close;
	uint64_t intervals;
};

#define FEED(capture, kind, item) analysis_feed((capture)->analysis, kind, item, sizeof(*(item)))

/* The time since the run began. */
static uint64_t run_clock(const struct capture *capture)
{
	return capture->beginning.origin ? clock_now() - capture->beginning.origin : 0;
}

static void take_sites(struct capture *capture)
{
	struct site_feed *feed = capture->parts.target->feed;

	if (!feed->has_changes)
		return;

	site_list sites = site_feed_take(feed);

	analysis_feed(capture->analysis, INPUT_SITES, sites.items,
		      sites.count * sizeof(*sites.items));
	vec_free(&sites);
}

static void on_record(void *context, const struct record *record)
{
	struct capture *capture = context;
	size_t size = record->kind == RECORD_ARGUMENTS ? sizeof(struct arguments_record)
						       : sizeof(*record) + record->stack_size;

	take_sites(capture);
	analysis_feed(capture->analysis, INPUT_RECORD, record, size);
	if (record->kind == RECORD_THREAD || record->kind == RECORD_BLOCKED)
		sampler_note_cpu(capture->sampler, (pid_t)record->tid, record->cpu);
	else if (record->kind == RECORD_CHILD_START)
		follow_up_child_starts(&capture->follow_up, record->pid,
				       analysis_now(capture->analysis));
	else if (record->kind == RECORD_CHILD_END)
		follow_up_child_ends(&capture->follow_up, record->pid);
}

static void drain(void *context)
{
	struct capture *capture = context;
	const struct drained drained = { run_clock(capture), ring_losses(capture->ring) };

	take_sites(capture);
	capture->ring_state = ring_drain(capture->ring, BATCH);
	if (capture->ring_state == RING_EMPTY)
		FEED(capture, INPUT_DRAINED, &drained);
}

/* Reads every record so far, however long that takes. */
static void catch_up(struct capture *capture)
{
	uint64_t until = run_clock(capture);
	const struct timespec pause = clock_timespec(HELD_UP_PAUSE);

	for (drain(capture); capture->ring_state != RING_EMPTY && !capture->has_ended &&
			     analysis_now(capture->analysis) < until;
	     drain(capture))
		if (capture->ring_state == RING_HELD_UP)
			nanosleep(&pause, NULL);
}

static uint64_t count_hits_to_alarm(const struct capture *capture)
{
	const struct costs *costs = calibration_costs(capture->parts.calibration);
	uint64_t cost = governor_alarm_cost(analysis_governor(capture->analysis));

	return cost ? cost / MAX(dispatch_usual_hit_cost(costs), 1) + 1 : 0;
}

static void tick(struct capture *capture)
{
	uint64_t own_cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID) - capture->own_cpu_before;

	FEED(capture, INPUT_TICK, &own_cpu_time);
	ring_set_alarm(capture->ring, count_hits_to_alarm(capture));
}

/* Unlike a tick for the alarm, this comes no more often when probes are busy. */
static void tick_on_schedule(struct capture *capture)
{
	const struct governor *governor = analysis_governor(capture->analysis);
	const struct costs *costs = calibration_costs(capture->parts.calibration);
	uint64_t now = analysis_now(capture->analysis);

	tick(capture);
	calibration_refresh(capture->parts.calibration);
	FEED(capture, INPUT_COSTS, costs);
	sampler_adjust(capture->sampler, costs->timer, governor_busy_cpus(governor));
	ring_expect_fork(capture->ring);
	capture->next_tick = now + MIN(now + FIRST_TICK, governor_tick_period(governor));
}

static void name_process(struct capture *capture)
{
	const struct process *process = capture->parts.target->process;
	struct process_names names = { .pid = process->pid };

	process_name(process, names.command);
	if (capture->names.pid && (!*names.command || process_has_exited(process) ||
				   strcmp(names.command, capture->names.command) == 0))
		return;
	names.parent = (int32_t)process_status_number(process, "PPid", 10);
	capture->names = names;
	FEED(capture, INPUT_PROCESS, &names);
}

static void close_interval(struct capture *capture)
{
	struct ring_losses now = ring_losses(capture->ring), before = capture->beginning.losses;
	struct event event = { .kind = EVENT_INTERVAL };

	tick(capture);
	name_process(capture);
	event.interval = analysis_close_interval(
		capture->analysis, now.probes + now.others - before.probes - before.others);
	event.calls = analysis_take_calls(capture->analysis);
	capture->intervals++;
	capture->parts.deliver(capture->parts.context, event);
}

static void end_run(struct capture *capture)
{
	if (capture->has_ended)
		return;
	catch_up(capture);
	sampler_scan(capture->sampler);
	catch_up(capture);
	analysis_feed(capture->analysis, INPUT_END, NULL, 0);
	capture->has_ended = true;
	capture->worker.wake_fd = -1;
	/* Not left to the main thread, which a slow reader of its output can hold up. */
	attacher_post_detach_all(capture->parts.attacher);
	close_interval(capture);
	sampler_stop_timers(capture->sampler);
	capture->parts.deliver(capture->parts.context, (struct event){ .kind = EVENT_END });
}

static void schedule_close(struct capture *capture)
{
	const struct engine_settings *settings = capture->parts.settings;
	uint64_t length = settings->interval_ns;

	/* After a late close, skip a boundary that is so near that it would make a sliver. */
	capture->next_close =
		clock_next_multiple(analysis_now(capture->analysis) + length / 8, length);
	if (!capture->intervals && settings->first_interval_ns)
		capture->next_close = settings->first_interval_ns;
	if (settings->duration_ns)
		capture->next_close = MIN(capture->next_close, settings->duration_ns);
}

static void on_boundary(struct capture *capture)
{
	const struct engine_settings *settings = capture->parts.settings;

	if (capture->intervals + 1 == settings->intervals ||
	    (settings->duration_ns && analysis_now(capture->analysis) >= settings->duration_ns)) {
		end_run(capture);
		return;
	}
	/* Without a scan, each thread is taken to have gone on as it was, until its next record. */
	if (capture->ring_state != RING_HAS_MORE &&
	    sampler_scan_cost(capture->sampler) <= settings->interval_ns / CLOSING_SCAN_SHARE)
		sampler_scan(capture->sampler);
	close_interval(capture);
	schedule_close(capture);
}

static void follow_up(struct capture *capture)
{
	unsigned signs = analysis_take_signs(capture->analysis);
	uint64_t now = analysis_now(capture->analysis);

	capture->has_unknown_waits |= signs & SIGN_UNKNOWN_WAIT;
	follow_up_note_signs(&capture->follow_up, signs, now);
	if (follow_up_take_refresh(&capture->follow_up, now))
		discovery_post_refresh(capture->parts.discovery);
	if (follow_up_take_sweep(&capture->follow_up, now))
		attacher_post_sweep(capture->parts.attacher);
}

static uint64_t routine(void *owner)
{
	struct capture *capture = owner;

	if (capture->has_ended)
		return HOUR;
	drain(capture);
	/* Beside a backlog, a scan would only add to it. */
	if (clock_now() >= sampler_next_scan(capture->sampler) &&
	    capture->ring_state != RING_HAS_MORE)
		sampler_scan(capture->sampler);
	if (analysis_now(capture->analysis) >= capture->next_tick)
		tick_on_schedule(capture);
	else if (ring_alarm_has_rung(capture->ring))
		tick(capture);
	follow_up(capture);
	if (analysis_now(capture->analysis) >= capture->next_close)
		on_boundary(capture);
	if (capture->ring_state != RING_EMPTY)
		return capture->ring_state == RING_HELD_UP ? HELD_UP_PAUSE : 0;
	if (ring_alarm_has_rung(capture->ring))
		return 0;

	/* A tick waits for the next scan's wake-up, unless that would make it very late. */
	uint64_t next = MIN(2 * capture->next_tick,
			    capture->next_tick +
				    governor_tick_period(analysis_governor(capture->analysis)) / 2);

	next = MIN(next, MIN(capture->next_close, follow_up_next_refresh(&capture->follow_up)));
	return saturating_sub(
		MIN(capture->beginning.origin + next, sampler_next_scan(capture->sampler)),
		clock_now());
}

static void send_orders(void *context, const order_list *orders)
{
	attacher_post_orders(((struct capture_parts *)context)->attacher, orders);
}

static void set_entry(void *context, uint32_t site, const struct entry_settings *settings)
{
	kernel_set_entry(((struct capture_parts *)context)->target->kernel, site, settings);
}

static bool take_site_loss(void *context, uint32_t site)
{
	return kernel_take_site_loss(((struct capture_parts *)context)->target->kernel, site);
}

static size_t read_memory(void *context, uint64_t address, void *to, size_t size)
{
	return process_read(((struct capture_parts *)context)->target->process, address, to, size);
}

static void hint_stack(void *context, uint64_t address)
{
	kernel_hint_stack(((struct capture_parts *)context)->target->kernel, address);
}

static void warn(void *context, const char *text)
{
	events_tell(((struct capture_parts *)context)->events, EVENT_WARNING, "%s", text);
}

struct capture *capture_create(const struct capture_parts *parts, struct error *error)
{
	const struct engine_settings *settings = parts->settings;
	const struct probe_target *target = parts->target;
	bool multi = target->kernel->has_multi_links;
	struct capture *capture = NEW(struct capture);

	capture->ring = ring_open(target->kernel, on_record, capture, error);
	if (!capture->ring) {
		free(capture);
		return NULL;
	}
	capture->parts = *parts;
	capture->analysis = analysis_create(&(struct analysis_options){
		.selection = settings->selection,
		.modules = target->modules,
		.effects = { &capture->parts, send_orders, set_entry, take_site_loss, read_memory,
			     warn, hint_stack },
		.governor = { .budget = settings->budget,
			      .automatic = !selection_has(settings->selection, RULE_FUNCTION),
			      .detaches_slowly = !multi,
			      .max_automatic =
				      multi ? MAX_AUTOMATIC : MAX_AUTOMATIC_WITHOUT_MULTI },
		.slow_ns = settings->slow_ns,
		.keeps_calls = settings->keeps_calls });
	capture->sampler = sampler_create(&(struct sampler_options){
		target->kernel, target->process, parts->scan, settings->budget, drain, capture });
	worker_init(&capture->worker, capture, routine);
	capture->worker.wake_fd = ring_wake_fd(capture->ring);
	capture->worker.is_urgent = true;
	return capture;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	sampler_destroy(capture->sampler);
	analysis_destroy(capture->analysis);
	follow_up_free(&capture->follow_up);
	ring_close(capture->ring);
	worker_destroy(&capture->worker);
	free(capture);
}

struct worker *capture_worker(struct capture *capture)
{
	return &capture->worker;
}

size_t capture_count_traced(const struct capture *capture)
{
	return analysis_count_traced(capture->analysis);
}

int capture_begin(struct capture *capture, struct error *error)
{
	const struct costs *costs = calibration_costs(capture->parts.calibration);
	int status = sampler_start_timers(capture->sampler, costs->timer);

	if (status)
		return error_set(
			error, -status, "cannot sample the process (%s); %s", strerror(-status),
			status == -EMFILE ? "raise ulimit -n" : "run proftop as root on the host");
	FEED(capture, INPUT_COSTS, costs);
	name_process(capture);
	/* What happened during the setup is no part of the run. */
	ring_drain(capture->ring, capture->parts.target->kernel->ring_size / sizeof(struct record));
	capture->own_cpu_before = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	capture->beginning = (struct beginning){ clock_now(), ring_losses(capture->ring) };
	FEED(capture, INPUT_BEGIN, &capture->beginning);
	sampler_scan(capture->sampler);
	schedule_close(capture);
	return 0;
}

static void on_regions(void *owner, const void *items, size_t count)
{
	struct capture *capture = owner;

	/* The records so far may be from modules that are leaving. */
	if (count < capture->region_count)
		drain(capture);
	capture->region_count = count;
	analysis_feed(capture->analysis, INPUT_REGIONS, items, count * sizeof(struct region));
	if (capture->has_unknown_waits)
		thread_scan_forget_stacks(capture->parts.scan);
	capture->has_unknown_waits = false;
}

void capture_post_regions(struct capture *capture, const region_list *regions)
{
	worker_post_list(&capture->worker, on_regions, regions);
}

static void on_matches(void *owner, const void *items, size_t count)
{
	analysis_feed(((struct capture *)owner)->analysis, INPUT_MATCHES, items,
		      count * sizeof(struct function_match));
}

void capture_post_matches(struct capture *capture, const function_match_list *matches)
{
	worker_post_list(&capture->worker, on_matches, matches);
}

static void on_results(void *owner, const void *items, size_t count)
{
	struct capture *capture = owner;

	drain(capture);
	analysis_feed(capture->analysis, INPUT_RESULTS, items,
		      count * sizeof(struct attach_result));
	ring_hasten_alarm(capture->ring, count_hits_to_alarm(capture));
}

void capture_post_results(struct capture *capture, const attach_result_list *results)
{
	worker_post_list(&capture->worker, on_results, results);
}

static void on_requests(void *owner, const void *items, size_t count)
{
	struct capture *capture = owner;

	drain(capture);
	analysis_feed(capture->analysis, INPUT_REQUESTS, items, count * sizeof(struct request));
}

void capture_post_requests(struct capture *capture, const struct request *requests, size_t count)
{
	worker_post(&capture->worker, on_requests, requests, count, sizeof(*requests));
}

static void on_renamed(void *owner, const void *items, size_t count)
{
	(void)count;
	FEED((struct capture *)owner, INPUT_RENAMED, (const uint32_t *)items);
}

void capture_post_renamed(struct capture *capture, const struct module *module)
{
	worker_post_one(&capture->worker, on_renamed, &module->first_id);
}

static void on_debugger(void *owner, const void *items, size_t count)
{
	struct capture *capture = owner;
	const struct debugger *debugger = items;

	(void)count;
	drain(capture);
	if (capture->has_ended || process_has_exited(capture->parts.target->process))
		return;
	if (debugger->pid)
		events_tell(capture->parts.events, EVENT_WARNING,
			    "a debugger is attached (%s, %d), so probes are off until it leaves; "
			    "sampling goes on",
			    debugger->name, debugger->pid);
	else
		warn(&capture->parts, "the debugger has left, so probes are on again");
	capture->hindrances.is_debugged = debugger->pid;
	FEED(capture, INPUT_HINDRANCES, &capture->hindrances);
}

void capture_post_debugger(struct capture *capture, const struct debugger *debugger)
{
	worker_post_one(&capture->worker, on_debugger, debugger);
}

static void set_suspended(struct capture *capture, bool is_suspended)
{
	drain(capture);
	capture->hindrances.is_suspended = is_suspended;
	FEED(capture, INPUT_HINDRANCES, &capture->hindrances);
	sampler_stop_timers(capture->sampler);
	if (!is_suspended && !capture->has_ended)
		sampler_start_timers(capture->sampler,
				     calibration_costs(capture->parts.calibration)->timer);
}

static void on_suspend(void *owner, const void *items, size_t count)
{
	(void)count;
	set_suspended(owner, true);
	attacher_post_barrier(((struct capture *)owner)->parts.attacher, *(sem_t *const *)items);
}

void capture_post_suspend(struct capture *capture, sem_t *done)
{
	worker_post_one(&capture->worker, on_suspend, &done);
}

static void on_resume(void *owner, const void *items, size_t count)
{
	(void)items;
	(void)count;
	set_suspended(owner, false);
}

void capture_post_resume(struct capture *capture)
{
	worker_post(&capture->worker, on_resume, NULL, 0, 0);
}

static void on_finish(void *owner, const void *items, size_t count)
{
	(void)items;
	(void)count;
	end_run(owner);
}

void capture_post_finish(struct capture *capture)
{
	worker_post(&capture->worker, on_finish, NULL, 0, 0);
}
