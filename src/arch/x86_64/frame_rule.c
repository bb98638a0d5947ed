#include "arch/arch.h"

#include <dwarf.h>

#include "binary/golang.h"

enum {
	DWARF_RBX = 3,
	DWARF_RBP = 6,
	DWARF_RSP = 7,
	DWARF_RETURN_ADDRESS = 16
};

static struct frame_rule fixed_frame(int32_t size)
{
	return (struct frame_rule){
		.kind = FRAME_ORDINARY,
		.cfa = { .base = FRAME_SP, .offset = size + 8 },
		.return_address = { .base = FRAME_CFA, .offset = -8 },
		.bp.base = FRAME_UNCHANGED,
		.bx.base = FRAME_UNCHANGED,
	};
}

struct frame_rule frame_rule_of_frame_pointer(void)
{
	struct frame_rule rule = fixed_frame(8);

	rule.cfa.base = FRAME_BP;
	rule.bp = (struct frame_place){ .base = FRAME_CFA, .offset = -16 };
	return rule;
}

bool frame_rule_is_empty(const struct frame_rule *rule)
{
	return rule->kind == FRAME_ORDINARY && rule->cfa.base == FRAME_SP &&
	       rule->cfa.offset == 8 && !rule->cfa_is_loaded;
}

static bool read_register_offset(const Dwarf_Op *op, struct frame_place *place)
{
	bool extended = op->atom == DW_OP_bregx;
	Dwarf_Word number = extended ? op->number : (Dwarf_Word)op->atom - DW_OP_breg0;

	place->offset = (int32_t)(extended ? op->number2 : op->number);
	place->base = FRAME_SP;
	if (number == DWARF_RBP)
		place->base = FRAME_BP;
	else if (number == DWARF_RBX)
		place->base = FRAME_BX;
	return number == DWARF_RSP || place->base != FRAME_SP;
}

/* Accepts "register + offset", then optionally a load, then optionally another offset. */
static bool read_cfa(Dwarf_Frame *frame, struct frame_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count < 1 || count > 3 ||
	    !read_register_offset(&ops[0], &rule->cfa))
		return false;
	rule->cfa_is_loaded = count > 1;
	rule->cfa_after_load = count > 2 ? (int32_t)ops[2].number : 0;
	return (count < 2 || ops[1].atom == DW_OP_deref) &&
	       (count < 3 || ops[2].atom == DW_OP_plus_uconst);
}

enum saved {
	SAVED_IN_MEMORY,
	SAVED_NOWHERE,
	SAVED_OTHERWISE
};

static enum saved read_saved(Dwarf_Frame *frame, int number, struct frame_place *place)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	*place = (struct frame_place){ .base = FRAME_UNCHANGED };
	if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
		return SAVED_OTHERWISE;
	if (!count)
		return ops ? SAVED_NOWHERE : SAVED_OTHERWISE;
	if (count > 2 || ops[0].atom != DW_OP_call_frame_cfa)
		return SAVED_OTHERWISE;

	struct frame_place found = { .base = FRAME_CFA };

	if (count == 2 && ops[1].atom == DW_OP_plus_uconst)
		found.offset = (int32_t)ops[1].number;
	else if (count == 2 && !read_register_offset(&ops[1], &found))
		return SAVED_OTHERWISE;
	*place = found;
	return SAVED_IN_MEMORY;
}

static struct frame_rule read_rule(Dwarf_Frame *frame)
{
	struct frame_rule rule = { 0 };
	enum saved return_address = read_saved(frame, DWARF_RETURN_ADDRESS, &rule.return_address);
	bool signal = false;

	dwarf_frame_info(frame, NULL, NULL, &signal);
	read_saved(frame, DWARF_RBP, &rule.bp);
	read_saved(frame, DWARF_RBX, &rule.bx);
	if (return_address == SAVED_NOWHERE)
		rule.kind = FRAME_OUTERMOST;
	else if (return_address == SAVED_IN_MEMORY && read_cfa(frame, &rule))
		rule.kind = signal ? FRAME_SIGNAL : FRAME_ORDINARY;
	return rule;
}

static struct frame_rule go_rule(const struct module *module, const struct function *function,
				 uint64_t address)
{
	int64_t size = golang_frame_size(module, function, address);

	if (function->flags & FUNCTION_IS_GO_ROOT)
		return (struct frame_rule){ .kind = FRAME_OUTERMOST };
	if (size < 0 || size > INT32_MAX - 8)
		return (struct frame_rule){ .kind = FRAME_UNKNOWN };
	return fixed_frame((int32_t)size);
}

struct frame_rule frame_rule_find(struct module *module, uint64_t address)
{
	const struct function *function = module_function_at(module, address);
	struct frame_rule rule = { .kind = FRAME_UNKNOWN };
	Dwarf_Frame *frame = NULL;

	if (function && (function->flags & FUNCTION_IS_GO))
		return go_rule(module, function, address);
	pthread_mutex_lock(&module->cfi_lock);
	if (module->cfi && dwarf_cfi_addrframe(module->cfi, address, &frame) == 0) {
		rule = read_rule(frame);
		free(frame);
	}
	pthread_mutex_unlock(&module->cfi_lock);
	/* A PLT entry has pushed one word by its eleventh byte. */
	if (rule.kind == FRAME_UNKNOWN && function && (function->flags & FUNCTION_IS_STUBS))
		return fixed_frame(address % 16 >= 11 ? 8 : 0);
	return rule;
}
