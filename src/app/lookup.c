#include "app/lookup.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "binary/download.h"
#include "binary/names.h"
#include "binary/source_line.h"

#define PROGRESS_PERIOD (250 * MILLISECOND)

struct lookup {
	struct worker questions;
	struct worker downloads;
	struct session *session;
	uint64_t next_progress;
	bool has_failed; /* one warning is enough for a server that is down */
};

static bool is_interrupted(void)
{
	sigset_t pending;

	return sigpending(&pending) == 0 &&
	       (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

static bool on_progress(void *context, const struct module *module, long done, long total)
{
	struct lookup *lookup = context;

	if (done > 0 && clock_now() >= lookup->next_progress) {
		lookup->next_progress = clock_now() + PROGRESS_PERIOD;
		session_tell(lookup->session, NEWS_PROGRESS, "downloading names for %s: %s%s%s",
			     module->name, units_bytes((double)done, "").text,
			     total > 0 ? " of " : "",
			     total > 0 ? units_bytes((double)total, "").text : "");
	}
	return !lookup->downloads.stopping && !is_interrupted();
}

static void on_download(void *owner, const void *items, size_t count)
{
	struct lookup *lookup = owner;
	struct module *module = *(struct module *const *)items;
	struct error error;

	(void)count;
	if (lookup->has_failed || is_interrupted())
		return;
	session_tell(lookup->session, NEWS_PROGRESS, "downloading names for %s", module->name);

	int status = download_names(module, on_progress, lookup, &error);

	session_tell(lookup->session, NEWS_PROGRESS, "%s", "");
	lookup->has_failed = status && status != -ENOENT && status != -EINVAL;
	if (status && status != -ENOENT && !lookup->downloads.stopping)
		session_tell(lookup->session, NEWS_WARNING, "%s", error.message);
}

void lookup_post_download(struct lookup *lookup, struct module *module)
{
	if (download_is_wanted(module))
		worker_post_one(&lookup->downloads, on_download, &module);
}

static void find_source_line(struct lookup *lookup, uint32_t id)
{
	const struct function *function;
	struct module *module = space_find_id(lookup->session->space, id, &function);
	char *line = function ? source_line_find(module, function->start) : NULL;

	session_post(lookup->session, (struct news){ .kind = NEWS_SOURCE_LINE,
						     .function = id,
						     .text = text_clean(line ? line : "") });
	free(line);
}

static void list_module(struct module *module, choice_list *choices)
{
	for (uint32_t i = 0; i < module->functions.count; i++) {
		const struct function *function = &module->functions.items[i];

		if (!function->symbol || function->owner != i)
			continue;

		char *raw = names_of_function(module, function);

		vec_push(choices,
			 { module->first_id + i, text_clean(raw), text_clean(module->name) });
		free(raw);
	}
}

static void on_request(void *owner, const void *items, size_t count)
{
	struct lookup *lookup = owner;
	const struct ui_request *request = items;
	const struct space *space = lookup->session->space;
	struct news news = { .kind = NEWS_CHOICES };

	(void)count;
	if (request->kind == REQUEST_SOURCE_LINE) {
		find_source_line(lookup, request->function);
		return;
	}
	for (size_t i = 0; i < space_module_count(space) && !lookup->questions.stopping; i++)
		if (!space_module(space, i)->in_memory)
			list_module(space_module(space, i), &news.choices);
	session_post(lookup->session, news);
}

void lookup_post_request(struct lookup *lookup, const struct ui_request *request)
{
	worker_post_one(&lookup->questions, on_request, request);
}

struct lookup *lookup_create(struct session *session)
{
	struct lookup *lookup = NEW(struct lookup);

	lookup->session = session;
	worker_init(&lookup->questions, lookup, NULL);
	worker_init(&lookup->downloads, lookup, NULL);
	return lookup;
}

bool lookup_download_now(struct lookup *lookup)
{
	return worker_run_jobs(&lookup->downloads);
}

void lookup_start(struct lookup *lookup)
{
	worker_start(&lookup->questions, "lookup");
	worker_start(&lookup->downloads, "download");
}

void lookup_stop(struct lookup *lookup)
{
	lookup->downloads.stopping = true;
	worker_stop(&lookup->questions);
	worker_stop(&lookup->downloads);
}

void lookup_destroy(struct lookup *lookup)
{
	if (!lookup)
		return;
	worker_destroy(&lookup->questions);
	worker_destroy(&lookup->downloads);
	free(lookup);
}
