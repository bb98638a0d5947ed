#include "app/run.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "app/live.h"
#include "app/outputs.h"
#include "base/clock.h"
#include "base/system/console.h"
#include "base/system/interrupt.h"
#include "base/system/signals.h"
#include "base/text.h"
#include "binary/source_cache.h"
#include "process/busy_children.h"
#include "screen/screen.h"

#define TERMINATE_PATIENCE (3 * SECOND)
/* With 100,000 busy paths, ten minutes of intervals would take gigabytes. */
#define MAX_HISTORY_BYTES (256 << 20)
#define MAX_REPEATED_WARNINGS 1000

struct run {
	const struct options *options;
	struct live live;
	struct session_facts facts;
	struct history *history;
	struct screen *screen; /* NULL in batch mode */
	struct outputs outputs;
	struct report_options report;
	string_list warnings; /* that the screen showed, to repeat once it is gone */
	struct busy_children children;
	int signal_fd;
	bool is_finishing;
	bool has_ended;
	bool target_has_exited;
	bool should_leave;
	bool was_interrupted;
};

static void finish(struct run *run)
{
	if (!run->is_finishing)
		session_finish(run->live.session);
	run->is_finishing = true;
}

static void suspend(struct run *run)
{
	if (run->screen)
		screen_suspend(run->screen);
	session_suspend(run->live.session);
	signals_stop_self();
	session_resume(run->live.session);
	if (run->screen)
		screen_resize(run->screen);
}

static void on_request(void *context, const struct ui_request *request)
{
	static const enum request_kind kinds[] = {
		[REQUEST_TRACE] = ASK_TRACE,	     [REQUEST_UNTRACE] = ASK_UNTRACE,
		[REQUEST_CALLEES] = ASK_CALLEES,     [REQUEST_WATCH] = ASK_WATCH,
		[REQUEST_ON_SCREEN] = ASK_ON_SCREEN, [REQUEST_CHOICES] = ASK_CHOICES,
	};
	struct run *run = context;

	if (request->kind == REQUEST_QUIT) {
		run->should_leave = true;
		finish(run);
	} else {
		session_serve(run->live.session,
			      (struct request){ kinds[request->kind], request->function });
	}
}

/* Takes the event. While the screen is up, this runs on the history thread. */
static void absorb(void *context, void *item)
{
	struct run *run = context;
	struct event *event = item;

	if (event->interval)
		history_add(run->history, event->interval);
	event->interval = NULL;
	event_destroy(event);
}

static void on_end(struct run *run)
{
	struct launch *launch = &run->live.launch;

	run->has_ended = true;
	session_detach(run->live.session);
	run->should_leave |= !run->screen || !run->target_has_exited;
	if (run->should_leave)
		return;

	char *text = launch->pid && launch_wait(launch, SECOND)
			     ? string_format("exited with status %d", launch->status)
			     : string_copy("exited");

	ui_set_ended(screen_ui(run->screen), text);
	free(text);
}

static void on_figures(struct run *run, struct event *event)
{
	bool is_end = event->kind == EVENT_END;

	run->target_has_exited |= event->targets_have_gone;
	source_cache_let_go(run->report.sources);
	if (is_end || (run->children.targets.count && !history_end(run->history)))
		busy_children_check(&run->children);
	if (run->screen)
		screen_change_history(run->screen, absorb, run, event);
	else
		absorb(run, event);
	if (is_end)
		on_end(run);
	else if (!run->screen && outputs_have_stopped(&run->outputs))
		finish(run);
}

static void on_notice(struct run *run, struct event *event)
{
	struct ui *ui = run->screen ? screen_ui(run->screen) : NULL;

	if (!ui) {
		console_say("%s", event->text);
	} else if (event->kind == EVENT_WARNING) {
		ui_show_message(ui, event->text);
		if (run->warnings.count < MAX_REPEATED_WARNINGS)
			vec_push(&run->warnings, string_copy(event->text));
	} else if (event->kind == EVENT_PROGRESS) {
		ui_show_progress(ui, event->text);
	} else {
		ui_give_choices(ui, &event->choices);
	}
	event_destroy(event);
}

static void take_events(struct run *run)
{
	for (struct event *event; (event = mailbox_take(&run->live.events.mailbox));)
		(event->kind == EVENT_INTERVAL || event->kind == EVENT_END ? on_figures
									   : on_notice)(run, event);
}

static void on_signal(struct run *run, struct received_signal signal)
{
	if (signal.number == SIGWINCH || signal.number == SIGCONT) {
		if (run->screen)
			screen_resize(run->screen);
	} else if (signal.number == SIGTSTP) {
		suspend(run);
	} else {
		/* In batch mode the terminal's own signals reach the command as well. */
		if (run->screen || !signal.is_from_terminal)
			launch_signal(&run->live.launch, signal.number);
		/* After a first Ctrl-C, a pager still gets the whole report. */
		if (run->was_interrupted || !signal.is_from_terminal)
			interrupt_remember();
		run->was_interrupted = run->should_leave = true;
		finish(run);
	}
}

static void loop(struct run *run)
{
	while (!run->has_ended || !run->should_leave) {
		struct pollfd fds[] = {
			{ .fd = run->live.events.mailbox.fd, .events = POLLIN },
			{ .fd = run->signal_fd, .events = POLLIN },
		};

		if (run->screen && !run->should_leave)
			screen_wait(run->screen, fds, ARRAY_SIZE(fds));
		else
			poll(fds, ARRAY_SIZE(fds), -1);
		for (struct received_signal signal; signals_take(run->signal_fd, &signal);)
			on_signal(run, signal);
		take_events(run);
	}
}

/* A command that proftop ends by its own choice has not failed. */
static int end_command(struct run *run)
{
	struct launch *launch = &run->live.launch;

	if (!launch->pid)
		return 0;

	bool is_ours = !run->target_has_exited && !run->was_interrupted && !launch_wait(launch, 0);

	if (is_ours)
		launch_signal(launch, SIGTERM);
	if (!launch_wait(launch, TERMINATE_PATIENCE))
		console_say("the command has not ended, and is left running as process %d",
			    launch->pid);
	return is_ours || !launch->ended ? 0 : launch->status;
}

static void announce(struct run *run)
{
	const struct run_info *info = &run->history->run;
	size_t count = run->facts.traced_functions;
	size_t others = saturating_sub(run->facts.pids.count, 1);
	char *place = !info->pid ? string_format("the cgroup %s", info->command)
		      : others	 ? string_format("%s (%d) and %zu more process%s", info->command,
						 info->pid, others, others == 1 ? "" : "es")
				 : string_format("%s (%d)", info->command, info->pid);

	take_events(run);
	if (run->outputs.server)
		console_say("serving http://%s/metrics", address_text(&run->outputs.address).text);
	if (selection_has(&run->options->selection, RULE_FUNCTION))
		console_say("tracing %zu function%s in %s", count, count == 1 ? "" : "s", place);
	else
		console_say("tracing the busiest functions in %s", place);
	free(place);
}

static struct run_info describe_run(const struct options *options,
				    const struct session_facts *facts)
{
	const char *command = *facts->command || !options->command
				      ? facts->command
				      : text_file_name(options->command[0]);
	char host[256] = "";

	gethostname(host, sizeof(host) - 1);

	return (struct run_info){ .pid = facts->pid,
				  .command = text_clean(command),
				  .program = text_clean(facts->program),
				  .host = text_clean(host),
				  .started_unix_ns = facts->started_unix_ns,
				  .slow_ns = options->slow_ns,
				  .cpu_hz = facts->cpu_hz,
				  .lacks_runqueue = facts->lacks_runqueue,
				  .capacity = options->history,
				  .counters = string_list_copy(&options->selection.counters),
				  .phases = string_list_copy(&options->selection.phases) };
}

/* Nothing touches the target until every check has passed. */
static int start(struct run *run, bool on_screen, struct error *error)
{
	const struct options *options = run->options;
	int status = live_open(&run->live, options, on_screen, error);

	if (!status)
		status = outputs_open(&run->outputs, options, &run->live.events, error);
	if (!status)
		status = session_open_kernel(run->live.session, error);
	if (!status && on_screen)
		status = screen_check_terminal(error);
	if (!status)
		status = live_launch(&run->live, error);
	if (!status)
		status = session_start(run->live.session, &run->facts, error);
	if (status)
		return status;

	struct run_info info = describe_run(options, &run->facts);
	/* The screen's ten-second window needs its intervals, however short the columns are. */
	uint64_t room =
		on_screen ? MAX(options->history, RECENT_WINDOW_NS / options->delay_ns + 2) : 1;

	run->history = history_create(&info, room);
	run->history->max_bytes = MAX_HISTORY_BYTES;
	options_for_reports(options, &info.counters, &run->report, error);
	run->report.sources = source_cache_of_store(session_modules(run->live.session));
	status = outputs_start(&run->outputs, &info, &run->report, error);
	if (status)
		return status;
	if (!on_screen && !options->children && !options->no_children && !options->cgroup)
		busy_children_watch(&run->children, &run->facts.pids);
	session_run(run->live.session, outputs_relay, &run->outputs);
	if (on_screen)
		run->screen = screen_open(run->history, &run->report, false, on_request, run);
	else
		announce(run);
	launch_release(&run->live.launch);
	return 0;
}

int run_live(const struct options *options, struct error *error)
{
	struct run run = { .options = options, .signal_fd = signals_open() };
	int status = start(&run, options_want_screen(options), error), exit_status = 0;

	if (!status) {
		loop(&run);
		screen_close(run.screen);
		vec_each(warning, &run.warnings)
			console_say("%s", *warning);
		exit_status = end_command(&run);
		if (!outputs_commit(&run.outputs, run.history))
			exit_status = EXIT_FAILURE;
	}
	outputs_close(&run.outputs);
	source_cache_destroy(run.report.sources);
	history_destroy(run.history);
	live_close(&run.live);
	busy_children_free(&run.children);
	vec_free(&run.facts.pids);
	string_list_free(&run.warnings);
	close(run.signal_fd);
	return status ? status : exit_status;
}
