#include "policy/decision.h"

char *decision_explain(const struct decision *decision, double budget)
{
	const char *payer = decision->is_whole_target ? "the process" : "a thread";
	double percent = decision->load * 100;

	if (decision->action == ACTION_DROP)
		return string_copy("a function with more time needed its place");
	if (decision->crowded)
		return string_format(
			"its probes cost %.1f%% of %s, and others have used up the %g%% "
			"budget",
			percent, payer, budget * 100);
	return string_format(
		"it is called so often that its probes cost %.*f%% of %s, too much for "
		"the %g%% budget",
		percent < 10 ? 1 : 0, percent, payer, budget * 100);
}
