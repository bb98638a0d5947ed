#include "live/discovery.h"

#include <stdio.h>
#include <string.h>

#include "analysis/own_code.h"
#include "base/clock.h"
#include "binary/module_files.h"
#include "live/target.h"
#include "live/watch_list.h"
#include "process/ifunc.h"

#define THOROUGH_EVERY 5 /* refreshes: for the checks that cost more, and seldom find anything */
/* Thousands of threads have thousands of mappings, which take milliseconds to read. */
#define REST_PER_READING 1000
#define LONGEST_REST (10 * SECOND)
#define VISITS_PER_ROUND 4
#define IFUNC_PERIOD (100 * MILLISECOND)

/* Functions that proftop probes for itself, in every module that has them. */
static const struct {
	const char *symbol;
	enum helper_role role;
} helpers[] = {
	{ "_Unwind_RaiseException", HELPS_THROW },
	{ "_Unwind_ForcedUnwind", HELPS_THROW },
	{ "longjmp", HELPS_THROW },
	{ "siglongjmp", HELPS_THROW },
	{ "__longjmp_chk", HELPS_THROW },
	{ "dlclose", HELPS_UNLOAD },
};

struct module_notes {
	uint32_t revision;
	/* A module is seen as soon as it is mapped, which can be before it is relocated. */
	uint64_t retry_ifuncs_at;
	uint64_t retry_gap;
	bool awaits_ifunc; /* the user named one that is unresolved */
};

struct discovery {
	struct worker worker;
	struct discovery_parts parts;
	VEC(struct module_notes) notes;	  /* by the module's place in the store */
	struct pattern_outcome *outcomes; /* by pattern */
	uint64_t next_refresh;
	struct watch_list watched;
	bool has_warned_of_splits;
};

static void find_helper(const struct module *module, const char *symbol, enum helper_role role,
			function_match_list *found)
{
	vec_each(name, &module->names)
		if (name->symbol[0] == symbol[0] && strcmp(name->symbol, symbol) == 0)
			vec_push(found,
				 { .function = module->first_id + name->function, .helps = role });
}

static void find_helpers(struct module *module, function_match_list *found)
{
	pthread_mutex_lock(&module->lock);
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		find_helper(module, helpers[i].symbol, helpers[i].role, found);
	each_runtime(runtime, module->runtimes)
		for (const char *const *symbol = runtime->throwers; symbol && *symbol; symbol++)
			find_helper(module, *symbol, HELPS_THROW, found);
	pthread_mutex_unlock(&module->lock);
}

/* Of a function's aliases, show one that the user asked for. Returns whether any name changed. */
static bool prefer_matched_names(const struct selection *selection, struct module *module,
				 const match_list *matches)
{
	struct map settled = { 0 };
	bool changed = false;

	for (int pass = 0; pass < 2; pass++) {
		vec_each(match, matches) {
			struct function *function = &module->functions.items[match->function];
			bool is_shown = match->symbol == function->symbol;

			if (selection->rules.items[match->pattern].kind == RULE_EXCLUDE ||
			    (!pass && !is_shown) || map_get(&settled, match->function))
				continue;
			map_put(&settled, match->function, 1);
			function->symbol = match->symbol;
			changed |= !is_shown;
		}
	}
	map_free(&settled);
	return changed;
}

/* A call is counted in one row, so only the first split of a function can apply. */
static void warn_of_second_splits(struct discovery *discovery, const struct module *module,
				  const match_list *matches)
{
	const struct selection *selection = discovery->parts.selection;
	struct map firsts = { 0 }; /* a function to its first split's pattern, plus one */

	vec_each(match, matches) {
		uint64_t first = map_get(&firsts, match->function);

		if (selection->rules.items[match->pattern].kind != RULE_SPLIT)
			continue;
		if (!first)
			map_put(&firsts, match->function, match->pattern + 1);
		if (!first || first == match->pattern + 1 || discovery->has_warned_of_splits)
			continue;
		discovery->has_warned_of_splits = true;
		events_tell(discovery->parts.events, EVENT_WARNING,
			    "more than one --split matches %s in %s, and only the first applies; "
			    "give one for each function",
			    match->symbol ? match->symbol : "a function", module->name);
	}
	map_free(&firsts);
}

void discovery_search(const pattern_list *patterns, struct module *module, match_list *matches,
		      struct events *events)
{
	string_list warnings = { 0 };

	pattern_search(patterns, module, matches, &warnings);
	vec_each(warning, &warnings)
		events_tell(events, EVENT_WARNING, "%s", *warning);
	string_list_free(&warnings);
}

static void match_module(struct discovery *discovery, struct module *module,
			 struct module_notes *notes, function_match_list *found)
{
	const struct selection *selection = discovery->parts.selection;
	bool is_renamed = notes->revision != module->revision;
	match_list matches = { 0 };

	notes->revision = module->revision;
	notes->awaits_ifunc = false;
	discovery_search(&selection->patterns, module, &matches, discovery->parts.events);
	is_renamed |= prefer_matched_names(selection, module, &matches);
	vec_each(match, &matches) {
		discovery->outcomes[match->pattern].has_matched = true;
		notes->awaits_ifunc |= match->unresolved;
		vec_push(found, { .function = module->first_id + match->function,
				  .rule = match->pattern,
				  .is_unresolved = match->unresolved });
	}
	warn_of_second_splits(discovery, module, &matches);
	vec_free(&matches);
	find_helpers(module, found);
	if (!selection_has(selection, RULE_FUNCTION))
		own_code_list(&selection->own, module, found);
	if (is_renamed)
		discovery->parts.listener.on_renamed(discovery->parts.listener.context, module);
}

static void resolve_ifuncs(struct discovery *discovery, struct module *module,
			   struct module_notes *notes)
{
	uint64_t now = clock_now();

	if (now < notes->retry_ifuncs_at)
		return;

	const struct watched *user = watch_list_find_user(&discovery->watched, module);

	if (user)
		ifunc_resolve(module, &user->process, space_regions(user->space));
	/* Each try reads all the relocations, and most programs never use some of libc's IFUNCs. */
	notes->retry_gap = notes->awaits_ifunc ? MIN(notes->retry_gap * 2, 2 * SECOND)
					       : MIN(notes->retry_gap * 8, MINUTE);
	notes->retry_gap = MAX(notes->retry_gap, IFUNC_PERIOD);
	notes->retry_ifuncs_at = now + notes->retry_gap;
}

void discovery_review(struct discovery *discovery)
{
	const struct discovery_listener *listener = &discovery->parts.listener;
	function_match_list found = { 0 };

	for (size_t i = 0; i < module_store_count(discovery->parts.modules); i++) {
		struct module *module = module_store_at(discovery->parts.modules, i);
		bool is_new = i == discovery->notes.count;

		if (is_new) {
			vec_push(&discovery->notes, { 0 });
			listener->on_module(listener->context, module);
		}

		struct module_notes *notes = &discovery->notes.items[i];

		if (module->is_let_go)
			module_tidy(module);
		else
			resolve_ifuncs(discovery, module, notes);
		if (is_new || notes->revision != module->revision)
			match_module(discovery, module, notes, &found);
	}
	if (found.count)
		listener->on_matches(listener->context, &found);
	vec_free(&found);
}

static void read_layout(struct discovery *discovery, struct watched *watched, bool always_sends)
{
	const struct discovery_parts *parts = &discovery->parts;
	bool sends = target_refresh(watched->space, parts->events) || always_sends;
	struct process_layout *layout =
		process_layout_make(watched->id, space_regions(watched->space));

	/* Until a module's exclusions are known, no sample may lead the governor to it. */
	if (selection_has(parts->selection, RULE_EXCLUDE))
		discovery_review(discovery);
	if (sends)
		parts->listener.on_layout(parts->listener.context, layout);
	free(layout);
}

static void read_title(struct discovery *discovery, struct watched *watched)
{
	struct process_title title = { .id = watched->id };
	char *text = process_title(&watched->process);

	if (*text && (!watched->title || strcmp(text, watched->title) != 0) &&
	    !process_has_exited(&watched->process)) {
		snprintf(title.text, sizeof(title.text), "%s", text);
		discovery->parts.listener.on_title(discovery->parts.listener.context, &title);
	}
	free(watched->title);
	watched->title = text;
}

static void visit(struct discovery *discovery, struct watched *watched)
{
	size_t per_round = MIN(discovery->watched.all.count, VISITS_PER_ROUND);
	bool is_thorough = ++watched->visits % (THOROUGH_EVERY * per_round) == 0;

	if (process_has_exited(&watched->process))
		return;
	if ((is_thorough && clock_now() >= watched->rested_at) ||
	    space_seems_changed(watched->space)) {
		uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

		read_layout(discovery, watched, false);
		if (is_thorough)
			watched->rested_at =
				clock_now() + MIN((clock_read(CLOCK_THREAD_CPUTIME_ID) - began) *
							  REST_PER_READING,
						  LONGEST_REST);
	}
	if (is_thorough || discovery->watched.all.count > 1)
		read_title(discovery, watched);
}

static uint64_t routine(void *owner)
{
	struct discovery *discovery = owner;

	if (clock_now() >= discovery->next_refresh) {
		discovery->next_refresh =
			clock_next_multiple(clock_now(), discovery->parts.period_ns);
		for (size_t i = 0; i < MIN(discovery->watched.all.count, VISITS_PER_ROUND); i++)
			visit(discovery, watch_list_next(&discovery->watched));
		discovery_review(discovery);
	}
	return saturating_sub(discovery->next_refresh, clock_now());
}

static void on_read(void *owner, const void *items, size_t count)
{
	struct discovery *discovery = owner;
	struct watched *watched =
		watch_list_get(&discovery->watched, *(const struct process_id *)items);

	(void)count;
	if (!watched)
		return;
	read_layout(discovery, watched, true);
	read_title(discovery, watched);
	discovery_review(discovery);
}

void discovery_post_read(struct discovery *discovery, struct process_id id)
{
	worker_post_one(&discovery->worker, on_read, &id);
}

static void on_forget(void *owner, const void *items, size_t count)
{
	(void)count;
	watch_list_remove(&((struct discovery *)owner)->watched, *(const struct process_id *)items);
}

void discovery_post_forget(struct discovery *discovery, struct process_id id)
{
	worker_post_one(&discovery->worker, on_forget, &id);
}

static void on_file(void *owner, const void *items, size_t count)
{
	struct discovery *discovery = owner;
	string_list warnings = { 0 };
	const struct found_file found = watch_list_find_file(&discovery->watched, items, &warnings);

	(void)count;
	vec_each(warning, &warnings)
		events_tell(discovery->parts.events, EVENT_WARNING, "%s", *warning);
	string_list_free(&warnings);
	discovery_review(discovery);
	discovery->parts.listener.on_file(discovery->parts.listener.context, &found);
}

void discovery_post_file(struct discovery *discovery, const struct mapping_record *mapping)
{
	worker_post_one(&discovery->worker, on_file, mapping);
}

static void on_unused(void *owner, const void *items, size_t count)
{
	const struct discovery *discovery = owner;
	struct module *const *modules = items;

	for (size_t i = 0; i < count; i++)
		if (!modules[i]->is_let_go &&
		    !watch_list_find_user(&discovery->watched, modules[i]))
			module_let_go(modules[i]);
}

void discovery_post_unused(struct discovery *discovery, const module_list *modules)
{
	worker_post_list(&discovery->worker, on_unused, modules);
}

char *discovery_explain_no_match(const struct module_store *modules, const struct pattern *pattern,
				 struct near_names *near, const char *sequel)
{
	const char *note = "";

	for (size_t i = 0; i < module_store_count(modules); i++) {
		pattern_find_near(pattern, module_store_at(modules, i), near);
		each_runtime(runtime, module_store_at(modules, i)->runtimes)
			note = runtime->pattern_note ? runtime->pattern_note : note;
	}

	char *names = pattern_join_near(near);
	char *text = names ? string_format("no function matches '%s'%s; did you mean %s?%s",
					   pattern->text, sequel, names, note)
			   : string_format("no function matches '%s'%s; it may be inlined or "
					   "stripped, and -l lists the rest%s",
					   pattern->text, sequel, note);

	free(names);
	return text;
}

struct pattern_outcome *discovery_outcomes(const struct discovery *discovery)
{
	return discovery->outcomes;
}

void discovery_check_patterns(struct discovery *discovery, bool expects_programs,
			      id_list *unmatched)
{
	const struct selection *selection = discovery->parts.selection;

	for (size_t i = 0; i < selection->patterns.count; i++) {
		if (discovery->outcomes[i].has_matched)
			continue;

		char *text = discovery_explain_no_match(
			discovery->parts.modules, &selection->patterns.items[i],
			&discovery->outcomes[i].near,
			expects_programs
				? " yet (programs and libraries loaded later are searched too)"
				: " yet (libraries loaded later are searched too)");

		events_tell(discovery->parts.events, EVENT_WARNING, "%s", text);
		free(text);
		if (selection->rules.items[i].kind != RULE_EXCLUDE)
			vec_push(unmatched, (uint32_t)i);
	}
}

struct discovery *discovery_create(const struct discovery_parts *parts)
{
	struct discovery *discovery = NEW(struct discovery);

	discovery->parts = *parts;
	discovery->outcomes =
		memory_zeroed(parts->selection->patterns.count, sizeof(struct pattern_outcome));
	discovery->watched = (struct watch_list){ .kernel = parts->kernel,
						  .debug_dirs = parts->debug_dirs,
						  .modules = parts->modules };
	worker_init(&discovery->worker, discovery, routine);
	return discovery;
}

void discovery_destroy(struct discovery *discovery)
{
	if (!discovery)
		return;
	worker_destroy(&discovery->worker);
	watch_list_free(&discovery->watched);
	vec_free(&discovery->notes);
	pattern_outcomes_free(discovery->outcomes, discovery->parts.selection->patterns.count);
	free(discovery);
}

struct worker *discovery_worker(struct discovery *discovery)
{
	return &discovery->worker;
}
