/*
 * One thread's latest stalls, held back until it is clear that no larger one contains them, so that
 * each incident is listed once. It also finds the stalls that are only a wait for a CPU or a
 * stop, which belong to no one call. Private to src/aggregate.
 */
#ifndef AGGREGATE_STALLS_INCIDENTS_H
#define AGGREGATE_STALLS_INCIDENTS_H

#include "aggregate/stalls/trail.h"
#include "base/clock.h"
#include "model/stall_log.h"

/* After a stray look, the scan that finds a thread still in its stall may come this late. */
#define LONGEST_INTERRUPTION (40 * MILLISECOND)

struct incident {
	struct stall_record record;
	bool is_starvation;
	bool is_tentative; /* a long silence, whose loop has yet to be seen going on */
};

/* A stretch in which a thread has been kept from running for much longer than not. */
struct starvation {
	uint64_t start_ns;
	int64_t lead_ns; /* by how much, so far. 0 while there is no such stretch. */
	int64_t best_lead_ns;
	uint64_t withheld_ns; /* in the run queue or stopped */
	uint64_t best_withheld_ns;
	stall_time_list trail;
	size_t best_rows; /* the stall is the part of the trail that led to the best lead */
};

/* All zeroes is empty. */
struct incidents {
	VEC(struct incident) held; /* oldest first; they never overlap */
	struct starvation starvation;
};

void incidents_free(struct incidents *incidents);

/*
 * Adds the stall of the call at the record's node, in place of those inside it. Takes its times,
 * and fills in its sums and its cause.
 */
void incidents_add(struct incidents *incidents, const struct paths *paths,
		   struct stall_record record, bool is_tentative);
/* Makes the tentative stall, if there is one, a stall like any other, or else drops it. */
void incidents_settle(struct incidents *incidents, bool is_stall);
/* How much of the time since then, outside the run queue, is in the stalls of calls. */
uint64_t incidents_claim_since(const struct incidents *incidents, uint64_t start, bool only_exact);

/* The thread's next stretch of time, which began at `start`. It may have been stopped in it. */
void incidents_pass_time(struct incidents *incidents, const struct paths *paths, uint64_t start,
			 struct stall_time row, uint64_t stopped_ns);
void incidents_end_starvation(struct incidents *incidents, const struct paths *paths);
/* Moves the oldest incident to the log. */
void incidents_release(struct incidents *incidents, uint32_t thread, struct stall_log *log);

static inline uint64_t incident_end(const struct incident *incident)
{
	return incident->record.stall.start_ns + incident->record.stall.duration_ns;
}

#endif
