/* What one side of a comparison is measured in. */
#ifndef VIEW_COMPARE_BASIS_H
#define VIEW_COMPARE_BASIS_H

#include "base/error.h"
#include "view/profile.h"

struct basis {
	const char *per; /* an operator or a counter; NULL compares seconds */
	enum sizing time;
	/* Those that are idle in both runs. Their waits say only how long each run was. */
	struct map idle_threads;
};

/* How many calls, counted units or seconds a profile has; NAN unless that was measured. */
double basis_units(const struct basis *basis, const struct profile *profile);
/* Explains why there are none. `side` names the run. */
int basis_explain(const struct basis *basis, const struct profile *profile, const char *side,
		  struct error *error);

#endif
