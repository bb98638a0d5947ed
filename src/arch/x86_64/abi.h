#ifndef ARCH_X86_64_ABI_H
#define ARCH_X86_64_ABI_H

#include "bpf/arch/registers.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define ARCH_NAME "x86-64"
#define ARCH_DEBIAN_NAME "amd64"
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_RELOCATES_ABSOLUTE R_X86_64_64
#define ARCH_RELOCATES_GLOBAL R_X86_64_GLOB_DAT
#define ARCH_RELOCATES_IFUNC R_X86_64_IRELATIVE
#define ARCH_RELOCATES_JUMP_SLOT R_X86_64_JUMP_SLOT
#define ARCH_RELOCATES_RELATIVE R_X86_64_RELATIVE
#define ARCH_SHADOW_STACK_STATUS "\nx86_Thread_features:\tshstk" /* in /proc/PID/status */
/* The system calls that poll, and that newer CPUs lack. */
#define ARCH_OLD_POLLS SYS_epoll_wait, SYS_poll, SYS_select,

#define ARCH_BREAKPOINT_SIZE 1
#define ARCH_BREAKPOINT_BYTE 0xcc
#define ARCH_DIRECT_CALL_SIZE 5
/* How far a call lowers sp. Its return address lies there, just below its frame address. */
#define ARCH_CALL_PUSH_SIZE 8
/* On AMD's CPUs, a loop in the same aligned bytes as a debug register's takes this much more time.
 */
#define ARCH_WATCHED_LINE_SIZE 64
#define ARCH_WATCHED_LINE_SLOWING 2.5

#define ARCH_START_CODE_SIZE 48

/* Even in a stripped program, _start hands main's address to libc in rdi, just before its call. */
static inline uint64_t arch_find_main(const uint8_t code[ARCH_START_CODE_SIZE], uint64_t address)
{
	for (size_t at = 0; at + 9 <= ARCH_START_CODE_SIZE; at++) {
		bool relative = memcmp(code + at, "\x48\x8d\x3d", 3) == 0;
		bool absolute = memcmp(code + at, "\x48\xc7\xc7", 3) == 0;
		bool calls = memcmp(code + at + 7, "\xff\x15", 2) == 0 ||
			     memcmp(code + at + 7, "\x67\xe8", 2) == 0;
		int32_t operand;

		memcpy(&operand, code + at + 3, sizeof(operand));
		if (calls && (relative || absolute))
			return (uint64_t)operand + (relative ? address + at + 7 : 0);
	}
	return 0;
}

#endif
