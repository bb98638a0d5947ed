/* Which stays are stalls; see stalls.h. Private to src/aggregate. */
#ifndef AGGREGATE_STALLS_STALL_RULES_H
#define AGGREGATE_STALLS_STALL_RULES_H

#include "aggregate/stalls/stays.h"

/* Samples and scans are too far apart to time a shorter one. */
#define LEAST_SAMPLED_STALL (20 * MILLISECOND)
#define WELL_KNOWN 16 /* stays, from which their usual length is known to a quarter */

/*
 * Samples cannot tell calls that follow each other from one long call, so their stays are longer
 * than the probes', and each has a history of its own.
 */
struct path_history {
	struct usual sampled;
	struct usual timed;
};

/* All zeroes but for the first two is empty. */
struct stall_rules {
	const struct paths *paths;
	uint64_t slow_ns;
	struct map histories; /* node to struct path_history */
};

void stall_rules_free(struct stall_rules *rules);
/* For a node that has been retired. */
void stall_rules_forget(struct stall_rules *rules, uint32_t node);

/* The thread was found waiting for work, or asking for it, in this node. */
void stall_rules_note_wait(const struct stall_rules *rules, struct stays *stays, uint32_t node);
/* Whether a stay that begins now has anything to be compared with. */
bool stall_rules_can_judge(struct stall_rules *rules, struct stays *stays, const struct stay *stay);
/* The history that shows a stay to be a stall so far, or NULL. */
struct usual *stall_rules_judge(struct stall_rules *rules, struct stays *stays,
				const struct stay *stay);
/* The stay has ended, and was no stall. */
void stall_rules_learn(struct stall_rules *rules, struct stays *stays, const struct stay *stay);

/* Whether the thread's wait, in this node, may be a wait for work. A usual sleep is one. */
bool stall_rules_is_idling(struct stall_rules *rules, const struct stays *stays, uint32_t node);
/* Whether a silence of this length is far longer than the thread's usual ones. */
bool stall_rules_is_long_silence(const struct stall_rules *rules, const struct stays *stays,
				 uint64_t ns);

/* Whether a node is a step of the loop that the latest long silence interrupted. */
bool stall_rules_is_in_the_loop(struct stall_rules *rules, const struct stays *stays,
				uint32_t node);

static inline uint64_t spent_total(const struct spent *spent)
{
	return spent->ns[SPENT_BUSY] + spent->ns[SPENT_ON_PEER] + spent->ns[SPENT_ON_EVENT];
}

#endif
