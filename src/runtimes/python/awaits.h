/*
 * What a suspended coroutine waits in. It keeps the object that it awaits on top of its frame's
 * stack, and that may be another coroutine, and so on down to a future.
 */
#ifndef RUNTIMES_PYTHON_AWAITS_H
#define RUNTIMES_PYTHON_AWAITS_H

#include "runtimes/python/objects.h"
#include "runtimes/runtime.h"

#define MOST_AWAITS 64

/* From the outermost, which is the frame's own. */
struct await_chain {
	size_t count;
	struct python_code_head codes[MOST_AWAITS];
};

/* For the frame of a generator or a coroutine. The chain is empty if that is over. */
enum suspension python_find_awaits(const struct python_memory *memory, uint64_t frame,
				   struct await_chain *chain);

#endif
