#ifndef BPF_ARCH_X86_64_REGISTERS_H
#define BPF_ARCH_X86_64_REGISTERS_H

/* In the order of their codes in instructions. */
enum cpu_register {
	CPU_RAX,
	CPU_RCX,
	CPU_RDX,
	CPU_RBX,
	CPU_RSP,
	CPU_RBP,
	CPU_RSI,
	CPU_RDI,
	CPU_R8,
	CPU_R9,
	CPU_R10,
	CPU_R11,
	CPU_R12,
	CPU_R13,
	CPU_R14,
	CPU_R15,
	CPU_REGISTERS,
};

#define SP_REGISTER CPU_RSP
#define RESULT_REGISTER CPU_RAX /* of a function, and of a system call */
#define ARGUMENT_REGISTER(i) ((int[]){ CPU_RDI, CPU_RSI, CPU_RDX, CPU_RCX, CPU_R8, CPU_R9 }[i])
#define SYSTEM_CALL_REGISTER(i) ((int[]){ CPU_RDI, CPU_RSI, CPU_RDX, CPU_R10, CPU_R8, CPU_R9 }[i])
/* Those besides sp on which compilers base frames, so that every record has them. */
#define BASE_REGISTERS 2
#define BASE_REGISTER(i) ((i) ? CPU_RBX : CPU_RBP)

#define RED_ZONE_SIZE 128 /* the bytes below sp that a function may use */

#endif
