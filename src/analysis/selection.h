/* What the user asked to have traced: -f, -x, --op, --phase, --counter and --split. */
#ifndef ANALYSIS_SELECTION_H
#define ANALYSIS_SELECTION_H

#include "binary/pattern.h"
#include "model/value.h"

#define MAX_COUNTERS 32
#define MAX_COUNTER_NAME 24

enum rule_kind {
	RULE_FUNCTION,
	RULE_EXCLUDE,
	RULE_GROUP,
	RULE_PHASE,
	RULE_COUNTER,
	RULE_SPLIT,
};

struct rule {
	enum rule_kind kind;
	uint32_t index; /* in the names of its kind; for a split, among the splits */
	struct value value;
};

/* All zeroes is empty. Rule i goes with pattern i. */
struct selection {
	VEC(struct rule) rules;
	pattern_list patterns;
	pattern_list own; /* of --own */
	string_list groups;
	string_list phases;
	string_list counters;
	uint32_t splits;
};

int selection_add(struct selection *selection, enum rule_kind kind, const char *text,
		  struct error *error);
bool selection_has(const struct selection *selection, enum rule_kind kind);
/* Whether any rule has functions traced, as all but -x do. */
bool selection_names_functions(const struct selection *selection);
void selection_free(struct selection *selection);

#endif
