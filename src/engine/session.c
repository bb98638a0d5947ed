#include "engine/session.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "engine/capture.h"
#include "engine/listing.h"
#include "engine/lookup.h"
#include "engine/target.h"
#include "kernel/kernel_release.h"
#include "policy/pace.h"

#define RING_SIZE (16 << 20)
/* Nothing is parked without a budget, so the ring must ride out every delay of its reader. */
#define UNLIMITED_RING_SIZE (128 << 20)

struct session {
	struct engine_settings settings;
	struct events *events;
	struct process process;
	struct module_store *modules;
	struct space *space;
	struct kernel kernel;
	struct link_closer closer;
	struct site_feed feed;
	struct probe_target target;
	struct calibration *calibration;
	struct thread_scan *scan;
	struct capture *capture;
	struct attacher *attacher;
	struct discovery *discovery;
	struct lookup *lookup;
	session_relay *relay;
	void *relay_context;
	uint64_t created_at;
	uint64_t created_at_cycles;
};

struct session *session_create(const struct engine_settings *settings, struct events *events)
{
	struct session *session = NEW(struct session);

	*session = (struct session){ .settings = *settings,
				     .events = events,
				     .process.pidfd = -1,
				     .modules = module_store_create(),
				     .created_at = clock_now(),
				     .created_at_cycles = arch_count_cycles() };
	session->space = space_create(&session->process, settings->debug_dirs, session->modules);
	session->target =
		(struct probe_target){ &session->kernel, &session->process, session->modules,
				       &session->closer, &session->feed };
	link_closer_init(&session->closer);
	site_feed_init(&session->feed);
	return session;
}

int session_find(struct session *session, const char *text, struct error *error)
{
	pid_t pid;
	int status = process_find(text, &pid, error);
	char *end;
	long given = strtol(text, &end, 10);

	if (status)
		return status;
	if (!*end && given != pid)
		events_tell(
			session->events, EVENT_WARNING,
			"%ld is a thread, so its whole process %d is profiled; -H shows threads "
			"apart",
			given, pid);
	return process_open(&session->process, pid, error);
}

static bool is_switched_on(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value && strcmp(value, "0") != 0;
}

/* Tells the user why, if so. */
static bool must_sample_registers_only(struct events *events)
{
	const char *effect = "so samples name only the innermost function";
	struct utsname names = { 0 };

	uname(&names);
	if (kernel_release_can_freeze(names.release, names.version))
		events_tell(events, EVENT_WARNING,
			    "sampling stacks can freeze Linux %s, %s; upgrade to Linux 6.4 or "
			    "later, 6.1.36 or RHEL 9.5",
			    names.release, effect);
	else if (is_switched_on("PROFTOP_REGISTERS_ONLY"))
		events_tell(events, EVENT_WARNING,
			    "PROFTOP_REGISTERS_ONLY is set, %s; unset it to sample stacks", effect);
	else
		return false;
	return true;
}

int session_open_kernel(struct session *session, struct error *error)
{
	const struct process *process = &session->process;
	/* A multi link looks at the main thread's memory, and plants nothing once that has exited.
	 */
	bool leader_is_gone = process->pid && process_live_thread(process) != process->pid;
	const struct kernel_options options = {
		.ring_size = session->settings.budget > 0 ? RING_SIZE : UNLIMITED_RING_SIZE,
		.avoid_multi_links = leader_is_gone || is_switched_on("PROFTOP_PERF_UPROBES"),
		.samples_registers_only = must_sample_registers_only(session->events),
	};
	int status = kernel_open(&session->kernel, &options, error);

	if (status)
		return status;
	if (session->kernel.scans_registers_only)
		events_tell(
			session->events, EVENT_WARNING,
			"this kernel cannot copy a waiting thread's stack, so waits name only the "
			"innermost function; upgrade to Linux 6.1 or later");
	session->calibration = calibration_open(&session->kernel, &session->closer, error);
	return session->calibration ? 0 : -ENOTSUP;
}

/* From here on, the BPF programs know the process. */
static int admit(struct session *session, struct error *error)
{
	/* Once it has been reaped, its PID can come to mean another process. */
	if (!session->scan && process_has_exited(&session->process))
		return error_set(error, ESRCH, "process %d has exited; choose another",
				 session->process.pid);
	if (!session->scan)
		session->scan = thread_scan_open(&session->kernel, session->process.pid, error);
	return session->scan ? 0 : -EPERM;
}

int session_launch(struct session *session, struct launch *launch,
		   const struct launch_options *options, struct error *error)
{
	int status = launch_start(launch, options, error);

	if (!status)
		status = process_open(&session->process, launch->pid, error);
	if (!status)
		status = admit(session, error);
	if (status)
		return status;
	target_refresh(session->space, session->events);
	target_run_to_entry(launch, &session->process, session->space, &session->kernel,
			    &session->closer, session->events);
	return 0;
}

int session_list(struct session *session, FILE *out, struct error *error)
{
	target_refresh(session->space, session->events);
	if (!module_store_count(session->modules))
		return error_set(error, EPERM,
				 "cannot read the mappings of process %d; run proftop with sudo",
				 session->process.pid);
	return listing_print(&(struct listing_parts){ session->settings.selection,
						      &session->process, session->space,
						      session->modules, session->events, out },
			     error);
}

static void on_results(void *context, const attach_result_list *results)
{
	capture_post_results(((struct session *)context)->capture, results);
}

static void on_callees(void *context, const id_list *functions)
{
	VEC(struct request) requests = { 0 };

	vec_each(function, functions)
		vec_push(&requests, { ASK_WATCH, *function });
	capture_post_requests(((struct session *)context)->capture, requests.items, requests.count);
	vec_free(&requests);
}

static void on_debugger(void *context, const struct debugger *debugger)
{
	capture_post_debugger(((struct session *)context)->capture, debugger);
}

static void on_module(void *context, struct module *module)
{
	struct session *session = context;

	if (module->go_table.size)
		kernel_expect_goroutines(&session->kernel);
	lookup_post_download(session->lookup, module);
}

static void on_regions_for_probes(void *context, const region_list *regions)
{
	attacher_post_regions(((struct session *)context)->attacher, regions);
}

static void on_regions_for_samples(void *context, const region_list *regions)
{
	capture_post_regions(((struct session *)context)->capture, regions);
}

static void on_matches(void *context, const function_match_list *matches)
{
	capture_post_matches(((struct session *)context)->capture, matches);
}

static void on_renamed(void *context, const struct module *module)
{
	capture_post_renamed(((struct session *)context)->capture, module);
}

static void deliver(void *context, struct event event)
{
	const struct session *session = context;

	if (session->relay)
		session->relay(session->relay_context, event);
	else
		events_post(session->events, event);
}

static int create_parts(struct session *session, struct error *error)
{
	uint64_t check_period = pace_of_checks(session->settings.budget);

	session->lookup = lookup_create(session->modules, session->events);
	session->attacher = attacher_create(&(struct attacher_options){
		.target = session->target,
		.listener = { session, on_results, on_callees, on_debugger },
		.patrol_period_ns = check_period,
		.parks_nothing = session->settings.budget <= 0 });
	session->discovery = discovery_create(&(struct discovery_parts){
		.selection = session->settings.selection,
		.process = &session->process,
		.space = session->space,
		.modules = session->modules,
		.events = session->events,
		.period_ns = 2 * check_period,
		.listener = { session, on_module, on_regions_for_probes, on_regions_for_samples,
			      on_matches, on_renamed } });
	session->capture =
		capture_create(&(struct capture_parts){ .settings = &session->settings,
							.target = &session->target,
							.calibration = session->calibration,
							.scan = session->scan,
							.attacher = session->attacher,
							.discovery = session->discovery,
							.events = session->events,
							.deliver = deliver,
							.context = session },
			       error);
	return session->capture ? 0 : -EIO;
}

static void discover_now(struct session *session)
{
	discovery_post_refresh(session->discovery);
	worker_run_jobs(discovery_worker(session->discovery));
}

static uint64_t measure_cpu_hz(const struct session *session)
{
	double cycles = (double)(arch_count_cycles() - session->created_at_cycles);
	double megahertz = cycles * MICROSECOND / (double)(clock_now() - session->created_at);

	return (uint64_t)(megahertz + 0.5) * 1000000;
}

int session_start(struct session *session, struct session_facts *facts, struct error *error)
{
	int status = admit(session, error);

	if (!status)
		status = create_parts(session, error);
	if (status)
		return status;
	discover_now(session);
	if (session->settings.waits_for_downloads)
		lookup_download_now(session->lookup);
	discover_now(session);
	discovery_check_patterns(session->discovery);
	target_warn_of_oddities(&session->process, session->space, session->events);
	/* Nothing can be parked until the threads run, so the probes are placed last. */
	while (worker_run_jobs(capture_worker(session->capture)) ||
	       worker_run_jobs(attacher_worker(session->attacher)))
		continue;

	const struct module *program = space_program(session->space);

	*facts =
		(struct session_facts){ .pid = session->process.pid,
					.exit_fd = session->process.pidfd,
					.program = program ? program->name : "",
					.cpu_hz = measure_cpu_hz(session),
					.lacks_runqueue = access("/proc/self/schedstat", F_OK) != 0,
					.traced_functions =
						capture_count_traced(session->capture) };
	process_name(&session->process, facts->command);
	facts->started_unix_ns = clock_read(CLOCK_REALTIME);
	return capture_begin(session->capture, error);
}

void session_run(struct session *session, session_relay *relay, void *context)
{
	session->relay = relay;
	session->relay_context = context;
	worker_start(capture_worker(session->capture), "capture");
	worker_start(attacher_worker(session->attacher), "attacher");
	worker_start(discovery_worker(session->discovery), "discovery");
	lookup_start(session->lookup);
}

void session_serve(struct session *session, struct request request)
{
	if (request.kind == ASK_SOURCE_LINE || request.kind == ASK_CHOICES)
		lookup_post_request(session->lookup, request);
	else if (session->capture)
		capture_post_requests(session->capture, &request, 1);
}

void session_suspend(struct session *session)
{
	sem_t done;

	if (!session->capture)
		return;
	sem_init(&done, 0, 0);
	capture_post_suspend(session->capture, &done);
	while (sem_wait(&done) != 0 && errno == EINTR)
		continue;
	sem_destroy(&done);
}

void session_resume(struct session *session)
{
	if (session->capture)
		capture_post_resume(session->capture);
}

void session_finish(struct session *session)
{
	if (session->capture)
		capture_post_finish(session->capture);
}

void session_detach(struct session *session)
{
	if (session->capture) {
		/* The target first: a symbol table may take a while to give up. */
		worker_stop(capture_worker(session->capture));
		worker_stop(attacher_worker(session->attacher));
		attacher_remove_probes(session->attacher);
		worker_stop(discovery_worker(session->discovery));
	}
	capture_destroy(session->capture);
	attacher_destroy(session->attacher);
	discovery_destroy(session->discovery);
	thread_scan_close(session->scan);
	calibration_close(session->calibration);
	kernel_close(&session->kernel);
	session->capture = NULL;
	session->attacher = NULL;
	session->discovery = NULL;
	session->scan = NULL;
	session->calibration = NULL;
}

void session_destroy(struct session *session)
{
	if (!session)
		return;
	session_detach(session);
	lookup_destroy(session->lookup);
	space_destroy(session->space);
	module_store_destroy(session->modules);
	process_close(&session->process);
	site_feed_destroy(&session->feed);
	link_closer_wait(&session->closer);
	free(session);
}
