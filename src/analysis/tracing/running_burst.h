/* One burst while its registers are armed: what its thread's records show, and what it costs. */
#ifndef ANALYSIS_TRACING_RUNNING_BURST_H
#define ANALYSIS_TRACING_RUNNING_BURST_H

#include "aggregate/aggregate.h"
#include "analysis/burst_order.h"
#include "analysis/tracing/tracing.h"
#include "policy/bursts/burst_log.h"

/* What a hit of a burst has shown. Only an entry has more than the frame address. */
struct watched_call {
	uint64_t frame;
	uint64_t return_address;
	uint32_t node;
	uint32_t split;
	bool is_nested;	   /* in another call of its function */
	bool is_recursive; /* straight in one */
	const struct call_arguments *arguments;
};

/* What the log does not need of each of its calls. */
struct call_details {
	struct burst_call call;
	bool has_arguments;
	struct call_arguments arguments;
};

struct running_burst {
	struct burst_order order;
	struct burst_log log;
	VEC(struct call_details) calls; /* beside the log's */
	/* Of its thread, as last seen. */
	uint64_t cpu_time;
	uint32_t switches;
	uint64_t last_ip;    /* of its latest hit */
	uint64_t entered_at; /* the time of its latest hit, if that was an entry; else 0 */
	/* It began before a hit's cost was known to a microsecond, so its lengths are not kept. */
	bool is_scouting;
	bool must_end;
	bool is_ending;
};

struct running_burst *running_burst_create(const struct burst_order *order, uint64_t hit_ns);
void running_burst_destroy(struct running_burst *burst);

/* Whether a sample has found the thread in the handler of one of the hits. */
bool running_burst_is_in_hit(const struct running_burst *burst, const struct record *sample);
void running_burst_take_sample(struct running_burst *burst, const struct record *sample,
			       const struct stack *stack);
/* For every record that shows where the thread is. `cost_ns` is for one that interrupted it. */
void running_burst_note_thread(struct running_burst *burst, const struct record *record,
			       uint64_t cost_ns);
/* Returns what a hit costs, if this one has measured that; else 0. */
uint64_t running_burst_take_hit(struct running_burst *burst, const struct record *record,
				uint64_t time, const struct watched_call *call);
/* Whether it has all that it will get, so that its registers should be turned off. */
bool running_burst_is_complete(struct running_burst *burst);

/* For the rest, the log's end must have been noted. */
void running_burst_read(struct running_burst *burst, evidence_list *evidence);
/* After that, gives the aggregator its calls. Returns how many no lasting probe has counted. */
uint64_t running_burst_add_calls(struct running_burst *burst, const struct traced *traced,
				 struct aggregate *aggregate);
/* What it has cost the thread, but for the hits. */
uint64_t running_burst_cost_ns(const struct running_burst *burst);

#endif
