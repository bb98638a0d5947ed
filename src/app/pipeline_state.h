/*
 * The capture thread's state, shared by its parts:
 *
 *   pipeline.c  the loop, and closing intervals
 *   records.c   each record from the ring to the aggregator
 *   tracing.c   which functions are traced: wishes, decisions and outcomes
 *   watch.c     sampling bursts, and scans of the threads
 *   describe.c  names for the functions that intervals mention
 *   splits.c    rows for argument values
 */
#ifndef APP_PIPELINE_STATE_H
#define APP_PIPELINE_STATE_H

#include "app/attacher.h"
#include "app/pipeline.h"
#include "capture/sampler.h"
#include "policy/governor.h"
#include "resolve/unwinder.h"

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
	bool is_helper_for_throws;
	bool is_helper_for_forks;
	bool suspended;
	uint64_t lossy_in; /* the number of the last interval that was told so, plus one */
	uint32_t site;
	uint32_t depth;
	/* For tuning how much stack its entry copies. */
	uint32_t entries;
	uint32_t most_needed;
};

struct watch {
	struct sampler sampler;
	struct sample_costs costs;
	uint64_t period_ns;
	int scan_fd;
	thread_scan threads;
	thread_scan recheck;
	uint64_t next_scan;
	uint64_t last_scan;
	uint64_t last_cpu_time;
	bool is_sampling;
	enum sampler_event timer; /* the one in use, or last used */
	uint64_t switched_at;
	uint64_t last_length; /* of the last burst or pause */
	uint64_t counted_to;
	uint64_t sampled_ns;
};

struct pipeline {
	struct worker worker;
	struct session *session;
	struct aggregate *aggregate;
	struct governor *governor;
	struct unwinder *unwinder;
	struct probe_costs costs;
	struct watch watch;

	bool has_begun;
	bool has_ended;
	bool is_suspended;
	uint64_t origin; /* the clock at the start of the run */
	uint64_t now;	 /* every record before this has been read */
	uint64_t next_tick;
	uint64_t next_close;
	uint64_t intervals;
	struct interval *interval; /* the open one */
	bool tracing_changed;

	uint32_t batch_left;
	uint32_t losses;
	uint64_t lost_before;
	uint32_t image;
	uint64_t next_miss_report;
	struct map arguments; /* by tid: the last struct arguments_record */
	struct map probed;    /* site_key() to a site's number plus one */
	uint32_t sites_indexed;

	struct map functions; /* to struct traced */
	order_list orders;
	struct map described;
	uint32_t split_rows;
};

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
void tracing_suspend(struct pipeline *pipeline, bool suspended);
/* Records were lost, or too many calls are open: give up on the open calls, and say so. */
void tracing_give_up_calls(struct pipeline *pipeline);
void tracing_free(struct pipeline *pipeline);

int watch_open(struct pipeline *pipeline, struct error *error);
void watch_close(struct watch *watch);
void watch_switch(struct pipeline *pipeline, bool on);
/* Starts and ends bursts, and scans when due. Returns the time of the next such event. */
uint64_t watch_step(struct pipeline *pipeline);
void watch_scan(struct pipeline *pipeline);
/* The CPU time between two timer samples that are kept. */
uint64_t watch_sample_weight(const struct pipeline *pipeline);
/* How long sampling has been on since the last call. */
uint64_t watch_take_sampled(struct watch *watch, uint64_t now);

void describe_groups(struct pipeline *pipeline);
void describe_function(struct pipeline *pipeline, uint32_t id);
void describe_again(struct pipeline *pipeline, uint32_t first_id, uint32_t end_id);
/* The caller owns the result. */
struct function_info describe_plainly(const struct pipeline *pipeline, uint32_t id);

uint32_t splits_find(struct pipeline *pipeline, struct traced *traced,
		     const struct arguments_record *arguments);

#endif
