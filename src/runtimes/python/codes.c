#include "runtimes/python/codes.h"

#include <string.h>

#include "base/text.h"

#define CUT_SIGN "..."
#define REPLACEMENT_CHARACTER 0xfffd
#define LAST_CHARACTER 0x10ffff
/* In UTF-8, a character takes at most twice its room in a Python string. */
#define DECODED_SIZE (sizeof(CUT_SIGN) + 2 * (size_t)PYTHON_TEXT_SIZE)

struct python_code {
	struct name_ticket ticket;
	uint32_t line;
	uint32_t flags;
	char texts[]; /* its name, and then its file */
};

const struct runtime_row python_rows[] = {
	[PYTHON_NAMELESS] = { "[Python code]",
			      "Python functions whose names could not be read, or that ran too "
			      "briefly to get rows.",
			      false },
	[PYTHON_GIL_WAIT] = { "[waiting for the GIL]",
			      "Time in which another thread had the interpreter's lock.", false },
	[PYTHON_GREENLET] = { "[greenlet]", "The start of a greenlet's stack.", false },
	{ 0 },
};

uint32_t python_codes_row(const struct python_codes *codes, enum python_row row)
{
	return describer_name(codes->describer,
			      &(struct function_info){ .kind = KIND_OTHER,
						       .name = (char *)python_rows[row].name,
						       .language = PYTHON_LANGUAGE,
						       .runtime = PYTHON_RUNTIME },
			      &(struct name_ticket){ 0 });
}

/* The standard library and installed packages are under lib/pythonX.Y, or frozen into the binary.
 */
static bool is_own_file(const char *file)
{
	return *file && !strstr(file, "/lib/python3") && !strstr(file, "/lib64/python3") &&
	       !strstr(file, "/site-packages/") && !strstr(file, "/dist-packages/") &&
	       !text_starts_with(file, "<frozen ");
}

void python_codes_free(struct python_codes *codes)
{
	map_free_values(&codes->functions);
	map_free_values(&codes->older);
}

/* The result is empty if the text is no string's. */
static void decode(const struct python_text *text, char to[DECODED_SIZE])
{
	size_t width = text->width;
	bool is_sound = (width == 1 || width == 2 || width == 4) && text->size <= PYTHON_TEXT_SIZE;

	if (is_sound && text->size && text->is_cut)
		to = stpcpy(to, CUT_SIGN);
	for (size_t at = 0; is_sound && at + width <= text->size; at += width) {
		uint32_t character = 0;

		memcpy(&character, text->bytes + at, width);
		if (character > LAST_CHARACTER || (!character && width > 1))
			character = REPLACEMENT_CHARACTER;
		to += text_encode(character ? character : '?', to);
	}
	*to = '\0';
}

bool python_codes_add(struct python_codes *codes, const struct python_code_record *record)
{
	char name[DECODED_SIZE], file[DECODED_SIZE];

	decode(&record->name, name);
	decode(&record->file, file);
	struct python_code *code =
		memory_zeroed(1, sizeof(*code) + strlen(name) + strlen(file) + 2);

	code->line = record->line;
	code->flags = record->flags;
	stpcpy(stpcpy(code->texts, name) + 1, file);
	free(map_get_pointer(&codes->functions, record->key));
	map_put_pointer(&codes->functions, record->key, code);
	if (codes->functions.count < MAX_PYTHON_CODES)
		return false;
	/* Frames with the old keys are still in the ring. */
	map_free_values(&codes->older);
	codes->older = codes->functions;
	codes->functions = (struct map){ 0 };
	return true;
}

static uint32_t name_function(const struct python_codes *codes, struct python_code *code)
{
	char *name = code->texts, *file = strchr(name, '\0') + 1;

	return describer_name(
		codes->describer,
		&(struct function_info){ .name = name,
					 .module = *file ? (char *)text_file_name(file) : NULL,
					 .language = PYTHON_LANGUAGE,
					 .runtime = PYTHON_RUNTIME,
					 .is_own = is_own_file(file),
					 .file = *file ? file : NULL,
					 .line = code->line },
		&code->ticket);
}

static uint32_t find_function(const struct python_codes *codes, struct python_code *code)
{
	/* From 3.13, a class's __init__ is called from a dummy frame of that name and file. */
	static const char dummy[] = "__init__";

	if (code && describer_recall(codes->describer, code->ticket))
		return code->ticket.id;
	if (code && strcmp(code->texts, dummy) == 0 &&
	    strcmp(code->texts + sizeof(dummy), dummy) == 0)
		return NO_FUNCTION;
	return code && *code->texts && name_function(codes, code)
		       ? code->ticket.id
		       : python_codes_row(codes, PYTHON_NAMELESS);
}

struct python_frame python_codes_find(const struct python_codes *codes, struct python_item item)
{
	struct python_code *code = map_get_pointer(&codes->functions, item.code);

	if (!code)
		code = map_get_pointer(&codes->older, item.code);
	return (struct python_frame){ item.code ? find_function(codes, code) : NO_FUNCTION,
				      item.mark,
				      .can_suspend = code && (code->flags & PYTHON_CAN_SUSPEND),
				      .is_coroutine = code && (code->flags & PYTHON_IS_COROUTINE) };
}
