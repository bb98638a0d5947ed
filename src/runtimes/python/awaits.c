#include "runtimes/python/awaits.h"

#define FRAME_ROOM 128
#define WRAPPED_OBJECT 16 /* in what `__await__()` and `asend()` return */

/* Up to 3.10. */
#define GENERATOR_FRAME 16
#define FRAME_STACK 64
#define FRAME_STACK_TOP 72 /* NULL unless it is suspended */
#define FRAME_IS_RUNNING 116
#define FRAME_STACK_DEPTH_3_10 80
#define FRAME_STATE_3_10 108

/* From 3.11 a generator has its frame inside it, and its state just before that. */
#define STATE_BEFORE_FRAME 5
#define FRAME_TOP 64 /* how many slots are in use; from 3.14, the address past them */

struct frame_view {
	enum suspension state; /* CALL_AWAITS for any that is suspended */
	uint64_t code;
	uint64_t past_top; /* of its stack */
};

/* A state is negative while it is suspended, and positive once it has ended. */
static enum suspension judge_state(int8_t state)
{
	if (state < 0)
		return CALL_AWAITS;
	return state ? CALL_IS_OVER : CALL_IS_RUNNING;
}

static uint64_t frame_in_generator(const struct python_build *build)
{
	return build->minor == 11 ? 80 : 72;
}

static struct frame_view view_frame_object(const struct python_memory *memory, uint64_t frame)
{
	uint8_t bytes[FRAME_ROOM];
	struct frame_view view = { .state = CALL_IS_OVER };

	if (memory->read(memory->context, frame, bytes, sizeof(bytes)) != sizeof(bytes) ||
	    !python_is_alive(python_word(bytes, 0)) ||
	    python_word(bytes, PYTHON_OBJECT_TYPE) != memory->types.frame)
		return view;
	view.code = python_word(bytes, memory->build->layout.frame_code);
	if (memory->build->minor == 10) {
		view.state = judge_state((int8_t)bytes[FRAME_STATE_3_10]);
		view.past_top = python_word(bytes, FRAME_STACK) +
				python_half_word(bytes, FRAME_STACK_DEPTH_3_10) * sizeof(uint64_t);
		return view;
	}
	view.past_top = python_word(bytes, FRAME_STACK_TOP);
	if (bytes[FRAME_IS_RUNNING] || view.past_top)
		view.state = bytes[FRAME_IS_RUNNING] ? CALL_IS_RUNNING : CALL_AWAITS;
	return view;
}

static bool is_generator(const struct python_types *types, uint64_t type)
{
	return type == types->coroutine || type == types->generator ||
	       type == types->async_generator;
}

static struct frame_view view_frame(const struct python_memory *memory, uint64_t frame)
{
	const struct python_build *build = memory->build;
	uint64_t offset = frame_in_generator(build);
	uint8_t bytes[2 * FRAME_ROOM];
	const uint8_t *inner = bytes + offset;
	size_t size = offset + FRAME_TOP + sizeof(uint64_t);

	if (build->minor <= 10)
		return view_frame_object(memory, frame);
	if (memory->read(memory->context, frame - offset, bytes, size) != size ||
	    !python_is_alive(python_word(bytes, 0)) ||
	    !is_generator(&memory->types, python_word(bytes, PYTHON_OBJECT_TYPE)))
		return (struct frame_view){ .state = CALL_IS_OVER };
	return (struct frame_view){ judge_state((int8_t)inner[-STATE_BEFORE_FRAME]),
				    python_word(inner, build->layout.frame_code) & ~PYTHON_TAG_BITS,
				    build->minor >= 14
					    ? python_word(inner, FRAME_TOP)
					    : frame + build->layout.frame_header +
						      python_half_word(inner, FRAME_TOP) *
							      sizeof(uint64_t) };
}

/* 0 if it awaits something with no frame, such as a future. */
static uint64_t find_awaited_frame(const struct python_memory *memory,
				   const struct frame_view *view)
{
	const struct python_types *types = &memory->types;
	uint64_t object =
		python_read_word(memory, view->past_top - sizeof(uint64_t)) & ~PYTHON_TAG_BITS;
	uint64_t type = python_read_word(memory, object + PYTHON_OBJECT_TYPE);

	if (type && (type == types->coroutine_wrapper || type == types->async_send)) {
		object = python_read_word(memory, object + WRAPPED_OBJECT);
		type = python_read_word(memory, object + PYTHON_OBJECT_TYPE);
	}
	if (!type || !is_generator(types, type))
		return 0;
	return memory->build->minor <= 10 ? python_read_word(memory, object + GENERATOR_FRAME)
					  : object + frame_in_generator(memory->build);
}

enum suspension python_find_awaits(const struct python_memory *memory, uint64_t frame,
				   struct await_chain *chain)
{
	struct frame_view view = view_frame(memory, frame);
	struct python_code_head *code = chain->codes;

	chain->count = 0;
	if (view.state == CALL_IS_OVER || !python_read_code(memory, view.code, code))
		return CALL_IS_OVER;
	chain->count = 1;
	if (view.state == CALL_IS_RUNNING)
		return CALL_IS_RUNNING;
	if (!(python_half_word(code->bytes, memory->build->layout.code_flags) &
	      PYTHON_IS_COROUTINE))
		return CALL_HAS_YIELDED;
	while (chain->count < MOST_AWAITS && (frame = find_awaited_frame(memory, &view))) {
		view = view_frame(memory, frame);
		if (view.state != CALL_AWAITS ||
		    !python_read_code(memory, view.code, &chain->codes[chain->count]))
			break;
		chain->count++;
	}
	return CALL_AWAITS;
}
