#include "runtimes/python/repairs.h"

#include "bpf/runtimes/python/records.h"

void python_drop_glue(const struct python_stack *python, struct stack *stack, frame_list *room)
{
	const struct frame *frames = stack->frames;

	room->count = 0;
	for (size_t i = 0, end; i < stack->count; i = end) {
		bool is_generated = frames[i].function == GENERATED_CODE;

		for (end = i + 1;
		     is_generated && end < stack->count && frames[end].function == GENERATED_CODE;)
			end++;
		if (is_generated &&
		    ((i && frames[i - 1].function == python->evaluator) ||
		     (end < stack->count &&
		      python->is_interpreter(python->context, frames[end].function))))
			continue;
		for (size_t kept = i; kept < end; kept++)
			vec_push(room, frames[kept]);
	}
	stack->frames = room->items;
	stack->count = room->count;
}

/* From 3.12. A plain function never runs a coroutine in its own evaluator. */
static void move_shims(struct python_frame *frames, size_t count)
{
	for (size_t shim = 1; shim < count; shim++) {
		size_t end = shim + 1;

		if (!frames[shim].mark || frames[shim].function != NO_FUNCTION ||
		    !frames[shim - 1].can_suspend)
			continue;
		while (end < count && frames[end].can_suspend)
			end++;
		if (end == shim + 1 || end == count || frames[end].mark ||
		    !frames[end - 1].is_coroutine)
			continue;
		frames[end - 1].mark = frames[shim].mark;
		frames[shim].mark = 0;
		shim = end - 1;
	}
}

/* Up to 3.11 each such frame passes for a group, so there are more groups than evaluators. */
static size_t count_spare_groups(const struct python_stack *python, const struct stack *stack)
{
	size_t spare = 0;

	if (!python->has_marks && !python->is_whole && python->count < PYTHON_DEEP_STACK)
		return python->count;
	if (!python->has_marks)
		return python->inside > python->count
			       ? 0
			       : saturating_sub(python->inside + python->is_at_entry *
									 (stack->frames->function ==
									  python->evaluator),
						python_count_evaluators(python, stack));
	for (size_t i = 0; i < python->count; i++)
		spare += python->frames[i].mark == PYTHON_SPARE_MARK;
	return spare;
}

void python_group_awaiters(const struct python_stack *python, const struct stack *stack,
			   struct python_frame *frames)
{
	size_t spare = count_spare_groups(python, stack);

	if (python->has_marks && !spare)
		move_shims(frames, python->count);
	for (size_t i = 0; spare && i + 1 < python->count; i++) {
		if (!frames[i].can_suspend || !frames[i + 1].can_suspend)
			continue;
		frames[i].runs_with_caller = true;
		spare--;
		/* Its mark is its caller's, whose own is the next one's, and so on. */
		for (uint64_t at = i + 1, mark = frames[i].mark; mark && at < python->count; at++) {
			uint64_t own = frames[at].mark;

			frames[at].mark = own ? mark : 0;
			mark = own ? own : mark;
		}
	}
}

bool python_is_cut_off(const struct python_stack *python, const struct stack *stack)
{
	const struct python_frame *last = python->count ? &python->frames[python->count - 1] : NULL;

	if (!last || python->has_marks)
		return last && !last->mark;
	return last->can_suspend && python_count_evaluators(python, stack) > python->count;
}

bool python_end_at_greenlet(const struct python_stack *python, struct stack *stack,
			    uint32_t first_id, uint32_t last_id)
{
	/* A greenlet is on its own stack before its first frame is made, and after it goes. */
	bool has_evaluator = !python->count;

	for (size_t i = 0; i < stack->count; i++) {
		const struct frame *frame = &stack->frames[i];

		if (has_evaluator && first_id <= frame->function && frame->function <= last_id) {
			stack->top = stack->frames[i ? i - 1 : 0].address;
			stack->count = MAX(i, 1);
			stack->end = STACK_AT_FIBER;
			stack->is_threads_own = false;
			return true;
		}
		has_evaluator |= frame->function == python->evaluator;
	}
	return false;
}
