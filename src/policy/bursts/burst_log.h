/*
 * One burst's hits, and the evidence that they give. The log keeps two clocks for the thread, its
 * elapsed time and its CPU time, and takes every known cost out of both. No clock and no I/O.
 */
#ifndef POLICY_BURSTS_BURST_LOG_H
#define POLICY_BURSTS_BURST_LOG_H

#include "model/burst.h"
#include "model/evidence.h"
#include "model/stack.h"

/* CPU time in which a burst waits for calls. Armed registers cost next to nothing. */
#define BURST_PATIENCE (4 * MILLISECOND)
#define FEWEST_HITS 16 /* that a burst is allowed */

struct burst_hit {
	enum watch watch;  /* whose limit it counts towards */
	enum watch sight;  /* what it shows; WATCHES for nothing. A stack slot shows entries and
			      exits. */
	uint64_t time;	   /* as the hit's program began */
	uint64_t armed_ns; /* how long the thread had run by then, since the burst began */
	uint32_t spent_ns; /* on copying the stack */
	uint32_t switches; /* the thread's count of context switches */
	uint32_t sleeps;   /* those of them in which it blocked */
	/* Of the call that begins or ends. */
	uint64_t frame;
	uint64_t return_address;
	bool is_nested;	   /* in another call of its function */
	bool is_recursive; /* straight in one */
};

/* A reading of the log's clocks. */
struct burst_moment {
	double elapsed_ns;
	double cpu_ns;
	double doubt_ns; /* by how much the costs taken out so far may be wrong */
	uint32_t switches, sleeps;
};

struct logged_call {
	uint64_t frame;
	uint64_t return_address;
	struct burst_moment began, ended;
	bool is_awaited; /* its exit is watched, and it is one of the calls to be timed */
	bool has_ended;
	bool is_lost; /* a later call has its frame, so it ended unseen */
	/* From burst_log_read(): how many calls it stands for, or 0. */
	double counted_weight;
	double timed_weight;
};

/* All zeroes but for the first eight is a log with no hits. */
struct burst_log {
	struct burst_plan plan;
	double hit_ns;
	uint64_t origin_frame; /* of the call that the sample was in */
	/* What the breakpoints may add to the time of the function, and of the whole thread. */
	double own_slowing;
	double thread_slowing;
	double caller_share; /* of the function's time, the least that the timed caller has */
	double thread_share; /* of its thread's time, what the function has */
	bool is_crowded;     /* its thread waits for a CPU, so a switch seldom leaves one idle */

	VEC(struct logged_call) calls;
	VEC(struct burst_period) periods;
	uint32_t hits[WATCHES];
	uint32_t nested_calls;
	uint32_t recursive_calls;
	uint32_t switches;
	double cost_ns; /* so far */
	double doubt_ns;
	bool is_at_limit;
	bool has_lost_thread; /* the thread ended first */
	bool is_closing;      /* it only waits for the calls that are open */
	bool has_left_origin; /* the call that the sample was in is known to have ended */
	bool has_outlasted;   /* that call went on for plan.long_ns after the sample */
	double end_cpu_ns;
	uint64_t elapsed_ns;
};

/* An entry of the anchor. */
struct burst_period {
	double cpu_ns;
	size_t calls_before;
};

void burst_log_free(struct burst_log *log);
/* What an armed register adds to each context switch of its thread. */
double burst_log_switch_ns(const struct burst_log *log);
/* What a loop in a watched line has lost. Its end must have been noted. */
double burst_log_slowed_ns(const struct burst_log *log);
/* The CPU time in which it has been able to see calls. */
double burst_log_span_ns(const struct burst_log *log);

/* Returns the call that it begins or ends; NULL if none, as for all hits past a limit. */
struct logged_call *burst_log_add_hit(struct burst_log *log, const struct burst_hit *hit);
/* A sample or a lasting probe has interrupted the thread. */
void burst_log_add_cost(struct burst_log *log, uint64_t ns);
/* The call that the sample was in, if it has not ended, has gone on for this much CPU time since.
 */
void burst_log_note_origin(struct burst_log *log, uint64_t cpu_ns);
/* Returns whether it has all that it will get, now that the thread has run for this long. */
bool burst_log_is_complete(struct burst_log *log, uint64_t armed_ns);

/* The registers are off, and the thread has run for this long. */
void burst_log_note_end(struct burst_log *log, uint64_t armed_ns);
/* Weighs the calls. Its end must have been noted. */
void burst_log_read(struct burst_log *log, evidence_list *evidence);

#endif
