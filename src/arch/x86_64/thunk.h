/*
 * Code built against Spectre replaces returns and indirect jumps with a call over a loop that
 * traps speculation. Such a thunk is inline, or a function that is jumped to. It is known by its
 * code, because stripping removes its name. Private to this folder.
 */
#ifndef ARCH_X86_64_THUNK_H
#define ARCH_X86_64_THUNK_H

#include "arch/x86_64/instruction.h"

struct x86_thunk {
	enum x86_flow flow; /* X86_RETURN or X86_JUMP_INDIRECT */
	int8_t through;	    /* the register that a jump goes through */
	uint8_t length;
};

bool x86_thunk_at(const struct module *module, uint64_t address, struct x86_thunk *thunk);
/* Turns a call that starts an inline thunk into the one long instruction that it stands for. */
void x86_thunk_unfold(const struct module *module, struct x86_instruction *at);

#endif
