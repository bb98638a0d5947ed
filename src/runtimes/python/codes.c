#include "runtimes/python/codes.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

#define CUT_SIGN "..."
#define REPLACEMENT_CHARACTER 0xfffd
#define LAST_CHARACTER 0x10ffff
/* In UTF-8, a character takes at most twice its room in a Python string. */
#define DECODED_SIZE (sizeof(CUT_SIGN) + 2 * (size_t)PYTHON_TEXT_SIZE)
#define HIDDEN UINT32_MAX

const struct runtime_row python_rows[] = {
	[PYTHON_NAMELESS] = { "[Python code]",
			      "Python functions whose names could not be read, or that ran too "
			      "briefly to get rows.",
			      false },
	[PYTHON_GIL_WAIT] = { "[waiting for the GIL]",
			      "Time in which another thread had the interpreter's lock.", false },
	{ 0 },
};

uint32_t python_codes_row(const struct python_codes *codes, enum python_row row)
{
	return describer_name(codes->describer,
			      &(struct function_info){ .kind = KIND_OTHER,
						       .name = (char *)python_rows[row].name,
						       .language = PYTHON_LANGUAGE,
						       .runtime = PYTHON_RUNTIME });
}

/* The standard library and installed packages are under lib/pythonX.Y, or frozen into the binary.
 */
static bool is_own_file(const char *file)
{
	static const char *const libraries[] = { "*/lib/python[0-9]*/*", "*/lib64/python[0-9]*/*",
						 "*/site-packages/*", "*/dist-packages/*",
						 "<frozen *" };

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		if (fnmatch(libraries[i], file, 0) == 0)
			return false;
	return *file;
}

void python_codes_free(struct python_codes *codes)
{
	map_free(&codes->functions);
	map_free(&codes->older);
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

static uint32_t name_function(struct python_codes *codes, const struct python_code_record *record)
{
	char name[DECODED_SIZE], file[DECODED_SIZE];

	decode(&record->name, name);
	decode(&record->file, file);
	if (!*name)
		return NO_FUNCTION;
	/* From 3.13, a class's __init__ is called from a dummy frame of that name and file. */
	if (strcmp(name, "__init__") == 0 && strcmp(file, name) == 0)
		return HIDDEN;
	return describer_name(
		codes->describer,
		&(struct function_info){ .name = name,
					 .module = *file ? (char *)text_file_name(file) : NULL,
					 .language = PYTHON_LANGUAGE,
					 .runtime = PYTHON_RUNTIME,
					 .is_own = is_own_file(file),
					 .file = *file ? file : NULL,
					 .line = (uint32_t)record->line });
}

bool python_codes_add(struct python_codes *codes, const struct python_code_record *record)
{
	map_put(&codes->functions, record->key, name_function(codes, record));
	if (codes->functions.count < MAX_PYTHON_CODES)
		return false;
	/* Frames with the old keys are still in the ring. */
	map_free(&codes->older);
	codes->older = codes->functions;
	codes->functions = (struct map){ 0 };
	return true;
}

uint32_t python_codes_find(const struct python_codes *codes, uint64_t key)
{
	uint32_t function = (uint32_t)map_get(&codes->functions, key);

	if (!function)
		function = (uint32_t)map_get(&codes->older, key);
	if (!key || function == HIDDEN)
		return NO_FUNCTION;
	return function ? function : python_codes_row(codes, PYTHON_NAMELESS);
}
