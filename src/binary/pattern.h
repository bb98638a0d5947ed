/* GLOB[@MODULE]: how users name functions. */
#ifndef BINARY_PATTERN_H
#define BINARY_PATTERN_H

#include "binary/module.h"

struct pattern {
	char *text; /* as typed */
	char *glob;
	char *module; /* NULL matches every module */
};

typedef VEC(struct pattern) pattern_list;

int pattern_parse(struct pattern *pattern, const char *text, struct error *error);
void pattern_free(struct pattern *pattern);
void pattern_list_free(pattern_list *patterns);

bool pattern_matches_module(const struct pattern *pattern, const char *file_name, bool is_main);
/* `symbol` is NULL for a function that has none. */
bool pattern_matches_name(const struct pattern *pattern, const char *name, const char *symbol);
/* For a script's function, whose module is its file's name. */
bool pattern_matches_script(const struct pattern *pattern, const struct function_info *info);

struct match {
	uint32_t function; /* its index in the module */
	uint32_t pattern;
	const char *symbol; /* the alias that matched, or NULL */
	bool unresolved;    /* see struct name */
};

typedef VEC(struct match) match_list;

/*
 * Appends every match in the module. A function with aliases can match more than once. Warns of
 * each pattern that might have matched a name that cannot be demangled.
 */
void pattern_search(const pattern_list *patterns, struct module *module, match_list *matches,
		    string_list *warnings);

/* The names closest to a pattern that matched nothing. All zeroes is empty. */
struct near_names {
	char *names[3];
	size_t distances[3];
};

/* What has come of one pattern so far. All zeroes at first. */
struct pattern_outcome {
	bool has_matched;
	struct near_names near;
};

/* As pattern_matches_script(), and notes the function in the outcome. */
bool pattern_try_script(const struct pattern *pattern, const struct function_info *info,
			struct pattern_outcome *outcome);
void pattern_outcomes_free(struct pattern_outcome *outcomes, size_t count);
void pattern_offer_near(const struct pattern *pattern, const char *name, const char *module,
			bool is_main, struct near_names *near);
/* Does that for each function of a module. */
void pattern_find_near(const struct pattern *pattern, struct module *module,
		       struct near_names *near);
/* "a, b or c", or NULL if there are none. Empties `near`; the caller frees the result. */
char *pattern_join_near(struct near_names *near);

#endif
