/* What the governor is given, and what it answers. */
#ifndef POLICY_DECISION_H
#define POLICY_DECISION_H

#include "base/memory.h"

struct governor_options {
	double budget; /* a fraction; 0 parks nothing */
	bool automatic;
	bool detaches_slowly; /* each probe takes a tenth of a second to remove */
	size_t max_automatic; /* functions */
};

struct charge {
	uint64_t time;
	uint32_t tid; /* 0 for a cost that falls on no thread of the target itself */
	uint32_t function;
	uint64_t ns;
};

/* The state of the run at one instant. The times count from its start. */
struct clocks {
	uint64_t time;
	uint64_t cpu_time;	    /* of the profiled processes */
	uint64_t children_cpu_time; /* of their forked children that are not profiled */
	uint64_t own_cpu_time;
	size_t processes;
	uint64_t probe_hit_ns; /* what a lasting probe's hit is charged, roughly */
	bool can_burst;
};

enum action {
	ACTION_TRACE,
	ACTION_PARK, /* take its own probes off, and those that it no longer lends */
	ACTION_LEND, /* more functions may borrow its exits again */
};

enum park_reason {
	PARKED_TOO_HOT,	   /* by itself */
	PARKED_CROWDED,	   /* others have used up the budget */
	PARKED_TOO_SHORT,  /* beside its probes */
	PARKED_WIDESPREAD, /* it would need probes in many processes */
	PARKED_NO_PLACE,   /* only so many functions get probes */
};

/* A function that ends in a tail call borrows its callee's exits. These say who may. */
enum borrowers {
	BORROWERS_ALL,
	BORROWERS_NAMED,
	BORROWERS_NONE,
};

struct decision {
	enum action action;
	uint32_t function;
	bool only_counts;	  /* for ACTION_TRACE */
	enum borrowers borrowers; /* for ACTION_PARK and ACTION_LEND */
	/* The rest is for ACTION_PARK. */
	enum park_reason reason;
	double load;	      /* what its probes cost, or would, in the budget's terms */
	bool is_whole_target; /* that load is on all threads together, not on one */
	bool had_no_probes;   /* bursts have shown that it should get none */
};

typedef VEC(struct decision) decision_list;

/* Why a function was parked, for the user. The caller frees it. */
char *decision_explain(const struct decision *decision, double budget);

#endif
