/* Where a traced function's calls end: at its own exits, or in its callers. */
#ifndef ANALYSIS_TRACING_EXIT_CHOICE_H
#define ANALYSIS_TRACING_EXIT_CHOICE_H

#include "probes/order.h"

enum exit_wish {
	EXITS_UNDECIDED, /* its own, until it shows itself hot */
	EXITS_IN_CALLERS,
	EXITS_OWN, /* for good */
};

/* All zeroes is how a function starts. */
struct exit_choice {
	enum exit_wish wish;
	bool is_in_callers;    /* as the attacher last said */
	bool rejects_throwers; /* the target had thrown when the exits were ordered to move */
	uint64_t own_since; /* by clock_now(): its own exits may have had no probes before this */
	uint64_t window_start; /* of the calls that are being counted to see if it is hot */
	uint32_t window_calls;
	uint32_t strays; /* hits in its callers that ended no call, less an allowance */
	uint32_t direct_count;
	uint64_t direct[MAX_CALL_SITES]; /* the return addresses that direct calls have had */
};

void exit_choice_note_result(struct exit_choice *choice, const struct attach_result *result);
/* Its probes are coming off. The next ones start at its own exits again. */
void exit_choice_note_stop(struct exit_choice *choice);

/* Whether a call that returns to this place is a direct one, from the function's own module. */
bool exit_choice_covers(struct exit_choice *choice, struct location return_to,
			const struct module *module, uint32_t function);

/* What makes a move worth its cost: this many calls, for this long, at this mean gap or less. */
struct move_terms {
	uint32_t calls;
	uint64_t span_ns;
	uint64_t gap_ns;
	uint64_t rest_ns; /* before the next function's move */
};

/* Counts a call. Returns whether the terms are met. */
bool exit_choice_count_call(struct exit_choice *choice, uint64_t time,
			    const struct move_terms *terms);
/* Counts a hit in a caller that ended no call. Returns whether its own exits would cost less. */
bool exit_choice_count_stray(struct exit_choice *choice);

#endif
