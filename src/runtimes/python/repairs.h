/* What must be put right before a thread's Python frames can be woven into its native stack. */
#ifndef RUNTIMES_PYTHON_REPAIRS_H
#define RUNTIMES_PYTHON_REPAIRS_H

#include "runtimes/python/weave.h"

/*
 * Drops the frames of the interpreter's own generated code, which lie just below or above its
 * evaluator. The stack's frames are in `room` afterwards.
 */
void python_drop_glue(const struct python_stack *python, struct stack *stack, frame_list *room);
/*
 * To throw into a coroutine, the interpreter links in the frames that await it, though no evaluator
 * runs those. This puts them in the group of the one that does run.
 */
void python_group_awaiters(const struct python_stack *python, const struct stack *stack,
			   struct python_frame *frames);
/* A generator is cut off from its caller for a moment as it starts and stops, and in
 * 3.9 while it is thrown into. */
bool python_is_cut_off(const struct python_stack *python, const struct stack *stack);
/*
 * A greenlet's frames lie on top of whichever others' were there when it began. This ends the stack
 * at the first function in the range that is above an evaluator, and returns whether there was one.
 */
bool python_end_at_greenlet(const struct python_stack *python, struct stack *stack,
			    uint32_t first_id, uint32_t last_id);

#endif
