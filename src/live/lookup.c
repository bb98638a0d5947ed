#include "live/lookup.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "binary/download.h"
#include "binary/inlined_calls.h"
#include "binary/names.h"
#include "binary/symbol_advice.h"

#define PROGRESS_PERIOD (250 * MILLISECOND)
/* A short run is to get its answer too. */
#define SEARCH_TIME_AFTER_RUN (500 * MILLISECOND)

struct lookup {
	struct worker downloads;
	struct worker searches;
	_Atomic uint64_t search_deadline;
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

struct nameless_module {
	uint32_t pid;
	uint32_t first_id;
};

/* It comes after the module's download, if there is one. */
static void on_nameless(void *owner, const void *items, size_t count)
{
	const struct lookup *lookup = owner;
	const struct nameless_module *nameless = items;
	const struct function *function;
	struct module *module =
		module_store_find_id(lookup->modules, nameless->first_id, &function);

	(void)count;
	pthread_mutex_lock(&module->lock);

	bool has_names = module->has_symbol_table;

	pthread_mutex_unlock(&module->lock);
	if (has_names)
		return;

	char *root = string_format("/proc/%u/root", nameless->pid);
	char *advice = symbol_advice(root, module->path);

	events_tell(lookup->events, EVENT_WARNING, "%s is busy, but has no symbols; %s",
		    module->name, advice);
	free(advice);
	free(root);
}

void lookup_post_nameless(struct lookup *lookup, uint32_t pid, uint32_t first_id)
{
	const struct nameless_module nameless = { pid, first_id };

	worker_post_one(&lookup->downloads, on_nameless, &nameless);
}

static bool may_search_on(void *context)
{
	const struct lookup *lookup = context;

	return clock_now() < lookup->search_deadline && !is_interrupted();
}

static void on_unmatched(void *owner, const void *items, size_t count)
{
	struct lookup *lookup = owner;
	char *text = inlined_calls_explain(lookup->modules, *(const struct pattern *const *)items,
					   may_search_on, lookup);

	(void)count;
	if (text)
		events_tell(lookup->events, EVENT_WARNING, "%s", text);
	free(text);
}

void lookup_post_unmatched(struct lookup *lookup, const struct pattern *pattern)
{
	worker_post_one(&lookup->searches, on_unmatched, &pattern);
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

void lookup_list_choices(const struct module_store *modules, choice_list *choices,
			 const _Atomic bool *stops)
{
	for (size_t i = 0; i < module_store_count(modules) && !*stops; i++)
		if (!module_store_at(modules, i)->in_memory)
			list_module(module_store_at(modules, i), choices);
}

struct lookup *lookup_create(const struct module_store *modules, struct events *events)
{
	struct lookup *lookup = NEW(struct lookup);

	lookup->modules = modules;
	lookup->events = events;
	worker_init(&lookup->downloads, lookup, NULL);
	worker_init(&lookup->searches, lookup, NULL);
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
	worker_start(&lookup->downloads, "download");
	lookup->search_deadline = clock_now() + INLINED_SEARCH_TIME;
	worker_start(&lookup->searches, "search");
}

void lookup_destroy(struct lookup *lookup)
{
	if (!lookup)
		return;
	lookup->downloads.stopping = true;
	lookup->search_deadline = clock_now() + SEARCH_TIME_AFTER_RUN;
	if (lookup->searches.started)
		worker_finish(&lookup->searches);
	worker_stop(&lookup->downloads);
	worker_destroy(&lookup->downloads);
	worker_destroy(&lookup->searches);
	free(lookup);
}
