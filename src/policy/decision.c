#include "policy/decision.h"

char *decision_explain(const struct decision *decision, double budget)
{
	const char *payer = decision->is_whole_target ? "the process" : "a thread";
	double percent = decision->load * 100;

	switch (decision->reason) {
	case PARKED_NO_PLACE:
		return string_copy("functions with more time have all the places for probes");
	case PARKED_WIDESPREAD:
		return string_copy("bursts cost less than placing its probes in so many processes");
	case PARKED_TOO_SHORT:
		return string_copy("its calls are so short that probes would slow them noticeably");
	case PARKED_CROWDED:
		return string_format(
			"its probes cost %.1f%% of %s, and others have used up the %g%% budget",
			percent, payer, budget * 100);
	default:
		return string_format("it is called so often that its probes cost %.*f%% of %s, too "
				     "much for the %g%% budget",
				     percent < 10 ? 1 : 0, percent, payer, budget * 100);
	}
}
