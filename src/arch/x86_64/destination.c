#include "arch/x86_64/destination.h"

#include "base/text.h"

#define MAX_PADDING 64

bool x86_decode_at(const struct module *module, uint64_t address, struct x86_instruction *out)
{
	const struct segment *segment = module_code_segment(module, address);
	uint8_t code[X86_MAX_LENGTH];
	size_t size = segment ? MIN(sizeof(code), segment->address + segment->size - address) : 0;

	return size && module_read(module, address, code, size) &&
	       x86_decode(code, size, address, out);
}

static struct location through_slot(struct module *module, const struct x86_instruction *transfer,
				    const struct plan_options *options)
{
	if (!transfer->reference || transfer->is_indexed || !options->read_slot)
		return (struct location){ 0 };
	return options->read_slot(options->context,
				  (struct location){ module, transfer->reference });
}

struct location x86_destination(struct module *module, const struct x86_instruction *transfer,
				const struct plan_options *options)
{
	if (!transfer->target)
		return through_slot(module, transfer, options);

	const struct function *function = module_function_at(module, transfer->target);
	struct x86_instruction stub;

	if (!function || !(function->flags & FUNCTION_IS_STUBS))
		return (struct location){ module, transfer->target };

	bool decoded = x86_decode_at(module, transfer->target, &stub);

	if (decoded && stub.flow == X86_NEXT) /* endbr64 */
		decoded = x86_decode_at(module, stub.address + stub.length, &stub);
	if (!decoded || stub.flow != X86_JUMP_INDIRECT)
		return (struct location){ 0 };
	return through_slot(module, &stub, options);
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
	const char *symbol = function->symbol;

	if (function->flags & FUNCTION_IS_STUBS)
		return "it is a table of PLT stubs";
	if (function->flags & FUNCTION_IS_SIGNAL_RETURN)
		return "it returns from signal handlers, and unwinders read its code";
	if (function->flags & (FUNCTION_IS_GO_ROOT | FUNCTION_SWITCHES_GO_STACKS))
		return "it starts or switches stacks in the Go runtime";
	if (function->flags & FUNCTION_IS_UNPLACED_GO)
		return "it may be Go code, and its file's Go function table cannot be read";
	if (symbol && text_starts_with(symbol, "Builtins_"))
		return "V8 may copy its code, breakpoints and all";
	return NULL;
}
