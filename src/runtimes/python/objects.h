/* Reading a Python process's objects. Any of them can be freed or changed meanwhile. */
#ifndef RUNTIMES_PYTHON_OBJECTS_H
#define RUNTIMES_PYTHON_OBJECTS_H

#include "runtimes/python/layout.h"

struct python_memory {
	const struct python_build *build;
	struct python_types types;
	size_t (*read)(void *context, uint64_t address, void *to, size_t size);
	void *context;
};

/* The start of a code object. */
struct python_code_head {
	uint64_t address;
	uint8_t bytes[PYTHON_CODE_SIZE];
};

uint64_t python_word(const void *object, size_t offset);
uint32_t python_half_word(const void *object, size_t offset);
/* 0 if it cannot be read. */
uint64_t python_read_word(const struct python_memory *memory, uint64_t address);
/* By an object's first word. That of a freed one is 0, or points to the next that is free. */
bool python_is_alive(uint64_t references);

/* False unless a live code object lies there. */
bool python_read_code(const struct python_memory *memory, uint64_t address,
		      struct python_code_head *head);
/* What stays the same while that object lives, and is unlikely to for the next at its address. */
uint64_t python_code_fingerprint(const struct python_build *build,
				 const struct python_code_head *head);
/* Fills in all but the record's head, key and file. False if the name is no string. */
bool python_read_name(const struct python_memory *memory, const struct python_code_head *head,
		      struct python_code_record *record);
bool python_read_text(const struct python_memory *memory, uint64_t string,
		      struct python_text *text);

#endif
