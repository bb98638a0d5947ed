/* Which stays are stalls; see stalls.h. Private to src/aggregate. */
#ifndef AGGREGATE_STALL_RULES_H
#define AGGREGATE_STALL_RULES_H

#include "aggregate/stays.h"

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
	VEC(struct path_history) histories; /* by node */
};

void stall_rules_free(struct stall_rules *rules);

/* The thread was found waiting for work, or asking for it, in this node. */
void stall_rules_note_wait(const struct stall_rules *rules, struct stays *stays, uint32_t node);
/* Whether a stay that begins now has anything to be compared with. */
bool stall_rules_can_judge(struct stall_rules *rules, const struct stays *stays,
			   const struct stay *stay);
/* The history that shows a stay to be a stall so far, or NULL. */
struct usual *stall_rules_judge(struct stall_rules *rules, struct stays *stays,
				const struct stay *stay);
/* The stay has ended, and was no stall. */
void stall_rules_learn(struct stall_rules *rules, struct stays *stays, const struct stay *stay);

static inline uint64_t spent_total(const struct spent *spent)
{
	return spent->ns[SPENT_BUSY] + spent->ns[SPENT_ON_PEER] + spent->ns[SPENT_ON_EVENT];
}

#endif
