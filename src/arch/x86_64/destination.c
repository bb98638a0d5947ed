#include "arch/x86_64/destination.h"

#include "base/text.h"
#include "binary/dynamic.h"

#define MAX_PADDING 64
#define MAX_STUB_INSTRUCTIONS 3

size_t x86_read_code(const struct module *module, uint64_t address, uint8_t *to, size_t most)
{
	const struct segment *segment = module_code_segment(module, address);
	size_t size = segment ? MIN(most, segment->address + segment->size - address) : 0;

	return size && module_read(module, address, to, size) ? size : 0;
}

bool x86_decode_at(const struct module *module, uint64_t address, struct x86_instruction *out)
{
	uint8_t code[X86_MAX_LENGTH];
	size_t size = x86_read_code(module, address, code, sizeof(code));

	return size && x86_decode(code, size, address, out);
}

static struct location through_slot(struct module *module, uint64_t slot,
				    const struct plan_options *options)
{
	if (!slot || !options->read_slot)
		return (struct location){ 0 };
	return options->read_slot(options->context, (struct location){ module, slot });
}

static uint64_t slot_of(const struct x86_instruction *at)
{
	return at->is_indexed ? 0 : at->reference;
}

/*
 * Before its jump a stub can have endbr64, and mold's puts its number in r11. One that is built
 * against Spectre loads the slot into r11 instead.
 */
uint64_t x86_slot_of_stub(const struct module *module, uint64_t address)
{
	struct x86_instruction at;

	for (int i = 0; i < MAX_STUB_INSTRUCTIONS && x86_decode_at(module, address, &at); i++) {
		if (at.flow == X86_JUMP_INDIRECT || (at.writes == 1U << CPU_R11 && at.reference))
			return slot_of(&at);
		if (at.flow != X86_NEXT || (at.writes & ~(1U << CPU_R11)) || at.reference)
			break;
		address += at.length;
	}
	return 0;
}

struct location x86_destination(struct module *module, const struct x86_instruction *transfer,
				const struct plan_options *options)
{
	/* A pointer that the program can change may lead somewhere else at each call. */
	if (!transfer->target)
		return through_slot(
			module, dynamic_is_fixed(module, slot_of(transfer)) ? slot_of(transfer) : 0,
			options);

	const struct function *function = module_function_at(module, transfer->target);

	if (function && (function->flags & FUNCTION_IS_STUBS))
		return through_slot(module, x86_slot_of_stub(module, transfer->target), options);

	/* Without a section table, some stubs are known only by their code. */
	uint64_t slot =
		function && function->symbol ? 0 : x86_slot_of_stub(module, transfer->target);

	return dynamic_is_fixed(module, slot) ? through_slot(module, slot, options)
					      : (struct location){ module, transfer->target };
}

bool x86_table_has_cases(struct module *module, const struct function *function,
			 const struct x86_instruction *jump)
{
	uint64_t first;

	if (!jump->is_indexed || !jump->reference ||
	    !module_read(module, jump->reference, &first, sizeof(first)))
		return false;

	const struct function *holder = module_function_at(module, first);

	return holder &&
	       (holder->start != first || (holder != function && holder->owner == function->owner));
}

uint64_t x86_skip_padding(const struct module *module, uint64_t address)
{
	struct x86_instruction at;

	for (uint64_t limit = address + MAX_PADDING; address < limit; address += at.length)
		if (module_function_at(module, address) || !x86_decode_at(module, address, &at) ||
		    !at.is_padding)
			break;
	return address;
}

const char *x86_off_limits(const struct function *function)
{
	if (function->flags & FUNCTION_IS_STUBS)
		return "it is a table of PLT stubs";
	if (function->flags & FUNCTION_IS_SIGNAL_RETURN)
		return "it returns from signal handlers, and unwinders read its code";
	if (function->flags &
	    (FUNCTION_IS_STACK_ROOT | FUNCTION_VISITS_SYSTEM_STACK | FUNCTION_RESUMES_FIBER))
		return "it starts or switches stacks in its runtime";
	if (function->flags & FUNCTION_MAY_BE_MANAGED)
		return "its stack may move, and its runtime's function table cannot be read";
	if (function->flags & FUNCTION_IS_COPIED)
		return "its runtime may copy its code, breakpoints and all";
	return NULL;
}
