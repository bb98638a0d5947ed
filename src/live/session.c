#include "live/session.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "live/capture.h"
#include "live/kernel_choices.h"
#include "live/listing.h"
#include "live/lookup.h"
#include "live/target.h"
#include "live/targets.h"
#include "policy/budget/pace.h"
#include "probes/keeper_process.h"
#include "probes/link_pace.h"
#include "process/ifunc.h"

struct session {
	struct engine_settings settings;
	struct events *events;
	struct targets targets;
	struct module_store *modules;
	struct kernel kernel;
	struct kernel_symbols *kernel_symbols;
	struct link_closer closer;
	struct link_pace pace;
	struct site_feed feed;
	struct probe_target target;
	struct calibration *calibration;
	struct thread_scan *scan;
	struct capture *capture;
	struct attacher *attacher;
	struct discovery *discovery;
	struct lookup *lookup;
	struct script_search *search;
	/* These three are the capture thread's. Its events are kept until there is a relay. */
	session_relay *relay;
	void *relay_context;
	VEC(struct event) early_events;
	uint64_t created_at;
	uint64_t created_at_cycles;
};

struct session *session_create(const struct engine_settings *settings, struct events *events)
{
	struct session *session = NEW(struct session);

	*session = (struct session){ .settings = *settings,
				     .events = events,
				     .modules = module_store_create(runtimes),
				     .created_at = clock_now(),
				     .created_at_cycles = arch_count_cycles() };
	session->target = (struct probe_target){ .kernel = &session->kernel,
						 .modules = session->modules,
						 .closer = &session->closer,
						 .feed = &session->feed,
						 .pace = &session->pace };
	session->pace = (struct link_pace){ .idle_program = -1, .closer = &session->closer };
	link_closer_init(&session->closer);
	site_feed_init(&session->feed);
	return session;
}

int session_find(struct session *session, struct error *error)
{
	return targets_find(&session->targets, &session->settings, session->events, error);
}

/* The caller destroys it. */
static struct space *read_space(struct session *session, const struct process *process)
{
	struct space *space = space_create(process, session->settings.debug_dirs, session->modules);

	target_refresh(space, session->events);
	return space;
}

static void read_symbols(void *owner, const void *items, size_t count)
{
	struct session *session = owner;

	(void)items;
	(void)count;
	session->kernel_symbols = kernel_symbols_read(KERNEL_SYMBOLS_PATH);
	if (session->targets.named.count)
		space_destroy(read_space(session, session->targets.named.items));
}

/* While the kernel checks the programs, there is time to read its symbols and the target's. */
static int open_with_symbols(struct session *session, const struct kernel_options *options,
			     struct error *error)
{
	struct worker reader;

	worker_init(&reader, session, NULL);
	worker_post(&reader, read_symbols, NULL, 0, 0);
	worker_start(&reader, "kallsyms");

	int status = kernel_open(&session->kernel, options, error);

	worker_finish(&reader);
	worker_destroy(&reader);
	if (!status && session->settings.shows_kernel &&
	    kernel_symbols_are_hidden(session->kernel_symbols))
		events_tell(
			session->events, EVENT_WARNING,
			"the kernel hides the names of its functions, so its time is one row; %s",
			HIDDEN_KERNEL_REMEDY);
	return status;
}

int session_open_kernel(struct session *session, struct error *error)
{
	const struct kernel_options options = kernel_choices_make(
		&session->settings, session->targets.named.items, session->events);
	int status = open_with_symbols(session, &options, error);

	if (status)
		return status;
	if (session->kernel.scans_registers_only)
		events_tell(
			session->events, EVENT_WARNING,
			"this kernel cannot copy a waiting thread's stack, so waits name only the "
			"innermost function; upgrade to Linux 6.1 or later");
	session->closer.takes_turns = !session->kernel.has_multi_links;
	session->calibration = calibration_open(&session->kernel, &session->closer, error);
	return session->calibration ? 0 : -ENOTSUP;
}

static int admit(struct session *session, struct error *error)
{
	if (session->scan)
		return 0;

	int status = targets_admit(&session->targets, &session->kernel,
				   session->settings.follows_children, error);

	if (!status)
		session->scan = thread_scan_open(&session->kernel, error);
	return status || session->scan ? status : -EPERM;
}

int session_launch(struct session *session, struct launch *launch,
		   const struct launch_options *options, struct error *error)
{
	struct process process;
	int status = launch_start(launch, options, error);

	if (!status)
		status = process_open(&process, launch->pid, error);
	if (status)
		return status;
	vec_push(&session->targets.named, process);
	status = admit(session, error);
	if (status)
		return status;

	struct space *space = read_space(session, &process);

	target_run_to_entry(launch, &process, space, &session->kernel, &session->closer,
			    session->events);
	space_destroy(space);
	return 0;
}

int session_list(struct session *session, FILE *out, struct error *error)
{
	struct script_list scripts = { 0 };
	id_list pids = { 0 };

	targets_list(&session->targets, session->settings.follows_children, &pids);
	vec_each(pid, &pids) {
		const struct process process = { .pid = (pid_t)*pid };
		size_t known = module_store_count(session->modules);
		struct space *space = read_space(session, &process);

		vec_each(region, space_regions(space))
			if (region->module &&
			    (pid == pids.items || known < module_store_count(session->modules)))
				ifunc_resolve(region->module, &process, space_regions(space));
		script_list_add(&scripts, &process, space_regions(space));
		space_destroy(space);
	}

	uint32_t first = pids.count ? pids.items[0] : 0;

	vec_free(&pids);

	int status =
		module_store_count(session->modules)
			? listing_print(&(struct listing_parts){ session->settings.selection,
								 session->modules, session->events,
								 out, &scripts },
					error)
			: error_set(error, EPERM,
				    "cannot read the mappings of process %u; run proftop with sudo",
				    first);

	script_list_free(&scripts);
	return status;
}

static void post_input(void *context, enum input_kind kind, const void *data, size_t size)
{
	capture_post_input(((struct session *)context)->capture, kind, data, size);
}

static void on_results(void *context, const attach_result_list *results)
{
	post_input(context, INPUT_RESULTS, results->items,
		   results->count * sizeof(*results->items));
}

static void on_callees(void *context, const id_list *functions)
{
	VEC(struct request) requests = { 0 };

	vec_each(function, functions)
		vec_push(&requests, { ASK_WATCH, *function });
	post_input(context, INPUT_REQUESTS, requests.items,
		   requests.count * sizeof(*requests.items));
	vec_free(&requests);
}

static void on_joined(void *context, const struct join_result *result)
{
	post_input(context, INPUT_JOINED, result, sizeof(*result));
}

static void on_debugger(void *context, const struct debugger *debugger)
{
	capture_post_debugger(((struct session *)context)->capture, debugger);
}

static void on_slow_changes(void *context, const struct module *module)
{
	events_tell(((struct session *)context)->events, EVENT_WARNING,
		    "a process that maps %s keeps its memory map locked, which makes probes there "
		    "slow to change; while that lasts, only named functions get them",
		    module->name);
}

static void on_module(void *context, struct module *module)
{
	struct session *session = context;

	each_runtime(runtime, module->runtimes)
		if (runtime->moves_stacks)
			kernel_expect_moving_stacks(&session->kernel);
	lookup_post_download(session->lookup, module);
}

static void on_layout(void *context, const struct process_layout *layout)
{
	post_input(context, INPUT_LAYOUT, layout, process_layout_size(layout->count));
}

static void on_title(void *context, const struct process_title *title)
{
	post_input(context, INPUT_TITLE, title, sizeof(*title));
}

static void on_file(void *context, const struct found_file *found)
{
	capture_post_file(((struct session *)context)->capture, found);
}

static void on_matches(void *context, const function_match_list *matches)
{
	post_input(context, INPUT_MATCHES, matches->items,
		   matches->count * sizeof(*matches->items));
}

static void on_codes(void *context, const struct found_codes *found, size_t size)
{
	post_input(context, INPUT_CODES, found, size);
}

static void on_renamed(void *context, const struct module *module)
{
	post_input(context, INPUT_RENAMED, &module->first_id, sizeof(module->first_id));
}

/* It must never wait for the main thread, because nothing is parked meanwhile. */
static void deliver(void *context, struct event event)
{
	struct session *session = context;

	if (session->relay)
		session->relay(session->relay_context, event);
	else
		vec_push(&session->early_events, event);
}

static int create_parts(struct session *session, struct error *error)
{
	uint64_t check_period = pace_of_checks(session->settings.budget);

	if (session->kernel.has_multi_links)
		session->pace.idle_program = links_load_idle_program();
	session->target.keeper = keeper_create(session->pace.idle_program, &session->closer);
	session->lookup = lookup_create(session->modules, session->events);
	session->search = script_search_create(&(struct script_search_parts){
		session->settings.selection, &session->kernel, session->modules, session->events,
		session, on_codes });
	session->attacher = attacher_create(
		&(struct attacher_options){ .target = session->target,
					    .listener = { session, on_results, on_callees,
							  on_joined, on_debugger, on_slow_changes },
					    .patrol_period_ns = check_period,
					    .parks_nothing = session->settings.budget <= 0 });
	session->discovery = discovery_create(
		&(struct discovery_parts){ .selection = session->settings.selection,
					   .kernel = &session->kernel,
					   .debug_dirs = session->settings.debug_dirs,
					   .modules = session->modules,
					   .events = session->events,
					   .period_ns = 2 * check_period,
					   .listener = { session, on_module, on_layout, on_title,
							 on_file, on_matches, on_renamed } });
	session->capture = capture_create(
		&(struct capture_parts){ .settings = &session->settings,
					 .cgroup = session->targets.cgroup,
					 .modules = session->modules,
					 .kernel_symbols = session->kernel_symbols,
					 .feed = &session->feed,
					 .calibration = session->calibration,
					 .others = { &session->kernel, session->scan,
						     session->attacher, session->discovery,
						     session->events, session->lookup,
						     .search = session->search },
					 .deliver = deliver,
					 .context = session },
		error);
	return session->capture ? 0 : -EIO;
}

static uint64_t measure_cpu_hz(const struct session *session)
{
	double cycles = (double)(arch_count_cycles() - session->created_at_cycles);
	double megahertz = cycles * MICROSECOND / (double)(clock_now() - session->created_at);

	return (uint64_t)(megahertz + 0.5) * 1000000;
}

static void describe_first_process(struct session *session, struct session_facts *facts)
{
	const struct process *named = session->targets.named.items;
	const struct process first =
		named ? *named
		      : (struct process){ facts->pids.count ? (pid_t)facts->pids.items[0] : 0, -1 };

	facts->pid = first.pid;
	facts->program = "";
	if (!first.pid) {
		snprintf(facts->command, sizeof(facts->command), "%s",
			 text_file_name(session->targets.cgroup));
		return;
	}

	struct space *space = read_space(session, &first);

	target_warn_of_oddities(&first, space, session->events);
	if (space_program(space))
		facts->program = space_program(space)->name;
	process_name(&first, facts->command);
	space_destroy(space);
}

/* A script's function that the user has named is to be traced from the first moment too. */
static void search_scripts(struct session *session)
{
	worker_run_jobs(capture_worker(session->capture));
	capture_prepare(session->capture);
	script_search_run_now(session->search, discovery_outcomes(session->discovery));
}

static void check_patterns(struct session *session)
{
	id_list unmatched = { 0 };

	/* A child may come to run a program that has what the first processes lack. */
	discovery_check_patterns(session->discovery, settings_expect_processes(&session->settings),
				 &unmatched);
	vec_each(index, &unmatched)
		lookup_post_unmatched(session->lookup,
				      &session->settings.selection->patterns.items[*index]);
	vec_free(&unmatched);
}

int session_start(struct session *session, struct session_facts *facts, struct error *error)
{
	int status = admit(session, error);

	if (!status)
		status = create_parts(session, error);
	if (status)
		return status;
	capture_prepare(session->capture);
	worker_run_jobs(discovery_worker(session->discovery));
	if (session->settings.waits_for_downloads)
		lookup_download_now(session->lookup);
	discovery_review(session->discovery);
	search_scripts(session);
	check_patterns(session);

	const struct analysis *analysis = capture_analysis(session->capture);

	*facts = (struct session_facts){ .lacks_runqueue =
						 access("/proc/self/schedstat", F_OK) != 0 };
	process_set_list(analysis_processes(analysis), &facts->pids);
	describe_first_process(session, facts);
	/* Nothing can be parked until the threads run, so the probes are placed last. */
	while (worker_run_jobs(capture_worker(session->capture)) ||
	       worker_run_jobs(attacher_worker(session->attacher)))
		continue;
	facts->traced_functions = analysis_count_traced(analysis);
	facts->cpu_hz = measure_cpu_hz(session);
	worker_start(attacher_worker(session->attacher), "attacher");
	return capture_begin(session->capture, &facts->started_unix_ns, error);
}

struct relay_order {
	struct session *session;
	session_relay *relay;
	void *context;
};

static void on_relay(void *capture, const void *items, size_t count)
{
	const struct relay_order *order = items;
	struct session *session = order->session;

	(void)capture;
	(void)count;
	session->relay = order->relay;
	session->relay_context = order->context;
	vec_each(event, &session->early_events)
		deliver(session, *event);
	vec_free(&session->early_events);
}

void session_run(struct session *session, session_relay *relay, void *context)
{
	const struct relay_order order = { session, relay, context };

	worker_post_one(capture_worker(session->capture), on_relay, &order);
	worker_start(discovery_worker(session->discovery), "discovery");
	worker_start(script_search_worker(session->search), "scripts");
	lookup_start(session->lookup);
}

const struct module_store *session_modules(const struct session *session)
{
	return session->modules;
}

void session_serve(struct session *session, struct request request)
{
	if (!session->capture)
		return;
	if (request.kind == ASK_CHOICES)
		script_search_post_choices(session->search);
	else if (request.function >= FIRST_SCRIPT_CHOICE)
		script_search_post_pick(session->search, request.function);
	/* No probe can go on an inlined function, or on the kernel's. */
	else if (request.function < FIRST_KERNEL_ID)
		capture_post_input(session->capture, INPUT_REQUESTS, &request, sizeof(request));
}

void session_suspend(struct session *session)
{
	if (!session->capture)
		return;
	capture_post_suspend(session->capture);
	worker_wait(capture_worker(session->capture));
	worker_wait(attacher_worker(session->attacher));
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
	script_search_destroy(session->search);
	capture_destroy(session->capture);
	attacher_destroy(session->attacher);
	discovery_destroy(session->discovery);
	thread_scan_close(session->scan);
	calibration_close(session->calibration);
	kernel_close(&session->kernel);
	keeper_let_go(session->target.keeper);
	session->capture = NULL;
	session->attacher = NULL;
	session->discovery = NULL;
	session->search = NULL;
	session->scan = NULL;
	session->calibration = NULL;
}

void session_destroy(struct session *session)
{
	if (!session)
		return;
	session_detach(session);
	lookup_destroy(session->lookup);
	kernel_symbols_destroy(session->kernel_symbols);
	module_store_destroy(session->modules);
	targets_free(&session->targets);
	site_feed_destroy(&session->feed);
	vec_each(event, &session->early_events)
		event_destroy(memory_copy(event, sizeof(*event)));
	vec_free(&session->early_events);

	char *notice = keeper_finish(session->target.keeper);

	if (notice)
		events_tell(session->events, EVENT_WARNING, "%s", notice);
	free(notice);
	link_pace_free(&session->pace);
	link_closer_wait(&session->closer);
	free(session);
}
