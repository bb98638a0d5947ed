#include "screen/history_thread.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/worker.h"
#include "binary/source_text.h"
#include "report/report_file.h"

#define SOURCES_TURN (150 * MILLISECOND)

struct history_thread {
	struct worker worker;
	struct history *history;
	struct mailbox answers;
	_Atomic bool is_closing;
};

struct history_thread *history_thread_start(struct history *history)
{
	struct history_thread *thread = NEW(struct history_thread);

	thread->history = history;
	mailbox_init(&thread->answers);
	worker_init(&thread->worker, thread, NULL);
	worker_start(&thread->worker, "history");
	return thread;
}

void history_thread_stop(struct history_thread *thread)
{
	thread->is_closing = true;
	worker_finish(&thread->worker);
}

void history_thread_destroy(struct history_thread *thread)
{
	worker_destroy(&thread->worker);
	mailbox_destroy(&thread->answers);
	free(thread);
}

struct mailbox *history_thread_answers(struct history_thread *thread)
{
	return &thread->answers;
}

static void answer(struct history_thread *thread, struct answer made)
{
	mailbox_post(&thread->answers, memory_copy(&made, sizeof(made)));
}

struct change {
	history_change *function;
	void *context;
	void *item;
};

static void on_change(void *owner, const void *items, size_t count)
{
	const struct change *change = items;

	(void)count;
	change->function(change->context, change->item);
	answer(owner, (struct answer){ .kind = ANSWER_CHANGED });
}

void history_thread_post_change(struct history_thread *thread, history_change *change,
				void *context, void *item)
{
	const struct change job = { change, context, item };

	worker_post_one(&thread->worker, on_change, &job);
}

static void reset(void *context, void *item)
{
	(void)item;
	history_reset(context);
}

void history_thread_post_reset(struct history_thread *thread)
{
	history_thread_post_change(thread, reset, thread->history, NULL);
}

static void on_order(void *owner, const void *items, size_t count)
{
	struct history_thread *thread = owner;

	(void)count;
	if (!thread->is_closing)
		answer(thread, (struct answer){ .kind = ANSWER_FIGURES,
						.figures = figures_make(thread->history, items) });
}

void history_thread_post_order(struct history_thread *thread, const struct figures_order *order)
{
	worker_post_one(&thread->worker, on_order, order);
}

struct export_job {
	char *path;
	struct report_options options;
};

/* A pipe that nobody reads would hold up the figures, and then the quit. */
static int refuse_pipe(const char *path, struct error *error)
{
	struct stat status;

	if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
		return error_set(error, EINVAL, "%s is a pipe; export to a file", path);
	return 0;
}

static void on_export(void *owner, const void *items, size_t count)
{
	struct history_thread *thread = owner;
	const struct export_job *job = items;
	const struct format *format = format_of_path(job->path);
	struct error error;
	int status = refuse_pipe(job->path, &error);

	(void)count;
	if (!status)
		status = report_file_write(job->path, format, thread->history, &job->options,
					   &error);
	if (!status && window_is_kept(thread->history, job->options.window))
		error_format(&error, "Wrote %s as %s", job->path, format->name);
	else if (!status)
		error_format(&error,
			     "Wrote %s as %s, but some of this window is no longer kept; Z "
			     "resumes, and %s",
			     job->path, format->name, history_remedy(thread->history));
	answer(thread, (struct answer){ .kind = status ? ANSWER_FAILED : ANSWER_EXPORTED,
					.text = string_copy(error.message) });
	free(job->path);
}

void history_thread_post_export(struct history_thread *thread, const char *path,
				const struct report_options *options)
{
	const struct export_job job = { string_copy(path), *options };

	worker_post_one(&thread->worker, on_export, &job);
}

static void on_sources(void *owner, const void *items, size_t count)
{
	struct history_thread *thread = owner;
	uint64_t deadline = clock_now() + SOURCES_TURN;

	(void)count;
	while (thread->history->sources.waiting && !thread->is_closing && clock_now() < deadline)
		history_find_sources(thread->history, *(const struct source_finder *)items, 1);
	answer(thread, (struct answer){ .kind = ANSWER_SOURCES });
}

void history_thread_post_sources(struct history_thread *thread, struct source_finder finder)
{
	worker_post_one(&thread->worker, on_sources, &finder);
}

struct text_job {
	pid_t pid;
	char *path;
	uint32_t line;
};

static void on_source_text(void *owner, const void *items, size_t count)
{
	const struct text_job *job = items;

	(void)count;
	answer(owner, (struct answer){ .kind = ANSWER_SOURCE_TEXT,
				       .text = source_text_read(job->pid, job->path, job->line),
				       .path = job->path,
				       .line = job->line });
}

void history_thread_post_source_text(struct history_thread *thread, pid_t pid, const char *path,
				     uint32_t line)
{
	const struct text_job job = { pid, string_copy(path), line };

	worker_post_one(&thread->worker, on_source_text, &job);
}

static void on_discard(void *owner, const void *items, size_t count)
{
	struct figures figures = *(const struct figures *)items;

	(void)owner;
	(void)count;
	figures_free(&figures);
}

void history_thread_post_discard(struct history_thread *thread, const struct figures *figures)
{
	worker_post_one(&thread->worker, on_discard, figures);
}
