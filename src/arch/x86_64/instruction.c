#include "arch/x86_64/instruction.h"

#include <Zydis/Zydis.h>

#define ANY_REPEAT (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/*
 * The kernel runs a probed instruction from a copy, or emulates it, and gets some wrong: a probe
 * on syscall kills the process, one on pushf changes its result, and some kernels accept one on
 * a VEX instruction and compute wrong values. So only these plain ones are ever probed.
 */
static bool is_allowed_mnemonic(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_DEC:
	case ZYDIS_MNEMONIC_ENDBR64:
	case ZYDIS_MNEMONIC_IMUL:
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVSX:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_MOVZX:
	case ZYDIS_MNEMONIC_NEG:
	case ZYDIS_MNEMONIC_NOT:
	case ZYDIS_MNEMONIC_OR:
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_SAR:
	case ZYDIS_MNEMONIC_SHL:
	case ZYDIS_MNEMONIC_SHR:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_XOR:
		return true;
	default:
		return false;
	}
}

static int8_t general_register(ZydisRegister value)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, value);

	if (ZydisRegisterGetClass(whole) != ZYDIS_REGCLASS_GPR64)
		return X86_NO_REGISTER;
	return (int8_t)(whole - ZYDIS_REGISTER_RAX);
}

static bool has_plain_prefixes(const ZydisDecodedInstruction *instruction, bool transfers)
{
	for (int i = 0; i < instruction->raw.prefix_count; i++) {
		uint8_t prefix = instruction->raw.prefixes[i].value;
		bool rex = (prefix & 0xf0) == 0x40;
		/* "bnd jmp", "rep ret" and endbr64 use the repeat prefixes and do not repeat. */
		bool marker = (prefix == 0xf2 || prefix == 0xf3) &&
			      (transfers || instruction->mnemonic == ZYDIS_MNEMONIC_ENDBR64);

		if (!rex && !marker && (prefix != 0x66 || transfers))
			return false;
	}
	return true;
}

static void classify_probe(const struct decoded *decoded, struct x86_instruction *out)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	bool short_nop = instruction->mnemonic == ZYDIS_MNEMONIC_NOP && out->length == 1;
	bool register_push = instruction->mnemonic == ZYDIS_MNEMONIC_PUSH &&
			     out->first_register != X86_NO_REGISTER &&
			     instruction->operand_width == 64 &&
			     (instruction->opcode & 0xf8) == 0x50;

	out->can_probe = instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
			 has_plain_prefixes(instruction, out->flow != X86_NEXT) &&
			 instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR &&
			 (is_allowed_mnemonic(instruction->mnemonic) || short_nop ||
			  out->condition != SITE_ALWAYS);
	for (int i = 0; i < instruction->operand_count_visible; i++)
		if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    general_register(decoded->operands[i].reg.value) == X86_NO_REGISTER)
			out->can_probe = false;
	out->is_emulated = out->can_probe && (short_nop || register_push || out->target);
}

static void read_operands(const struct decoded *decoded, struct x86_instruction *out)
{
	uint64_t next = out->address + out->length;

	for (int i = 0; i < decoded->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		bool visible = i < decoded->instruction.operand_count_visible;

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
			int8_t number = general_register(operand->reg.value);

			if (i == 0 && visible)
				out->first_register = number;
			if (number >= 0 && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
				out->writes |= 1U << number;
		} else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && visible) {
			out->is_indexed = operand->mem.index != ZYDIS_REGISTER_NONE;
			if (operand->mem.base == ZYDIS_REGISTER_RIP)
				out->reference = next + (uint64_t)operand->mem.disp.value;
			else if (operand->mem.base == ZYDIS_REGISTER_NONE)
				out->reference = (uint64_t)operand->mem.disp.value;
		} else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
			   operand->imm.is_relative) {
			out->target = next + operand->imm.value.u;
		}
	}
}

static enum x86_flow classify_flow(const ZydisDecodedInstruction *instruction, bool direct)
{
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return direct ? X86_JUMP : X86_JUMP_INDIRECT;
	case ZYDIS_MNEMONIC_CALL:
		return X86_CALL;
	case ZYDIS_MNEMONIC_RET:
		return X86_RETURN;
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
		return X86_STOP;
	default:
		return direct ? X86_BRANCH : X86_NEXT;
	}
}

static void classify_use(const struct decoded *decoded, const uint8_t *code,
			 struct x86_instruction *out)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	const ZydisDecodedOperand *source = &decoded->operands[1];
	ZydisMnemonic mnemonic = instruction->mnemonic;
	ZydisInstructionCategory category = instruction->meta.category;

	out->has_lock = instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK;
	out->has_notrack = out->flow == X86_JUMP_INDIRECT && code[0] == 0x3e;
	out->is_padding = mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_INT3;
	out->is_slow = category == ZYDIS_CATEGORY_SYSCALL || category == ZYDIS_CATEGORY_INTERRUPT ||
		       (instruction->attributes & ANY_REPEAT);
	out->is_unlikely =
		(out->length == 2 && !code[0] && !code[1]) || category == ZYDIS_CATEGORY_IO ||
		category == ZYDIS_CATEGORY_IOSTRINGOP ||
		instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
		((instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) && out->flow != X86_STOP);
	out->is_arithmetic = (mnemonic == ZYDIS_MNEMONIC_LEA && !out->reference) ||
			     mnemonic == ZYDIS_MNEMONIC_ADD;
	if (mnemonic == ZYDIS_MNEMONIC_SUB && out->first_register == CPU_RSP &&
	    instruction->operand_width == 64 && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	    source->imm.value.s > 0)
		out->allocates = (uint32_t)source->imm.value.s;
}

static int8_t whole_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER || operand->size != 64)
		return X86_NO_REGISTER;
	return general_register(operand->reg.value);
}

/* A move between a register and a register plus a constant, or the memory there. */
static struct x86_move plain_move(enum x86_move_kind kind, const ZydisDecodedOperand *value,
				  const ZydisDecodedOperand *other)
{
	struct x86_move move = { .kind = kind,
				 .value = whole_register(value),
				 .base = whole_register(other) };

	if (other->type == ZYDIS_OPERAND_TYPE_MEMORY && other->mem.index == ZYDIS_REGISTER_NONE &&
	    other->mem.segment != ZYDIS_REGISTER_FS && other->mem.segment != ZYDIS_REGISTER_GS) {
		move.base = general_register(other->mem.base);
		move.offset = (int32_t)other->mem.disp.value;
	}
	return move.value < 0 || move.base < 0 ? (struct x86_move){ 0 } : move;
}

static struct x86_move classify_move(const struct decoded *decoded)
{
	const ZydisDecodedOperand *first = &decoded->operands[0], *second = &decoded->operands[1];
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
	struct x86_move move = { 0 };

	if (mnemonic == ZYDIS_MNEMONIC_MOV && first->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return plain_move(X86_STORES, second, first);
	if (mnemonic == ZYDIS_MNEMONIC_MOV && second->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return plain_move(X86_LOADS, first, second);
	if (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_LEA)
		return plain_move(X86_COPIES, first, second);
	if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP)
		return (struct x86_move){ .kind = mnemonic == ZYDIS_MNEMONIC_PUSH ? X86_PUSHES
										  : X86_POPS,
					  .value = whole_register(first) };
	if (mnemonic == ZYDIS_MNEMONIC_PUSHFQ || mnemonic == ZYDIS_MNEMONIC_POPFQ)
		return (struct x86_move){ .kind = mnemonic == ZYDIS_MNEMONIC_PUSHFQ ? X86_PUSHES
										    : X86_POPS,
					  .value = X86_NO_REGISTER };
	if (mnemonic == ZYDIS_MNEMONIC_LEAVE)
		move.kind = X86_LEAVES;
	if (mnemonic == ZYDIS_MNEMONIC_XOR && first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    second->type == first->type && first->reg.value == second->reg.value)
		move = (struct x86_move){ .kind = X86_CLEARS,
					  .value = general_register(first->reg.value) };
	if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
	    second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		move = plain_move(X86_COPIES, first, first);
		move.offset = (int32_t)(mnemonic == ZYDIS_MNEMONIC_ADD ? second->imm.value.s
								       : -second->imm.value.s);
	}
	return move;
}

bool x86_decode(const uint8_t *code, size_t size, uint64_t address, struct x86_instruction *out)
{
	struct decoded decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &decoded.instruction,
						 decoded.operands)))
		return false;

	const ZydisDecodedInstruction *instruction = &decoded.instruction;
	uint8_t jcc = instruction->opcode_map == ZYDIS_OPCODE_MAP_0F ? 0x80 : 0x70;

	*out = (struct x86_instruction){ .address = address,
					 .length = instruction->length,
					 .condition = SITE_ALWAYS,
					 .first_register = X86_NO_REGISTER };
	read_operands(&decoded, out);
	out->flow = classify_flow(instruction, out->target);
	if (out->flow == X86_BRANCH && (instruction->opcode & 0xf0) == jcc)
		out->condition = instruction->opcode & 0x0f;
	classify_use(&decoded, code, out);
	classify_probe(&decoded, out);
	out->move = classify_move(&decoded);
	return true;
}

bool site_condition_holds(uint8_t condition, uint32_t flags)
{
	bool carry = flags & 0x1, parity = flags & 0x4, zero = flags & 0x40, sign = flags & 0x80;
	bool overflow = flags & 0x800, less = sign != overflow;
	const bool tests[] = { overflow, carry,	 zero, carry || zero,
			       sign,	 parity, less, less || zero };

	return condition >= SITE_ALWAYS || tests[condition >> 1] != (condition & 1);
}
