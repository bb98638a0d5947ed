#include "app/session.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "app/attacher.h"
#include "app/console.h"
#include "app/lookup.h"
#include "app/pipeline.h"
#include "app/scout.h"
#include "app/target.h"
#include "base/clock.h"
#include "base/text.h"
#include "kernel/kernel_release.h"

#define RING_SIZE (16 << 20)
/* Nothing is parked without a budget, so the ring must ride out every delay of its reader. */
#define UNLIMITED_RING_SIZE (128 << 20)

void news_destroy(struct news *news)
{
	interval_destroy(news->interval);
	vec_free(&news->calls);
	choice_list_free(&news->choices);
	free(news->text);
	free(news);
}

void session_post(struct session *session, struct news news)
{
	mailbox_post(&session->news, memory_copy(&news, sizeof(news)));
}

void session_tell(struct session *session, enum news_kind kind, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	/* The main thread is busy with the setup, and a download's progress cannot wait for that.
	 */
	if (!session->on_screen && kind == NEWS_PROGRESS)
		console_progress(text);
	else
		session_post(session, (struct news){ .kind = kind, .text = text_clean(text) });
}

static bool is_switched_on(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value && strcmp(value, "0") != 0;
}

/* Tells the user why, if so. */
static bool must_sample_registers_only(struct session *session)
{
	const char *effect = "so samples name only the innermost function";
	struct utsname names = { 0 };

	uname(&names);
	if (kernel_release_can_freeze(names.release, names.version))
		session_tell(session, NEWS_WARNING,
			     "sampling stacks can freeze Linux %s, %s; upgrade to Linux 6.4 or "
			     "later, 6.1.36 or RHEL 9.5",
			     names.release, effect);
	else if (is_switched_on("PROFTOP_REGISTERS_ONLY"))
		session_tell(session, NEWS_WARNING,
			     "PROFTOP_REGISTERS_ONLY is set, %s; unset it to sample stacks",
			     effect);
	else
		return false;
	return true;
}

static int open_kernel(struct session *session, struct error *error)
{
	const struct process *process = &session->process;
	/* A multi link looks at the main thread's memory, and plants nothing once that has exited.
	 */
	bool leader_is_gone = process->pid && process_live_thread(process) != process->pid;
	const struct kernel_options options = {
		.ring_size = session->options->budget > 0 ? RING_SIZE : UNLIMITED_RING_SIZE,
		.avoid_multi_links = leader_is_gone || is_switched_on("PROFTOP_PERF_UPROBES"),
		.samples_registers_only = must_sample_registers_only(session),
	};
	int status = kernel_open(&session->kernel, &options, error);

	return status ? status : calibration_open(&session->calibration, &session->kernel, error);
}

void session_init(struct session *session, const struct options *options, bool on_screen)
{
	*session =
		(struct session){ .options = options, .on_screen = on_screen, .process.pidfd = -1 };
	session->file_limit = target_raise_file_limit();
	mailbox_init(&session->news);
	link_closer_init(&session->closer);
}

int session_open(struct session *session, const struct options *options, bool on_screen,
		 struct error *error)
{
	session_init(session, options, on_screen);
	if (options->process) {
		int status = target_find(options->process, &session->process, error);

		if (status)
			return status;
	}
	return open_kernel(session, error);
}

static void run_setup_jobs(struct session *session)
{
	while (worker_run_jobs(scout_worker(session->scout)) ||
	       worker_run_jobs(pipeline_worker(session->pipeline)) ||
	       worker_run_jobs(attacher_worker(session->attacher)))
		continue;
}

/* Nothing can be parked until the threads run, so the probes are placed last. */
static int set_up(struct session *session, struct error *error)
{
	session->sites.items = memory_zeroed(MAX_SITES, sizeof(struct site));
	session->pipeline = pipeline_create(session);
	session->attacher = attacher_create(session);
	session->scout = scout_create(session);
	session->lookup = lookup_create(session);
	scout_post_refresh(session->scout);
	worker_run_jobs(scout_worker(session->scout));
	/* A report should have its names from the start. A screen can get them later. */
	if (!session->on_screen)
		lookup_download_now(session->lookup);
	scout_post_refresh(session->scout);
	worker_run_jobs(scout_worker(session->scout));
	scout_check_patterns(session->scout);
	target_warn_of_oddities(session);

	int status = pipeline_prepare(session->pipeline, error);

	if (status)
		return status;
	run_setup_jobs(session);
	pipeline_begin(session->pipeline);
	return 0;
}

int session_start(struct session *session, struct error *error)
{
	const struct options *options = session->options;
	int status = options->command ? target_launch(session, error) : 0;

	if (status)
		return status;
	session->kernel.control->tgid = (uint32_t)session->process.pid;
	target_load(session);
	session->program_name = target_program_name(session);
	status = set_up(session, error);
	session->first_traced = pipeline_count_traced(session->pipeline);
	return status;
}

void session_run(struct session *session)
{
	worker_start(pipeline_worker(session->pipeline), "capture");
	worker_start(attacher_worker(session->attacher), "attacher");
	worker_start(scout_worker(session->scout), "scout");
	lookup_start(session->lookup);
}

void session_finish(struct session *session)
{
	if (session->pipeline)
		pipeline_post_finish(session->pipeline);
}

void session_detach(struct session *session)
{
	if (session->pipeline) {
		/* The target first: a symbol table or a download may take a while to give up. */
		worker_stop(pipeline_worker(session->pipeline));
		worker_stop(attacher_worker(session->attacher));
		attacher_close_links(session->attacher);
		worker_stop(scout_worker(session->scout));
		pipeline_destroy(session->pipeline);
		attacher_destroy(session->attacher);
		scout_destroy(session->scout);
		session->pipeline = NULL;
	}
	calibration_close(&session->calibration, &session->closer);
}

void session_close(struct session *session)
{
	session_detach(session);
	if (session->lookup)
		lookup_stop(session->lookup);
	lookup_destroy(session->lookup);
	kernel_close(&session->kernel);
	launch_finish(&session->launch);
	space_destroy(session->space);
	process_close(&session->process);
	for (struct news *news; (news = mailbox_take(&session->news));)
		news_destroy(news);
	mailbox_destroy(&session->news);
	free(session->sites.items);
	link_closer_wait(&session->closer);
}

void session_suspend(struct session *session)
{
	sem_t done;

	if (!session->pipeline)
		return;
	sem_init(&done, 0, 0);
	pipeline_post_suspend(session->pipeline, &done);
	while (sem_wait(&done) != 0 && errno == EINTR)
		continue;
	sem_destroy(&done);
}

void session_resume(struct session *session)
{
	if (session->pipeline)
		pipeline_post_resume(session->pipeline);
}

static void copy_strings(const string_list *from, string_list *to)
{
	vec_each(string, from)
		vec_push(to, string_copy(*string));
}

struct run_info session_describe(const struct session *session)
{
	const struct options *options = session->options;
	char name[PROCESS_NAME_SIZE], host[256] = "";

	process_name(&session->process, name);
	gethostname(host, sizeof(host) - 1);

	struct run_info run = { .pid = session->process.pid,
				.command =
					text_clean(*name || !options->command
							   ? name
							   : text_file_name(options->command[0])),
				.program = text_clean(session->program_name),
				.host = text_clean(host),
				.started_unix_ns = session->started_unix_ns,
				.slow_ns = options->slow_ns,
				.cpu_hz = calibration_cpu_hz(&session->calibration),
				.capacity = options->history };

	copy_strings(&options->selection.counters, &run.counters);
	copy_strings(&options->selection.phases, &run.phases);
	return run;
}

void session_serve(struct session *session, const struct ui_request *request)
{
	if (request->kind == REQUEST_SOURCE_LINE || request->kind == REQUEST_CHOICES)
		lookup_post_request(session->lookup, request);
	else if (session->pipeline)
		pipeline_post_request(session->pipeline, request);
}
