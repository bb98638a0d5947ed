/*
 * The kernel side: take a timestamp, copy registers and stack, and forward them. Nothing here
 * writes to the target. Probes and samples share one ring, so each thread's records arrive in
 * order. Programs can be preempted, so records are built in the ring, never in per-CPU space.
 */
#include <linux/bpf.h>
#include <linux/ptrace.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "records.h"

/* The kernel lets only programs with a GPL-compatible licence read user memory. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define PAGE 4096
#define UNKNOWN_STACK_COPY 16384
#define MAX_FAILED_PAGES 4
#define MAX_RETURN_PROBES 16

/* Just the fields that are read; libbpf finds their offsets in the running kernel's BTF. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct upid {
	int nr;
};
struct pid {
	unsigned int level;
	struct upid numbers[1];
};
struct mm_struct {
	unsigned long start_code;
	unsigned long start_stack;
};
struct sched_entity {
	__u64 sum_exec_runtime;
};
struct thread_struct {
	unsigned long fsbase;
};
struct return_instance {
	unsigned long stack;
	unsigned long orig_ret_vaddr;
	struct return_instance *next;
};
struct uprobe_task {
	struct return_instance *return_instances;
};
struct task_struct {
	struct uprobe_task *utask;
	struct sched_entity se;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	int on_cpu;
	char comm[16];
	unsigned long nvcsw;
	unsigned long nivcsw;
	struct thread_struct thread;
};
struct bpf_iter_meta {
	struct seq_file *seq;
};
struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};
#pragma clang attribute pop

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PAGE); /* user space sets the real size */
} ring SEC(".maps");

/* Always empty; see stay_on_thread_stack(). */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} no_programs SEC(".maps");

struct control control;
/* Fixed before loading, so the verifier drops every read of user memory from the samplers. */
const volatile bool samples_registers_only;

/*
 * Newer kernels give a program one stack per CPU, even if it can be preempted. Another thread
 * that then runs it overwrites its variables, pointers included, and the kernel can oops. A
 * program that contains a tail call is left on the thread's own stack, so here is one that is
 * never made. Only probes need it: samples run with preemption off, and iterators get no such
 * stack.
 */
static __always_inline void stay_on_thread_stack(void *context, __u64 cookie)
{
	if (cookie == ~0ULL)
		bpf_tail_call(context, &no_programs, 0);
}

static __always_inline __u32 number_in_our_namespace(struct task_struct *task)
{
	/* Read as a plain number, because older verifiers allow no arithmetic on a typed pointer.
	 */
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const char *numbers = (const char *)&pid->numbers[0];
	__u32 number = 0;

	bpf_probe_read_kernel(&number, sizeof(number),
			      numbers + (__u64)control.pid_level * bpf_core_type_size(struct upid));
	return number;
}

/* As bpf_get_current_pid_tgid(), but right when proftop runs in a container. */
static __always_inline __u64 current_ids(struct task_struct *task)
{
	if (!control.pid_level)
		return bpf_get_current_pid_tgid();
	return (__u64)number_in_our_namespace(task->group_leader) << 32 |
	       number_in_our_namespace(task);
}

/*
 * Finds where the stack ends, so that no more than its used part is copied. The C libraries
 * put a thread's control block, which fs points to, just above its stack.
 */
static __always_inline void find_stack(struct record *head, struct task_struct *task, __u64 r14,
				       bool may_read)
{
	__u64 bounds[2];

	if (may_read && control.has_goroutines &&
	    !bpf_probe_read_user(bounds, sizeof(bounds), (void *)r14) &&
	    is_goroutine_stack(bounds[0], bounds[1], head->sp)) {
		head->goroutine = r14;
		head->stack_top = bounds[1];
		return;
	}

	__u64 main_top = task->mm->start_stack + 8, thread_top = task->thread.fsbase;

	if (main_top - head->sp < MAX_STACK_SIZE)
		head->stack_top = main_top;
	else if (thread_top - head->sp < MAX_STACK_SIZE)
		head->stack_top = thread_top;
}

/*
 * One read fails whole if any page is missing, as an untouched buffer's are, or past the end of
 * a fiber's stack. Then read a page at a time; the helper zeroes those that fail.
 */
static __always_inline __u32 copy_stack(char *to, const struct record *head, __u64 size,
					const __u64 room)
{
	const char *from = (const char *)head->sp;

	barrier_var(size);
	if (size > room)
		return 0;
	if (!bpf_probe_read_user(to, size, from))
		return size;

	__u64 at = PAGE - (head->sp & (PAGE - 1)), failed = 0;

	barrier_var(at);
	if (room <= PAGE || at > PAGE)
		return 0;

	/* Even the first can be missing, just after a function has made room for its frame. */
	__u64 copied = bpf_probe_read_user(to, at, from) ? 0 : at;

	for (__u64 page = 1; page < room / PAGE && at < size; page++, at += PAGE) {
		if (!bpf_probe_read_user(to + at, PAGE, from + at))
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
static __always_inline void undo_return_probes(char *copy, __u64 sp, const __u64 room)
{
	struct task_struct *task = bpf_get_current_task_btf();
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

/* Waking the reader costs more than a probe does, so it polls, and is woken only in need. */
static __always_inline __u64 wake_flag(void)
{
	if (control.reader_woken ||
	    (control.hits < control.wake_hits &&
	     bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < control.wake_bytes))
		return BPF_RB_NO_WAKEUP;
	control.reader_woken = 1;
	return BPF_RB_FORCE_WAKEUP;
}

static __always_inline bool send_in(struct record *head, __u64 size, const __u64 room, bool keep)
{
	struct record *record = bpf_ringbuf_reserve(&ring, sizeof(*record) + room, 0);

	if (!record)
		return false;
	if (room) {
		__u64 began = head->time;

		/* Stamped after the copy, which keeps the copy out of the call that it opens. */
		head->stack_size = copy_stack((char *)(record + 1), head, size, room);
		undo_return_probes((char *)(record + 1), head->sp, room);
		head->time = bpf_ktime_get_ns();
		head->spent = head->time - began;
	}
	*record = *head;
	if (keep)
		bpf_ringbuf_submit(record, wake_flag());
	else
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
	return true;
}

/* A reservation's size must be a constant, hence the size classes. */
static __always_inline bool send_with_stack(struct record *head, __u64 limit, bool keep)
{
	__u64 size = head->stack_top ? head->stack_top - head->sp : UNKNOWN_STACK_COPY;

	if (size > limit)
		size = limit;
	if (size <= 1024)
		return send_in(head, size, 1024, keep);
	/* The larger classes have a page to spare, for copying by pages. */
	if (size <= 4096)
		return send_in(head, size, 4096 + PAGE, keep);
	if (size <= 16384)
		return send_in(head, size, 16384 + PAGE, keep);
	return send_in(head, size, STACK_COPY_MAX + PAGE, keep);
}

static __always_inline void read_registers(struct record *head, struct task_struct *task,
					   const struct pt_regs *regs, bool may_read)
{
	head->ip = regs->rip;
	head->sp = regs->rsp;
	head->bp = regs->rbp;
	head->bx = regs->rbx;
	head->ax = regs->rax;
	head->flags = regs->eflags;
	head->image = task->mm->start_stack + (task->mm->start_code >> 8);
	head->cpu_time = task->se.sum_exec_runtime;
	head->switches = task->nvcsw + task->nivcsw;
	find_stack(head, task, regs->r14, may_read);
}

static __always_inline bool send_arguments(const struct record *head, const struct pt_regs *regs,
					   __u64 wanted)
{
	struct arguments_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	const __u64 c[] = { regs->rdi, regs->rsi, regs->rdx, regs->rcx, regs->r8, regs->r9 };
	const __u64 go[] = { head->ax, head->bx, c[3], c[0], c[1], c[4] };

	if (!record)
		return false;
	record->head = *head;
	record->head.kind = RECORD_ARGUMENTS;
	record->text_size = 0;
	for (int i = 0; i < 6; i++)
		record->values[i] = head->goroutine ? go[i] : c[i];
	if (wanted >= ARGUMENTS_STRING) {
		struct string_source source =
			control.strings[(wanted - ARGUMENTS_STRING) & (MAX_STRING_SOURCES - 1)];
		__u64 index = source.argument;

		barrier_var(index);
		if (index < 6)
			record->text_size = bpf_probe_read_user_str(
				record->text, sizeof(record->text),
				(const char *)record->values[index] + source.offset);
	}
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

SEC("uprobe")
int on_probe(struct pt_regs *regs)
{
	struct record head = { .time = bpf_ktime_get_ns(), .kind = RECORD_EXIT };
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 cookie = bpf_get_attach_cookie(regs), ids = current_ids(task);
	struct site_control *slot = &control.sites[COOKIE_SITE(cookie)];
	bool real = !(cookie & COOKIE_CALIBRATE), sent;

	stay_on_thread_stack(regs, cookie);
	/* A vfork child shares the target's memory, and some kernels filter by that alone. */
	if (real && ids >> 32 != control.tgid)
		return 0;
	if (cookie & COOKIE_SIGNAL) {
		bpf_send_signal_thread(HOLD_SIGNAL);
		return 0;
	}

	bool is_leftover = false;

	if (real) {
		__u8 live = slot->generation, own = COOKIE_GENERATION(cookie);

		if (!own || (live && live != own))
			return 0;
		is_leftover = !live;
		control.hits++;
		if (slot->is_urgent)
			control.wake_hits = 0;
	}

	read_registers(&head, task, regs, true);
	head.tid = (__u32)ids;
	head.site = COOKIE_SITE(cookie);
	head.losses = control.lost_probes;

	if (is_leftover) {
		head.kind = RECORD_LEFTOVER;
		send_in(&head, 0, 0, true);
		return 0;
	}

	__u64 limit = real ? slot->stack_kib * 1024ULL : COOKIE_GENERATION(cookie);

	if (limit) {
		head.kind = RECORD_ENTRY;
		sent = (!real || !slot->arguments ||
			send_arguments(&head, regs, slot->arguments)) &&
		       send_with_stack(&head, limit, real);
	} else {
		bpf_probe_read_user(&head.ip, sizeof(head.ip), (void *)head.sp);
		undo_return_probes((char *)&head.ip, head.sp, sizeof(head.ip));
		sent = send_in(&head, 0, 0, real);
	}

	__u64 site = COOKIE_SITE(cookie);

	barrier_var(site);
	if (!real && site < CALIBRATION_SITES) {
		control.calibration_time[site] = head.time;
		control.calibration_spent[site] = head.spent;
		control.pid_level = task->thread_pid->level;
	} else if (!sent) {
		slot->lost = 1;
		__sync_fetch_and_add(&control.lost_probes, 1);
	}
	return 0;
}

static __always_inline int sample(enum record_kind kind)
{
	struct record head = { .time = bpf_ktime_get_ns(), .kind = kind };
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 ids = current_ids(task);
	bool may_read = !samples_registers_only;

	if (!task->mm) /* exiting */
		return 0;
	/* The context has the kernel's registers if the thread was in the kernel. */
	read_registers(&head, task, (const struct pt_regs *)bpf_task_pt_regs(task), may_read);
	head.tid = (__u32)ids;

	/* proftop samples threads of its own to learn what a sample costs. */
	bool real = ids >> 32 == control.tgid;
	bool sent = may_read ? send_with_stack(&head, real ? STACK_COPY_MAX : 64, real)
			     : send_in(&head, 0, 0, real);

	if (real && !sent)
		__sync_fetch_and_add(&control.lost_samples, 1);
	return 0;
}

SEC("perf_event")
int on_timer(void *context __attribute__((unused)))
{
	__u32 divisor = control.sample_divisor;

	if (divisor > 1 && bpf_get_prandom_u32() % divisor)
		return 0;
	return sample(RECORD_RUNNING);
}

SEC("perf_event")
int on_switch(void *context __attribute__((unused)))
{
	return sample(RECORD_SWITCH);
}

/* Runs when user space reads the iterator. It hooks nothing. */
SEC("iter/task")
int on_scan(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || !task->mm || number_in_our_namespace(task->group_leader) != control.tgid)
		return 0;

	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	struct thread_record thread = {
		.ip = regs->rip,
		.sp = regs->rsp,
		.bp = regs->rbp,
		.bx = regs->rbx,
		.r14 = regs->r14,
		.cpu_time = task->se.sum_exec_runtime,
		.switches = task->nvcsw + task->nivcsw,
		.tid = number_in_our_namespace(task),
		.flags = regs->eflags,
		.on_cpu = BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu),
	};

	bpf_probe_read_kernel_str(thread.name, sizeof(thread.name), task->comm);
	bpf_seq_write(context->meta->seq, &thread, sizeof(thread));
	return 0;
}
