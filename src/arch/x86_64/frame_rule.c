#include "arch/arch.h"

#include <dwarf.h>

#include "arch/x86_64/destination.h"

#define DWARF_RETURN_ADDRESS 16
#define MAX_PROLOGUE_INSTRUCTIONS 64

/* By their numbers in DWARF. */
static const uint8_t registers[CPU_REGISTERS] = { CPU_RAX, CPU_RDX, CPU_RCX, CPU_RBX,
						  CPU_RSI, CPU_RDI, CPU_RBP, CPU_RSP,
						  CPU_R8,  CPU_R9,  CPU_R10, CPU_R11,
						  CPU_R12, CPU_R13, CPU_R14, CPU_R15 };

struct frame_rule frame_rule_of_size(int32_t size)
{
	return (struct frame_rule){
		.kind = FRAME_ORDINARY,
		.cfa = { .base = FRAME_SP, .offset = size + 8 },
		.return_address = { .base = FRAME_CFA, .offset = -8 },
	};
}

struct frame_rule frame_rule_of_frame_pointer(void)
{
	struct frame_rule rule = frame_rule_of_size(8);

	rule.cfa.base = CPU_RBP;
	rule.saved[rule.saved_count++] =
		(struct frame_place){ .base = FRAME_CFA, .offset = -16, .holder = CPU_RBP };
	return rule;
}

bool frame_rule_is_empty(const struct frame_rule *rule)
{
	return rule->kind == FRAME_ORDINARY && rule->cfa.base == FRAME_SP &&
	       rule->cfa.offset == 8 && !rule->cfa_is_loaded && !rule->cfa_scale;
}

static bool read_register_offset(const Dwarf_Op *op, struct frame_place *place)
{
	bool extended = op->atom == DW_OP_bregx;
	Dwarf_Word number = extended ? op->number : (Dwarf_Word)op->atom - DW_OP_breg0;

	if (number >= CPU_REGISTERS)
		return false;
	place->offset = (int32_t)(extended ? op->number2 : op->number);
	place->base = registers[number];
	return true;
}

/* Accepts "+ register * constant", as OpenSSL has for frames that hold a whole number. */
static bool read_index(const Dwarf_Op ops[4], struct frame_rule *rule)
{
	struct frame_place index;

	if (!read_register_offset(&ops[0], &index) || index.offset || ops[1].atom < DW_OP_lit0 ||
	    ops[1].atom > DW_OP_lit31 || ops[2].atom != DW_OP_mul || ops[3].atom != DW_OP_plus)
		return false;
	rule->cfa_index = index.base;
	rule->cfa_scale = ops[1].atom - DW_OP_lit0;
	return true;
}

/* Accepts "register + offset", then optionally an index, a load, and another offset. */
static bool read_cfa(Dwarf_Frame *frame, struct frame_rule *rule)
{
	Dwarf_Op *ops;
	size_t count, at = 1;

	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count < 1 ||
	    !read_register_offset(&ops[0], &rule->cfa))
		return false;
	if (count >= at + 4 && read_index(ops + at, rule))
		at += 4;
	if (at == count)
		return true;
	rule->cfa_is_loaded = ops[at++].atom == DW_OP_deref;
	if (at < count && ops[at].atom == DW_OP_plus_uconst)
		rule->cfa_after_load = (int32_t)ops[at++].number;
	return rule->cfa_is_loaded && at == count;
}

enum saved {
	SAVED_IN_MEMORY,
	SAVED_IN_REGISTER,
	SAVED_NOWHERE,
	SAVED_OTHERWISE
};

static enum saved read_saved(Dwarf_Frame *frame, int number, struct frame_place *place)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	*place = (struct frame_place){ .base = FRAME_CFA };
	if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
		return SAVED_OTHERWISE;
	if (!count)
		return ops ? SAVED_NOWHERE : SAVED_OTHERWISE;
	if (count == 1 && ops[0].atom == DW_OP_regx && ops[0].number < CPU_REGISTERS) {
		place->base = registers[ops[0].number];
		return SAVED_IN_REGISTER;
	}
	if (count > 2 || ops[0].atom != DW_OP_call_frame_cfa)
		return SAVED_OTHERWISE;
	if (count == 2 && ops[1].atom == DW_OP_plus_uconst)
		place->offset = (int32_t)ops[1].number;
	else if (count == 2 && !read_register_offset(&ops[1], place))
		return SAVED_OTHERWISE;
	return SAVED_IN_MEMORY;
}

static struct frame_rule read_rule(Dwarf_Frame *frame)
{
	struct frame_rule rule = { 0 };
	enum saved return_address = read_saved(frame, DWARF_RETURN_ADDRESS, &rule.return_address);
	bool signal = false;

	dwarf_frame_info(frame, NULL, NULL, &signal);
	for (int number = 0; number < CPU_REGISTERS; number++) {
		struct frame_place place;

		if (!(X86_PRESERVED & 1U << registers[number]) ||
		    read_saved(frame, number, &place) != SAVED_IN_MEMORY)
			continue;
		place.holder = registers[number];
		rule.saved[rule.saved_count++] = place;
	}
	if (return_address == SAVED_NOWHERE)
		rule.kind = FRAME_OUTERMOST;
	else if (return_address != SAVED_OTHERWISE && read_cfa(frame, &rule))
		rule.kind = signal ? FRAME_SIGNAL : FRAME_ORDINARY;
	rule.returns_by_register = return_address == SAVED_IN_REGISTER;
	/* longjmp() has its destination in a register too, but its "frame" is the jump buffer. */
	if (rule.returns_by_register && rule.cfa.base != FRAME_SP && rule.cfa.base != CPU_RBP)
		rule.kind = FRAME_UNKNOWN;
	return rule;
}

static struct frame_rule managed_rule(const struct module *module, const struct function *function,
				      uint64_t address)
{
	int64_t size = -1;

	each_runtime(runtime, module->runtimes)
		if (runtime->frame_size)
			size = runtime->frame_size(module, function, address);
	if (function->flags & FUNCTION_IS_STACK_ROOT)
		return (struct frame_rule){ .kind = FRAME_OUTERMOST };
	if (size < 0 || size > INT32_MAX - 8)
		return (struct frame_rule){ .kind = FRAME_UNKNOWN };
	return frame_rule_of_size((int32_t)size);
}

/* `*end` is the first address past those that the same row of the table is for. */
static struct frame_rule table_rule(struct module *module, uint64_t address, uint64_t *end)
{
	struct frame_rule rule = { .kind = FRAME_UNKNOWN };

	pthread_mutex_lock(&module->cfi_lock);

	Dwarf_CFI *const tables[] = { module->cfi, module->debug_frame.cfi };

	for (size_t i = 0; i < ARRAY_SIZE(tables) && rule.kind == FRAME_UNKNOWN; i++) {
		Dwarf_Frame *frame = NULL;

		if (tables[i] && dwarf_cfi_addrframe(tables[i], address, &frame) == 0) {
			rule = read_rule(frame);
			dwarf_frame_info(frame, NULL, end, NULL);
			free(frame);
		}
	}
	pthread_mutex_unlock(&module->cfi_lock);
	return rule;
}

struct frame_rule frame_rule_find(struct module *module, uint64_t address)
{
	const struct function *function = module_function_at(module, address);
	uint64_t end;

	if (function && (function->flags & FUNCTION_IS_MANAGED))
		return managed_rule(module, function, address);
	return table_rule(module, address, &end);
}

bool frame_table_is_hollow(struct module *module, const struct function *function)
{
	uint64_t address = function->start, end = 0;
	struct frame_rule rule = table_rule(module, address, &end);
	struct x86_instruction at;

	if (!frame_rule_is_empty(&rule) || end < function->start + function->size)
		return false;
	for (int i = 0;
	     i < MAX_PROLOGUE_INSTRUCTIONS && address - function->start < function->size &&
	     x86_decode_at(module, address, &at);
	     i++, address += at.length)
		if (at.flow == X86_NEXT && (at.writes & 1U << CPU_RSP))
			return true;
	return false;
}
