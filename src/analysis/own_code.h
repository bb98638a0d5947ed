/*
 * Which functions are the user's own code. Those are the rows that matter, though they are often a
 * hundredth of the CPU time. Scripts are judged by their runtimes.
 */
#ifndef ANALYSIS_OWN_CODE_H
#define ANALYSIS_OWN_CODE_H

#include "analysis/inputs.h"
#include "binary/pattern.h"

/* Whether a pattern of --own names the function, its module, or a folder that its file is in. */
bool own_code_is_named(const pattern_list *patterns, const struct function_info *info);
/* Without such a pattern, the program is the user's, less the libraries that are linked into it. */
bool own_code_has(const pattern_list *patterns, const struct module *module,
		  const struct function *function, const char *name);
/* Appends those of the module's own functions that are to be tried whether samples meet them or
 * not. */
void own_code_list(const pattern_list *patterns, const struct module *module,
		   function_match_list *found);

#endif
