#include "app/scout.h"

#include <string.h>

#include "app/attacher.h"
#include "app/lookup.h"
#include "app/pipeline.h"
#include "app/target.h"
#include "base/clock.h"
#include "process/ifunc.h"

#define REFRESH_PERIOD (200 * MILLISECOND)
#define THOROUGH_EVERY 5 /* refreshes: for the checks that cost more, and seldom find anything */
#define IFUNC_PERIOD (100 * MILLISECOND)
#define THREADS_PER_FORK_CHECK 64

/* Functions that proftop probes for itself, in every module that has them. */
static const struct {
	const char *symbol;
	enum finding_kind kind;
} helpers[] = {
	{ "_Unwind_RaiseException", FOUND_THROW },
	{ "_Unwind_ForcedUnwind", FOUND_THROW },
	{ "longjmp", FOUND_THROW },
	{ "siglongjmp", FOUND_THROW },
	{ "__longjmp_chk", FOUND_THROW },
	{ "runtime.gopanic", FOUND_THROW },
	{ "runtime.Goexit", FOUND_THROW },
	{ "fork", FOUND_FORK },
	{ "dlclose", FOUND_UNLOAD },
};

struct module_notes {
	uint32_t revision;
	/* A module is seen as soon as it is mapped, which can be before it is relocated. */
	uint64_t retry_ifuncs_at;
	uint64_t retry_gap;
	bool awaits_ifunc; /* the user named one that is unresolved */
};

struct scout {
	struct worker worker;
	struct session *session;
	VEC(struct module_notes) notes; /* by the space's index */
	bool *matched;			/* by pattern */
	uint64_t next_refresh;
	uint64_t rounds;
	id_list threads;
	struct map children;
};

static void find_helpers(const struct scout *scout, struct module *module, finding_list *findings)
{
	pthread_mutex_lock(&module->lock);
	vec_each(name, &module->names)
		for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
			if (name->symbol[0] == helpers[i].symbol[0] &&
			    name->symbol[1] == helpers[i].symbol[1] &&
			    strcmp(name->symbol, helpers[i].symbol) == 0 &&
			    (helpers[i].kind != FOUND_FORK ||
			     scout->session->kernel.has_multi_links))
				vec_push(findings,
					 { helpers[i].kind, module->first_id + name->function, 0 });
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

static void match_module(struct scout *scout, struct module *module, struct module_notes *notes,
			 finding_list *findings)
{
	const struct selection *selection = &scout->session->options->selection;
	bool is_renamed = notes->revision != module->revision;
	match_list matches = { 0 };

	notes->revision = module->revision;
	notes->awaits_ifunc = false;
	pattern_search(&selection->patterns, module, &matches);
	is_renamed |= prefer_matched_names(selection, module, &matches);
	vec_each(match, &matches) {
		scout->matched[match->pattern] = true;
		notes->awaits_ifunc |= match->unresolved;
		vec_push(findings, { match->unresolved ? FOUND_UNRESOLVED : FOUND_BY_RULE,
				     module->first_id + match->function, match->pattern });
	}
	vec_free(&matches);
	find_helpers(scout, module, findings);
	if (is_renamed)
		pipeline_post_renamed(scout->session->pipeline, module);
}

static void resolve_ifuncs(struct scout *scout, struct module *module, struct module_notes *notes)
{
	uint64_t now = clock_now();

	if (now < notes->retry_ifuncs_at)
		return;
	ifunc_resolve(module, &scout->session->process, space_regions(scout->session->space));
	/* Each try reads all the relocations, and most programs never use some of libc's IFUNCs. */
	notes->retry_gap = notes->awaits_ifunc ? MIN(notes->retry_gap * 2, 2 * SECOND)
					       : MIN(notes->retry_gap * 8, MINUTE);
	notes->retry_gap = MAX(notes->retry_gap, IFUNC_PERIOD);
	notes->retry_ifuncs_at = now + notes->retry_gap;
}

static void review_modules(struct scout *scout)
{
	struct session *session = scout->session;
	finding_list findings = { 0 };

	for (size_t i = 0; i < space_module_count(session->space); i++) {
		struct module *module = space_module(session->space, i);
		bool is_new = i == scout->notes.count;

		if (is_new) {
			vec_push(&scout->notes, { 0 });
			session->kernel.control->has_goroutines |= module->go_table.size > 0;
			lookup_post_download(session->lookup, module);
		}

		struct module_notes *notes = &scout->notes.items[i];

		resolve_ifuncs(scout, module, notes);
		if (is_new || notes->revision != module->revision)
			match_module(scout, module, notes, &findings);
	}
	if (findings.count)
		pipeline_post_findings(session->pipeline, &findings);
	vec_free(&findings);
}

static void refresh(struct scout *scout, bool always_send)
{
	struct session *session = scout->session;
	bool sends = target_refresh(session) || always_send;
	const region_list *regions = space_regions(session->space);
	/* Until a module's exclusions are known, no sample may lead the governor to it. */
	bool is_urgent = !selection_has(&session->options->selection, RULE_EXCLUDE);

	if (sends)
		attacher_post_regions(session->attacher, regions);
	if (!is_urgent)
		review_modules(scout);
	if (sends)
		pipeline_post_regions(session->pipeline, regions);
	if (is_urgent)
		review_modules(scout);
}

/* For forks that do not go through libc's fork(). */
static void check_children(struct scout *scout)
{
	const struct process *process = &scout->session->process;
	id_list children = { 0 };
	bool any_new = false;

	if (!scout->threads.count)
		process_threads(process, &scout->threads);
	if (scout->children.count > 65536)
		map_clear(&scout->children);
	for (int i = 0; i < THREADS_PER_FORK_CHECK && scout->threads.count; i++) {
		process_children(process, (pid_t)scout->threads.items[--scout->threads.count],
				 &children);
		vec_each(child, &children) {
			any_new |= !map_get(&scout->children, *child);
			map_put(&scout->children, *child, 1);
		}
	}
	vec_free(&children);
	if (any_new)
		attacher_post_fork(scout->session->attacher);
}

static void look_round(struct scout *scout)
{
	bool is_thorough = scout->rounds++ % THOROUGH_EVERY == 0;

	if (is_thorough || space_seems_changed(scout->session->space))
		refresh(scout, false);
	else
		review_modules(scout);
	if (is_thorough)
		check_children(scout);
}

void scout_calibrate(struct scout *scout)
{
	struct session *session = scout->session;

	if (calibration_refresh(&session->calibration))
		pipeline_post_costs(session->pipeline, &session->calibration.costs);
}

static uint64_t routine(void *owner)
{
	struct scout *scout = owner;
	struct session *session = scout->session;

	if (process_has_exited(&session->process))
		return HOUR;
	if (clock_now() >= scout->next_refresh) {
		scout->next_refresh = clock_now() + REFRESH_PERIOD;
		look_round(scout);
		scout_calibrate(scout);
	}
	return saturating_sub(scout->next_refresh, clock_now());
}

static void on_refresh(void *owner, const void *items, size_t count)
{
	struct scout *scout = owner;

	(void)items;
	(void)count;
	if (!process_has_exited(&scout->session->process))
		refresh(scout, true);
}

void scout_post_refresh(struct scout *scout)
{
	worker_post(&scout->worker, on_refresh, NULL, 0, 0);
}

char *scout_explain_no_match(const struct space *space, const struct pattern *pattern,
			     const char *sequel)
{
	struct near_names near = { 0 };

	for (size_t i = 0; i < space_module_count(space); i++)
		pattern_find_near(pattern, space_module(space, i), &near);

	char *names = pattern_join_near(&near);
	char *text = names ? string_format("no function matches '%s'%s; did you mean %s?",
					   pattern->text, sequel, names)
			   : string_format("no function matches '%s'%s; it may be inlined or "
					   "stripped, and -l lists the rest",
					   pattern->text, sequel);

	free(names);
	return text;
}

void scout_check_patterns(struct scout *scout)
{
	const struct selection *selection = &scout->session->options->selection;

	for (size_t i = 0; i < selection->patterns.count; i++) {
		if (scout->matched[i])
			continue;

		char *text =
			scout_explain_no_match(scout->session->space, &selection->patterns.items[i],
					       " yet (libraries loaded later are searched too)");

		session_tell(scout->session, NEWS_WARNING, "%s", text);
		free(text);
	}
}

struct scout *scout_create(struct session *session)
{
	struct scout *scout = NEW(struct scout);

	scout->session = session;
	scout->matched = memory_zeroed(session->options->selection.patterns.count, sizeof(bool));
	worker_init(&scout->worker, scout, routine);
	return scout;
}

void scout_destroy(struct scout *scout)
{
	if (!scout)
		return;
	worker_destroy(&scout->worker);
	vec_free(&scout->notes);
	vec_free(&scout->threads);
	map_free(&scout->children);
	free(scout->matched);
	free(scout);
}

struct worker *scout_worker(struct scout *scout)
{
	return &scout->worker;
}
