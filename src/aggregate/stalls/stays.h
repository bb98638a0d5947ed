/* What the search for stalls keeps for each thread; see stalls.h. Private to src/aggregate. */
#ifndef AGGREGATE_STALLS_STAYS_H
#define AGGREGATE_STALLS_STAYS_H

#include "aggregate/stalls/incidents.h"
#include "aggregate/stalls/usual.h"

/* Kinds of time that count differently towards a stall. The run queue and stops are in none. */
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
	uint64_t pulsing_ns; /* the part of cpu_ns in which reads or writes came often */
};

/* A traced call, a run of samples that all pass through one node, or at ROOT_NODE a silence. */
struct stay {
	uint32_t node;
	bool is_watched; /* it could be a stall, so the trail is kept from its start */
	bool is_timed;	 /* its entry probe began it */
	bool has_waited; /* a scan has found the thread blocked in it */
	bool has_io;	 /* a sample has found the thread reading or writing in it */
	bool is_spoiled; /* it held a stall, and so says nothing of what is usual */
	uint32_t mark;	 /* its first row in the trail */
	/* `start` and `before` move on when a probe shows that a new call has begun. */
	uint64_t start;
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

/*
 * A loop that never waits still reads or writes in each turn, and the kernel counts those calls.
 * A silence is the time from one to the next, if the thread does not wait for work meanwhile.
 */
struct pulse {
	stay_list silence; /* the open one, if any; it begins at a sample */
	struct usual silences;
	uint32_t io_calls;    /* the kernel's count */
	bool has_io;	      /* since the last sample */
	uint64_t cpu_at_io;   /* the spent cpu_ns when that count was last seen to rise */
	uint32_t known_nodes; /* how many there were when the open silence began */
	/* For the latest silence that was too long: */
	uint32_t loop_nodes;   /* its known_nodes */
	uint32_t turns_needed; /* before the loop counts as having gone on */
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
	struct pulse pulse;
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

/* Adds the thread's latest time, and keeps the trail short. */
void stays_extend_trail(struct stays *stays, const struct paths *paths, struct stall_time row);

static inline bool stays_have_home(const struct stays *stays)
{
	return stays->home.credit >= LEAST_HOME_CREDIT;
}

static inline void stays_free(struct stays *stays)
{
	vec_free(&stays->sampled);
	vec_free(&stays->timed);
	vec_free(&stays->pulse.silence);
	vec_free(&stays->home.path);
	vec_free(&stays->trail);
	incidents_free(&stays->incidents);
}

#endif
