/*
 * The thread that follows the target's mappings. It loads each new module, matches the user's
 * patterns against it, and tells its listener.
 */
#ifndef ENGINE_DISCOVERY_H
#define ENGINE_DISCOVERY_H

#include "base/worker.h"
#include "engine/events.h"
#include "engine/inputs.h"
#include "engine/selection.h"
#include "process/space.h"

/* These are called on discovery's thread, and their lists last only for the call. */
struct discovery_listener {
	void *context;
	void (*on_module)(void *context, struct module *module);
	/* Probes may be planned in these regions, and then samples may be named by them. */
	void (*on_regions_for_probes)(void *context, const region_list *regions);
	void (*on_regions_for_samples)(void *context, const region_list *regions);
	void (*on_matches)(void *context, const function_match_list *matches);
	void (*on_renamed)(void *context, const struct module *module);
};

/* All of it must outlive the discovery, whose thread owns the space and adds to the modules. */
struct discovery_parts {
	const struct selection *selection;
	const struct process *process;
	struct space *space;
	const struct module_store *modules;
	struct events *events;
	struct discovery_listener listener;
	uint64_t period_ns; /* between looks for a change */
};

struct discovery *discovery_create(const struct discovery_parts *parts);
void discovery_destroy(struct discovery *discovery);
struct worker *discovery_worker(struct discovery *discovery);

/* Looks now, and sends the layout even if it has not changed. From any thread. */
void discovery_post_refresh(struct discovery *discovery);
/* Warns of the patterns that have matched nothing. Before the thread starts. */
void discovery_check_patterns(struct discovery *discovery);

/* pattern_search(), with its warnings sent as events. */
void discovery_search(const pattern_list *patterns, struct module *module, match_list *matches,
		      struct events *events);
/* A warning for a pattern with no match, with near names. The caller frees it. */
char *discovery_explain_no_match(const struct module_store *modules, const struct pattern *pattern,
				 const char *sequel);

#endif
