#include "runtimes/python/objects.h"

#include <string.h>

#define STRING_HEAD_SIZE 160 /* with most names' characters, which saves a read */
#define LONGEST_STRING (1 << 20)

uint64_t python_word(const void *object, size_t offset)
{
	uint64_t word;

	memcpy(&word, (const char *)object + offset, sizeof(word));
	return word;
}

uint32_t python_half_word(const void *object, size_t offset)
{
	uint32_t half;

	memcpy(&half, (const char *)object + offset, sizeof(half));
	return half;
}

uint64_t python_read_word(const struct python_memory *memory, uint64_t address)
{
	uint64_t word;

	return memory->read(memory->context, address, &word, sizeof(word)) == sizeof(word) ? word
											   : 0;
}

/* From 3.14 the top two bytes are flags. */
bool python_is_alive(uint64_t references)
{
	return (uint32_t)references && !(uint16_t)(references >> 32);
}

bool python_read_code(const struct python_memory *memory, uint64_t address,
		      struct python_code_head *head)
{
	head->address = address;
	return memory->read(memory->context, address, head->bytes, sizeof(head->bytes)) ==
		       sizeof(head->bytes) &&
	       python_is_alive(python_word(head->bytes, 0)) &&
	       python_word(head->bytes, PYTHON_OBJECT_TYPE) == memory->types.code;
}

uint64_t python_code_fingerprint(const struct python_build *build,
				 const struct python_code_head *head)
{
	uint64_t hash = map_mix(head->address) + python_word(head->bytes, build->layout.code_name);

	hash = map_mix(hash) + python_word(head->bytes, build->layout.code_file);
	return map_mix(map_mix(hash) + python_half_word(head->bytes, build->layout.code_line));
}

bool python_read_text(const struct python_memory *memory, uint64_t string, struct python_text *text)
{
	const struct python_layout *layout = &memory->build->layout;
	uint8_t head[STRING_HEAD_SIZE] = { 0 };
	size_t known = memory->read(memory->context, string, head, sizeof(head));
	uint64_t length = python_word(head, PYTHON_STRING_LENGTH);
	uint32_t state = python_half_word(head, PYTHON_STRING_STATE);
	uint64_t offset = PYTHON_IS_COMPACT(state) && PYTHON_IS_ASCII(state) ? layout->ascii_text
									     : layout->wide_text;

	if (python_word(head, PYTHON_OBJECT_TYPE) != memory->types.string ||
	    length > LONGEST_STRING)
		return false;

	uint64_t whole = length * PYTHON_CHARACTER_WIDTH(state);
	uint64_t start = PYTHON_IS_COMPACT(state) ? string + offset
						  : python_read_word(memory, string + offset);

	text->width = PYTHON_CHARACTER_WIDTH(state);
	text->size = (uint32_t)MIN(whole, PYTHON_TEXT_SIZE);
	text->is_cut = whole > PYTHON_TEXT_SIZE;
	if (!PYTHON_IS_COMPACT(state) || offset + whole > known)
		return memory->read(memory->context, start + whole - text->size, text->bytes,
				    text->size) == text->size;
	memcpy(text->bytes, head + offset, text->size);
	return true;
}

bool python_read_name(const struct python_memory *memory, const struct python_code_head *head,
		      struct python_code_record *record)
{
	const struct python_layout *layout = &memory->build->layout;

	record->address = head->address;
	record->line = python_half_word(head->bytes, layout->code_line);
	record->flags = python_half_word(head->bytes, layout->code_flags);
	return python_read_text(memory, python_word(head->bytes, layout->code_name), &record->name);
}
