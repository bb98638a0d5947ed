/*
 * Numbers and describes all that intervals refer to, each thing once, and tells what becomes of it.
 * It is the only way in which the analysis adds to the open interval.
 */
#ifndef ANALYSIS_DESCRIBER_H
#define ANALYSIS_DESCRIBER_H

#include "binary/module_store.h"
#include "binary/pattern.h"
#include "model/interval.h"

/* Both must outlive it. The patterns are those of --own. */
struct describer *describer_create(const struct module_store *modules, const pattern_list *own);
void describer_destroy(struct describer *describer);
/* Moves all that is new to the end of the interval's lists. */
void describer_hand_over(struct describer *describer, struct interval *interval);

uint32_t describer_module_number(struct describer *describer, const struct module *module);

/* `function` is NULL for the code that lies in none of the module's functions. */
typedef bool interpreter_test(const struct function *function);
/* From now on, scripts' frames stand in for these functions of the module. */
void describer_add_interpreter(struct describer *describer, const struct module *module,
			       interpreter_test *test);
bool describer_is_interpreter(const struct describer *describer, uint32_t id);

bool describer_knows(const struct describer *describer, uint32_t id);
/* Adds a description, or a newer one. It is valid until the next is added. */
struct function_info *describer_add_function(struct describer *describer, uint32_t id);
void describer_add_groups(struct describer *describer, const string_list *names);
/* Returns the ID of a new row for one of a function's argument values. */
uint32_t describer_add_split(struct describer *describer, uint32_t function, const char *label);
uint32_t describer_count_splits(const struct describer *describer);

/*
 * The ID of a function that is in no file, such as a script's, or of a runtime's row. It has one
 * for the whole run, however often it is compiled and in however many processes. The description
 * is borrowed, and its text may be as the target gave it. NO_FUNCTION if there is no room.
 */
uint32_t describer_name(struct describer *describer, const struct function_info *info);
/* Returns the location of a new function of the kernel. */
uint32_t describer_add_kernel_function(struct describer *describer, const char *name);
/* These two return the number that they give it. */
uint32_t describer_add_location(struct describer *describer, struct code_location location);
uint32_t describer_add_chain(struct describer *describer, struct call_chain chain);

/* Takes its reason. */
void describer_tell_change(struct describer *describer, struct function_change change);
void describer_tell_split(struct describer *describer, struct split_change change);

#endif
