/* A script's function that is to have debug registers, and what its watches have shown. */
#ifndef POLICY_TURNS_CONTENDER_H
#define POLICY_TURNS_CONTENDER_H

#include "model/interval.h"
#include "policy/subjects.h"

enum tier {
	TIER_NAMED,
	TIER_OWN,
	TIER_OTHER,
	TIERS,
};

/* Of one turn, or of a lasting watch since the last interval. */
struct stretch {
	uint64_t from; /* only the calls that begin between these count */
	uint64_t until;
	uint64_t calls;
	uint64_t lengths_ns;
	uint64_t timed_calls;
	uint64_t cost_ns;
	uint64_t all_cost_ns; /* to the target alone, with that of the other functions' watches */
	/* The anchor's calls that began in it, those that were followed, and its own in these. */
	uint64_t anchor_entries;
	uint64_t anchor_calls;
	uint64_t open_anchor_calls;
	uint64_t anchored_calls;
	uint64_t strays; /* of `calls`, those that were not under the anchor */
	uint32_t last_anchor;
	bool lacks_anchor; /* that was not watched all along */
	bool is_cut_short;
	bool is_doubted;
	bool lacks_lengths; /* they do not add up to its time, as those of recursion do not */
};

struct contender {
	struct subject *subject; /* NULL for the one that keeps registers free for bursts */
	enum tier tier;
	unsigned registers;
	bool is_leaving;
	double arming_load; /* what starting and ending a turn adds to its load */
	/* What shares.h has given it. */
	double duty; /* the share of the time in which it is to be watched */
	bool is_to_last;
	uint64_t may_last_from;
	uint32_t failures; /* how often a lasting watch has cost too much */

	bool is_on;
	bool is_lasting;
	uint64_t on_since;
	uint64_t off_since;
	double rest_ns; /* after its last turn, if its duty were a half */
	uint64_t due;	/* before this, it gets none */
	bool was_lasting;
	bool takes_turns; /* and the user has been told */
	uint64_t turn_cost_ns;
	uint64_t most_turn_cost_ns;
	uint64_t open_calls;
	struct stretch stretch;
	uint32_t anchor;       /* the caller that most of its calls have lately been under */
	uint32_t unfit_anchor; /* one whose call has cost more than a turn may */
	double anchored;       /* `anchored` and `strays` are its calls, and fade with each turn */
	double strays;
	uint64_t covered_until; /* by its evidence */
	uint64_t tick_cost_ns;
	/* These fade as it is watched. */
	double watched_ns;
	double cost_ns;
	double calls;
	double ended_calls;
	double ended_ns;

	/* Of the open interval. */
	uint64_t counted_calls;
	uint64_t observed_ns; /* in turns */
	bool has_taken_turns;
	evidence_list evidence;
	struct evidence_sums recent; /* it fades with time */
};

/* What a turn adds to the load, in CPUs. 0 until it has been watched. */
static inline double contender_load(const struct contender *contender)
{
	return contender->watched_ns > 0 ? contender->cost_ns / contender->watched_ns : 0;
}

static inline double contender_mean_ns(const struct contender *contender)
{
	return contender->ended_calls > 0 ? contender->ended_ns / contender->ended_calls : 0;
}

/* Most requests of a quiet server should not pay for such calls, unless the user has asked. */
static inline bool contender_is_short(const struct contender *contender)
{
	return contender->tier != TIER_NAMED && contender->ended_calls >= 1 &&
	       contender_mean_ns(contender) * contender->calls <
		       contender->cost_ns * LEAST_LENGTH_RATIO / 2;
}

/* How the target stood while a stretch was watched. */
struct stretch_setting {
	double usual_load; /* of all watches, on average */
	double busy_cpus;
};

/* Learns from its stretch, which has ended, and adds the evidence. */
void contender_end_stretch(struct contender *contender, struct stretch_setting setting);
void contender_close_interval(struct contender *contender, struct interval *interval);

#endif
