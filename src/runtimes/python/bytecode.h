/* Where the body of a generator or a coroutine starts and returns, in its bytecode. */
#ifndef RUNTIMES_PYTHON_BYTECODE_H
#define RUNTIMES_PYTHON_BYTECODE_H

#include "base/memory.h"

#define PYTHON_UNIT_SIZE 2 /* of an instruction, and of each entry of the cache that follows it */

/* Offsets are in bytes. */
struct python_body {
	bool is_understood; /* not if a debugger or a coverage tool has rewritten instructions */
	size_t start;	    /* an instruction that runs when it is first resumed */
	bool repeats_start; /* up to 3.9, a loop can go back to that */
	id_list returns;
};

/* The bytecode is as the interpreter runs it, specialised. The caller frees the list. */
struct python_body python_find_body(uint32_t minor, const uint8_t *bytecode, size_t size);
/* In units, with its cache. */
size_t python_instruction_length(uint32_t minor, uint8_t opcode);

#endif
