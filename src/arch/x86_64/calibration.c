#include "arch/arch.h"

#include <cpuid.h>
#include <string.h>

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
	".globl arch_watched_stub\n"
	".hidden arch_watched_stub\n"
	".type arch_watched_stub, @function\n"
	"arch_watched_stub:\n"
	"ret\n"
	".size arch_watched_stub, . - arch_watched_stub\n"
	".popsection");

uint64_t arch_calibration_offset(enum probe_class class)
{
	return class;
}

void arch_copy_as_string(void *to, const void *from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

uint64_t arch_count_cycles(void)
{
	return __builtin_ia32_rdtsc();
}

/*
 * QEMU's emulator can deliver a second trap inside the handler of a data breakpoint, as no CPU
 * does, and Linux then never returns from it. The emulator has its own signature among the
 * hypervisors'.
 */
bool arch_can_watch_data(void)
{
	unsigned most_leaf, signature[3];

	__cpuid(0x40000000, most_leaf, signature[0], signature[1], signature[2]);
	return memcmp(signature, "TCGTCGTCGTCG", sizeof(signature)) != 0;
}
