/* What is read from a Python process: any strings as names, and any marks among its frames. */
#include "fuzz.h"

#include <string.h>

#include "runtimes/python/codes.h"
#include "runtimes/python/repairs.h"

#define NATIVE_FRAMES 8
#define EVALUATOR FIRST_FUNCTION_ID
#define HEADER_SIZE (NATIVE_FRAMES + 4)

static void fill_text(struct python_text *text, uint8_t kind, const uint8_t *data, size_t size)
{
	*text = (struct python_text){ .size = (uint32_t)size,
				      .width = kind & 7,
				      .is_cut = kind & 8 };
	memcpy(text->bytes, data, MIN(size, sizeof(text->bytes)));
}

static void check_names(const uint8_t *data, size_t size)
{
	struct interval *interval = NEW(struct interval);
	struct python_codes codes = { .describer = describer_create(NULL, &(pattern_list){ 0 }) };
	struct python_code_record record = { .key = 1 };

	fill_text(&record.name, data[0], data + 1, size - 1);
	fill_text(&record.file, data[0] >> 4, data + size / 2, size / 2);
	python_codes_add(&codes, &record);
	python_codes_find(&codes, (struct python_item){ .code = 1 });
	describer_hand_over(codes.describer, interval);
	vec_each(info, &interval->functions)
		if (!*info->name || strpbrk(info->name, "\033\n") ||
		    python_codes_find(&codes, (struct python_item){ .code = 1 }).function !=
			    info->id)
			abort();
	python_codes_free(&codes);
	describer_destroy(codes.describer);
	interval_destroy(interval);
}

static bool is_interpreter(const void *context, uint32_t function)
{
	(void)context;
	return function - EVALUATOR < 2;
}

/* The aggregator finds calls by an entry's first frame, and by an open call's last. */
static void check_weaving(const uint8_t *data, size_t size)
{
	const uint8_t *choices = data + NATIVE_FRAMES;
	struct frame native[NATIVE_FRAMES];
	struct stack stack = { .frames = native,
			       .count = 1 + choices[0] % NATIVE_FRAMES,
			       .end = choices[1] % (STACK_BROKEN + 1) };
	VEC(struct python_frame) frames = { 0 };
	frame_list room = { 0 };
	uint64_t last_address = 16 * stack.count;

	for (size_t i = 0; i < NATIVE_FRAMES; i++)
		native[i] = (struct frame){ .address = 16 * (i + 1),
					    .function = EVALUATOR + data[i] % 4 };
	for (size_t at = HEADER_SIZE; at + 1 < size; at += 2)
		vec_push(&frames,
			 { data[at] ? FIRST_SCRIPT_ID + data[at] : NO_FUNCTION, data[at + 1],
			   .can_suspend = data[at] & 1, .is_coroutine = data[at] & 2 });

	const struct python_stack python = { .frames = frames.items,
					     .count = frames.count,
					     .is_whole = choices[2] & 1,
					     .has_marks = choices[2] & 2,
					     .is_at_entry = choices[2] & 4,
					     .gil_wait = (choices[2] & 12) == 8,
					     .inside = choices[3],
					     .evaluator = EVALUATOR,
					     .is_interpreter = is_interpreter };

	python_group_awaiters(&python, &stack, frames.items);
	python_weave(&python, &stack, &room);
	if ((python.is_at_entry && stack.frames[0].address != native[0].address) ||
	    (stack.end == STACK_AT_OPEN_CALL &&
	     stack.frames[stack.count - 1].address != last_address))
		abort();
	vec_free(&frames);
	vec_free(&room);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < HEADER_SIZE)
		return 0;
	check_names(data, size);
	check_weaving(data, size);
	return 0;
}
