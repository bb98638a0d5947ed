/* One x86-64 instruction, reduced to what probes and unwinding need. The only user of Zydis. */
#ifndef ARCH_X86_64_INSTRUCTION_H
#define ARCH_X86_64_INSTRUCTION_H

#include "arch/arch.h"

#define X86_MAX_LENGTH 15
#define X86_NO_REGISTER (-1)

/* The registers that a function must hand back unchanged, besides the stack pointer. */
#define X86_PRESERVED (1U << CPU_RBX | 1U << CPU_RBP | 0xfU << CPU_R12)

enum x86_flow {
	X86_NEXT,
	X86_BRANCH,
	X86_JUMP,
	X86_JUMP_INDIRECT,
	X86_CALL,
	X86_RETURN,
	X86_STOP, /* ud2, hlt or int3 */
};

/* The ways of moving a whole register that making and removing a frame takes. */
enum x86_move_kind {
	X86_MOVES_NOTHING,
	X86_COPIES, /* value = base + offset */
	X86_LOADS,  /* value = [base + offset] */
	X86_STORES, /* [base + offset] = value */
	X86_PUSHES, /* value, which may be X86_NO_REGISTER */
	X86_POPS,   /* value, which may be X86_NO_REGISTER */
	X86_LEAVES,
	X86_CLEARS, /* value = 0 */
};

struct x86_move {
	int32_t offset;
	uint8_t kind; /* enum x86_move_kind */
	int8_t value;
	int8_t base;
};

struct x86_instruction {
	uint64_t address;
	uint64_t target;    /* of a direct branch, jump or call */
	uint64_t reference; /* the fixed address in a memory operand */
	uint8_t length;
	enum x86_flow flow;
	uint8_t condition;     /* of a branch that tests flags; otherwise SITE_ALWAYS */
	int8_t first_register; /* the first operand, if it is a general register */
	uint16_t writes;       /* a bit for each general register */
	uint32_t allocates;    /* n for "sub $n, %rsp" */
	struct x86_move move;
	bool can_probe;
	bool is_emulated; /* the kernel runs it without a single step */
	bool is_padding;
	bool is_slow;	    /* a system call or a string loop */
	bool is_unlikely;   /* no compiler emits it, so these bytes may be data */
	bool is_indexed;    /* its memory operand has an index register */
	bool is_arithmetic; /* add or lea from registers, as in a jump table's lookup */
	bool has_lock;
	bool has_notrack;
};

bool x86_decode(const uint8_t *code, size_t size, uint64_t address, struct x86_instruction *out);

#endif
