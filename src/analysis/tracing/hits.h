/* Turns the hits of probes into calls, and charges their cost. */
#ifndef ANALYSIS_TRACING_HITS_H
#define ANALYSIS_TRACING_HITS_H

#include "analysis/runtime_set.h"
#include "analysis/tail_calls.h"
#include "analysis/tracing/bursting.h"
#include "base/clock.h"

/* All of it must outlive the hits. */
struct hits_parts {
	const struct effects *effects;
	const struct costs *costs;
	struct governor *governor;
	struct aggregate *aggregate;
	struct describer *describer;
	struct tracer *tracer;
	struct bursting *bursting;
	const runtime_set *runtimes;
	struct process_set *processes;
	struct tail_calls *tail_calls;
	struct watching *watching;
};

struct hits *hits_create(const struct hits_parts *parts);
void hits_destroy(struct hits *hits);

void hits_update_site(struct hits *hits, const struct site *site, uint64_t time);
void hits_take(struct hits *hits, struct profiled *process, const struct record *record,
	       const struct thread_state *state);
/* For a RECORD_ARGUMENTS, whose entry comes next. */
void hits_keep_arguments(struct hits *hits, const struct record *record);
void hits_end_thread(struct hits *hits, uint32_t tid);
/* The kernel's count of lost probe records. A rise gives up the open calls. */
void hits_note_losses(struct hits *hits, uint32_t losses);
/* The same, for those from before the run. */
void hits_ignore_losses(struct hits *hits, uint32_t losses);

/* Whether a sample interrupted the handling of a probe. */
bool hits_is_in_probe(const struct hits *hits, const struct profiled *process,
		      const struct record *record, uint64_t time);
/* Hits on inherited breakpoints reach no BPF program, so they are charged from samples. */
void hits_charge_inherited(struct hits *hits, const struct profiled *process,
			   const struct record *record, uint64_t time);
/* Whether a sample's stack would lack a call that is open until a probe in its caller is hit. */
bool hits_is_returning(const struct hits *hits, const struct profiled *process,
		       const struct record *record, uint64_t time);

/* What the governor is charged for a hit, roughly. */
uint64_t hits_usual_cost(const struct costs *costs);

#endif
