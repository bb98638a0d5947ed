#include "runtimes/python/bytecode.h"

#include <string.h>

#define NO_OPCODE 256

struct opcodes {
	unsigned return_value;
	unsigned return_constant;
	unsigned return_generator; /* what follows it runs when the generator is first resumed */
	unsigned first_instrumented;
	unsigned enter_executor; /* the JIT puts it in place of another instruction */
	const char *caches;	 /* by opcode, a hexadecimal digit */
};

/* From 3.10, which the earlier ones are like. A test holds the caches against each Python's own. */
static const struct opcodes versions[] = {
	{ 83, NO_OPCODE, NO_OPCODE, NO_OPCODE, NO_OPCODE, NULL },
	{ 83, NO_OPCODE, 75, NO_OPCODE, NO_OPCODE,
	  "00011111100001101444444444222200000000044444000550000005aaaa10aa"
	  "1111000011001111110000000000100400000000004200000100500001100001"
	  "00000000000001010000000004400044a0000010111400000111100000000000"
	  "0000000000000000000000000000000000000000000000000000000000000000" },
	{ 83, 121, 75, 237, NO_OPCODE,
	  "0000001110100110101111133100330000300033333333333000000031111011"
	  "1111009099009999999000000000110400000000009100044400400000110000"
	  "0000000000000100000040000400000111000011100300000000000000000000"
	  "0000000000000000000000000000000000000000000000000000000000000000" },
	{ 36, 103, 35, 236, 70,
	  "0001010000000000000000000000000000000001300001000000030000110000"
	  "0000000010000100009000000004010001111000100040000000010000000000"
	  "0000000000000000000000111111111111333333333333333333331111111119"
	  "9999999999944110144411333333111000000000000000000000000000000000" },
	{ 35, NO_OPCODE, 34, 234, 255,
	  "0005000000000000000000000000000000000013000050000000300311000000"
	  "0000001000010000900000000000400010001111001000400000000100000000"
	  "0555555555555553333333333333333333333311111111111999999999999900"
	  "4411014441133333311100000000000000000000000000000000000000000000" },
};

static const struct opcodes *opcodes_of(uint32_t minor)
{
	return &versions[MAX(minor, 10) - 10];
}

size_t python_instruction_length(uint32_t minor, uint8_t opcode)
{
	const char *caches = opcodes_of(minor)->caches;

	if (!caches)
		return 1;
	return 1 +
	       (size_t)(caches[opcode] >= 'a' ? caches[opcode] - 'a' + 10 : caches[opcode] - '0');
}

/* Up to 3.9. An EXTENDED_ARG before it can only make this true for a jump elsewhere. */
static bool jumps_to_start(const uint8_t *instruction)
{
	static const uint8_t absolute_jumps[] = { 111, 112, 113, 114, 115 };

	return !instruction[1] && memchr(absolute_jumps, instruction[0], sizeof(absolute_jumps));
}

struct python_body python_find_body(uint32_t minor, const uint8_t *bytecode, size_t size)
{
	const struct opcodes *opcodes = opcodes_of(minor);
	struct python_body body = { .is_understood = size >= PYTHON_UNIT_SIZE };
	size_t at = 0;

	for (; at + PYTHON_UNIT_SIZE <= size && body.is_understood;
	     at += python_instruction_length(minor, bytecode[at]) * PYTHON_UNIT_SIZE) {
		unsigned opcode = bytecode[at];

		if (opcode == opcodes->return_value || opcode == opcodes->return_constant)
			vec_push(&body.returns, (uint32_t)at);
		if (opcode == opcodes->return_generator && !body.start)
			body.start = at + PYTHON_UNIT_SIZE;
		body.repeats_start |= minor < 10 && jumps_to_start(bytecode + at);
		body.is_understood =
			opcode < opcodes->first_instrumented && opcode != opcodes->enter_executor;
	}
	body.is_understood &= at == size && (body.start || minor <= 10);
	return body;
}
