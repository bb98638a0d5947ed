/*
 * The thread that follows the targets' mappings. It loads each new module, matches the user's
 * patterns against it, and tells its listener.
 */
#ifndef LIVE_DISCOVERY_H
#define LIVE_DISCOVERY_H

#include "analysis/inputs.h"
#include "analysis/selection.h"
#include "base/worker.h"
#include "live/events.h"
#include "process/space.h"

/* These are called on discovery's thread, and their lists last only for the call. */
struct discovery_listener {
	void *context;
	void (*on_module)(void *context, struct module *module);
	void (*on_layout)(void *context, const struct process_layout *layout);
	void (*on_title)(void *context, const struct process_title *title);
	void (*on_file)(void *context, const struct found_file *found);
	void (*on_matches)(void *context, const function_match_list *matches);
	void (*on_renamed)(void *context, const struct module *module);
};

/* All of it must outlive the discovery, whose thread adds to the modules. */
struct discovery_parts {
	const struct selection *selection;
	const struct kernel *kernel;
	const string_list *debug_dirs;
	struct module_store *modules;
	struct events *events;
	struct discovery_listener listener;
	uint64_t period_ns; /* between looks for a change */
};

struct discovery *discovery_create(const struct discovery_parts *parts);
void discovery_destroy(struct discovery *discovery);
struct worker *discovery_worker(struct discovery *discovery);

/* These three are for any thread. This one sends the layout even if it has not changed. */
void discovery_post_read(struct discovery *discovery, struct process_id id);
void discovery_post_forget(struct discovery *discovery, struct process_id id);
void discovery_post_file(struct discovery *discovery, const struct mapping_record *mapping);
/* For any thread too. Lets go of their files, unless a watched process has come to map one. */
void discovery_post_unused(struct discovery *discovery, const module_list *modules);
/* Matches the names that have arrived since. Before the thread starts. */
void discovery_review(struct discovery *discovery);
/* By pattern. Before the thread starts. */
struct pattern_outcome *discovery_outcomes(const struct discovery *discovery);
/* Warns of the patterns that have matched nothing. Before the thread starts. */
void discovery_check_patterns(struct discovery *discovery, bool expects_programs,
			      id_list *unmatched);

/* pattern_search(), with its warnings sent as events. */
void discovery_search(const pattern_list *patterns, struct module *module, match_list *matches,
		      struct events *events);
/* A warning for a pattern with no match, with these near names and more. The caller frees it. */
char *discovery_explain_no_match(const struct module_store *modules, const struct pattern *pattern,
				 struct near_names *near, const char *sequel);

#endif
