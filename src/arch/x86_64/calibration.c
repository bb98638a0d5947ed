#include "arch/arch.h"

/* Each instruction is one byte long. */
__asm__(".pushsection .text\n"
	".globl arch_calibration_stub\n"
	".hidden arch_calibration_stub\n"
	".type arch_calibration_stub, @function\n"
	"arch_calibration_stub:\n"
	"push %rbx\n"
	"pop %rbx\n"
	"ret\n"
	".size arch_calibration_stub, . - arch_calibration_stub\n"
	".popsection");

uint64_t arch_calibration_offset(enum probe_class class)
{
	return class;
}

uint64_t arch_count_cycles(void)
{
	return __builtin_ia32_rdtsc();
}
