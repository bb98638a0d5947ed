#include "live/capture_state.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "kernel/members.h"
#include "process/cgroup.h"

#define BATCH 2048 /* records, between two looks at what else is due */
/* Ticks start at this length and double, because named functions may be far too hot. */
#define FIRST_TICK MILLISECOND
#define HELD_UP_PAUSE (200 * MICROSECOND) /* the writer may need this very CPU to finish */
#define CLOSING_SCAN_SHARE \
	10 /* a scan at the end of each interval may take one part in this many */
#define LONGEST_HOLD_UP MILLISECOND
#define MAX_AUTOMATIC 200
#define MAX_AUTOMATIC_WITHOUT_MULTI 10
#define MAX_PROBED_PROCESSES 64
#define MAX_PROBED_WITHOUT_MULTI 8

/* The time since the run began. */
static uint64_t run_clock(const struct capture *capture)
{
	return capture->beginning.origin ? clock_now() - capture->beginning.origin : 0;
}

static void take_sites(struct capture *capture)
{
	struct site_feed *feed = capture->parts.feed;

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

	/* Before the gate, where a new process can wait for long with no timer on its CPU. */
	if (record->kind == RECORD_THREAD || record->kind == RECORD_BLOCKED)
		sampler_note_cpu(capture->sampler, (pid_t)record->tid, record->cpu);
	else if (record->kind == RECORD_RUNNING)
		sampler_note_spent(capture->sampler, record->spent);
	layout_gate_take(capture->gate, record);
}

static void on_passed_record(void *context, const struct record *record, size_t size)
{
	struct capture *capture = context;

	take_sites(capture);
	if (record->kind == RECORD_PROCESS_END || record->kind == RECORD_EXEC)
		capture->unused_files.may_have_any = true;
	analysis_feed(capture->analysis, INPUT_RECORD, record, size);
}

static void on_passed_layout(void *context, const struct process_layout *layout)
{
	struct capture *capture = context;

	capture->unused_files.may_have_any = true;
	analysis_feed(capture->analysis, INPUT_LAYOUT, layout, process_layout_size(layout->count));
}

static void on_new_file(void *context, const struct mapping_record *mapping)
{
	discovery_post_file(((struct capture *)context)->parts.others.discovery, mapping);
}

static bool may_wait(void *context, uint32_t pid)
{
	const struct capture *capture = context;
	const struct profiled *profiled =
		process_set_find(analysis_processes(capture->analysis), pid);

	/* Until its layout is known, a process that has executed hits few probes. */
	return capture->beginning.origin &&
	       (!profiled || profiled->probing == PROBING_NONE || !profiled->has_whole_layout);
}

static void list_threads(void *context, id_list *tids)
{
	const struct analysis *analysis = ((struct capture *)context)->analysis;

	analysis_list_threads(analysis, tids);
	if (!tids->count)
		process_set_list(analysis_processes(analysis), tids);
}

static void feed_begun_watches(struct capture *capture)
{
	vec_each(result, &capture->watches.begun)
		FEED(capture, INPUT_WATCH_BEGINS, result);
	capture->watches.begun.count = 0;
}

void capture_drain(void *context)
{
	struct capture *capture = context;
	const struct drained drained = { run_clock(capture), ring_losses(capture->ring) };

	if (capture->is_ending)
		return;
	take_sites(capture);
	capture->ring_state = ring_drain(capture->ring, BATCH);
	if (capture->ring_state != RING_EMPTY)
		return;
	/* Only now is it certain that the bursts which have ended have no more records. */
	vec_each(result, &capture->bursts.ended)
		FEED(capture, INPUT_BURST_ENDS, result);
	capture->bursts.ended.count = 0;
	FEED(capture, INPUT_DRAINED, &drained);
	feed_begun_watches(capture);
	vec_each(order, &capture->bursts.begun)
		FEED(capture, INPUT_BURST_BEGINS, order);
	capture->bursts.begun.count = 0;
}

/* Reads every record so far, however long that takes. */
static void catch_up(struct capture *capture)
{
	uint64_t until = run_clock(capture);
	const struct timespec pause = clock_timespec(HELD_UP_PAUSE);

	for (capture_drain(capture); capture->ring_state != RING_EMPTY && !capture->is_ending &&
				     analysis_now(capture->analysis) < until;
	     capture_drain(capture))
		if (capture->ring_state == RING_HELD_UP)
			nanosleep(&pause, NULL);
}

uint64_t capture_count_hits_to_alarm(const struct capture *capture)
{
	const struct costs *costs = calibration_costs(capture->parts.calibration);
	uint64_t cost = governor_alarm_cost(analysis_governor(capture->analysis));

	return cost ? cost / MAX(hits_usual_cost(costs), 1) + 1 : 0;
}

static void tick(struct capture *capture)
{
	uint64_t own_cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID) - capture->own_cpu_before;

	FEED(capture, INPUT_TICK, &own_cpu_time);
	sampler_note_own_time(capture->sampler, analysis_now(capture->analysis), own_cpu_time);
	ring_set_alarm(capture->ring, capture_count_hits_to_alarm(capture));
	ring_set_pick_chance(capture->ring, bursts_pick_chance(governor_bursts(
						    analysis_governor(capture->analysis))));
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
	sampler_note_waking(capture->sampler, capture->worker.sleep_cost_ns);
	sampler_adjust(capture->sampler, costs->timer, governor_busy_cpus(governor));
	ring_expect_forks(capture->ring, WAKE_ONCE);
	capture->next_tick = now + MIN(now + FIRST_TICK, governor_tick_period(governor));
}

static bool has_targets(const struct capture *capture)
{
	return process_set_count(analysis_processes(capture->analysis)) ||
	       layout_gate_deadline(capture->gate);
}

static void check_members(struct capture *capture)
{
	const struct effect_targets *others = &capture->parts.others;
	uint64_t cgroup = capture->parts.cgroup && !has_targets(capture)
				  ? cgroup_id(capture->parts.cgroup)
				  : 0;

	if (cgroup)
		members_change_cgroup(others->kernel, cgroup);
	if (capture->has_told_of_overflow || !members_have_overflowed(others->kernel))
		return;
	capture->has_told_of_overflow = true;
	events_tell(others->events, EVENT_WARNING,
		    "only %d processes can be followed at a time, so later ones are left out; "
		    "profile a smaller part",
		    MAX_MEMBERS);
}

static void close_interval(struct capture *capture)
{
	struct ring_losses now = ring_losses(capture->ring), before = capture->beginning.losses;
	struct event event = { .kind = EVENT_INTERVAL };

	tick(capture);
	event.interval = analysis_close_interval(
		capture->analysis, now.probes + now.others - before.probes - before.others);
	event.calls = analysis_take_calls(capture->analysis);
	capture->intervals++;
	capture->parts.deliver(capture->parts.context, event);
}

void capture_end_run(struct capture *capture)
{
	if (!capture->is_ending) {
		catch_up(capture);
		sampler_scan(capture->sampler);
		burst_runner_end_all(&capture->bursts);
		catch_up(capture);
		burst_runner_end_all(&capture->bursts);
		watch_runner_end_all(&capture->watches);
		capture->is_ending = true;
		capture->worker.wake_fd = -1;
		sampler_stop_timers(capture->sampler);
		/* Not left to the main thread, which a slow reader of its output can hold up. */
		attacher_post_detach_all(capture->parts.others.attacher);
	}
	if (capture->has_ended || layout_gate_deadline(capture->gate))
		return;
	analysis_feed(capture->analysis, INPUT_END, NULL, 0);
	capture->has_ended = true;
	close_interval(capture);
	capture->parts.deliver(
		capture->parts.context,
		(struct event){ .kind = EVENT_END, .targets_have_gone = !has_targets(capture) });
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
		capture_end_run(capture);
		return;
	}
	if (layout_gate_deadline(capture->gate))
		return;
	/* Without a scan, each thread is taken to have gone on as it was, until its next record. */
	if (capture->ring_state != RING_HAS_MORE &&
	    sampler_scan_cost(capture->sampler) <= settings->interval_ns / CLOSING_SCAN_SHARE)
		sampler_scan(capture->sampler);
	/* The records that wait belong to this interval. */
	if (layout_gate_deadline(capture->gate))
		return;
	close_interval(capture);
	schedule_close(capture);
	check_members(capture);
}

/* By clock_now(). A tick waits for the next scan's wake-up, unless that would make it very late. */
static uint64_t find_next_duty(const struct capture *capture)
{
	uint64_t period = governor_tick_period(analysis_governor(capture->analysis));
	uint64_t next = MIN(2 * capture->next_tick, capture->next_tick + period / 2);

	next = MIN(next, analysis_next_due(capture->analysis));
	if (!layout_gate_deadline(capture->gate))
		next = MIN(next, capture->next_close);
	return MIN(capture->beginning.origin + next, sampler_next_scan(capture->sampler));
}

/*
 * A thread that is preempted while it writes a record holds up all later ones until it runs again,
 * which can take a second on a crowded CPU. The governor then sees no costs, so the probes come
 * off.
 */
static void watch_for_blindness(struct capture *capture)
{
	bool is_blind = capture->hindrances.is_blind && capture->ring_state != RING_EMPTY;

	if (capture->ring_state != RING_HELD_UP)
		capture->held_up_since = 0;
	else if (!capture->held_up_since)
		capture->held_up_since = clock_now();
	else if (clock_now() > capture->held_up_since + LONGEST_HOLD_UP)
		is_blind |= ring_is_filling(capture->ring) && capture->parts.settings->budget > 0;
	if (is_blind == capture->hindrances.is_blind)
		return;
	if (!is_blind)
		tick(capture);
	capture->hindrances.is_blind = is_blind;
	FEED(capture, INPUT_HINDRANCES, &capture->hindrances);
}

static uint64_t routine(void *owner)
{
	struct capture *capture = owner;

	layout_gate_check_deadline(capture->gate);
	capture_drain(capture);
	if (capture->is_ending ||
	    !(has_targets(capture) || capture->parts.settings->outlasts_targets)) {
		capture_end_run(capture);
		return capture->has_ended
			       ? HOUR
			       : saturating_sub(layout_gate_deadline(capture->gate), clock_now());
	}
	watch_for_blindness(capture);
	unused_files_look(&capture->unused_files, analysis_processes(capture->analysis));
	/* Beside a backlog, a scan would only add to it. */
	if (clock_now() >= sampler_next_scan(capture->sampler) &&
	    capture->ring_state != RING_HAS_MORE)
		sampler_scan(capture->sampler);
	if (analysis_now(capture->analysis) >= capture->next_tick)
		tick_on_schedule(capture);
	else if (ring_alarm_has_rung(capture->ring))
		tick(capture);
	if (process_set_is_eager(analysis_processes(capture->analysis)))
		ring_expect_forks(capture->ring, WAKE_ALWAYS);
	if (analysis_now(capture->analysis) >= capture->next_close)
		on_boundary(capture);
	if (capture->ring_state != RING_EMPTY)
		return capture->ring_state == RING_HELD_UP ? HELD_UP_PAUSE : 0;
	if (ring_alarm_has_rung(capture->ring) || capture->is_ending ||
	    !(has_targets(capture) || capture->parts.settings->outlasts_targets))
		return 0;
	return saturating_sub(find_next_duty(capture), clock_now());
}

struct capture *capture_create(const struct capture_parts *parts, struct error *error)
{
	const struct engine_settings *settings = parts->settings;
	const struct kernel *kernel = parts->others.kernel;
	bool multi = kernel->has_multi_links;
	struct capture *capture = NEW(struct capture);

	capture->ring = ring_open(kernel, on_record, capture, error);
	if (!capture->ring) {
		free(capture);
		return NULL;
	}
	capture->parts = *parts;
	capture->parts.others.bursts = &capture->bursts;
	capture->parts.others.watches = &capture->watches;
	capture->watches.kernel = kernel;
	capture->bursts =
		(struct burst_runner){ .kernel = kernel, .points.modules = parts->modules };
	capture->analysis = analysis_create(&(struct analysis_options){
		.selection = settings->selection,
		.modules = parts->modules,
		.kernel_symbols = parts->kernel_symbols,
		.effects = live_effects(&capture->parts.others),
		.governor = { .budget = settings->budget,
			      .automatic = !selection_has(settings->selection, RULE_FUNCTION),
			      .detaches_slowly = !multi,
			      .max_automatic =
				      multi ? MAX_AUTOMATIC : MAX_AUTOMATIC_WITHOUT_MULTI },
		.most_probed = multi ? MAX_PROBED_PROCESSES : MAX_PROBED_WITHOUT_MULTI,
		.slow_ns = settings->slow_ns,
		.keeps_calls = settings->keeps_calls,
		.expects_processes = settings_expect_processes(settings) });
	capture->sampler = sampler_create(
		&(struct sampler_options){ kernel, parts->others.scan, settings->budget,
					   capture_drain, list_threads, capture });
	capture->gate = layout_gate_create(&(struct gate_listener){
		capture, on_passed_record, on_passed_layout, on_new_file, may_wait });
	capture->unused_files = (struct unused_files){ .modules = parts->modules,
						       .gate = capture->gate,
						       .discovery = parts->others.discovery };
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
	burst_runner_free(&capture->bursts);
	watch_runner_free(&capture->watches);
	analysis_destroy(capture->analysis);
	layout_gate_destroy(capture->gate);
	ring_close(capture->ring);
	worker_destroy(&capture->worker);
	free(capture);
}

struct worker *capture_worker(struct capture *capture)
{
	return &capture->worker;
}

const struct analysis *capture_analysis(const struct capture *capture)
{
	return capture->analysis;
}

/* What happens during the setup is no part of the run, but for the processes that come and go. */
static void skip_records(struct capture *capture)
{
	ring_drain(capture->ring, capture->parts.others.kernel->ring_size / sizeof(struct record));
}

void capture_prepare(struct capture *capture)
{
	skip_records(capture);
	FEED(capture, INPUT_COSTS, calibration_costs(capture->parts.calibration));
	analysis_feed(capture->analysis, INPUT_PREPARE, NULL, 0);
}

/* On the thread itself, so that no entry is open while nobody reads what it sends. */
static void on_begin(void *owner, const void *items, size_t count)
{
	struct capture *capture = owner;

	(void)count;
	analysis_feed(capture->analysis, INPUT_ARM, NULL, 0);
	feed_begun_watches(capture);
	skip_records(capture);
	capture->own_cpu_before = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	**(uint64_t *const *)items = clock_read(CLOCK_REALTIME);
	capture->beginning = (struct beginning){ clock_now(), ring_losses(capture->ring) };
	FEED(capture, INPUT_BEGIN, &capture->beginning);
	sampler_scan(capture->sampler);
	schedule_close(capture);
}

int capture_begin(struct capture *capture, uint64_t *started_unix_ns, struct error *error)
{
	const struct costs *costs = calibration_costs(capture->parts.calibration);
	int status = sampler_start_timers(capture->sampler, costs->timer);

	if (status)
		return error_set(
			error, -status, "cannot sample the process (%s); %s", strerror(-status),
			status == -EMFILE ? "raise ulimit -n" : "run proftop as root on the host");
	worker_post_one(&capture->worker, on_begin, &started_unix_ns);
	worker_start(&capture->worker, "capture");
	worker_wait(&capture->worker);
	return 0;
}
