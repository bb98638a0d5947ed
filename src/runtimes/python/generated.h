/*
 * Frame rules for the code that a Python process generates: the trampolines of -X perf, the traces
 * of its JIT, and numba's kernels. None has tables or need keep a frame pointer, so each rule is
 * derived from the code.
 */
#ifndef RUNTIMES_PYTHON_GENERATED_H
#define RUNTIMES_PYTHON_GENERATED_H

#include "analysis/effects.h"
#include "arch/arch.h"

/* All zeroes is empty. */
struct generated_rules {
	struct map
		rules; /* by a hash of an address and the code there, since that can be replaced */
};

void generated_rules_free(struct generated_rules *rules);
bool generated_rules_find(struct generated_rules *rules, const struct effects *effects,
			  struct generated_frame frame, struct frame_rule *rule);

#endif
