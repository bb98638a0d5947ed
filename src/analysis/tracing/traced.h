/* One function's probes, and what the user's rules want of its calls. */
#ifndef ANALYSIS_TRACING_TRACED_H
#define ANALYSIS_TRACING_TRACED_H

#include "aggregate/aggregate.h"
#include "analysis/inputs.h"
#include "analysis/selection.h"
#include "analysis/tracing/exit_choice.h"
#include "analysis/tracing/splits.h"

/* A function that has been asked for, by anyone. It is kept for the whole run. */
struct traced {
	uint32_t function;
	const struct module *module; /* NULL if it is in none */
	struct call_role role;
	struct splits splits; /* its value is NULL unless the function is split */
	uint32_t split_rule;  /* the place of that rule among the splits */
	uint32_t phase;
	enum helper_role helps;
	bool named;
	bool shown; /* its calls are rows; a helper's need not be */
	bool excluded;
	bool only_counts;  /* as the governor last decided */
	uint64_t lossy_in; /* the number of the last interval that was told so, plus one */
	/* Lost calls that the kernel has counted, in gaps that the records have yet to reach. */
	uint64_t calls_lost_ahead;
	uint64_t lost_calls; /* in the open interval */
	/* These are for while its entry is open. */
	bool has_entry;
	const char *why_untimed; /* NULL unless its calls are only counted */
	uint32_t site;
	uint32_t depth;
	uint32_t entries;
	uint32_t most_stack_needed;
	struct exit_choice exits;
};

void traced_free(struct traced *traced);
void traced_apply_rule(struct traced *traced, const struct rule *rule);
bool traced_needs_arguments(const struct traced *traced);
/* What its entry's probe is to send, but for the stack. */
struct entry_settings traced_entry_settings(const struct traced *traced);
bool traced_needs_results(const struct traced *traced);

#endif
