/* Copying a thread's registers and stack into the ring. */
#ifndef BPF_STACK_H
#define BPF_STACK_H

#include <linux/ptrace.h>

#include "task.h"

#define UNKNOWN_STACK_COPY 16384
#define MAX_FAILED_PAGES 4
#define MAX_RETURN_PROBES 16

/* A constant at every use, so that each program contains only its own way of reading. */
enum reading {
	READ_NOTHING,
	READ_CURRENT, /* the running thread */
	READ_BLOCKED, /* another thread, from a program that may sleep */
};

/* Zeroes the destination if it fails. */
static __always_inline bool read_user(void *to, __u32 size, __u64 from, struct task_struct *task,
				      const enum reading reading)
{
	if (reading == READ_BLOCKED)
		return !bpf_copy_from_user_task(to, size, (void *)from, task, 0);
	return reading == READ_CURRENT && !bpf_probe_read_user(to, size, (void *)from);
}

/*
 * Also finds where the stack ends, so that no more than its used part is copied. The C libraries
 * put a thread's control block, which fs points to, just above its stack.
 */
static __always_inline void read_registers(struct record *head, struct task_struct *task,
					   const struct pt_regs *regs, const enum reading reading)
{
	__u64 bounds[2];

	head->ip = regs->rip;
	head->sp = regs->rsp;
	head->bp = regs->rbp;
	head->bx = regs->rbx;
	head->flags = regs->eflags;
	if (control.has_goroutines && read_user(bounds, sizeof(bounds), regs->r14, task, reading) &&
	    is_goroutine_stack(bounds[0], bounds[1], head->sp)) {
		head->goroutine = regs->r14;
		head->stack_top = bounds[1];
		return;
	}

	__u64 to_main_top = task->mm->start_stack + 8 - head->sp;
	__u64 to_thread_top = task->thread.fsbase - head->sp;
	__u64 nearer = to_main_top < to_thread_top ? to_main_top : to_thread_top;

	if (nearer < MAX_STACK_SIZE)
		head->stack_top = head->sp + nearer;
}

/*
 * One read fails whole if any page is missing, as an untouched buffer's are, or past the end of
 * a fiber's stack. Then read a page at a time.
 */
static __always_inline __u32 copy_stack(char *to, const struct record *head, __u64 size,
					const __u64 room, struct task_struct *task,
					const enum reading reading)
{
	barrier_var(size);
	if (size > room)
		return 0;
	if (read_user(to, size, head->sp, task, reading))
		return size;

	__u64 at = PAGE - (head->sp & (PAGE - 1)), failed = 0;

	barrier_var(at);
	if (room <= PAGE || at > PAGE)
		return 0;

	/* Even the first can be missing, just after a function has made room for its frame. */
	__u64 copied = read_user(to, at, head->sp, task, reading) ? at : 0;

	for (__u64 page = 1; page < room / PAGE && at < size; page++, at += PAGE) {
		if (read_user(to + at, PAGE, head->sp + at, task, reading))
			copied = at + PAGE;
		else if (!head->stack_top && ++failed == MAX_FAILED_PAGES)
			break;
	}
	return copied;
}

/*
 * Another tool's return probe swaps a return address for the kernel's trampoline. This puts the
 * true addresses back into a copy of the stack, which starts at sp.
 */
static __always_inline void undo_return_probes(char *copy, __u64 sp, const __u64 room,
					       struct task_struct *task)
{
	struct return_instance *swapped = task->utask->return_instances;

	for (int i = 0; swapped && i < MAX_RETURN_PROBES; i++, swapped = swapped->next) {
		__u64 at = swapped->stack - sp;

		barrier_var(at);
		if (room == sizeof(__u64) && !at)
			*(__u64 *)copy = swapped->orig_ret_vaddr;
		else if (room > sizeof(__u64) && at <= room - sizeof(__u64))
			*(__u64 *)(copy + at) = swapped->orig_ret_vaddr;
	}
}

static __always_inline bool has_run_since(const struct record *head, struct task_struct *task)
{
	return activity_of(task) == RECORD_IS_ON_CPU ||
	       (__u32)switches_of(task) != head->sleeps + head->preemptions;
}

/* Calibration does all the work of sending, but does not `keep` the record. */
static __always_inline bool send_in(struct record *head, __u64 size, const __u64 room, bool keep,
				    struct task_struct *task, const enum reading reading)
{
	struct record *record = bpf_ringbuf_reserve(&ring, sizeof(*record) + room, 0);

	if (!record)
		return false;
	if (room) {
		head->stack_size =
			copy_stack((char *)(record + 1), head, size, room, task, reading);
		undo_return_probes((char *)(record + 1), head->sp, room, task);
	}
	if (room && reading == READ_CURRENT) {
		/* Stamped after the copy, which keeps the copy out of the call that it opens. */
		head->spent = bpf_ktime_get_ns() - head->time;
		head->time += head->spent;
	}
	if (reading == READ_CURRENT)
		read_times(head, task);
	else if (has_run_since(head, task))
		head->ip = head->stack_size = 0;
	/* Checked with the record's place reserved, so that it cannot follow the thread's last. */
	if (reading != READ_CURRENT && (task->flags & TASK_IS_EXITING))
		keep = false;
	*record = *head;
	if (keep)
		bpf_ringbuf_submit(record, wake_flag());
	else
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
	return true;
}

/* A reservation's size must be a constant, hence the size classes. */
static __always_inline bool send_with_stack(struct record *head, __u64 limit, bool keep,
					    struct task_struct *task, const enum reading reading)
{
	__u64 size = head->stack_top ? head->stack_top - head->sp : UNKNOWN_STACK_COPY;

	if (size > limit)
		size = limit;
	if (size <= 1024)
		return send_in(head, size, 1024, keep, task, reading);
	/* The larger classes have a page to spare, for copying by pages. */
	if (size <= 4096)
		return send_in(head, size, 4096 + PAGE, keep, task, reading);
	if (size <= 16384)
		return send_in(head, size, 16384 + PAGE, keep, task, reading);
	return send_in(head, size, STACK_COPY_MAX + PAGE, keep, task, reading);
}

#endif
