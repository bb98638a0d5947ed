/*
 * Which functions are the user's own code. Those are the rows that matter, though they are often a
 * hundredth of the CPU time. Scripts are judged by their runtimes.
 */
#ifndef ANALYSIS_OWN_CODE_H
#define ANALYSIS_OWN_CODE_H

#include "binary/pattern.h"

/* By default the program is the user's, less the libraries that are linked into it. */
bool own_code_is_in_module(const struct module *module, const struct function *function,
			   const struct function_info *info);
/* Whether a pattern of --own names it, its module, or a folder above either. The path may be NULL.
 */
bool own_code_is_listed(const pattern_list *patterns, const struct function_info *info,
			const char *module_path, bool is_main);

#endif
