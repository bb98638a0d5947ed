#include "arch/x86_64/thunk.h"

#include <string.h>

#include "arch/x86_64/destination.h"

#define RETURN_THEN_CALL "\xc3\xe8"
#define MAX_THUNK_SIZE 48
#define MAX_TRAP_SIZE 32 /* clang pads the loop */

static bool decode(const struct reader *code, uint64_t start, uint64_t address,
		   struct x86_instruction *out)
{
	return address - start < code->size &&
	       x86_decode(code->bytes + (address - start), code->size - (address - start), address,
			  out);
}

/* Whether the instructions from here do nothing but jump back to it. */
static bool is_trap(const struct reader *code, uint64_t start, uint64_t address)
{
	struct x86_instruction at;

	for (uint64_t next = address; decode(code, start, next, &at); next += at.length)
		if (at.flow != X86_NEXT || at.writes)
			return at.flow == X86_JUMP && at.target == address;
	return false;
}

static bool is_short_call(const struct x86_instruction *at)
{
	return at->flow == X86_CALL && at->target - (at->address + at->length) - 1 < MAX_TRAP_SIZE;
}

bool x86_thunk_at(const struct module *module, uint64_t address, struct x86_thunk *thunk)
{
	uint8_t bytes[MAX_THUNK_SIZE];
	const struct reader code = { .bytes = bytes,
				     .size = x86_read_code(module, address, bytes, sizeof(bytes)) };
	struct x86_instruction call, fix, last;

	if (!decode(&code, address, address, &call) || !is_short_call(&call) ||
	    !is_trap(&code, address, address + call.length) ||
	    !decode(&code, address, call.target, &fix) || fix.move.base != CPU_RSP ||
	    !decode(&code, address, fix.address + fix.length, &last) || last.flow != X86_RETURN)
		return false;
	*thunk = (struct x86_thunk){ .through = X86_NO_REGISTER,
				     .length = (uint8_t)(last.address + last.length - address) };
	/* It either drops the call's return address, or overwrites it with the destination. */
	if (fix.move.kind == X86_COPIES && fix.move.value == CPU_RSP && fix.move.offset == 8) {
		thunk->flow = X86_RETURN;
		return true;
	}
	thunk->flow = X86_JUMP_INDIRECT;
	thunk->through = fix.move.value;
	return fix.move.kind == X86_STORES && !fix.move.offset;
}

void x86_thunk_unfold(const struct module *module, struct x86_instruction *at)
{
	struct x86_thunk thunk;

	if (!is_short_call(at) || !x86_thunk_at(module, at->address, &thunk))
		return;
	at->flow = thunk.flow;
	at->first_register = thunk.through;
	at->length = thunk.length;
	at->target = 0;
}

/* The call to such a thunk comes right after it. Until its own call, it has pushed nothing. */
struct frame_rule frame_rule_of_inline_thunk(const struct module *module, uint64_t address)
{
	uint8_t bytes[MAX_THUNK_SIZE];
	const struct reader code = { .bytes = bytes,
				     .size = x86_read_code(module, address, bytes, sizeof(bytes)) };
	const uint8_t *last = memmem(bytes, code.size, RETURN_THEN_CALL, 2);
	struct x86_instruction call;
	struct x86_thunk thunk;

	if (last && decode(&code, address, address + (uint64_t)(last - bytes) + 1, &call) &&
	    address - call.target < MAX_THUNK_SIZE && x86_thunk_at(module, call.target, &thunk) &&
	    thunk.flow == X86_JUMP_INDIRECT && call.target + thunk.length == call.address)
		return frame_rule_of_size(address == call.target ? 0 : 8);
	return (struct frame_rule){ .kind = FRAME_UNKNOWN };
}

/* A function that is empty but for an inline thunk has the same code, so a name decides. */
bool arch_is_thunk(const struct module *module, const struct function *function)
{
	const char *symbol = function->symbol;
	struct x86_thunk thunk;

	return function->size <= MAX_THUNK_SIZE && (!symbol || symbol[0] == '_') &&
	       x86_thunk_at(module, function->start, &thunk);
}
