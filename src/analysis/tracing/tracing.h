/*
 * Carries out the governor's decisions and the user's wishes: it orders probes, opens and closes
 * each function's entry, and notes every change in the open interval. The governor holds the state
 * of each function. Times count from the start of the run.
 */
#ifndef ANALYSIS_TRACING_TRACING_H
#define ANALYSIS_TRACING_TRACING_H

#include "aggregate/aggregate.h"
#include "analysis/inputs.h"
#include "analysis/selection.h"
#include "analysis/tracing/traced.h"
#include "policy/budget/governor.h"
#include "process/space.h"

/* All of it must outlive the tracing. */
struct tracing_parts {
	const struct selection *selection;
	double budget;
	bool detaches_slowly;
	const struct costs *costs;
	const struct effects *effects;
	struct governor *governor;
	struct aggregate *aggregate;
	struct describer *describer;
	const struct module_store *modules;
	const uint64_t *now;
};

struct tracer *tracing_create(const struct tracing_parts *parts);
void tracing_destroy(struct tracer *tracer);

/* Opens the entries that were attached during the setup. */
void tracing_begin(struct tracer *tracer);
/* From now on, nothing is attached or parked. */
void tracing_end(struct tracer *tracer);
/* Introduces the functions of the open interval's new paths, before it is handed on. */
void tracing_close_interval(struct tracer *tracer, const struct interval *interval);

void tracing_add_matches(struct tracer *tracer, const function_match_list *matches);
void tracing_serve(struct tracer *tracer, struct request request);
void tracing_add_results(struct tracer *tracer, const attach_result_list *results);
void tracing_tick(struct tracer *tracer, struct clocks clocks);

enum module_presence {
	MODULE_MAPPED = 1, /* by a process that has probes */
	MODULE_DEPARTED,   /* with its process, so its functions stay traced for the next one */
};

/*
 * Both take off the probes that cannot stay just now, and put back those that can. The first takes
 * the map, which is from the modules' addresses.
 */
void tracing_set_modules(struct tracer *tracer, struct map modules);
void tracing_set_hindrances(struct tracer *tracer, struct hindrances hindrances);
/* Describes again those of its functions that have been described. */
void tracing_rename(struct tracer *tracer, const struct module *module);

/* It is added if it is new. */
struct traced *tracing_find(struct tracer *tracer, uint32_t function);
/* Why no probe at all may be placed just now, or NULL. */
const char *tracing_hindrance(const struct tracer *tracer);
/* Whether any function has lasting probes for its own sake, and not only as a helper. */
bool tracing_counts_calls(const struct tracer *tracer);

/* Both return NULL unless that function's entry is open. */
struct traced *tracing_at_site(const struct tracer *tracer, uint32_t site);
const struct traced *tracing_of_function(const struct tracer *tracer, uint32_t function);
size_t tracing_count(const struct tracer *tracer);

bool tracing_has_budget(const struct tracer *tracer);
/* Orders the exits that the function's struct exit_choice now wishes for. */
void tracing_move_exits(struct tracer *tracer, struct traced *traced);
/* Learns from an entry how much stack the function's entries need to copy. */
void tracing_tune_stack(struct tracer *tracer, struct traced *traced, size_t copied,
			const struct stack *stack);
void tracing_mark_lossy(struct tracer *tracer, struct traced *traced);
/* Calls may have gone unseen in a set of modules, by address, or for NULL in all. */
void tracing_miss_calls(struct tracer *tracer, const struct map *modules);
/* Too many calls are open: give up on them, and say so. */
void tracing_give_up_calls(struct tracer *tracer);
/*
 * The ring had no room for some probes' records. Open calls are given up, and each function is
 * charged for the hits that it lost: a slow reader must not hide a hot function from the budget.
 */
void tracing_note_gap(struct tracer *tracer, uint32_t lost_records, uint64_t hit_ns);
/* How many of the function's entries were in such gaps, since the last call. */
uint64_t tracing_take_lost_calls(struct tracer *tracer, uint32_t function);

#endif
