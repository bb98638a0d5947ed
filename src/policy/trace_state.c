#include "policy/trace_state.h"

bool function_state_has_probes(enum function_state state)
{
	return state == FUNCTION_PLACING || state == FUNCTION_TRACED;
}

enum function_state function_state_after(enum function_state state, enum function_event event)
{
	bool is_chosen = function_state_has_probes(state) || state == FUNCTION_HELD;

	switch (event) {
	case FUNCTION_IS_CHOSEN:
		return is_chosen || state == FUNCTION_BARRED ? state : FUNCTION_PLACING;
	case FUNCTION_IS_NAMED:
		return is_chosen ? state : FUNCTION_PLACING;
	case FUNCTION_IS_PLACED:
		return state == FUNCTION_PLACING ? FUNCTION_TRACED : state;
	case FUNCTION_IS_HINDERED:
		return is_chosen ? FUNCTION_HELD : state;
	case FUNCTION_IS_RELEASED:
		return state == FUNCTION_HELD ? FUNCTION_PLACING : state;
	case FUNCTION_IS_PARKED:
		return is_chosen ? FUNCTION_PARKED : state;
	case FUNCTION_IS_SPARED:
		return state == FUNCTION_UNTRACED ? FUNCTION_PARKED : state;
	case FUNCTION_IS_BARRED:
		return FUNCTION_BARRED;
	}
	return state;
}
