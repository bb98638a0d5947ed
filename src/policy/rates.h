/*
 * How often each function is called, for each nanosecond of the target's CPU time.
 *
 * A burst slows the process, so its raw rate is too low. But calls for each call of a slower
 * function, or for each read or write, stay as they are. So each function has a ratio to every
 * anchor that it has shared a burst with, and goes by the chain of ratios with the least error that
 * ends in something which is known outside bursts. Private to src/policy.
 */
#ifndef POLICY_RATES_H
#define POLICY_RATES_H

#include "policy/burst_log.h"
#include "policy/subjects.h"

/* The anchors that are no function. */
enum {
	ANCHOR_NONE,
	ANCHOR_CPU,	/* the burst's CPU time, less what its probes cost */
	ANCHOR_SAMPLES, /* the function's own sampled time */
	ANCHOR_READS,
	ANCHOR_WRITES,
	ANCHOR_EXACT, /* it needs none, because every call is counted */
};

#define MOST_ERROR 0.5 /* any more, and a figure is only a bound */

enum turn {
	TURN_SHARED, /* a burst with other hot functions, good only for ratios */
	TURN_LONE,   /* with few other hits, so that CPU time is an anchor too */
	TURN_TIMED,
	TURNS
};

struct rate {
	struct subject *subject;
	struct map ratios;	/* by anchor */
	struct ratio floors[2]; /* by turn: to the most CPU time that bursts can have left */
	struct ratio rough;	/* to their likely CPU time, which will do for planning */
	double hit_ns;		/* the calibrated cost of its entry's probe */
	uint32_t bursts;	/* that have counted it */
	double usual_cpu_ns;	/* sampled, for each estimated call; 0 if unknown */
	uint64_t trusted_until;
	double sightings;    /* the samples that its ratio to ANCHOR_SAMPLES rests on, fading */
	uint32_t hot_turns;  /* the lone turns in which it was too hot for CPU time */
	uint32_t root_turns; /* the bursts that it has had to itself; see burst_choice.c */
	bool has_had_long_window;
	uint64_t last_turn[TURNS];
	uint64_t refused_until[2]; /* for counting, and for timing */
	/* From rates_resolve(). */
	double value;
	double error; /* the relative half-width of a 95% interval; may be infinite */
	double least;
	uint32_t anchor;
	bool is_suspect; /* some ratio in its chain is */
	double importance;
	uint64_t lesson_calls; /* counted since the last rates_learn_from_probes() */
	bool is_in_lesson;     /* it has been known for all of that time */
	bool has_lessons;
	/* Since the last settling. */
	uint64_t counted;
	uint32_t samples;
	double sampled_ns;
	/* Of the open interval. */
	struct {
		double calls, error_calls, cpu_ns; /* for the part that has an estimate */
		double least_calls;
		uint64_t counted, observed_ns;
	} interval;
};

/* All zeroes is empty. */
struct rates {
	struct map by_function;
	VEC(struct rate *) all;
	uint64_t trusted_until;
};

/* What the whole target has done since a time. */
struct stretch {
	uint64_t since;
	struct work work;
};

/* A burst whose window has closed. */
struct observed_burst {
	uint64_t time;
	struct rate *functions[MAX_BURST_FUNCTIONS]; /* NULL for those that were refused */
	uint32_t samples[MAX_BURST_FUNCTIONS];	     /* that had the function on their stack */
	uint32_t all_samples;
	double cost_ns[MAX_BURST_FUNCTIONS]; /* calibrated */
	size_t count;
	size_t lone_count; /* how many of the first had a lone turn */
	bool has_samples;
	struct work work;
	struct burst_log log;
};

struct rate *rates_find(struct rates *rates, struct subject *subject);
void rates_forget(struct rates *rates, size_t index);
void rates_free(struct rates *rates);

void rates_learn(struct observed_burst *burst);
/*
 * Bursts are too short to see a function that is called a few times a second. If it is crowded out,
 * it goes by what its lasting probes have counted. Call this once for each stretch, in order.
 */
void rates_learn_from_probes(struct rates *rates, const struct stretch *stretch, uint64_t now);
void rates_resolve(struct rates *rates, const struct stretch *stretch);
/*
 * A load that changes can change a ratio, which takes bursts a while to notice. But then the time
 * that samples give for each call jumps too, and the ratios become suspect. Call it after
 * rates_resolve(), once for each stretch. It returns whether to resolve again.
 */
bool rates_check_for_jumps(struct rates *rates, const struct stretch *stretch);
/* Whether it has been in no burst, or only in ones so short that they may have missed its phase. */
bool rate_is_unseen(const struct rate *rate);
/* The best guess at its rate, however poor. */
double rate_for_planning(const struct rate *rate);

#endif
