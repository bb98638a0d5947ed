/* The longest stalls of some span of time, each with its own tree. All zeroes is empty. */
#ifndef MODEL_STALL_LOG_H
#define MODEL_STALL_LOG_H

#include "model/interval.h"

/* Of those in the run queue and of the others, so that a busy host cannot crowd out the rest. */
#define MAX_STALLS_OF_A_KIND 100

struct stall_record {
	struct stall stall;
	stall_time_list times; /* their `place` means nothing here */
};

struct stall_log {
	VEC(struct stall_record) longest; /* longest first */
	uint64_t count;			  /* with those that were too short to keep */
};

static inline uint64_t stall_blocked_ns(const struct stall *stall)
{
	return stall->duration_ns - stall->cpu_ns - stall->runqueue_ns;
}

static inline bool stall_is_in_runqueue(const struct stall *stall)
{
	return stall->runqueue_ns * 2 > stall->duration_ns;
}

/* Takes the record's times. */
void stall_log_add(struct stall_log *log, struct stall_record record);
void stall_log_add_interval(struct stall_log *log, const struct interval *interval);
struct stall_log stall_log_copy(const struct stall_log *log);
void stall_log_free(struct stall_log *log);

#endif
