/*
 * The processes that are being profiled: their coming and going, the layout of each, and what is
 * due to be done about them. No clock and no I/O. Times count from the start of the run, and are 0
 * until then.
 */
#ifndef ANALYSIS_PROCESSES_PROCESS_SET_H
#define ANALYSIS_PROCESSES_PROCESS_SET_H

#include "analysis/processes/profiled.h"
#include "analysis/tracing/tracing.h"

/* What it points to must outlive the set. */
struct process_set_parts {
	const struct effects *effects;
	struct aggregate *aggregate;
	struct tracer *tracer;
	size_t most_probed;
	double budget;
	bool has_names;
	struct unwinder_host unwinding;
	/* With that context: a process has new regions, which are none at its exec or its end. */
	void (*on_regions)(const void *context, uint32_t pid, const region_list *regions);
};

struct process_set *process_set_create(const struct process_set_parts *parts);
void process_set_destroy(struct process_set *set);

/* NULL if it is not in the set. */
struct profiled *process_set_find(const struct process_set *set, uint32_t pid);
/* Adds it if need be, because the record of its start may have been lost. */
struct profiled *process_set_get(struct process_set *set, uint32_t pid, uint64_t time);
size_t process_set_count(const struct process_set *set);
/* Appends their PIDs, oldest first. */
void process_set_list(const struct process_set *set, id_list *pids);
/* Puts 1 in the map for the address of each module that any of them has. */
void process_set_put_modules(const struct process_set *set, struct map *modules);

/* Takes a record of a process's start, joining, exec or end, or of a child's start or end. */
void process_set_note_record(struct process_set *set, const struct record *record, uint64_t time);
/* After a full scan: removes those whose end has gone unseen. */
void process_set_drop_missing(struct process_set *set, uint64_t time);
/* Records have shown code that is not in its layout, or a library that is about to go. */
void process_set_note_unknown_code(struct process_set *set, struct profiled *profiled);
void process_set_note_unload(struct process_set *set, struct profiled *profiled, uint64_t time);

/* A layout with no serial number is a sample's, and for whichever process has its PID. */
void process_set_change_layout(struct process_set *set, const struct process_layout *layout);
void process_set_change_title(struct process_set *set, const struct process_title *title);
void process_set_note_join(struct process_set *set, const struct join_result *result);
void process_set_forget_code(struct process_set *set);

/* Does what is due. */
void process_set_act(struct process_set *set, uint64_t now);
/* UINT64_MAX if nothing is waiting. */
uint64_t process_set_next_due(const struct process_set *set);
/* Whether each fork and exec should be heard of at once. */
bool process_set_is_eager(const struct process_set *set);
void process_set_close_interval(struct process_set *set, uint64_t now);

#endif
