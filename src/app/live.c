#include "app/live.h"

#include <errno.h>

#include "base/clock.h"
#include "base/system/console.h"
#include "process/census.h"

/* The first screen should not wait for a whole interval. */
#define FIRST_SCREEN_AT (150 * MILLISECOND)

/* Returns the limit as it was. */
static struct rlimit raise_file_limit(void)
{
	struct rlimit original = { 0 };

	getrlimit(RLIMIT_NOFILE, &original);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ original.rlim_max, original.rlim_max });
	return original;
}

/* The session holds each process by a descriptor now, so one that is still the same stays so. */
static int check_picked(const struct options *options, struct error *error)
{
	vec_each(process, &options->picked)
		if (!census_is_alive(*process))
			return error_set(error, ESRCH, "process %d has exited; choose another",
					 process->pid);
	return 0;
}

int live_open(struct live *live, const struct options *options, bool on_screen, struct error *error)
{
	bool hurries = on_screen && !options->iterations && options->delay_ns > 2 * FIRST_SCREEN_AT;
	const struct engine_settings settings = {
		.processes = &options->processes,
		.cgroup = options->cgroup,
		.follows_children = options->children || (on_screen && !options->no_children),
		.outlasts_targets = options->cgroup &&
				    (on_screen || options->duration_ns || options->iterations),
		.selection = &options->selection,
		.debug_dirs = &options->debug_dirs,
		.budget = options->budget,
		.slow_ns = options->slow_ns,
		.interval_ns = options->delay_ns,
		.first_interval_ns = hurries ? FIRST_SCREEN_AT : 0,
		.duration_ns = options->duration_ns,
		.intervals = options->iterations,
		.shows_kernel = options->frames & FRAMES_KERNEL,
		.keeps_calls = options->wants_calls,
		/* A report should have its names from the start. A screen can get them later. */
		.waits_for_downloads = !on_screen,
	};

	*live = (struct live){ .events.show_progress = on_screen ? NULL : console_progress,
			       .launch_options = { .arguments = options->command,
						   .off_terminal = on_screen,
						   .file_limit = raise_file_limit() } };
	mailbox_init(&live->events.mailbox);
	live->session = session_create(&settings, &live->events);

	int status = session_find(live->session, error);

	return status ? status : check_picked(options, error);
}

int live_launch(struct live *live, struct error *error)
{
	if (!live->launch_options.arguments)
		return 0;
	return session_launch(live->session, &live->launch, &live->launch_options, error);
}

void live_close(struct live *live)
{
	session_detach(live->session);
	launch_finish(&live->launch);
	session_destroy(live->session);
	for (struct event *event; (event = mailbox_take(&live->events.mailbox));
	     event_destroy(event))
		if (event->kind == EVENT_WARNING)
			console_say("%s", event->text);
	mailbox_destroy(&live->events.mailbox);
}

int live_list(const struct options *options, struct error *error)
{
	struct live live;
	int status = live_open(&live, options, false, error);

	if (!status && options->command)
		status = session_open_kernel(live.session, error);
	if (!status)
		status = live_launch(&live, error);
	if (!status)
		status = session_list(live.session, stdout, error);
	live_close(&live);
	return status;
}
