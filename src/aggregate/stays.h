/* What the search for stalls keeps for each thread; see stalls.h. Private to src/aggregate. */
#ifndef AGGREGATE_STAYS_H
#define AGGREGATE_STAYS_H

#include "aggregate/incidents.h"
#include "aggregate/usual.h"

/* Kinds of time that count differently towards a stall. The run queue is none of them. */
enum spending {
	SPENT_BUSY, /* on a CPU, or waiting for a lock, a disk or a timer */
	SPENT_ON_PEER,
	SPENT_ON_EVENT,
	SPENDINGS,
};

struct spent {
	uint64_t ns[SPENDINGS];
	uint64_t cpu_ns; /* a part of SPENT_BUSY */
	uint64_t samples;
};

/* A thread's time in one node: a traced call, or a run of samples that all pass through it. */
struct stay {
	uint32_t node;
	bool is_watched; /* it could be a stall, so the trail is kept from its start */
	bool is_timed;	 /* its entry probe began it */
	bool has_waited; /* a scan has found the thread blocked in it */
	bool is_spoiled; /* it held a stall, and so says nothing of what is usual */
	uint32_t mark;	 /* its first row in the trail */
	uint64_t start;	 /* these two move on when a probe shows that a new call has begun */
	struct spent before;
	uint64_t first_total;	  /* all that the thread had spent before its first sample */
	uint64_t last_stray_wait; /* the same, when it last had a wait that no scan saw */
};

typedef VEC(struct stay) stay_list;

#define LEAST_HOME_CREDIT 3

/* The wait to which a thread keeps returning for work, as an event loop does to its poll. */
struct home {
	id_list path; /* nodes, outermost first */
	uint32_t
		credit; /* rises when it is seen there, and falls when it is seen in another wait */
};

/* How a thread was last found. Blocked time has a known kind only after the second. */
enum sight {
	SIGHT_RUNNING,
	SIGHT_IN_WAIT,
	SIGHT_WITHOUT_STACK, /* blocked */
};

/* All zeroes is a thread that has not been seen. */
struct stays {
	stay_list sampled; /* the path of the last sample, outermost first */
	stay_list timed;   /* the traced calls that are open */
	size_t unbroken;   /* how many of `sampled` no probe has shown the thread to have left */
	struct home home;
	uint32_t broken_samples; /* in a row */
	struct usual turns;	 /* of its stays just off the path to its home */
	stall_time_list trail;
	size_t sealed;		 /* no stay's mark is past this */
	size_t condensed_rows;	 /* the trail's length when it was last condensed */
	struct time_split taken; /* of the ledger's total */
	struct spent spent;
	enum sight sight;
	enum wait_kind wait_kind; /* for SIGHT_IN_WAIT */
	uint32_t sleeps;	  /* the kernel's count */
	uint32_t unseen_waits;	  /* since its last sample */
	struct incidents incidents;
};

static inline bool stays_have_home(const struct stays *stays)
{
	return stays->home.credit >= LEAST_HOME_CREDIT;
}

static inline void stays_free(struct stays *stays)
{
	vec_free(&stays->sampled);
	vec_free(&stays->timed);
	vec_free(&stays->home.path);
	vec_free(&stays->trail);
	incidents_free(&stays->incidents);
}

#endif
