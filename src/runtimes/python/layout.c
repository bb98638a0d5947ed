#include "runtimes/python/layout.h"

#include <string.h>

#define OLDEST_MINOR 8
#define FIRST_DESCRIBED_MINOR 13
#define NEWEST_MINOR 14
/* No description has these five offsets. */
#define FRAME_FUNCTION 16
#define CODE_FLAGS 48
#define CODE_STACK 64
#define CODE_LOCALS 72
#define THREAD_EXCEPTION 112
#define FRAME_SIZE_FROM_3_11 80 /* that is read; a frame can be no larger, and end a mapping */
#define CODE_FLAGS_TO_3_10 36
#define NEVER_MARKED 256 /* more than a byte holds */
#define FIRST_SHIM_OWNER 3
#define DESCRIPTION_SIZE 1024
#define DESCRIPTION_MAGIC "xdebugpy"
#define DESCRIPTION_FREE_THREADED 16
#define WIDE_STRING_EXTRA 16 /* what the header of a string that is not ASCII adds */

#define WITH_FRAME_OBJECTS(gil_offset, position)                                               \
	{                                                                                      \
		.interpreters = 32, .gil = (gil_offset), .interpreter_threads = 8,             \
		.thread_next = 8, .thread_id = 176, .thread_frame = 24, .frame_previous = 24,  \
		.frame_code = 32, .least_mark = NEVER_MARKED, .marking = PYTHON_MARKS_NOTHING, \
		.code_name = 112, .code_file = 104, .code_line = 40, .ascii_text = 48,         \
		.wide_text = 72, .frame_position = (position), .thread_exception = 88          \
	}

/* From 3.8 on. The two addresses count from _PyRuntime. */
static const struct python_layout fixed_layouts[] = {
	WITH_FRAME_OBJECTS(1152, 104),
	WITH_FRAME_OBJECTS(352, 104),
	WITH_FRAME_OBJECTS(352, 96),
	{ .interpreters = 40,
	  .gil = 360,
	  .interpreter_threads = 16,
	  .thread_next = 8,
	  .thread_id = 152,
	  .thread_frame = 56,
	  .has_cframes = true,
	  .cframe_frame = 8,
	  .cframe_previous = 16,
	  .frame_previous = 48,
	  .frame_code = 32,
	  .frame_mark = 68,
	  .least_mark = 1,
	  .marking = PYTHON_MARKS_ENTRIES,
	  .code_name = 128,
	  .code_file = 112,
	  .code_line = 72,
	  .ascii_text = 48,
	  .wide_text = 72,
	  .frame_position = 56,
	  .thread_exception = 96,
	  .thread_chunk = 296,
	  .frame_owner = 69,
	  .frame_header = 72,
	  .code_locals = 76,
	  .code_stack = 68 },
	{ .interpreters = 40,
	  .interpreter_threads = 72,
	  .interpreter_gil = 384,
	  .thread_next = 8,
	  .thread_id = 136,
	  .thread_frame = 56,
	  .has_cframes = true,
	  .frame_previous = 8,
	  .frame_mark = 70,
	  .least_mark = FIRST_SHIM_OWNER,
	  .marking = PYTHON_MARKS_BY_SHIM,
	  .code_name = 128,
	  .code_file = 112,
	  .code_line = 68,
	  .ascii_text = 40,
	  .wide_text = 56,
	  .frame_position = 56,
	  .thread_exception = 96,
	  .thread_chunk = 232,
	  .frame_owner = 70,
	  .frame_function = FRAME_FUNCTION,
	  .frame_header = 72,
	  .code_locals = 72,
	  .code_stack = 64 },
};

/* From 3.11 on: in a code object; and from 3.13 on, in the description. */
static const uint32_t bytecode_offsets[] = { 184, 192, 344, 384 };

/* From 3.13 on, _PyRuntime starts with a description of the offsets. These are its own. */
static const struct python_layout descriptions[] = {
	{ .interpreters = 40,
	  .interpreter_next = 64,
	  .interpreter_threads = 72,
	  .interpreter_gil = 112,
	  .thread_next = 168,
	  .thread_id = 192,
	  .thread_frame = 184,
	  .frame_previous = 232,
	  .frame_code = 240,
	  .frame_mark = 264,
	  .code_name = 296,
	  .code_file = 280,
	  .code_line = 312,
	  .ascii_text = 560,
	  .frame_position = 248,
	  .thread_chunk = 208,
	  .frame_header = 256 },
	{ .interpreters = 40,
	  .interpreter_next = 64,
	  .interpreter_threads = 72,
	  .interpreter_gil = 120,
	  .thread_next = 192,
	  .thread_id = 216,
	  .thread_frame = 208,
	  .frame_previous = 256,
	  .frame_code = 264,
	  .frame_mark = 288,
	  .code_name = 336,
	  .code_file = 320,
	  .code_line = 352,
	  .ascii_text = 640,
	  .frame_position = 272,
	  .thread_chunk = 232,
	  .frame_header = 280 },
};

/* From 3.10 on: the opcodes of GET_AWAITABLE and of calls with no cache, and others' size. */
static const struct python_layout awaits[] = {
	{ .await_opcode = 73, .call_size = 2 },
	{ .await_opcode = 131, .call_size = 10, .short_calls = { 142, 142 } },
	{ .await_opcode = 131, .call_size = 8, .short_calls = { 142, 142 } },
	{ .await_opcode = 73, .call_size = 8, .short_calls = { 54, 57 } },
	{ .await_opcode = 71, .call_size = 8, .short_calls = { 4, 4 } },
};

static uint32_t number_at(const uint8_t *description, uint64_t place)
{
	uint32_t number;

	memcpy(&number, description + place, sizeof(number));
	return number;
}

static struct python_layout follow_description(const uint8_t *description,
					       const struct python_layout *places)
{
#define LOOK_UP(field) .field = number_at(description, places->field)
	return (struct python_layout){
		LOOK_UP(interpreters),
		LOOK_UP(interpreter_next),
		LOOK_UP(interpreter_threads),
		LOOK_UP(interpreter_gil),
		LOOK_UP(thread_next),
		LOOK_UP(thread_id),
		LOOK_UP(thread_frame),
		LOOK_UP(frame_previous),
		LOOK_UP(frame_code),
		LOOK_UP(frame_mark),
		LOOK_UP(code_name),
		LOOK_UP(code_file),
		LOOK_UP(code_line),
		LOOK_UP(ascii_text),
		LOOK_UP(frame_position),
		LOOK_UP(thread_chunk),
		LOOK_UP(frame_header),
		.frame_owner = number_at(description, places->frame_mark),
		.thread_exception = THREAD_EXCEPTION,
		.frame_function = FRAME_FUNCTION,
		.code_locals = CODE_LOCALS,
		.code_stack = CODE_STACK,
		.wide_text = number_at(description, places->ascii_text) + WIDE_STRING_EXTRA,
		.least_mark = FIRST_SHIM_OWNER,
		.marking = PYTHON_MARKS_BY_SHIM,
	};
#undef LOOK_UP
}

static bool fits_what_is_read(const struct python_layout *layout)
{
	return MAX(MAX(layout->frame_previous, layout->frame_code), layout->frame_position) <=
		       FRAME_SIZE_FROM_3_11 - 8 &&
	       layout->frame_mark < FRAME_SIZE_FROM_3_11 &&
	       MAX(MAX(layout->code_name, layout->code_file), layout->code_line) <=
		       PYTHON_CODE_SIZE - 8;
}

/* Returns what is wrong with the build, or NULL. */
static const char *read_description(const struct module *module, uint64_t address, uint32_t minor,
				    struct python_build *build)
{
	struct python_layout *layout = &build->layout;
	uint8_t description[DESCRIPTION_SIZE];

	if (!module_read(module, address, description, sizeof(description)) ||
	    memcmp(description, DESCRIPTION_MAGIC, strlen(DESCRIPTION_MAGIC)) != 0)
		return "an unusual build";
	if (number_at(description, DESCRIPTION_FREE_THREADED))
		return "a free-threaded build";
	*layout = follow_description(description, &descriptions[minor - FIRST_DESCRIBED_MINOR]);
	build->code_bytecode = number_at(description, build->code_bytecode);
	return fits_what_is_read(layout) ? NULL : "an unusual build";
}

const struct function *python_find_evaluator(struct module *module)
{
	/* Every version has this variable, and looking for a function takes far longer. */
	if (!module_find_variable(module, "PyCode_Type") &&
	    !module_find_variable(module, "_PyRuntime"))
		return NULL;
	return module_find_global(module, module_find_variable(module, "_PyRuntime")
						  ? "_PyEval_EvalFrameDefault"
						  : "PyEval_EvalFrameEx");
}

/* As PY_VERSION_HEX. Before 3.11 no variable has it, so go by functions that each release added. */
static uint32_t find_version(struct module *module)
{
	static const char *const additions[] = { "PyConfig_Clear", "PyFrame_GetBack",
						 "PyIter_Send" };
	uint64_t variable = module_find_variable(module, "Py_Version");
	uint32_t version = 0;

	if (variable)
		return module_read(module, variable, &version, sizeof(version)) ? version : 0;
	for (uint32_t i = 0; i < ARRAY_SIZE(additions); i++)
		if (module_find_global(module, additions[i]))
			version = 3U << 24 | (OLDEST_MINOR + i) << 16;
	return version;
}

char *python_layout_find(struct module *module, struct python_build *build)
{
	struct python_layout *layout = &build->layout;
	uint64_t address = module_find_variable(module, "_PyRuntime");
	uint32_t version = find_version(module), major = version >> 24, minor = version >> 16 & 255;
	const char *flaw = NULL;

	if (!version || !address)
		return string_format("%s is older than Python 3.%d, so only its native frames are "
				     "shown; use 3.%d to 3.%d",
				     module->path, OLDEST_MINOR, OLDEST_MINOR, NEWEST_MINOR);
	build->minor = minor;
	if (minor > 10 && minor <= NEWEST_MINOR)
		build->code_bytecode = bytecode_offsets[minor - 11];
	if (major != 3 || minor < OLDEST_MINOR || minor > NEWEST_MINOR)
		flaw = "an unknown version";
	else if (minor >= FIRST_DESCRIBED_MINOR)
		flaw = read_description(module, address, minor, build);
	else
		*layout = fixed_layouts[minor - OLDEST_MINOR];
	if (flaw)
		return string_format("%s is %s of Python, %u.%u, so only its native frames are "
				     "shown; use a default build of 3.%d to 3.%d",
				     module->path, flaw, major, minor, OLDEST_MINOR, NEWEST_MINOR);
	layout->code_flags = minor <= 10 ? CODE_FLAGS_TO_3_10 : CODE_FLAGS;
	layout->frame_size = minor <= 10 ? PYTHON_FRAME_SIZE : FRAME_SIZE_FROM_3_11;
	if (minor >= 10) {
		layout->await_opcode = awaits[minor - 10].await_opcode;
		layout->call_size = awaits[minor - 10].call_size;
		memcpy(layout->short_calls, awaits[minor - 10].short_calls,
		       sizeof(layout->short_calls));
	}
	layout->interpreters += address;
	if (layout->gil)
		layout->gil += address;
	return NULL;
}

static uint64_t find_type(const struct module *module, const char *symbol, uint64_t bias)
{
	uint64_t address = module_find_variable(module, symbol);

	return address ? address + bias : 0;
}

struct python_types python_types_find(const struct module *module, uint64_t bias)
{
	return (struct python_types){ find_type(module, "PyCode_Type", bias),
				      find_type(module, "PyFrame_Type", bias),
				      find_type(module, "PyUnicode_Type", bias),
				      find_type(module, "PyGen_Type", bias),
				      find_type(module, "PyCoro_Type", bias),
				      find_type(module, "PyAsyncGen_Type", bias),
				      find_type(module, "_PyCoroWrapper_Type", bias),
				      find_type(module, "_PyAsyncGenASend_Type", bias) };
}
