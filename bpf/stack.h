/* Copying a thread's registers and stack into the ring. */
#ifndef BPF_STACK_H
#define BPF_STACK_H

#include <linux/ptrace.h>

#include "runtimes/table.h"
#include "signal_stack.h"

#define UNKNOWN_STACK_COPY 16384
#define MAX_FAILED_PAGES 4
#define MAX_RETURN_PROBES 16

/* Finds where a stack ends, so that no more than its used part is copied. */
static __always_inline struct stack_place
find_stack(__u64 sp, __u64 fiber, struct task_struct *task, const enum reading reading)
{
	/* A signal handler can change the fiber's register as it goes, and its stack never moves.
	 */
	__u64 fiber_top = control.has_moving_stacks && !find_signal_stack(sp, task)
				  ? find_fiber_top(fiber, sp, task, reading)
				  : 0;

	if (fiber_top)
		return (struct stack_place){ sp, fiber, fiber_top };

	__u64 to_main_top = task->mm->start_stack + 8 - sp;
	__u64 to_thread_top = cpu_thread_pointer(task) - sp;
	__u64 nearer = to_main_top < to_thread_top ? to_main_top : to_thread_top;

	return (struct stack_place){ sp, 0, nearer < MAX_STACK_SIZE ? sp + nearer : 0 };
}

static __always_inline void read_registers(struct record *head, struct task_struct *task,
					   const struct pt_regs *regs, const enum reading reading)
{
	const struct stack_place place = find_stack(
		cpu_register(regs, SP_REGISTER), cpu_register(regs, FIBER_REGISTER), task, reading);

	head->ip = cpu_ip(regs);
	head->sp = place.sp;
#pragma unroll
	for (int i = 0; i < BASE_REGISTERS; i++)
		head->bases[i] = cpu_register(regs, BASE_REGISTER(i));
	head->conditions = cpu_conditions(regs);
	head->marks |= cpu_is_stepping(regs) * RECORD_IS_STEPPING;
	head->marks |= task->flags / TASK_IS_IO_WORKER % 2 * RECORD_IS_IO_WORKER;
	head->fiber = place.fiber;
	head->stack_top = place.top;
}

/*
 * In assembly, or the compiler may check one copy of the value and use another, which older
 * verifiers refuse. They follow the usual way first, and so have nothing to do for the other.
 */
static __always_inline __u64 zero_if_above(__u64 value, const __u64 limit)
{
	asm volatile("if %0 > %1 goto +1; goto +1; %0 = 0" : "+r"(value) : "i"(limit));
	return value;
}

/*
 * Kept in the reserved record until its head is written. Verifiers forget what they know of a value
 * that is stored there, so they follow a copy once, and not once for each way of reaching it.
 */
struct copy_progress {
	__u64 offset; /* here it also takes no room on the program's stack, which is nearly full */
	__u64 size;
	__u64 copied;
	__u64 failures_left;
};

/*
 * One read fails whole if any page is missing, as an untouched buffer's are, or past the end of
 * a fiber's stack. Then read a page at a time.
 */
static __always_inline __u32 copy_stack(char *to, __u64 from, const __u64 room,
					volatile struct copy_progress *progress,
					struct task_struct *task, const enum reading reading)
{
	if (read_user(to, zero_if_above(progress->size, room), from, task, reading))
		return progress->size;
	if (room <= PAGE)
		return 0;

	__u64 first = zero_if_above(PAGE - (from & (PAGE - 1)), PAGE);

	/* Even the first can be missing, just after a function has made room for its frame. */
	progress->copied = first;
	if (!read_user(to, first, from, task, reading))
		progress->copied = 0;
	for (__u64 page = 0; page < room / PAGE - 1; page++) {
		__u64 at = first + page * PAGE;

		if (progress->size <= at || !progress->failures_left)
			break;
		if (read_user(to + at, PAGE, from + at, task, reading))
			progress->copied = at + PAGE;
		else
			progress->failures_left--;
	}
	return progress->copied;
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

/* Hand-written assembly keeps the old stack pointer in any register that it likes. */
static __always_inline void write_extras(struct stack_extras *extras, const struct pt_regs *regs,
					 const struct far_request *far)
{
#pragma unroll
	for (int i = 0; i < CPU_REGISTERS; i++)
		extras->registers[i] = cpu_register(regs, i);
	extras->far_start = far->start;
	extras->far_size = 0;
	extras->fiber = far->fiber;
	extras->left_top = far->fiber ? far->top : 0;
	extras->saved_sp = far->saved_sp;
}

static __always_inline void copy_hinted(struct hinted_copy *copies, const struct stack_place *place,
					struct task_struct *task, const enum reading reading)
{
	for (int i = 0; i < STACK_HINTS; i++) {
		__u64 start = control.stack_hints[i] - HINTED_COPY_SIZE / 2;
		bool is_on_this_stack = start - place->sp < place->top - place->sp;

		copies[i].start = place->top && is_on_this_stack &&
						  read_user(copies[i].bytes, HINTED_COPY_SIZE,
							    start, task, reading)
					  ? start
					  : 0;
	}
}

/* Stamps a reserved record and sends it. Calibration does all that work, but does not `keep` it. */
static __always_inline bool submit(struct record *record, struct record *head, bool keep,
				   struct task_struct *task, const enum reading reading)
{
	if (reading == READ_CURRENT)
		read_times(head, task);
	else if (has_run_since(head, task))
		head->ip = head->stack_size = head->has_extras = 0;
	/* Checked with the record's place reserved, so that it cannot follow the thread's last. */
	if (reading != READ_CURRENT && (task->flags & TASK_IS_EXITING))
		keep = false;
	*record = *head;
	if (keep)
		bpf_ringbuf_submit(record, wake_flag(head));
	else
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
	return true;
}

static __always_inline bool send_without_stack(struct record *head, bool keep,
					       struct task_struct *task, const enum reading reading)
{
	struct record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	return record && submit(record, head, keep, task, reading);
}

/* One record's stack, and what goes with it. */
struct stack_request {
	struct stack_place outer; /* the one that has the thread's, or fiber's, root */
	struct far_request far;
	__u32 outer_size;
	__u32 handler_size; /* of the alternate signal stack; 0 if the thread is not on it */
	bool keep;
};

/*
 * It does nothing, but a verifier must assume that a global function changes what it is given. So
 * the many ways of filling its arguments become one, and what follows is verified once.
 */
__noinline int hide_from_verifier(struct record *head, struct stack_request *request)
{
	int nothing = 0;

	asm volatile("" : "+r"(nothing) : "r"(head), "r"(request) : "memory");
	return nothing;
}

/* Copies up to `size` bytes of a stack to an offset in a record's data. Returns where they end. */
static __always_inline __u64 append_stack(struct record *record, __u64 offset,
					  const __u64 most_offset, __u64 sp, __u64 top, __u64 size,
					  const __u64 room, struct task_struct *task,
					  const enum reading reading)
{
	volatile struct copy_progress *progress = (void *)record;

	progress->offset = offset;
	progress->size = size;
	progress->failures_left = top ? -1 : MAX_FAILED_PAGES;
	offset = zero_if_above(progress->offset, most_offset);

	char *to = (char *)(record + 1) + offset;

	__u32 copied = copy_stack(to, sp, room, progress, task, reading);

	undo_return_probes(to, sp, room, task);
	return progress->offset + copied;
}

static __always_inline bool send_in(struct record *head, const struct stack_request *request,
				    const __u64 room, const __u64 far_room,
				    const __u64 interrupted_room, const struct pt_regs *regs,
				    struct task_struct *task, const enum reading reading)
{
	const __u64 hints = far_room > FAR_COPY_MAX ? STACK_HINTS : 0;
	const __u64 after_hints = sizeof(struct stack_extras) + hints * sizeof(struct hinted_copy);
	const __u64 fixed = after_hints + (interrupted_room ? sizeof(struct interrupted_stack) : 0);
	struct record *record = bpf_ringbuf_reserve(
		&ring, sizeof(*record) + fixed + far_room + interrupted_room + room, 0);
	const struct far_request *far = &request->far;
	const struct stack_place *outer = &request->outer;
	__u64 before = 0;

	if (!record)
		return false;

	struct stack_extras *extras = (struct stack_extras *)(record + 1);
	volatile struct copy_progress *progress = (void *)record;

	/* At an entry the caller's frame is all there is to find, and speed matters more. */
	if (far_room || head->kind != RECORD_ENTRY) {
		write_extras(extras, regs, far);
		extras->system_call = cpu_system_call(regs);
		extras->is_uninterruptible = reading == READ_BLOCKED && is_uninterruptible(task);
		read_user(extras->red_zone, RED_ZONE_SIZE, head->sp - RED_ZONE_SIZE, task, reading);
		head->has_extras = 1;
		extras->hinted_copies = hints;
		before = fixed;
	}
	if (hints)
		copy_hinted((struct hinted_copy *)(extras + 1), outer, task, reading);
	if (far_room) {
		__u64 size = far->top - far->start;

		progress->size = size < FAR_COPY_MAX ? size : FAR_COPY_MAX;
		progress->failures_left = -1;
		extras->far_size = copy_stack((char *)extras + fixed, far->start, far_room,
					      progress, task, reading);
		before += extras->far_size;
	}
	if (interrupted_room) {
		__u64 end = append_stack(record, before, fixed + far_room, outer->sp, outer->top,
					 request->outer_size, interrupted_room, task, reading);

		*(struct interrupted_stack *)((char *)extras + after_hints) =
			(struct interrupted_stack){ outer->sp, end - fixed - extras->far_size,
						    outer->fiber, outer->top };
		before = end;
	}
	head->stack_size = append_stack(
		record, before, fixed + far_room + interrupted_room, head->sp, head->stack_top,
		interrupted_room ? request->handler_size : request->outer_size, room, task,
		reading);
	if (reading == READ_CURRENT) {
		/* Stamped after the copy, which keeps the copy out of the call that it opens. */
		head->spent = bpf_ktime_get_ns() - head->time;
		head->time += head->spent;
	}
	return submit(record, head, request->keep, task, reading);
}

/*
 * Fills in the outer stack, which is the thread's present one unless it is in a handler on its
 * alternate stack. Returns LEFT_SP_REGISTER as it was on the outer stack.
 */
static __always_inline __u64 find_outer_stack(struct stack_request *request, struct record *head,
					      const struct pt_regs *regs, struct task_struct *task,
					      const enum reading reading)
{
	__u64 top = find_signal_stack(head->sp, task);
	__u64 frame = top ? cpu_find_signal_frame(head->sp, top, task, reading) : 0;

	request->outer = (struct stack_place){ head->sp, head->fiber, head->stack_top };
	if (!frame)
		return cpu_register(regs, LEFT_SP_REGISTER);
	head->marks |= RECORD_IS_ON_SIGNAL_STACK;
	head->stack_top = top;
	request->handler_size =
		frame - head->sp < STACK_COPY_MAX ? frame - head->sp : STACK_COPY_MAX;
	request->outer =
		find_stack(read_word(cpu_place_in_signal(frame, SP_REGISTER), task, reading),
			   read_word(cpu_place_in_signal(frame, FIBER_REGISTER), task, reading),
			   task, reading);
	return read_word(cpu_place_in_signal(frame, LEFT_SP_REGISTER), task, reading);
}

/* A reservation's size must be a constant, hence the size classes. */
static __always_inline bool send_with_stack(struct record *head, __u64 limit, bool keep,
					    const struct pt_regs *regs, struct task_struct *task,
					    const enum reading reading)
{
	struct stack_request request = { .keep = keep };
	struct far_request *far = &request.far;
	struct stack_place *outer = &request.outer;
	__u64 left_sp = find_outer_stack(&request, head, regs, task, reading);

	hide_from_verifier(head, &request);
	if (control.has_moving_stacks && keep)
		find_left_fiber(far, outer, left_sp, task, reading);
	if (request.handler_size)
		outer->sp -= RED_ZONE_SIZE;
	else
		head->stack_top = outer->top;

	__u64 size = outer->top ? outer->top - outer->sp : UNKNOWN_STACK_COPY;

	/* One huge frame is what usually makes a stack large, and its callers are at the top. */
	if (!far->top && limit == STACK_COPY_MAX && size > limit) {
		far->top = outer->top;
		far->start =
			size - limit > FAR_COPY_MAX ? far->top - FAR_COPY_MAX : outer->sp + limit;
	}
	request.outer_size = size < limit ? size : limit;
	if (request.handler_size > limit)
		request.handler_size = limit;
	hide_from_verifier(head, &request);
	size = request.outer_size;

	/* All but the smallest class have a page to spare, for copying by pages. */
	const __u64 most = STACK_COPY_MAX + PAGE, most_far = FAR_COPY_MAX + PAGE;
	bool is_small = size <= 16384 && far->top - far->start <= 8192;

	if (request.handler_size && request.handler_size <= 8192 && is_small)
		return send_in(head, &request, 8192 + PAGE, 8192 + PAGE, 16384 + PAGE, regs, task,
			       reading);
	if (request.handler_size)
		return send_in(head, &request, most, most_far, most, regs, task, reading);
	if (far->top && is_small)
		return send_in(head, &request, 16384 + PAGE, 8192 + PAGE, 0, regs, task, reading);
	if (far->top)
		return send_in(head, &request, most, most_far, 0, regs, task, reading);
	if (size <= 1024)
		return send_in(head, &request, 1024, 0, 0, regs, task, reading);
	if (size <= 4096)
		return send_in(head, &request, 4096 + PAGE, 0, 0, regs, task, reading);
	if (size <= 16384)
		return send_in(head, &request, 16384 + PAGE, 0, 0, regs, task, reading);
	return send_in(head, &request, most, 0, 0, regs, task, reading);
}

#endif
