/* A traced call that is open. Private to src/aggregate. */
#ifndef AGGREGATE_CALL_H
#define AGGREGATE_CALL_H

#include "aggregate/aggregate.h"
#include "aggregate/pools.h"
#include "base/clock.h"

/* Threads vanish one by one when a process exits. Their calls are still running at the end. */
#define STRANDED_GRACE (200 * MILLISECOND)

/* A call's stay in one operator. */
struct visit {
	struct occupancy *occupancy;
	uint64_t meetings; /* at the start, or one less if it did not start alone */
	bool is_outermost;
};

struct call {
	struct frame frame;
	uint32_t split; /* a split is a call of its own, in the frame of the one that it names */
	uint64_t *split_weight_ns;
	const struct call_role *role;
	struct process_account *process;
	struct call *parent; /* the nearest traced call above it on its stack */
	struct call *child;
	struct pool *pool;
	/* An innermost call is either run by a thread, or suspended since some time. */
	struct thread *runner;
	uint64_t suspended_since;
	uint64_t start_time;
	uint32_t start_tid;
	uint64_t own_weight; /* of the samples and waits that were in no callee */
	uint64_t waited_ns;  /* since its start, children included */
	uint64_t thrown_at;
	uint64_t stack_top; /* of an outermost call, if its stack's end was found */
	uint64_t fiber;	    /* see struct finished_call */
	/* `spent` and `suspended_ns` are not yet settled with the pool. */
	struct time_split spent;
	uint64_t suspended_ns;
	uint64_t debt_ns;	 /* probe cost still to take out of `spent` */
	uint64_t unreported_ns;	 /* settled, children included, but not yet in measured_ns */
	uint64_t subtracted_ns;	 /* since its start, children included */
	uint64_t paid_before_ns; /* of a loose call: its thread's at its start, if that matters */
	uint32_t index;		 /* among the open calls */
	enum stack_end stack_end;
	bool is_on_threads_stack;
	bool is_stranded; /* its thread has exited */
	bool may_end_unseen;
	bool has_split;
	bool is_loose; /* it has no parent, child or runner */
	/* These keep their memory when the call is reused. */
	VEC(struct visit) visits;
	callee_list callees;
};

/* The function, or the split, that a call is a call of. */
static inline uint32_t call_identity(const struct call *call)
{
	return call->split ? call->split : call->frame.function;
}

#endif
