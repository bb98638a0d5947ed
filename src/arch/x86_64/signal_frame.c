/* The frame that the kernel builds under a signal handler. */
#include "arch/arch.h"

#include <string.h>
#include <sys/ucontext.h>

#define SYSCALL_LENGTH 2

/* Every C library has just these bytes, "mov $15, %rax; syscall", because debuggers expect them. */
static const uint8_t sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };

static bool starts_sigreturn(const struct module *module, uint64_t address)
{
	uint8_t code[sizeof(sigreturn)];

	return module_read(module, address, code, sizeof(code)) &&
	       memcmp(code, sigreturn, sizeof(code)) == 0;
}

bool arch_is_signal_return(const struct module *module, uint64_t address, bool is_return_address)
{
	uint8_t around[2 * sizeof(sigreturn)];

	/* Nearly every sample asks, so one read settles the usual case. */
	if (module_read(module, address - sizeof(sigreturn), around, sizeof(around)) &&
	    !memmem(around, sizeof(around), sigreturn, sizeof(sigreturn)))
		return false;
	if (starts_sigreturn(module, address))
		return true;
	if (is_return_address)
		return false;

	const struct function *function = module_function_at(module, address);

	/* While the system call runs, the thread's address is the one after it. */
	return starts_sigreturn(module, address + SYSCALL_LENGTH - sizeof(sigreturn)) ||
	       (starts_sigreturn(module, address - sizeof(sigreturn)) &&
		!(function && function->start == address));
}

static struct frame_place in_context(size_t index)
{
	size_t offset = offsetof(ucontext_t, uc_mcontext.gregs) + index * sizeof(greg_t);

	return (struct frame_place){ .base = FRAME_SP, .offset = (int32_t)offset };
}

struct frame_place frame_place_in_signal(enum frame_register number)
{
	static const uint8_t indexes[FRAME_CFA] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX,
						    REG_RSP, REG_RBP, REG_RSI, REG_RDI,
						    REG_R8,  REG_R9,  REG_R10, REG_R11,
						    REG_R12, REG_R13, REG_R14, REG_R15 };

	return in_context(indexes[number]);
}

struct frame_rule frame_rule_of_signal(void)
{
	return (struct frame_rule){ .kind = FRAME_SIGNAL,
				    .cfa = in_context(REG_RSP),
				    .cfa_is_loaded = true,
				    .return_address = in_context(REG_RIP),
				    .has_all_registers = true };
}
