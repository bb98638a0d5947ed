#include "engine/lookup.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "binary/download.h"
#include "binary/names.h"
#include "binary/source_line.h"

#define PROGRESS_PERIOD (250 * MILLISECOND)

struct lookup {
	struct worker questions;
	struct worker downloads;
	const struct module_store *modules;
	struct events *events;
	uint64_t next_progress;
	bool is_awaited; /* the run begins only after the downloads */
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
		events_tell(lookup->events, EVENT_PROGRESS, "downloading names for %s: %s%s%s",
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
	events_tell(lookup->events, EVENT_PROGRESS, "downloading names for %s", module->name);

	int status = lookup->is_awaited ? download_names_soon(module, on_progress, lookup, &error)
					: download_names(module, on_progress, lookup, &error);

	events_tell(lookup->events, EVENT_PROGRESS, "%s", "");
	lookup->has_failed = status && status != -ENOENT && status != -EINVAL;
	if (status && status != -ENOENT && !lookup->downloads.stopping)
		events_tell(lookup->events, EVENT_WARNING, "%s", error.message);
}

void lookup_post_download(struct lookup *lookup, struct module *module)
{
	if (download_is_wanted(module))
		worker_post_one(&lookup->downloads, on_download, &module);
}

static void find_source_line(struct lookup *lookup, uint32_t id)
{
	const struct function *function;
	struct module *module = module_store_find_id(lookup->modules, id, &function);
	const char *obstacle = NULL;
	char *line = function ? source_line_find(module, function->start, &obstacle) : NULL;

	if (obstacle)
		line = string_format("unknown: %s", obstacle);
	events_post(lookup->events, (struct event){ .kind = EVENT_SOURCE_LINE,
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
	const struct request *request = items;
	const struct module_store *modules = lookup->modules;
	struct event event = { .kind = EVENT_CHOICES };

	(void)count;
	if (request->kind == ASK_SOURCE_LINE) {
		find_source_line(lookup, request->function);
		return;
	}
	for (size_t i = 0; i < module_store_count(modules) && !lookup->questions.stopping; i++)
		if (!module_store_at(modules, i)->in_memory)
			list_module(module_store_at(modules, i), &event.choices);
	events_post(lookup->events, event);
}

void lookup_post_request(struct lookup *lookup, struct request request)
{
	worker_post_one(&lookup->questions, on_request, &request);
}

struct lookup *lookup_create(const struct module_store *modules, struct events *events)
{
	struct lookup *lookup = NEW(struct lookup);

	lookup->modules = modules;
	lookup->events = events;
	worker_init(&lookup->questions, lookup, NULL);
	worker_init(&lookup->downloads, lookup, NULL);
	return lookup;
}

void lookup_download_now(struct lookup *lookup)
{
	lookup->is_awaited = true;
	worker_run_jobs(&lookup->downloads);
	lookup->is_awaited = false;
}

void lookup_start(struct lookup *lookup)
{
	worker_start(&lookup->questions, "lookup");
	worker_start(&lookup->downloads, "download");
}

void lookup_destroy(struct lookup *lookup)
{
	if (!lookup)
		return;
	lookup->downloads.stopping = true;
	worker_stop(&lookup->questions);
	worker_stop(&lookup->downloads);
	worker_destroy(&lookup->questions);
	worker_destroy(&lookup->downloads);
	free(lookup);
}
