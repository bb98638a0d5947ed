/* Picks the functions to try next. Private to src/policy. */
#ifndef POLICY_CHOICE_H
#define POLICY_CHOICE_H

#include "policy/subjects.h"

/* What the budget has room for. */
enum room {
	ROOM_FOR_NOTHING,
	ROOM_FOR_NAMED,
	ROOM_FOR_ANY,
};

void choice_tick(struct subjects *subjects, const struct governor_options *options, uint64_t now,
		 enum room room, decision_list *decisions);

#endif
