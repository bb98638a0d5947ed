/*
 * A handler can run on the thread's alternate signal stack, as all of Go's do. Its callers are then
 * on the stack that the signal interrupted.
 */
#ifndef BPF_SIGNAL_STACK_H
#define BPF_SIGNAL_STACK_H

#include "user_memory.h"

#define STACK_DISARMS (1U << 31) /* SS_AUTODISARM */
#define DISARMING_STACKS 1024	 /* threads whose IDs differ by a multiple of this share a place */

struct task_struct___signal_stack {
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	unsigned int sas_ss_flags;
} __attribute__((preserve_access_index));

struct signal_stack {
	__u64 start;
	__u64 size;
};

/* With SS_AUTODISARM the kernel forgets a stack while it is in use, so it is noted beforehand. */
static struct signal_stack disarming_stacks[DISARMING_STACKS];

/* Where the thread's alternate stack ends, if sp is on it. Otherwise 0. */
static __always_inline __u64 find_signal_stack(__u64 sp, struct task_struct *task)
{
	const struct task_struct___signal_stack *signals = (void *)task;
	struct signal_stack stack = { signals->sas_ss_sp, signals->sas_ss_size };
	struct signal_stack *noted = &disarming_stacks[(__u32)task->pid % DISARMING_STACKS];

	if (!stack.size)
		stack = *noted;
	else if (signals->sas_ss_flags & STACK_DISARMS)
		*noted = stack;
	return sp - stack.start < stack.size ? stack.start + stack.size : 0;
}

#endif
