/* Introduces each function and module to the open interval, the first time that it is mentioned. */
#ifndef ANALYSIS_DESCRIBER_H
#define ANALYSIS_DESCRIBER_H

#include "base/map.h"
#include "binary/module_store.h"
#include "model/interval.h"

/* All zeroes but for the first two is empty. */
struct describer {
	const struct module_store *modules;
	struct interval *interval;
	struct map functions;	   /* those that have been introduced */
	struct map module_numbers; /* by address */
	struct map aliases;	   /* by function: the string_list that it was last given */
	VEC(const struct module *) interpreters;
	uint32_t split_rows;
};

void describer_free(struct describer *describer);

uint32_t describer_module_number(struct describer *describer, const struct module *module);
/* From now on, Python frames stand in for the functions of the interpreter in this module. */
void describer_add_interpreter(struct describer *describer, const struct module *module);
bool describer_is_interpreter(const struct describer *describer, uint32_t id);

bool describer_knows(const struct describer *describer, uint32_t id);
/* Adds a description, or a newer one. It is valid until the next is added. */
struct function_info *describer_add_function(struct describer *describer, uint32_t id);
void describer_add_groups(struct describer *describer, const string_list *names);
/* Returns the ID of a new row for one of a function's argument values. */
uint32_t describer_add_split(struct describer *describer, uint32_t function, const char *label);

#endif
