#include "live/listing.h"

#include <errno.h>
#include <string.h>

#include "analysis/describer.h"
#include "arch/arch.h"
#include "base/text.h"
#include "binary/download.h"
#include "binary/inlined_calls.h"
#include "binary/names.h"
#include "live/discovery.h"
#include "live/script_search.h"
#include "process/ifunc.h"

struct line {
	char *name;
	const char *verdict;
	const char *reason;
};

struct listing {
	const struct selection *selection;
	struct pattern_outcome *outcomes; /* by pattern */
	size_t printed;
	FILE *out;
	struct events *events;
};

static int compare_lines(const void *a, const void *b)
{
	return strcmp(((const struct line *)a)->name, ((const struct line *)b)->name);
}

static struct line make_line(struct module *module, const struct match *match)
{
	const struct function *function = &module->functions.items[match->function];
	char *raw = match->symbol != function->symbol && match->symbol
			    ? names_plain(match->symbol)
			    : names_of_function(module, function);
	struct line line = { .name = text_clean(raw) };
	struct plan plan;

	plan_function(&plan, module, function, &(struct plan_options){ 0 });
	line.reason = match->unresolved ? UNRESOLVED_IFUNC : plan.refusal;
	line.verdict = line.reason ? "  cannot be traced: " : "  counted, but not timed: ";
	if (!line.reason)
		line.reason = plan.why_untimed;
	plan_free(&plan);
	free(raw);
	return line;
}

static bool is_exclusion(const struct selection *selection, size_t pattern)
{
	return pattern < selection->rules.count &&
	       selection->rules.items[pattern].kind == RULE_EXCLUDE;
}

static void list_module(struct listing *listing, const pattern_list *patterns,
			struct module *module)
{
	const struct selection *selection = listing->selection;
	struct map excluded = { 0 }, wanted = { 0 };
	VEC(struct line) lines = { 0 };
	match_list matches = { 0 };
	char *module_name = text_clean(module->name);

	discovery_search(patterns, module, &matches, listing->events);
	vec_each(match, &matches) {
		listing->outcomes[match->pattern].has_matched = true;
		if (is_exclusion(selection, match->pattern))
			map_put(&excluded, match->function, 1);
		else if (!map_get(&wanted, match->function) ||
			 match->symbol == module->functions.items[match->function].symbol)
			map_put_pointer(&wanted, match->function, match);
	}
	map_each(entry, &wanted)
		if (!map_get(&excluded, entry->key))
			vec_push(&lines, make_line(module, entry->pointer));
	vec_sort(&lines, compare_lines);
	vec_each(line, &lines) {
		fprintf(listing->out, "%-40s  %s%s%s\n", line->name, module_name,
			line->reason ? line->verdict : "", line->reason ? line->reason : "");
		free(line->name);
	}
	listing->printed += lines.count;
	free(module_name);
	vec_free(&lines);
	vec_free(&matches);
	map_free(&excluded);
	map_free(&wanted);
}

static void add_script(void *context, const struct function_info *info, uint64_t address,
		       bool is_function)
{
	struct script_list *list = context;

	(void)address;
	if (!is_function || map_get(&list->keys, describer_key(info)))
		return;
	map_put(&list->keys, describer_key(info), 1);
	vec_push(&list->functions, { .name = text_clean(info->name),
				     .module = text_clean(info->module ? info->module : "") });
}

void script_list_add(struct script_list *list, const struct process *process,
		     const region_list *regions)
{
	script_search_visit(process, regions, add_script, list, NULL);
}

void script_list_free(struct script_list *list)
{
	vec_each(info, &list->functions)
		function_info_free(info);
	vec_free(&list->functions);
	map_free(&list->keys);
}

static int compare_scripts(const void *first, const void *second)
{
	const struct function_info *a = first, *b = second;

	return strcmp(a->module, b->module) ? strcmp(a->module, b->module)
					    : strcmp(a->name, b->name);
}

/* Functions that a pattern could not tell apart, such as a file's lambdas, share a line. */
static void list_scripts(struct listing *listing, const pattern_list *patterns,
			 struct script_list *scripts)
{
	vec_sort(&scripts->functions, compare_scripts);
	vec_each(info, &scripts->functions) {
		bool is_wanted = false, is_excluded = false;

		for (size_t i = 0; i < patterns->count; i++)
			if (pattern_try_script(&patterns->items[i], info, &listing->outcomes[i]))
				*(is_exclusion(listing->selection, i) ? &is_excluded : &is_wanted) =
					true;
		if (!is_wanted || is_excluded ||
		    (info > scripts->functions.items && compare_scripts(info - 1, info) == 0))
			continue;
		fprintf(listing->out, "%-40s  %s\n", info->name, info->module);
		listing->printed++;
	}
}

static bool show_progress(void *context, const struct module *module, long done, long total)
{
	if (total > 0)
		events_tell(context, EVENT_PROGRESS, "downloading names for %s: %ld%%",
			    module->name, done * 100 / total);
	return true;
}

static void add_late_names(const struct listing_parts *parts, struct module *module,
			   bool *server_is_down)
{
	struct error error;
	int status = !*server_is_down && download_is_wanted(module)
			     ? download_names_soon(module, show_progress, parts->events, &error)
			     : -ENOENT;

	*server_is_down |= status && status != -ENOENT && status != -EINVAL;
	if (status != -ENOENT)
		events_tell(parts->events, EVENT_PROGRESS, "%s", "");
	if (status && status != -ENOENT)
		events_tell(parts->events, EVENT_WARNING, "%s", error.message);
}

static bool is_before(void *deadline)
{
	return clock_now() < *(const uint64_t *)deadline;
}

int listing_print(const struct listing_parts *parts, struct error *error)
{
	const struct selection *selection = parts->selection;
	struct listing listing = { selection,
				   memory_zeroed(selection->rules.count + 1,
						 sizeof(struct pattern_outcome)),
				   0, parts->out, parts->events };
	pattern_list patterns = { 0 }; /* borrows the selection's */
	bool any_wanted = false, server_is_down = false;

	for (size_t i = 0; i < selection->rules.count; i++) {
		any_wanted |= selection->rules.items[i].kind != RULE_EXCLUDE;
		vec_push(&patterns, selection->patterns.items[i]);
	}
	if (!any_wanted)
		vec_push(&patterns, { .text = "*", .glob = "*" });
	for (size_t i = 0; i < module_store_count(parts->modules); i++) {
		add_late_names(parts, module_store_at(parts->modules, i), &server_is_down);
		list_module(&listing, &patterns, module_store_at(parts->modules, i));
	}
	list_scripts(&listing, &patterns, parts->scripts);
	for (size_t i = 0; i < selection->rules.count; i++) {
		struct pattern_outcome *outcome = &listing.outcomes[i];
		char *text = outcome->has_matched ? NULL
						  : discovery_explain_no_match(parts->modules,
									       &patterns.items[i],
									       &outcome->near, "");
		uint64_t deadline = clock_now() + INLINED_SEARCH_TIME;
		char *inlined = text ? inlined_calls_explain(parts->modules, &patterns.items[i],
							     is_before, &deadline)
				     : NULL;

		if (text)
			events_tell(parts->events, EVENT_WARNING, "%s", inlined ? inlined : text);
		free(inlined);
		free(text);
	}
	vec_free(&patterns);
	pattern_outcomes_free(listing.outcomes, selection->rules.count + 1);
	if (fflush(parts->out) != 0 && errno != EPIPE)
		return error_set(error, EIO, "cannot write the list (%s); check where it goes",
				 strerror(errno));
	return listing.printed
		       ? 0
		       : error_set(error, ENOENT, "no function to list; try a wider pattern");
}
