#include "runtimes/python/weave.h"

struct weaving {
	const struct python_stack *python;
	frame_list *out;
	size_t next;	  /* the first Python frame that has not been placed */
	size_t group_end; /* just past its group */
	bool is_deep;
	/* In `out`: just past the last Python frame, while only the interpreter's have followed. */
	size_t after_python;
};

static bool is_interpreter(const struct python_stack *python, uint32_t function)
{
	return python->is_interpreter(python->context, function);
}

static void find_group(struct weaving *weaving)
{
	const struct python_stack *python = weaving->python;

	weaving->group_end = weaving->next;
	while (weaving->group_end < python->count) {
		const struct python_frame *frame = &python->frames[weaving->group_end++];

		if ((frame->mark || !python->has_marks) && !frame->runs_with_caller)
			break;
	}
}

/*
 * Direct recursion stays in one row, also where the interpreter's frames lie in between, as they
 * always do up to 3.10. In a deep stack those frames go in any case.
 */
static void add_python_frame(struct weaving *weaving, const struct python_frame *frame)
{
	uint32_t function = frame->function;
	frame_list *out = weaving->out;
	size_t after = weaving->after_python;
	bool is_recursive = after && out->items[after - 1].function == function;

	if (function == NO_FUNCTION)
		return;
	if (after && (is_recursive || weaving->is_deep))
		out->count = after;
	if (!is_recursive)
		vec_push(out,
			 { frame->address, .function = function, .position = frame->position });
	weaving->after_python = out->count;
}

static void add_group(struct weaving *weaving)
{
	const struct python_stack *python = weaving->python;

	for (; weaving->next < weaving->group_end; weaving->next++)
		add_python_frame(weaving, &python->frames[weaving->next]);
	if (weaving->next == python->count && !python->is_whole)
		add_python_frame(weaving, &(struct python_frame){ .function = UNKNOWN_CALLERS });
	find_group(weaving);
}

/* Whether the next group runs in this native frame, which starts at `low`. */
static bool holds_group(const struct weaving *weaving, const struct frame *frame, uint64_t low)
{
	if (weaving->next == weaving->python->count)
		return false;

	uint64_t mark = weaving->python->frames[weaving->group_end - 1].mark;

	return mark ? low <= mark && mark < frame->address
		    : frame->function == weaving->python->evaluator;
}

size_t python_count_evaluators(const struct python_stack *python, const struct stack *stack)
{
	size_t evaluators = 0;

	for (size_t i = 0; i < stack->count; i++)
		evaluators += stack->frames[i].function == python->evaluator;
	return evaluators;
}

/* The C library's frames in a wait for the GIL would look like those of any other lock. */
static size_t count_waiting_frames(const struct python_stack *python, const struct stack *stack)
{
	for (size_t i = 0; i < stack->count; i++)
		if (is_interpreter(python, stack->frames[i].function))
			return i;
	return 0;
}

void python_weave(const struct python_stack *python, struct stack *stack, frame_list *room)
{
	struct weaving weaving = { .python = python,
				   .out = room,
				   .is_deep = stack->count + python->count > PYTHON_DEEP_STACK };
	size_t inside = python->has_marks ? PYTHON_COUNT_UNKNOWN : python->inside;
	size_t evaluators = python_count_evaluators(python, stack);
	/* An evaluator that has only just begun, or has nearly returned, has no Python frame. */
	bool skips_first = python->is_at_entry || evaluators > inside;
	uint64_t low = stack->bottom;

	room->count = 0;
	find_group(&weaving);
	if (python->gil_wait)
		vec_push(room, { .function = python->gil_wait });
	for (size_t i = python->gil_wait ? count_waiting_frames(python, stack) : 0;
	     i < stack->count; i++) {
		const struct frame *frame = &stack->frames[i];

		if ((i || !skips_first) && holds_group(&weaving, frame, low))
			add_group(&weaving);
		/* In a stripped file the evaluator's cold part is not known, which leaves frames
		 * over. */
		if (frame->function == python->evaluator && !--evaluators &&
		    inside <= python->count)
			while ((i || !python->is_at_entry) && weaving.next < inside)
				add_group(&weaving);
		if (!is_interpreter(python, frame->function))
			weaving.after_python = 0;
		vec_push(room, *frame);
		/* A handler's own stack can lie above the one that it interrupted. */
		low = frame->function == SIGNAL_HANDLER ? 0 : frame->address;
	}
	/* The others are in an open call's own path. Where unwinding fell short, they are not. */
	while (stack->end != STACK_AT_OPEN_CALL && stack->end != STACK_AT_THREAD &&
	       weaving.next < python->count)
		add_group(&weaving);
	stack->frames = room->items;
	stack->count = room->count;
}
