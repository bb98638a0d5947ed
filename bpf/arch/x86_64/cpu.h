#ifndef BPF_ARCH_X86_64_CPU_H
#define BPF_ARCH_X86_64_CPU_H

#include "bpf/user_memory.h"

#include <asm/ptrace.h>

#define SYSTEM_CALL_FUTEX 202
#define SYSTEM_CALL_RESTART 219

#define TRAP_FLAG 0x100

/*
 * The kernel starts an alternate stack with the vector registers, whose size depends on the CPU and
 * on the thread. Below them come the signal's details and the general registers. These are bytes.
 */
#define VECTORS_ALIGNMENT 64
#define VECTORS_LEAST_SIZE 512
#define VECTORS_MOST_SIZE 16384 /* with AMX they take 11 KiB */
/* How far below the vector registers these fields of the kernel's struct sigcontext are. */
#define BELOW_VECTORS_R8 408
#define BELOW_VECTORS_SP 288
#define BELOW_VECTORS_POINTER 224 /* to the vector registers */

struct thread_struct___x86 {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

struct task_struct___x86 {
	struct thread_struct___x86 thread;
} __attribute__((preserve_access_index));

/* The number must be a constant. */
static __always_inline __u64 cpu_register(const struct pt_regs *regs, const int number)
{
	const unsigned long *const places[] = {
		&regs->rax, &regs->rcx, &regs->rdx, &regs->rbx, &regs->rsp, &regs->rbp,
		&regs->rsi, &regs->rdi, &regs->r8,  &regs->r9,	&regs->r10, &regs->r11,
		&regs->r12, &regs->r13, &regs->r14, &regs->r15,
	};

	return *places[number];
}

/* The same in another order, for a loop. It leaves out sp. */
#define CPU_SAVED_REGISTERS 15

static __always_inline __u64 cpu_saved_register(const struct pt_regs *regs, int place)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (const __u64 *)regs + place);
	return value;
}

static __always_inline __u64 cpu_ip(const struct pt_regs *regs)
{
	return regs->rip;
}

/* What site_condition_holds() takes. */
static __always_inline __u16 cpu_conditions(const struct pt_regs *regs)
{
	return regs->eflags;
}

static __always_inline bool cpu_is_stepping(const struct pt_regs *regs)
{
	return regs->eflags & TRAP_FLAG;
}

/* The kernel has the upper half of the addresses. */
static __always_inline bool cpu_is_in_kernel(const struct pt_regs *regs)
{
	return (__s64)regs->rip < 0;
}

/* Whether it is at a `rep movs` or a `rep stos`, which copy and fill memory. */
static __always_inline bool cpu_is_copying(const struct pt_regs *regs)
{
	__u32 code = 0;

	if (cpu_is_in_kernel(regs))
		bpf_probe_read_kernel(&code, sizeof(code), (void *)regs->rip);
	else
		bpf_probe_read_user(&code, sizeof(code), (void *)regs->rip);

	__u8 operation = ((code & 0xf000) == 0x4000 ? code >> 16 : code >> 8) & 0xfe;

	return (__u8)code == 0xf3 && (operation == 0xa4 || operation == 0xaa);
}

/* The one that the thread is in; negative if none. */
static __always_inline __s64 cpu_system_call(const struct pt_regs *regs)
{
	return regs->orig_rax;
}

/* The thread's pthread_t, which the C libraries put just above its stack and its locals. */
static __always_inline __u64 cpu_thread_pointer(const struct task_struct *task)
{
	return ((const struct task_struct___x86 *)task)->thread.fsbase;
}

/*
 * Where the registers end in the outermost signal's frame on a stack that ends at `top`, or 0 if
 * there is no such frame above sp. The frame is known by its pointer to the vector registers.
 */
static __always_inline __u64 cpu_find_signal_frame(__u64 sp, __u64 top, struct task_struct *task,
						   const enum reading reading)
{
	__u64 vectors = (top - VECTORS_LEAST_SIZE) & -VECTORS_ALIGNMENT;

	for (int i = 0; i < VECTORS_MOST_SIZE / VECTORS_ALIGNMENT && vectors > sp; i++) {
		if (read_word(vectors - BELOW_VECTORS_POINTER, task, reading) == vectors)
			return vectors;
		vectors -= VECTORS_ALIGNMENT;
	}
	return 0;
}

/* Where that frame keeps an interrupted register, which must be sp or one from r8 on. */
static __always_inline __u64 cpu_place_in_signal(__u64 frame, const int number)
{
	return number == CPU_RSP ? frame - BELOW_VECTORS_SP
				 : frame - BELOW_VECTORS_R8 + (number - CPU_R8) * sizeof(__u64);
}

#endif
