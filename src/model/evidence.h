/*
 * What bursts have shown of a function, in a form that adds up over any span of time, and the
 * count of calls that follows from it. A window with enough bursts rests on those alone, so
 * nothing has to notice that a load has changed.
 *
 * A burst slows its thread, and no one way of allowing for that suits every program. There are
 * three sources. Each has an error that grows where the source does not apply, and a count is
 * given only if some source is good and none contradicts it.
 *
 *   length   sampled time over the mean call; for calls much longer than a hit's uncertainty
 *   rate     calls for each CPU second; for calls that lie that far apart
 *   anchor   calls for each call of a caller that has a count; for short calls
 *
 * All three fail where the program adapts to the delays of a burst. An event loop finds more to do
 * in its next turn, so its turns get longer and fewer. A wait at a barrier gets shorter, or
 * vanishes. Such a function has no count, and a bound only if its calls got no shorter.
 */
#ifndef MODEL_EVIDENCE_H
#define MODEL_EVIDENCE_H

#include "base/clock.h"
#include "base/memory.h"

#define MOST_COUNT_ERROR 0.25
#define FEWEST_BURSTS 4.0
#define PERCENTILE_MEMORY MINUTE /* how far back a short window looks for timed calls */
#define MOST_SLOWING 0.1	 /* of timed calls, for their lengths to be more than bounds */
/* Where a burst's calls are shorter on average, up to this many times more may fit in its time. */
#define SHORTEST_WEIGHED 600 /* nanoseconds */
#define SHORT_CALLS_DOUBT 4
/* A mean up to this gives useful bounds on the percentiles, with no timed calls. */
#define LONGEST_BOUNDING_MEAN MICROSECOND
/* A wait gets shorter by what a burst delays its thread: two hits and a switch for each call. */
#define MOST_LOST_WAIT (12 * MICROSECOND)
#define SHORTEST_FIRM_CALL (10 * MOST_LOST_WAIT)
#define FEWEST_TIMED 40 /* calls for a median, so that they come from several bursts */
#define MILLICALLS \
	1000 /* in a call. Rows count these, since a burst can stand for less than one. */

/* Each kind of row is one observation of a ratio, `amount` for each `base`. */
enum evidence_kind {
	EVIDENCE_LENGTH,     /* CPU time, for each millicall */
	EVIDENCE_SHORT,	     /* those of the millicalls above that are from bursts of short calls */
	EVIDENCE_OUTLASTING, /* the function's time that is in the long part of calls, for all its
				time */
	EVIDENCE_SLOWING,    /* time that breakpoints may have added to calls, for all its time */
	EVIDENCE_RATE,	     /* millicalls, for each nanosecond of the target's CPU time */
	EVIDENCE_ANCHOR,     /* millicalls for each of the anchor's, from counting bursts */
	EVIDENCE_CHECK,	     /* the anchor's millicalls for each of its own, from checking bursts */
	EVIDENCE_RECURSION,  /* calls inside another of its own, for all that a burst saw */
	EVIDENCE_SHARE,	     /* its CPU time, for the target's, while it could have bursts */
	EVIDENCE_SPACING, /* its thread's CPU time between one call and the next, for each millicall
			   */
	EVIDENCE_SLEEPING, /* those of the lengths' millicalls in which the thread blocked */
	EVIDENCE_DRIFT, /* bursts in which the time from call to call drifted, for all that could */
	EVIDENCE_REACTION, /* the target's CPU time in which the policy found its calls shortened */
	/* A script's turns have these two, ANCHOR and SHARE; see turn_evidence.h. */
	EVIDENCE_TURN,	    /* millicalls, for each nanosecond that a turn stands for */
	EVIDENCE_TURN_TIME, /* the same millicalls, for each nanosecond of their lengths */
	EVIDENCE_KINDS,
};

/* By kind, and then NULL. */
extern const char *const evidence_names[];

struct evidence_row {
	uint32_t function;
	uint32_t thread; /* OTHER_THREADS for EVIDENCE_SHARE */
	enum evidence_kind kind;
	uint32_t anchor;
	uint64_t amount;
	uint64_t base;
	/*
	 * By how much the amount may be wrong, in a way that more bursts would not mend. For some
	 * kinds it is something else:
	 *
	 *   anchor, check   the CPU time that the burst stands for, if a limit cut it short
	 *   outlasting      the same time, if it met no call
	 *   spacing         the same time; `stands_for_ns` is then its thread's, for as many calls
	 *   recursion       the calls that came straight from the function itself
	 *   drift           the bursts in which the calls' lengths drifted
	 *   reaction        the time in which it had any reaction
	 *   share           the number of samples
	 *   turn            as usual, but `stands_for_ns` is how long it really lasted
	 *   turn time       the millicalls that had no length
	 */
	uint64_t doubt;
	uint64_t stands_for_ns;
};

typedef VEC(struct evidence_row) evidence_list;

/* Sums over rows of one kind. */
struct moments {
	double rows, amount, base, doubt, stands_for_ns;
	double amount2, product, base2;
};

/* All zeroes is empty. */
struct evidence_sums {
	struct moments of[EVIDENCE_KINDS];
	uint32_t anchor; /* of the latest row that had one. Rows with an earlier anchor are dropped.
			  */
};

void evidence_add(struct evidence_sums *sums, const struct evidence_row *row);
/* Makes all rows so far count for this much less. */
void evidence_fade(struct evidence_sums *sums, double factor);
/* 0 if there are no such rows. */
double evidence_ratio(const struct evidence_sums *sums, enum evidence_kind kind);

/* The half-width of a ratio's 95% interval, from how far its rows are from it. */
double evidence_scatter(const struct moments *sum);

/*
 * How many observations these are worth, given the sums of their weights and of their squares. One
 * that stands for far more than the others leaves them little to say. Weights that are uneven by up
 * to the given factor cost nothing.
 */
double evidence_effective_count(double count, double weight, double squares, double unevenness);

/* What becomes of a function's calls while a burst watches them. */
enum reaction {
	REACTION_NONE,
	REACTION_LONGER,  /* or they only come at another pace */
	REACTION_SHORTER, /* or they may have, for all that can be told */
};

/* A number of calls. All zeroes says nothing. */
struct call_estimate {
	bool is_known;
	double calls;
	double error; /* the relative half-width of its 95% interval; 0 if the count is complete */
	double least; /* 0 unless there is a bound that is likely to be within ten times */
	double short_share;	 /* of the timed calls' weight, what bursts of short calls have */
	double sleeping_share;	 /* of that weight, what calls in which the thread blocked have
				  */
	bool overstates_lengths; /* timed calls were slowed, or many shorter ones were missed */
	enum reaction reaction;
	double most; /* only from evidence_judge(): a rough ceiling, which may be infinite */
};

/* The span that the evidence is from. */
struct evidence_span {
	double target_cpu_ns;
	double function_cpu_ns; /* with its callees' */
	bool lacks_time;	/* samples cannot tell some of those to be its own */
	struct call_estimate anchor;
	/* Only the policy knows these. Its rows of EVIDENCE_REACTION pass on what they lead to. */
	double turns; /* the guessed calls of its nearest caller that has a reaction; 0 for none */
	bool holds_slack; /* much of its time is in a callee that bursts make shorter */
};

/* Its calls are the best guess, even if they are not known. */
struct call_estimate evidence_judge(const struct evidence_sums *sums,
				    const struct evidence_span *span);

#endif
