/*
 * The runtimes that have a part in the kernel. Nothing else here names one.
 *
 * A runtime that moves its fibers' stacks says which fiber a stack is of. One whose frames are not
 * on the stack has a reader, which user space sets for each process, and which sends them.
 */
#ifndef BPF_RUNTIMES_TABLE_H
#define BPF_RUNTIMES_TABLE_H

#include "go/stacks.h"
#include "python/calls.h"

/* The registers that the next two functions are given, and those of a fiber's arguments. */
#define FIBER_REGISTER GO_G_REGISTER
#define LEFT_SP_REGISTER GO_VDSO_SP_REGISTER
#define FIBER_ARGUMENT_REGISTER GO_ARGUMENT_REGISTER
/* Where the fiber's stack ends if sp is on it, or 0. */
#define find_fiber_top find_goroutine_top
/* For a thread that has left its fiber's stack for its own: what to copy of the fiber's. */
#define find_left_fiber find_left_goroutine

/* The head needs its kind, its IDs, its time and its sp. */
static __always_inline void send_script_frames(const struct record *head,
					       const struct pt_regs *regs, struct task_struct *task,
					       const enum reading reading)
{
	const struct frame_reader *reader =
		control.has_frame_readers ? bpf_map_lookup_elem(&frame_readers, &head->pid) : NULL;

	if (reader && reader->kind == PYTHON_READER)
		send_python_frames((const void *)reader->settings, head, regs, task, reading);
}

/* The head needs its IDs. This fills in the rest of its `script`. */
static __always_inline enum script_event judge_script_event(struct record *head,
							    struct script_watch *watch)
{
	const __u32 pid = head->pid; /* Linux 6.1 takes no key from a function's argument */
	const struct frame_reader *reader = bpf_map_lookup_elem(&frame_readers, &pid);

	return reader && reader->kind == PYTHON_READER
		       ? judge_python_event(head, (const void *)reader->settings, watch)
		       : SCRIPT_MISSED;
}

#endif
