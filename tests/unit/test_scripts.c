/* Weaving Python frames into a native stack, and reading a perf map. */
#include "tests/unit/support/support.h"

#include <string.h>

#include "runtimes/perf_map/entries.h"
#include "runtimes/python/weave.h"

/* Functions are letters: E is the evaluator, I the interpreter's, and small ones are Python's. */
static bool is_interpreter(const void *context, uint32_t function)
{
	(void)context;
	return function == 'E' || function == 'I';
}

/* Both start with the innermost. A digit is a mark in that native frame, for the frame before. */
static const char *weave(const char *native, const char *script, enum stack_end end,
			 struct python_stack python)
{
	static char woven[32];
	struct frame frames[16];
	struct python_frame python_frames[16];
	struct stack stack = {
		.frames = frames, .count = strlen(native), .end = end, .bottom = 100
	};
	frame_list room = { 0 };

	for (size_t i = 0; native[i]; i++)
		frames[i] =
			(struct frame){ .address = 200 + 100 * i, .function = (uint8_t)native[i] };
	for (; *script; script++) {
		if (*script > '9')
			python_frames[python.count++] =
				(struct python_frame){ .function = (uint8_t)*script };
		else
			python_frames[python.count - 1].mark =
				150 + 100 * (uint64_t)(*script - '0');
	}
	python.frames = python_frames;
	python.evaluator = 'E';
	python.is_interpreter = is_interpreter;
	python_weave(&python, &stack, &room);
	memset(woven, 0, sizeof(woven));
	for (size_t i = 0; i < stack.count; i++)
		woven[i] = (char)(stack.frames[i].function < 'A' ? '?' : stack.frames[i].function);
	vec_free(&room);
	return woven;
}

TEST(marks_place_each_group)
{
	const struct python_stack whole = { .has_marks = true, .is_whole = true };

	assert_string_equal(weave("NECEM", "ab1c3", STACK_AT_THREAD, whole), "NabECcEM");
	/* By address, so the evaluator need not be known: here it is a part with no name. */
	assert_string_equal(weave("IM", "a0", STACK_AT_THREAD, whole), "aIM");
	assert_string_equal(weave("EIEM", "a2", STACK_AT_THREAD, whole), "EIaEM");
	assert_string_equal(weave("NEC", "a1c7", STACK_AT_OPEN_CALL, whole), "NaEC");
	assert_string_equal(weave("NEC", "a1c7", STACK_TRUNCATED, whole), "NaECc");
	assert_string_equal(
		weave("EM", "ab", STACK_AT_THREAD, (struct python_stack){ .has_marks = true }),
		"ab?EM");
}

TEST(without_marks_frames_pair_with_evaluators)
{
	const struct python_stack two = { .is_whole = true, .inside = 2 };
	const struct python_stack one = { .is_whole = true, .inside = 1 };

	assert_string_equal(weave("ECEM", "ab", STACK_AT_THREAD, two), "aECbEM");
	assert_string_equal(weave("EIECEM", "ab", STACK_AT_THREAD, two), "EIaECbEM");
	assert_string_equal(weave("EIEC", "ab", STACK_AT_OPEN_CALL, one), "EIaEC");
	assert_string_equal(weave("IIEM", "ab", STACK_AT_THREAD, two), "IIabEM");
	assert_string_equal(weave("EIEM", "aa", STACK_AT_THREAD, two), "aEM");
	assert_string_equal(weave("ECEM", "aa", STACK_AT_THREAD, two), "aECaEM");
}

static void add(struct perf_map *map, const char *text)
{
	perf_map_add(map, text, strlen(text));
}

TEST(a_later_line_ends_those_that_it_overlaps)
{
	size_t room = 300;
	struct perf_map map = { .room = &room };

	add(&map, "100 10 a\n0x110 0x10 b c\r\n120 10 d\nffffffffffffffff 2 wraps\n118 10 ha");
	assert_string_equal(perf_map_find(&map, 0x11f)->label, "b c");
	add(&map, "lf\n");
	assert_string_equal(perf_map_find(&map, 0x11f)->label, "half");
	assert_string_equal(perf_map_find(&map, 0x10f)->label, "a");
	assert_null(perf_map_find(&map, 0x110));
	assert_null(perf_map_find(&map, 0x128));
	add(&map, "200 1 fits\n");
	assert_false(map.is_full);
	add(&map, "201 1 does not\n");
	assert_true(map.is_full);
	perf_map_clear(&map);
	assert_int_equal(room, 300);
}

TEST(labels_lose_what_differs_between_compilations)
{
	static const struct {
		const char *label, *name, *file;
		uint32_t line;
	} cases[] = {
		{ "JS:*get size /my app/list.js:12:3", "get size", "/my app/list.js", 12 },
		{ "LazyCompile:~emit node:events:466", "emit", "node:events", 466 },
		{ "JS:^ file:///a.mjs:1:1", "(anonymous)", "file:///a.mjs", 1 },
		{ "int java.lang.String.indexOf(int, int)", "java.lang.String.indexOf", "", 0 },
		{ "RegExp:a b(c)", "RegExp:a b(c)", "", 0 },
		{ "StubRoutines (2)", "StubRoutines (2)", "", 0 },
	};
	struct jit_name name;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		perf_map_read_label(cases[i].label, &name);
		assert_string_equal(name.name, cases[i].name);
		assert_string_equal(name.file, cases[i].file);
		assert_int_equal(name.line, cases[i].line);
	}
}
