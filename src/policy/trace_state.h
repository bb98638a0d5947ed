/* Whether a function is traced: the one state machine that every part goes by. */
#ifndef POLICY_TRACE_STATE_H
#define POLICY_TRACE_STATE_H

#include <stdbool.h>

enum function_state {
	FUNCTION_UNTRACED,
	FUNCTION_PLACING, /* it has been chosen, and its probes are on their way */
	FUNCTION_TRACED,
	FUNCTION_HELD,	 /* it has been chosen, but cannot have probes just now */
	FUNCTION_PARKED, /* it relies on bursts, and may be chosen later */
	FUNCTION_BARRED, /* it is not chosen again unless the user names it */
};

enum function_event {
	FUNCTION_IS_CHOSEN,
	FUNCTION_IS_NAMED,
	FUNCTION_IS_PLACED,
	FUNCTION_IS_HINDERED, /* by a debugger, a suspension or an unloaded module */
	FUNCTION_IS_RELEASED, /* the hindrance has gone */
	FUNCTION_IS_PARKED,
	FUNCTION_IS_SPARED, /* bursts have shown that it should get no probes */
	FUNCTION_IS_BARRED,
};

/* An event that makes no sense in a state leaves it as it is: news of the attacher can be late. */
enum function_state function_state_after(enum function_state state, enum function_event event);
/* Whether its probes are in place or on their way. */
bool function_state_has_probes(enum function_state state);

#endif
