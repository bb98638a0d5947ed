/*
 * The capture thread's state, shared by its parts:
 *
 *   pipeline.c  the loop, and closing intervals
 *   records.c   each record from the ring to the aggregator
 *   tracing.c   which functions are traced: wishes, decisions and outcomes
 *   sampling.c  when and how densely threads are sampled
 *   resting.c   long pauses in that, for threads that switch all the time
 *   scanner.c   looks at every thread, for what no record tells
 *   describe.c  names for the functions that intervals mention
 *   splits.c    rows for argument values
 */
#ifndef APP_PIPELINE_STATE_H
#define APP_PIPELINE_STATE_H

#include "aggregate/aggregate.h"
#include "app/attacher.h"
#include "app/pipeline.h"
#include "kernel/sampler.h"
#include "policy/governor.h"
#include "unwind/unwinder.h"

enum traced_state {
	TRACED_OFF,
	TRACED_PENDING,
	TRACED_ON
};

/* A function that has been asked for, by anyone. It is kept for the whole run. */
struct traced {
	uint32_t function;
	enum traced_state state;
	struct call_role role;
	uint32_t phase;
	const struct rule *split;
	struct map splits; /* a value's hash to its row's ID */
	bool named;
	bool shown; /* its calls are rows; a helper's need not be */
	bool excluded;
	enum finding_kind helps; /* what proftop probes it for itself; FOUND_BY_RULE if nothing */
	bool suspended;
	uint64_t lossy_in; /* the number of the last interval that was told so, plus one */
	uint32_t site;
	uint32_t depth;
	/* For tuning how much stack its entry copies. */
	uint32_t entries;
	uint32_t most_needed;
};

struct sampling {
	struct sampler sampler;
	uint64_t period_ns;
	uint64_t dense_period_ns;
	bool is_on;
	bool is_dense;
	uint64_t dense_until;
	uint64_t switched_at;
	uint64_t last_length; /* of the last burst or pause */
	uint64_t counted_to;
	uint64_t jitters;
	uint64_t bursts;
	uint64_t sampled_ns;
	uint32_t last_tid; /* that gave a sample */
};

struct resting {
	uint64_t hooks_until;
	uint64_t bursts_before; /* the hooks were last put in */
	int hooks_fd;		/* from sampler_hold_hooks(); negative during a rest */
	bool is_ending;
};

struct scanner {
	int fd;
	thread_scan threads;
	thread_scan recheck;
	struct map cpu_times; /* by tid, plus one, as of the last scan */
	struct map switches;  /* likewise */
	id_list active;	      /* the threads that ran between the last two scans */
	uint64_t next_at;
	uint64_t rated_at;
	uint64_t rated_cpu_time;
};

struct pipeline {
	struct worker worker;
	struct session *session;
	struct aggregate *aggregate;
	struct governor *governor;
	struct unwinder *unwinder;
	struct costs costs;
	struct sampling sampling;
	struct resting resting;
	struct scanner scanner;

	bool has_begun;
	bool has_ended;
	bool is_suspended;
	bool is_debugged;
	uint64_t review_at; /* 0 unless a refused function waits for another try */
	uint64_t origin;    /* the clock at the start of the run */
	uint64_t now;	    /* every record before this has been read */
	uint64_t next_tick;
	uint64_t next_close;
	uint64_t intervals;
	struct interval *interval; /* the open one */
	finished_list finished;
	bool tracing_changed;

	uint32_t batch_left;
	uint32_t losses;
	uint64_t lost_before;
	uint32_t image;
	uint64_t next_miss_report;
	struct map mapped;    /* the modules that are, by address */
	struct map arguments; /* by tid: the last struct arguments_record */
	struct map probed;    /* site_key() to a site's number plus one */
	uint32_t sites_indexed;
	uint32_t unload_checks; /* still to come */

	struct map functions; /* to struct traced */
	order_list orders;
	struct map described;
	uint32_t split_rows;
};

/* Periodic work is due at multiples of its period, so that one wake-up serves it all. */
static inline uint64_t next_multiple(uint64_t time, uint64_t period)
{
	return (time / period + 1) * period;
}

uint64_t pipeline_clock(const struct pipeline *pipeline);
/* Reads the ring for a while, and moves `now` on. Returns whether it emptied it. */
bool records_drain(struct pipeline *pipeline);
/* Feeds a stack that was read from a blocked thread's memory. */
void records_add_blocked(struct pipeline *pipeline, const struct record *record);

/* Switches on the entries that were attached during the setup. */
void tracing_begin(struct pipeline *pipeline);
void tracing_find(struct pipeline *pipeline, const struct finding *findings, size_t count);
void tracing_serve(struct pipeline *pipeline, const struct ui_request *request);
void tracing_apply_outcomes(struct pipeline *pipeline, const struct outcome *outcomes,
			    size_t count);
void tracing_tick(struct pipeline *pipeline, uint64_t sampled_ns);
/* Takes off the probes that cannot stay just now, and puts back those that can. */
void tracing_review(struct pipeline *pipeline);
/* Records were lost, or too many calls are open: give up on the open calls, and say so. */
void tracing_give_up_calls(struct pipeline *pipeline);
void tracing_mark_lossy(struct pipeline *pipeline, struct traced *traced);
void tracing_free(struct pipeline *pipeline);

int sampling_open(struct pipeline *pipeline, struct error *error);
void sampling_close(struct sampling *sampling);
void sampling_switch(struct pipeline *pipeline, bool on);
/* Starts and ends bursts. Returns the time of the next such event. */
uint64_t sampling_step(struct pipeline *pipeline);
/* Changes the period a little for each thread that has run for long enough on its last. */
void sampling_jitter(struct pipeline *pipeline);
/* The CPU time between two timer samples that are kept. */
uint64_t sampling_weight(const struct pipeline *pipeline);
/* How long sampling has been on since the last call. */
uint64_t sampling_take_time(struct sampling *sampling, uint64_t now);

void resting_open(struct pipeline *pipeline);
void resting_close(struct resting *resting);
/* For a thread's switches since the last scan. */
void resting_charge(struct pipeline *pipeline, uint32_t tid, uint32_t switches);
/* How long from one burst to the next, or 0 if no rest is needed. */
uint64_t resting_length(const struct pipeline *pipeline);
/* Starts a rest if one is due. Returns whether sampling is resting. */
bool resting_step(struct pipeline *pipeline);
/* It takes a while, and wakes the capture thread when it is done. */
void resting_end(struct pipeline *pipeline);

int scanner_open(struct pipeline *pipeline, struct error *error);
void scanner_close(struct scanner *scanner);
void scanner_scan(struct pipeline *pipeline);

void describe_groups(struct pipeline *pipeline);
void describe_function(struct pipeline *pipeline, uint32_t id);
void describe_again(struct pipeline *pipeline, uint32_t first_id, uint32_t end_id);
/* The caller owns the result. */
struct function_info describe_plainly(const struct pipeline *pipeline, uint32_t id);

uint32_t splits_find(struct pipeline *pipeline, struct traced *traced,
		     const struct arguments_record *arguments);

#endif
