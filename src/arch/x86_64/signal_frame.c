#include "arch/x86_64/signal_frame.h"

#include <string.h>
#include <sys/ucontext.h>

#include "arch/x86_64/instruction.h"

/* Every C library has just these bytes, "mov $15, %rax; syscall", because debuggers expect them. */
bool arch_is_signal_return(const struct module *module, uint64_t address)
{
	static const uint8_t sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
	uint8_t code[sizeof(sigreturn)];

	return module_read(module, address, code, sizeof(code)) &&
	       memcmp(code, sigreturn, sizeof(code)) == 0;
}

static struct frame_place in_context(size_t index, uint8_t holder)
{
	size_t offset = offsetof(ucontext_t, uc_mcontext.gregs) + index * sizeof(greg_t);

	return (struct frame_place){ .base = FRAME_SP,
				     .offset = (int32_t)offset,
				     .holder = holder };
}

struct frame_rule x86_signal_rule(void)
{
	return (struct frame_rule){
		.kind = FRAME_SIGNAL,
		.cfa = in_context(REG_RSP, 0),
		.cfa_is_loaded = true,
		.return_address = in_context(REG_RIP, 0),
		.saved = { in_context(REG_RBX, X86_RBX), in_context(REG_RBP, X86_RBP),
			   in_context(REG_R12, X86_R12), in_context(REG_R13, X86_R13),
			   in_context(REG_R14, X86_R14), in_context(REG_R15, X86_R15) },
		.saved_count = FRAME_MAX_SAVED,
	};
}
