#include "binary/pattern.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "binary/names.h"

int pattern_parse(struct pattern *pattern, const char *text, struct error *error)
{
	const char *divider = NULL;

	for (const char *at = text; *at; at++) {
		if (*at == '@')
			divider = at;
		else if (*at == '\\' && !*++at)
			return error_set(error, EINVAL,
					 "pattern '%s' ends in a backslash; write \\\\ for one",
					 text);
	}
	if (!*text || divider == text)
		return error_set(error, EINVAL,
				 "pattern '%s' names no function; write '*%s' for all of them",
				 text, text);
	if (divider && !divider[1])
		return error_set(error, EINVAL,
				 "pattern '%s' has no module after the @; add one, such as @libc",
				 text);

	size_t length = divider ? (size_t)(divider - text) : strlen(text);

	pattern->text = string_copy(text);
	pattern->glob = string_format("%.*s", (int)length, text);
	pattern->module = divider ? string_copy(divider + 1) : NULL;
	return 0;
}

void pattern_free(struct pattern *pattern)
{
	free(pattern->text);
	free(pattern->glob);
	free(pattern->module);
}

void pattern_list_free(pattern_list *patterns)
{
	vec_each(pattern, patterns)
		pattern_free(pattern);
	vec_free(patterns);
}

/* A name such as "operator[]" also matches itself, unescaped. */
static bool glob_matches(const char *glob, const char *text)
{
	return fnmatch(glob, text, 0) == 0 || strcmp(glob, text) == 0;
}

bool pattern_matches_module(const struct pattern *pattern, const char *file_name, bool is_main)
{
	if (!pattern->module)
		return true;
	if (strcmp(pattern->module, "exe") == 0)
		return is_main;

	char *stem = string_copy(file_name);
	bool matches = glob_matches(pattern->module, stem);

	for (size_t at = strlen(stem); !matches && at-- > 0;) {
		if (stem[at] == '.' || stem[at] == '-') {
			stem[at] = '\0';
			matches = glob_matches(pattern->module, stem);
		}
	}
	free(stem);
	return matches;
}

bool pattern_matches_name(const struct pattern *pattern, const char *name, const char *symbol)
{
	return glob_matches(pattern->glob, name) ||
	       (symbol && strcmp(symbol, name) != 0 && glob_matches(pattern->glob, symbol));
}

/* Some runtimes put a method's class before its name, and some do not. It matches without. */
bool pattern_matches_script(const struct pattern *pattern, const struct function_info *info)
{
	const char *dot = strrchr(info->name, '.');

	return pattern_matches_name(pattern, info->name, dot ? dot + 1 : NULL) &&
	       pattern_matches_module(pattern, info->module ? info->module : "", false);
}

/* A mangled symbol spells each identifier out, so a glob's words must all be in it. */
static bool might_match(const struct pattern *pattern, const char *symbol)
{
	static const char letters[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
	bool has_word = false;

	for (const char *at = pattern->glob; *at; at += *at != '\0') {
		size_t length = strspn(at, letters);

		/* "std" is abbreviated. */
		if (length && !(length == 3 && text_starts_with(at, "std"))) {
			if (!memmem(symbol, strlen(symbol), at, length))
				return false;
			has_word = true;
		}
		at += length;
	}
	return has_word;
}

static void warn_of_mangled(const struct pattern *pattern, const struct module *module,
			    const char *symbol, string_list *warnings)
{
	char *shown = string_format("%.60s", symbol), *clean = text_clean(shown);

	vec_push(warnings,
		 string_format("'%s' may miss a function in %s whose name cannot be demangled; "
			       "match its symbol instead, as with '%s*'",
			       pattern->text, module->name, clean));
	free(clean);
	free(shown);
}

struct search {
	const pattern_list *patterns;
	id_list relevant; /* the patterns that are for this module */
	struct map warned;
	struct module *module;
	match_list *matches;
	string_list *warnings;
};

/* Frees the name. */
static void try_patterns(struct search *search, char *name, struct match match)
{
	vec_each(index, &search->relevant) {
		const struct pattern *pattern = &search->patterns->items[*index];

		match.pattern = *index;
		if (pattern_matches_name(pattern, name, match.symbol)) {
			vec_push(search->matches, match);
		} else if (names_is_mangled(name) && !map_get(&search->warned, *index) &&
			   might_match(pattern, name)) {
			map_put(&search->warned, *index, 1);
			warn_of_mangled(pattern, search->module, name, search->warnings);
		}
	}
	free(name);
}

static void search_names(struct search *search)
{
	struct module *module = search->module;

	pthread_mutex_lock(&module->lock);

	/* A copy, because demangling takes a while and others need the lock. */
	size_t count = module->names.count;
	struct name *names = memory_copy(module->names.items, count * sizeof(*names));

	pthread_mutex_unlock(&module->lock);
	for (const struct name *name = names; name < names + count; name++)
		if (module->functions.items[name->function].owner == name->function)
			try_patterns(search, names_plain(name->symbol),
				     (struct match){ .function = name->function,
						     .symbol = name->symbol,
						     .unresolved = name->unresolved });
	free(names);
}

void pattern_search(const pattern_list *patterns, struct module *module, match_list *matches,
		    string_list *warnings)
{
	struct search search = {
		.patterns = patterns, .module = module, .matches = matches, .warnings = warnings
	};

	for (uint32_t i = 0; i < patterns->count; i++)
		if (pattern_matches_module(&patterns->items[i], module->name, module->is_main))
			vec_push(&search.relevant, i);
	if (!search.relevant.count)
		return;
	search_names(&search);
	vec_each(function, &module->functions)
		if (!function->symbol && !(function->flags & FUNCTION_IS_STUBS))
			try_patterns(&search, names_of_function(module, function),
				     (struct match){ .function = function->owner });
	vec_free(&search.relevant);
	map_free(&search.warned);
}

static void offer_near(struct near_names *near, char *name, size_t distance)
{
	for (size_t i = 0; i < ARRAY_SIZE(near->names) && name; i++) {
		if (near->names[i] && strcmp(near->names[i], name) == 0)
			break;
		if (near->names[i] && near->distances[i] <= distance)
			continue;

		char *displaced = near->names[i];
		size_t its_distance = near->distances[i];

		near->names[i] = name;
		near->distances[i] = distance;
		name = displaced;
		distance = its_distance;
	}
	free(name);
}

void pattern_offer_near(const struct pattern *pattern, const char *name, const char *module,
			bool is_main, struct near_names *near)
{
	size_t length = strlen(pattern->glob), limit = 1 + length / 4, distance = SIZE_MAX;

	if (strlen(name) <= length + limit)
		distance = text_distance(pattern->glob, name);
	/* "insert" for "db::Table::insert" */
	if (distance > limit && length >= 4 && strcasestr(name, pattern->glob))
		distance = limit + strlen(name);
	else if (distance > limit)
		return;

	char *raw = pattern_matches_module(pattern, module, is_main)
			    ? string_copy(name)
			    : string_format("%s@%s", name, module);

	offer_near(near, text_clean(raw), distance);
	free(raw);
}

void pattern_find_near(const struct pattern *pattern, struct module *module,
		       struct near_names *near)
{
	vec_each(function, &module->functions) {
		char *name = function->symbol ? names_of_function(module, function) : NULL;

		if (name)
			pattern_offer_near(pattern, name, module->name, module->is_main, near);
		free(name);
	}
}

char *pattern_join_near(struct near_names *near)
{
	char *joined = near->names[0];

	for (size_t i = 1; i < ARRAY_SIZE(near->names) && near->names[i]; i++) {
		bool last = i + 1 == ARRAY_SIZE(near->names) || !near->names[i + 1];
		char *longer =
			string_format("%s%s%s", joined, last ? " or " : ", ", near->names[i]);

		free(joined);
		free(near->names[i]);
		joined = longer;
	}
	*near = (struct near_names){ 0 };
	return joined;
}

bool pattern_try_script(const struct pattern *pattern, const struct function_info *info,
			struct pattern_outcome *outcome)
{
	bool matches = pattern_matches_script(pattern, info);

	outcome->has_matched |= matches;
	if (!outcome->has_matched)
		pattern_offer_near(pattern, info->name, info->module ? info->module : "", false,
				   &outcome->near);
	return matches;
}

void pattern_outcomes_free(struct pattern_outcome *outcomes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(pattern_join_near(&outcomes[i].near));
	free(outcomes);
}
