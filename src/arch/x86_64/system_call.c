/*
 * From 2.41, glibc makes every system call that can block through the same three functions. As rows
 * they would lead the operators, and say nothing. They have no names without a debug file, so they
 * are known by what they do: each passes on a system call's number that its caller has chosen.
 */
#include "arch/arch.h"

#include "arch/x86_64/destination.h"

#define MOST_BYTES 192
#define SYSCALL "\x0f\x05"
#define PUSH_FROM_STACK "\xff\x74\x24"

/* `*relay` is where it calls just after pushing one of its own arguments from the stack, or 0. */
static bool makes_callers_system_call(const struct module *module, const struct function *function,
				      uint64_t *relay)
{
	uint8_t code[MOST_BYTES];
	size_t size = function && function->size <= sizeof(code)
			      ? x86_read_code(module, function->start, code, function->size)
			      : 0;
	uint32_t arguments = 1U << CPU_RDI | 1U << CPU_RSI;
	bool has_number = false, has_pushed = false;
	struct x86_instruction at;

	for (size_t i = 0; i < size && x86_decode(code + i, size - i, function->start + i, &at);
	     i += at.length) {
		if (at.length == strlen(SYSCALL) && memcmp(code + i, SYSCALL, at.length) == 0)
			return has_number;
		if (at.flow == X86_CALL && has_pushed)
			*relay = at.target;
		has_pushed = at.length > strlen(PUSH_FROM_STACK) &&
			     memcmp(code + i, PUSH_FROM_STACK, strlen(PUSH_FROM_STACK)) == 0;
		if (at.writes & 1U << CPU_RAX)
			has_number = at.move.value == CPU_RAX &&
				     (at.move.kind == X86_LOADS
					      ? at.move.base == CPU_RSP
					      : at.move.kind == X86_COPIES && at.move.base >= 0 &&
							(arguments >> at.move.base & 1));
		arguments &= ~(uint32_t)at.writes;
	}
	return false;
}

bool arch_relays_system_call(const struct module *module, const struct function *function)
{
	const char *symbol = function->symbol;
	uint64_t relay = 0;

	if (symbol)
		return symbol[0] == '_' && strstr(symbol, "syscall_cancel");
	return makes_callers_system_call(module, function, &relay) ||
	       (relay &&
		makes_callers_system_call(module, module_function_at(module, relay), &relay));
}
