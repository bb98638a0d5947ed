#include "analysis/own_code.h"

#include "base/text.h"
#include "binary/names.h"

#include <fnmatch.h>

/* A larger program with no sign of whose code is whose is taken for a server from a package. */
#define SMALL_PROGRAM 100 /* functions */
#define MOST_LISTED 4096

static const struct runtime *find_judge(const struct module *module)
{
	each_runtime(runtime, module->runtimes)
		if (runtime->is_own)
			return runtime;
	return NULL;
}

static bool is_users_program(const struct module *module)
{
	return (module->is_main || module->dynamic.is_program) && !module->is_library;
}

static bool is_own_by_default(const struct module *module, const char *name)
{
	if (!is_users_program(module))
		return false;
	if (find_judge(module))
		return find_judge(module)->is_own(module, name);
	/* C and C++ reserve these names for their own libraries. */
	return !text_starts_with(name, "_") && !text_starts_with(name, "std::");
}

/* Whether the glob matches some whole, neighbouring parts of the path; from the root if it does. */
static bool is_in_folder(const char *glob, const char *path)
{
	size_t length = strlen(glob);

	while (length > 1 && glob[length - 1] == '/')
		length--;
	char *whole = string_format("%s%.*s", glob[0] == '/' ? "" : "*/", (int)length, glob);
	char *rooted = string_format("%s%s", path[0] == '/' ? "" : "/", path);
	bool matches = strcmp(whole, "/") == 0 || fnmatch(whole, rooted, FNM_LEADING_DIR) == 0;

	free(whole);
	free(rooted);
	return matches;
}

static bool matches_any(const pattern_list *patterns, const struct function_info *info,
			bool is_main)
{
	const char *module = info->module ? info->module : "";

	vec_each(pattern, patterns)
		if ((pattern_matches_module(pattern, module, is_main) &&
		     pattern_matches_name(pattern, info->name, info->symbol)) ||
		    pattern_matches_module(&(struct pattern){ .module = pattern->text }, module,
					   is_main) ||
		    (info->file && is_in_folder(pattern->text, info->file)))
			return true;
	return false;
}

bool own_code_is_named(const pattern_list *patterns, const struct function_info *info)
{
	return matches_any(patterns, info, false);
}

static bool is_named_in(const pattern_list *patterns, const struct module *module,
			const struct function *function, const char *name)
{
	return matches_any(patterns,
			   &(struct function_info){ .name = (char *)name,
						    .symbol = (char *)function->symbol,
						    .module = (char *)module->name,
						    .file = module->path },
			   module->is_main);
}

bool own_code_has(const pattern_list *patterns, const struct module *module,
		  const struct function *function, const char *name)
{
	return is_own_by_default(module, name) || is_named_in(patterns, module, function, name);
}

void own_code_list(const pattern_list *patterns, const struct module *module,
		   function_match_list *found)
{
	bool lists_program = is_users_program(module) &&
			     (find_judge(module) || module->functions.count <= SMALL_PROGRAM);
	size_t most = found->count + MOST_LISTED;

	for (uint32_t i = 0; (lists_program || patterns->count) && i < module->functions.count &&
			     found->count < most;
	     i++) {
		const struct function *function = &module->functions.items[i];
		char *name = function->symbol && function->owner == i
				     ? names_plain(function->symbol)
				     : NULL;

		if (name && ((lists_program && is_own_by_default(module, name)) ||
			     is_named_in(patterns, module, function, name)))
			vec_push(found, { .function = module->first_id + i, .is_own = true });
		free(name);
	}
}
