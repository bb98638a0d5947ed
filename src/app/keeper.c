#include "app/keeper.h"

#include <errno.h>
#include <sys/stat.h>

#include "app/output.h"
#include "app/worker.h"

struct keeper {
	struct worker worker;
	struct history *history;
	struct mailbox answers;
	_Atomic bool is_closing;
};

struct keeper *keeper_start(struct history *history)
{
	struct keeper *keeper = NEW(struct keeper);

	keeper->history = history;
	mailbox_init(&keeper->answers);
	worker_init(&keeper->worker, keeper, NULL);
	worker_start(&keeper->worker, "keeper");
	return keeper;
}

void keeper_stop(struct keeper *keeper)
{
	keeper->is_closing = true;
	worker_finish(&keeper->worker);
}

void keeper_destroy(struct keeper *keeper)
{
	worker_destroy(&keeper->worker);
	mailbox_destroy(&keeper->answers);
	free(keeper);
}

struct mailbox *keeper_answers(struct keeper *keeper)
{
	return &keeper->answers;
}

static void answer(struct keeper *keeper, struct answer made)
{
	mailbox_post(&keeper->answers, memory_copy(&made, sizeof(made)));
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

void keeper_post_change(struct keeper *keeper, history_change *change, void *context, void *item)
{
	const struct change job = { change, context, item };

	worker_post_one(&keeper->worker, on_change, &job);
}

static void reset(void *context, void *item)
{
	(void)item;
	history_reset(context);
}

void keeper_post_reset(struct keeper *keeper)
{
	keeper_post_change(keeper, reset, keeper->history, NULL);
}

static void on_order(void *owner, const void *items, size_t count)
{
	struct keeper *keeper = owner;

	(void)count;
	if (!keeper->is_closing)
		answer(keeper, (struct answer){ .kind = ANSWER_FIGURES,
						.figures = figures_make(keeper->history, items) });
}

void keeper_post_order(struct keeper *keeper, const struct figures_order *order)
{
	worker_post_one(&keeper->worker, on_order, order);
}

struct export_job {
	char *path;
	struct report_options options;
};

/* A pipe that nobody reads would hold up the figures, and then the quit. */
static int open_export(struct output *output, const char *path, struct error *error)
{
	struct stat status;

	if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
		return error_set(error, EINVAL, "%s is a pipe; export to a file", path);
	return output_open_report(output, path, error);
}

static void on_export(void *owner, const void *items, size_t count)
{
	struct keeper *keeper = owner;
	const struct export_job *job = items;
	const struct format *format = format_of_path(job->path);
	struct output output;
	struct error error;
	int status = open_export(&output, job->path, &error);

	(void)count;
	if (!status) {
		report_write(format, keeper->history, &job->options, output.stream);
		status = output_commit(&output, &error);
	}
	if (!status && window_is_kept(keeper->history, job->options.window))
		error_format(&error, "Wrote %s as %s", job->path, format->name);
	else if (!status)
		error_format(&error,
			     "Wrote %s as %s, but some of this window is no longer kept; Z "
			     "resumes, and %s",
			     job->path, format->name, history_remedy(keeper->history));
	answer(keeper, (struct answer){ .kind = status ? ANSWER_FAILED : ANSWER_EXPORTED,
					.text = string_copy(error.message) });
	free(job->path);
}

void keeper_post_export(struct keeper *keeper, const char *path,
			const struct report_options *options)
{
	const struct export_job job = { string_copy(path), *options };

	worker_post_one(&keeper->worker, on_export, &job);
}

static void on_discard(void *owner, const void *items, size_t count)
{
	struct figures figures = *(const struct figures *)items;

	(void)owner;
	(void)count;
	figures_free(&figures);
}

void keeper_post_discard(struct keeper *keeper, const struct figures *figures)
{
	worker_post_one(&keeper->worker, on_discard, figures);
}
