/*
 * The functions that are in no file: Python's, and those that a JIT compiler has named. Each has
 * one ID for the whole run, however often it is compiled, and in however many processes.
 */
#ifndef ANALYSIS_SCRIPT_NAMES_H
#define ANALYSIS_SCRIPT_NAMES_H

#include "analysis/describer.h"

#define MAX_SCRIPT_FUNCTIONS 200000

/* Its text is as the target gave it. */
struct script_function {
	enum language language;
	const char *name;
	const char *full_name; /* these three may be NULL */
	const char *module;
	const char *file;
	uint32_t line;
	bool is_interpreter;
};

/* All zeroes but for the describer is empty. */
struct script_names {
	struct describer *describer;
	struct map ids; /* by a hash of the function */
};

void script_names_free(struct script_names *names);
/* Introduces the function if it is new. Past the limit, the ID is its language's nameless one. */
uint32_t script_names_find(struct script_names *names, const struct script_function *function);

#endif
