/*
 * Weaves a thread's Python frames into its native stack. Each call of the interpreter's evaluator
 * runs a group of Python frames, and those become that call's callees.
 */
#ifndef RUNTIMES_PYTHON_WEAVE_H
#define RUNTIMES_PYTHON_WEAVE_H

#include "base/memory.h"
#include "model/stack.h"

/* So that the rows of a deep stack stay within the aggregator's limit. */
#define PYTHON_DEEP_STACK 400
#define PYTHON_COUNT_UNKNOWN SIZE_MAX

struct python_frame {
	uint32_t function; /* NO_FUNCTION if it is not to be shown */
	uint64_t mark;	   /* in a group's last frame: an address in its evaluator's frame */
	bool can_suspend;  /* it is a generator's or a coroutine's */
	bool is_coroutine;
	bool runs_with_caller; /* so it ends no group */
	uint64_t address;      /* `address` and `position` are as struct frame has them */
	uint32_t position;
};

struct python_stack {
	const struct python_frame *frames; /* innermost first */
	size_t count;
	bool is_whole;
	/* Up to 3.10 there are no marks, and each frame is a group. */
	bool has_marks;
	/* Without marks: how many of the frames are inside the native stack, if that is known. */
	size_t inside;
	bool is_at_entry;  /* of the first native frame's function */
	uint32_t gil_wait; /* the row for that, if the thread waits for the GIL */
	uint32_t evaluator;
	bool (*is_interpreter)(const void *context, uint32_t function);
	const void *context;
};

size_t python_count_evaluators(const struct python_stack *python, const struct stack *stack);
/*
 * The stack's frames are in `room` afterwards. The first frame of an entry stays the first, and
 * an open call's the last.
 */
void python_weave(const struct python_stack *python, struct stack *stack, frame_list *room);

#endif
