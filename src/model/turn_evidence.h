/*
 * The calls of a script's function, from the turns in which it was watched. A turn sees every call
 * in every thread, for a time that is chosen beforehand, and stands for the time since the last.
 * There are three sources. They are weighed together, and must agree.
 *
 *   rate     calls for each second; for calls that come evenly, or turns that miss little
 *   length   its sampled time over its mean call; for long calls that come in clumps
 *   anchor   calls for each call of a caller with a lasting watch; for a loop in that caller
 */
#ifndef MODEL_TURN_EVIDENCE_H
#define MODEL_TURN_EVIDENCE_H

#include "model/evidence.h"

/* How far a call's length can be off, once the cost of a script's hits is taken from it. */
#define SCRIPT_LENGTH_DOUBT (4 * MICROSECOND)
/* A shorter length of a script's call is only a bound. */
#define SHORTEST_SCRIPT_CALL (4 * SCRIPT_LENGTH_DOUBT)

static inline bool evidence_has_turns(const struct evidence_sums *sums)
{
	return sums && sums->of[EVIDENCE_TURN].rows > 0;
}

/* The span that the evidence is from. */
struct turn_span {
	double elapsed_ns;
	double function_ns; /* that threads spent in it; 0 if that is unknown */
	struct call_estimate anchor;
};

struct call_estimate turn_evidence_judge(const struct evidence_sums *sums,
					 const struct turn_span *span);

#endif
