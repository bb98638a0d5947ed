#include "binary/inlined_calls.h"

#include <dwarf.h>
#include <string.h>

#include "base/map.h"
#include "binary/debug_info.h"
#include "binary/names.h"

#define MAX_HOSTS 50
#define HOSTS_SHOWN 4

enum verdict {
	NOT_YET_JUDGED,
	DOES_NOT_MATCH,
	MATCHES,
};

struct inlined_search {
	const struct pattern *pattern;
	bool (*may_go_on)(void *context);
	void *context;
	string_list hosts; /* the functions that matching ones were inlined into, each once */
};

struct module_search {
	struct inlined_search *search;
	const struct module *module;
	struct debug_info *info;
	struct map verdicts; /* by the address of the entry that calls in one unit stand for */
};

/* A method's bare name counts too, since it has no symbol that a near miss could be found in. */
static bool matches(struct module_search *search, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	if (!debug_info_attribute(search->info, call, DW_AT_abstract_origin, &attribute) ||
	    !dwarf_formref_die(&attribute, &origin))
		return false;

	enum verdict verdict = map_get(&search->verdicts, (uintptr_t)origin.addr);

	if (verdict != NOT_YET_JUDGED)
		return verdict == MATCHES;

	char *name = debug_info_name(search->info, call);
	const char *bare = debug_info_text(search->info, call, DW_AT_name);

	verdict = name && pattern_matches_name(search->search->pattern, name, bare)
			  ? MATCHES
			  : DOES_NOT_MATCH;
	free(name);
	map_put(&search->verdicts, (uintptr_t)origin.addr, verdict);
	return verdict == MATCHES;
}

/* By the symbol at the call's address, which is the name that -f takes. */
static bool visit(void *context, Dwarf_Die *entry, Dwarf_Die *function)
{
	struct module_search *search = context;
	const struct module *module = search->module;
	string_list *hosts = &search->search->hosts;
	Dwarf_Addr base, start, end;

	if (!function || dwarf_tag(entry) != DW_TAG_inlined_subroutine || !matches(search, entry) ||
	    dwarf_ranges(entry, 0, &base, &start, &end) <= 0)
		return true;

	const struct function *host = module_function_at(module, start);
	char *name = host ? names_of_function(module, &module->functions.items[host->owner]) : NULL;
	bool is_new = name != NULL;

	vec_each(known, hosts)
		is_new = is_new && strcmp(*known, name) != 0;
	if (is_new)
		vec_push(hosts, name);
	else
		free(name);
	return hosts->count < MAX_HOSTS;
}

static void search_module(struct inlined_search *search, struct module *module)
{
	struct module_search state = { .search = search, .module = module };
	const char *obstacle;
	Dwarf_Die unit;

	if (!pattern_matches_module(search->pattern, module->name, module->is_main) ||
	    !search->may_go_on(search->context) ||
	    !(state.info = debug_info_open(module, &obstacle)))
		return;
	for (Dwarf_Off at = 0; search->hosts.count < MAX_HOSTS &&
			       search->may_go_on(search->context) &&
			       debug_info_next_unit(state.info, &at, &unit);) {
		debug_info_walk(&unit, visit, &state);
		map_clear(&state.verdicts);
	}
	map_free(&state.verdicts);
	debug_info_close(state.info);
}

static char *describe(const struct inlined_search *search)
{
	const string_list *hosts = &search->hosts;

	if (!hosts->count)
		return NULL;

	size_t shown = MIN(hosts->count, HOSTS_SHOWN);
	char *list = string_format("%.200s", hosts->items[0]);

	for (size_t i = 1; i < shown; i++) {
		char *longer =
			string_format("%s%s%.200s", list, i + 1 == hosts->count ? " and " : ", ",
				      hosts->items[i]);

		free(list);
		list = longer;
	}

	char *text = string_format(
		"'%s' exists only inlined, in %s%s, so its calls cannot be counted; trace %s, or "
		"see its time with --frames inline",
		search->pattern->text, list, shown < hosts->count ? " and others" : "",
		hosts->count == 1 ? "that" : "those");

	free(list);
	return text;
}

char *inlined_calls_explain(const struct module_store *modules, const struct pattern *pattern,
			    bool (*may_go_on)(void *context), void *context)
{
	struct inlined_search search = { pattern, may_go_on, context, { 0 } };

	for (size_t i = 0; i < module_store_count(modules); i++)
		search_module(&search, module_store_at(modules, i));

	char *text = describe(&search);

	string_list_free(&search.hosts);
	return text;
}
