#include "arch/arch.h"

#include <string.h>

#include "base/text.h"

#define DIRECT_CALL 0xe8

/* Retpolines stand in for an indirect call, and are no part of the program's own paths. */
static bool is_thunk(const struct function *function)
{
	const char *symbol = function->symbol;

	return symbol && (text_starts_with(symbol, "__x86_indirect_thunk") ||
			  text_starts_with(symbol, "__llvm_retpoline"));
}

/*
 * Code cannot be decoded backwards, but the bytes of another instruction would hardly ever spell
 * the exact start of a function.
 */
const struct function *arch_direct_callee(const struct module *module, uint64_t return_address)
{
	uint8_t code[5];
	int32_t distance;

	if (!module_read(module, return_address - sizeof(code), code, sizeof(code)) ||
	    code[0] != DIRECT_CALL)
		return NULL;
	memcpy(&distance, code + 1, sizeof(distance));

	uint64_t target = return_address + (uint64_t)(int64_t)distance;
	const struct function *callee = module_function_at(module, target);

	return callee && callee->start == target && !is_thunk(callee) ? callee : NULL;
}
