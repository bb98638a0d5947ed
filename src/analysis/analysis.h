/*
 * The heart of the engine: records and news in, intervals and orders out. It has no clock, no
 * kernel and no thread of its own, so the same inputs always give the same intervals, and a run can
 * be saved and replayed. For one thread. Times count from the start of the run.
 */
#ifndef ANALYSIS_ANALYSIS_H
#define ANALYSIS_ANALYSIS_H

#include "analysis/dispatch.h"
#include "kernel/ring.h"

struct analysis_options {
	const struct selection *selection;
	const struct module_store *modules;
	const struct kernel_symbols *kernel_symbols; /* may be NULL */
	struct effects effects;
	struct governor_options governor;
	size_t most_probed; /* processes */
	uint64_t slow_ns;
	bool keeps_calls;	/* see analysis_take_calls() */
	bool expects_processes; /* it changes no result; see tail_calls_prepare() */
};

enum input_kind {
	INPUT_BEGIN,  /* struct beginning. Nothing before it is part of the run. */
	INPUT_RECORD, /* struct record, with its stack */
	INPUT_DRAINED,
	INPUT_TICK, /* uint64_t: proftop's CPU time since the beginning */
	INPUT_COSTS,
	INPUT_HINDRANCES,
	INPUT_PREPARE, /* nothing. Before the beginning: see to the processes that have joined. */
	INPUT_LAYOUT,  /* struct process_layout */
	INPUT_TITLE,   /* struct process_title */
	INPUT_JOINED,  /* struct join_result */
	INPUT_BURST_BEGINS, /* struct burst_order, before any of its records */
	INPUT_BURST_ENDS,   /* struct burst_result, after all of them */
	INPUT_RENAMED,	    /* uint32_t: the first ID of a module whose names have changed */
	INPUT_END,	    /* nothing. No more is attached or parked. */
	INPUT_ARM,   /* nothing. Just before the beginning: start the named scripts' watches. */
	INPUT_CODES, /* struct found_codes */
	INPUT_WATCH_BEGINS, /* struct watch_result, before any of its records */
	/* These are arrays. */
	INPUT_SITES,
	INPUT_MATCHES,
	INPUT_RESULTS,
	INPUT_REQUESTS,
};

struct beginning {
	uint64_t origin; /* the clock that records are stamped with, at the start of the run */
	struct ring_losses losses;
};

/* Every record from before `time` has been given, and the ring had lost these by then. */
struct drained {
	uint64_t time;
	struct ring_losses losses;
};

struct analysis *analysis_create(const struct analysis_options *options);
void analysis_destroy(struct analysis *analysis);

/* `size` is in bytes. The data is of the struct that the kind is named after, or as noted there. */
void analysis_feed(struct analysis *analysis, enum input_kind kind, const void *data, size_t size);
/* Ends the open interval, and returns it. `lost_events` counts from the beginning. */
struct interval *analysis_close_interval(struct analysis *analysis, uint64_t lost_events);

/* The calls that have ended since this was last asked; after INPUT_END, the open ones too. */
finished_list analysis_take_calls(struct analysis *analysis);
/* Every record from before this time has been given. */
uint64_t analysis_now(const struct analysis *analysis);
/* When the analysis next wants to be told that the ring has been drained. */
uint64_t analysis_next_due(const struct analysis *analysis);
size_t analysis_count_traced(const struct analysis *analysis);
const struct process_set *analysis_processes(const struct analysis *analysis);
/* Appends the IDs of those that are alive. */
void analysis_list_threads(const struct analysis *analysis, id_list *tids);
const struct governor *analysis_governor(const struct analysis *analysis);

#endif
