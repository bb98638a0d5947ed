#include "runtimes/python/codes.h"

#include <string.h>

#include "analysis/scripts/watching.h"
#include "base/text.h"

#define CUT_SIGN "..."
#define REPLACEMENT_CHARACTER 0xfffd
#define LAST_CHARACTER 0x10ffff
/* In UTF-8, a character takes at most twice its room in a Python string. */
#define DECODED_SIZE (sizeof(CUT_SIGN) + 2 * (size_t)PYTHON_TEXT_SIZE)

struct python_code {
	struct name_ticket ticket;
	struct script_code place;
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
	[PYTHON_AWAITING] = { "[awaiting]",
			      "Time in which a coroutine was suspended. It blocks no thread, so it "
			      "comes "
			      "on top of theirs.",
			      false },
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
	map_free_values(&codes->read);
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

struct python_code *python_code_make(const struct python_code_record *record)
{
	char name[DECODED_SIZE], file[DECODED_SIZE];

	decode(&record->name, name);
	decode(&record->file, file);
	struct python_code *code =
		memory_zeroed(1, sizeof(*code) + strlen(name) + strlen(file) + 2);

	code->place = (struct script_code){ record->head.pid, record->address };
	code->line = record->line;
	code->flags = record->flags;
	stpcpy(stpcpy(code->texts, name) + 1, file);
	return code;
}

bool python_codes_add(struct python_codes *codes, const struct python_code_record *record)
{
	free(map_get_pointer(&codes->functions, record->key));
	map_put_pointer(&codes->functions, record->key, python_code_make(record));
	if (codes->functions.count < MAX_PYTHON_CODES)
		return false;
	/* Frames with the old keys are still in the ring. */
	map_free_values(&codes->older);
	codes->older = codes->functions;
	codes->functions = (struct map){ 0 };
	return true;
}

struct function_info python_code_describe(struct python_code *code)
{
	char *name = code->texts, *file = strchr(name, '\0') + 1;

	return (struct function_info){ .name = name,
				       .module = *file ? (char *)text_file_name(file) : NULL,
				       .language = PYTHON_LANGUAGE,
				       .runtime = PYTHON_RUNTIME,
				       .is_own = is_own_file(file),
				       .file = *file ? file : NULL,
				       .line = code->line };
}

bool python_code_is_dummy(const struct python_code *code)
{
	static const char dummy[] = "__init__";

	return strcmp(code->texts, dummy) == 0 && strcmp(code->texts + sizeof(dummy), dummy) == 0;
}

static uint32_t name_function(const struct python_codes *codes, struct python_code *code)
{
	struct function_info info = python_code_describe(code);

	info.id = describer_name(codes->describer, &info, &code->ticket);
	if (codes->watching)
		watching_note_code(codes->watching, &info, code->place,
				   code->flags & PYTHON_IS_FUNCTION);
	return info.id;
}

static uint32_t find_function(const struct python_codes *codes, struct python_code *code)
{
	if (code && describer_recall(codes->describer, code->ticket))
		return code->ticket.id;
	if (code && python_code_is_dummy(code))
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
				      .is_coroutine = code && (code->flags & PYTHON_IS_COROUTINE),
				      .address = item.frame,
				      .position = (uint32_t)item.position };
}

uint32_t python_codes_read(struct python_codes *codes, const struct python_memory *memory,
			   uint32_t pid, const struct python_code_head *head)
{
	uint64_t key = python_code_fingerprint(memory->build, head) + pid;
	struct python_code *code = map_get_pointer(&codes->read, key);
	struct python_code_record record = { .head.pid = pid };

	if (!code && python_read_name(memory, head, &record) &&
	    python_read_text(memory, python_word(head->bytes, memory->build->layout.code_file),
			     &record.file)) {
		if (codes->read.count >= MAX_PYTHON_CODES)
			map_free_values(&codes->read);
		code = python_code_make(&record);
		map_put_pointer(&codes->read, key, code);
	}
	return find_function(codes, code);
}
