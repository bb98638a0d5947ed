/*
 * Tells an OpenMP thread's spinning from its work. A runtime does next to nothing but wait, so a
 * sample that falls in one gets the frame [OpenMP spinning].
 */
#ifndef RUNTIMES_OPENMP_OPENMP_H
#define RUNTIMES_OPENMP_OPENMP_H

#include "base/map.h"
#include "binary/module_store.h"
#include "model/stack.h"

/* All zeroes but for the first is empty. */
struct spinning {
	const struct module_store *modules;
	struct map roles; /* by function */
	VEC(struct frame) frames;
};

void spinning_free(struct spinning *spinning);
/* For a thread on a CPU. The stack's frames may then be valid only until the next call. */
void spinning_mark(struct spinning *spinning, struct stack *stack);

#endif
