/* Sending the kernel's part of a stack, just ahead of the sample that it belongs to. */
#ifndef BPF_KERNEL_STACK_H
#define BPF_KERNEL_STACK_H

#include "maps.h"

struct task_struct;

/* `timer` is a timer's context, or NULL for a thread that is blocked. */
static __always_inline void send_kernel_stack(const struct record *sample, void *timer,
					      struct task_struct *task, const bool is_blocked)
{
	struct kernel_stack_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return;

	long size = is_blocked ? bpf_get_task_stack(task, record->frames, sizeof(record->frames), 0)
			       : bpf_get_stack(timer, record->frames, sizeof(record->frames), 0);

	record->head = *sample;
	record->head.kind = RECORD_KERNEL_STACK;
	record->head.stack_size = size > 0 ? size : 0;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

#endif
