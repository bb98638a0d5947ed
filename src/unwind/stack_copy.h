/* What the unwinder is given. */
#ifndef UNWIND_STACK_COPY_H
#define UNWIND_STACK_COPY_H

#include "model/stack.h"

/*
 * A second stretch of stack: the outer end of one that is too large to copy whole, or that of the
 * fiber for which a thread has gone to its system stack.
 */
struct far_stack {
	uint64_t start;
	const uint8_t *bytes;
	size_t size;
	/* `fiber`, `top` and `saved_sp` are 0 unless it is that fiber's. */
	uint64_t fiber;
	uint64_t top;
	uint64_t saved_sp; /* where the runtime noted that it left */
};

/* A little more of it: the red zone, where assembly can keep the old sp, or a huge frame's end. */
struct stack_patch {
	uint64_t start;
	const uint8_t *bytes;
	size_t size;
};

/* A thread's registers at one instant, and its stack from sp upwards. */
struct stack_copy {
	uint64_t ip;
	uint64_t sp;
	const uint64_t *bases; /* as in struct record; may be NULL */
	uint64_t fiber;	       /* 0 unless the stack is one that a runtime can move */
	uint64_t top;	       /* where the stack ends; 0 if unknown */
	const uint8_t *bytes;
	size_t size;
	const uint64_t *registers; /* all of the CPU's; may be NULL */
	struct far_stack far;
	const struct stack_patch *patches;
	size_t patch_count;
	/* If this is an alternate signal stack: the stack that was interrupted, with no registers.
	 */
	const struct stack_copy *interrupted;
};

/* Whether an address is on the stack of the fiber that the thread has left. */
static inline bool stack_copy_is_in_left_stack(const struct stack_copy *copy, uint64_t address)
{
	return copy->far.fiber && address >= copy->far.start && address <= copy->far.top;
}

#endif
