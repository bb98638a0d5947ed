#include "analysis/own_code.h"

#include "base/text.h"

#include <fnmatch.h>

bool own_code_is_in_module(const struct module *module, const struct function *function,
			   const struct function_info *info)
{
	if (!module->is_main || module->is_library || info->is_interpreter)
		return false;
	each_runtime(runtime, module->runtimes)
		if (runtime->is_own)
			return function->symbol && runtime->is_own(module, info->name);
	/* C and C++ reserve these names for their own libraries. */
	return !text_starts_with(info->name, "_") && !text_starts_with(info->name, "std::");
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

bool own_code_is_listed(const pattern_list *patterns, const struct function_info *info,
			const char *module_path, bool is_main)
{
	const char *module = info->module ? info->module : "";
	const char *path = info->file ? info->file : module_path;

	vec_each(pattern, patterns)
		if (info->kind == KIND_FUNCTION &&
		    ((pattern_matches_module(pattern, module, is_main) &&
		      pattern_matches_name(pattern, info->name, info->symbol)) ||
		     pattern_matches_module(&(struct pattern){ .module = pattern->text }, module,
					    is_main) ||
		     (path && is_in_folder(pattern->text, path))))
			return true;
	return false;
}
