/* Counters, single- and multi-threaded calls, and the slowest calls. Private to src/aggregate. */
#ifndef AGGREGATE_OPERATORS_H
#define AGGREGATE_OPERATORS_H

#include "aggregate/call.h"

enum ending {
	END_RETURNED,
	END_CUT, /* it goes on where no probe follows it */
	END_UNWOUND,
	END_UNSEEN, /* it has returned at some time, where no probe was */
	END_ABANDONED,
};

/* Nothing is known of such a call's length, so it is in no figure about lengths. */
static inline bool ending_is_cut(enum ending ending)
{
	return ending == END_CUT || ending == END_UNSEEN;
}

/* All zeroes is empty. */
struct operators {
	struct map occupancies;			  /* by operator */
	VEC(struct occupancy *) used_occupancies; /* in the open interval */
	slow_list slowest;
};

void operators_free(struct operators *operators);
void operators_offer_slow(struct operators *operators, const struct slow_call *call);

void operators_enter(struct operators *operators, struct call *call,
		     const struct call_arguments *arguments);
/* The part of that which needs no open call. */
void operators_count_entry(struct pool *pool, const struct call_role *role,
			   const struct call_arguments *arguments);
void operators_return(struct call *call, uint64_t result);
/* Only a call that has returned can be among the slowest. */
void operators_leave(struct operators *operators, struct call *call, uint64_t latency,
		     enum ending ending);
/* Notes time that the call spent in a function that it called. */
void operators_add_callee(struct call *call, struct callee callee);
void operators_report(struct operators *operators, struct interval *interval);

#endif
