/* Takes each record through the unwinder to the aggregator, and charges its cost. */
#ifndef ANALYSIS_DISPATCH_H
#define ANALYSIS_DISPATCH_H

#include "analysis/locator.h"
#include "analysis/tracing/hits.h"

/* All of it must outlive the dispatch. */
struct dispatch_parts {
	const struct effects *effects;
	const struct costs *costs;
	struct governor *governor;
	struct aggregate *aggregate;
	struct describer *describer;
	const struct module_store *modules;
	struct tracer *tracer;
	struct bursting *bursting;
	struct watching *watching;
	const struct kernel_symbols *kernel_symbols; /* may be NULL */
	struct process_set_parts processes;	     /* but for its test of open calls */
	bool expects_processes;
};

struct dispatch *dispatch_create(const struct dispatch_parts *parts);
void dispatch_destroy(struct dispatch *dispatch);

/* `time` is the record's, counted from the start of the run. */
void dispatch_record(struct dispatch *dispatch, const struct record *record, uint64_t time);
struct hits *dispatch_hits(const struct dispatch *dispatch);
/* The processes that the records have shown. */
struct process_set *dispatch_processes(const struct dispatch *dispatch);
/* That of forked children that are not profiled, since the start, as samples estimate it. */
uint64_t dispatch_children_cpu_time(const struct dispatch *dispatch);

#endif
