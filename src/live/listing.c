#include "live/listing.h"

#include <errno.h>
#include <string.h>

#include "arch/arch.h"
#include "base/text.h"
#include "binary/download.h"
#include "binary/inlined_calls.h"
#include "binary/names.h"
#include "live/discovery.h"
#include "process/ifunc.h"

struct line {
	char *name;
	const char *verdict;
	const char *reason;
};

struct listing {
	const struct selection *selection;
	bool *matched; /* by pattern */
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
		bool excludes = match->pattern < selection->rules.count &&
				selection->rules.items[match->pattern].kind == RULE_EXCLUDE;

		listing->matched[match->pattern] = true;
		if (excludes)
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
				   memory_zeroed(selection->rules.count + 1, sizeof(bool)), 0,
				   parts->out, parts->events };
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
	for (size_t i = 0; i < selection->rules.count; i++) {
		char *text = listing.matched[i] ? NULL
						: discovery_explain_no_match(
							  parts->modules, &patterns.items[i], "");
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
	free(listing.matched);
	if (fflush(parts->out) != 0 && errno != EPIPE)
		return error_set(error, EIO, "cannot write the list (%s); check where it goes",
				 strerror(errno));
	return listing.printed
		       ? 0
		       : error_set(error, ENOENT, "no function to list; try a wider pattern");
}
