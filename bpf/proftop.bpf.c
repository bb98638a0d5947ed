/*
 * The kernel side: take a timestamp, copy registers and stack, and forward them. Nothing here
 * writes to the target. All programs share one ring, so each thread's records arrive in order.
 * Programs can be preempted, so records are built in the ring, never in per-CPU space.
 *
 * The timer and the fork, exec and exit hooks run for every process on the host. Each starts by
 * looking it up in `members` or `leavers`. Of one that is not there, they read only what tells
 * whether it should be.
 */
#include "arguments.h"
#include "handover.h"
#include "kernel_stack.h"
#include "layout.h"
#include "missed_hooks.h"
#include "script_watches.h"
#include "stack.h"

#include <linux/bpf_perf_event.h>

#include <bpf/bpf_tracing.h>

/* The kernel lets only programs with a GPL-compatible licence read user memory. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* As the alarm counts them: a sample that finds a child in a probe stands for hundreds of hits. */
#define HITS_PER_CHILD_SAMPLE 256
#define UNFINISHED_SYSTEM_CALL ((__u64)-38) /* -ENOSYS */
#define SHORTEST_SLEEP 1000		    /* nanoseconds; a switch of threads takes as long */

struct control control;
/* These are fixed before loading, so the verifier drops the reads that they rule out. */
const volatile bool samples_registers_only;
const volatile bool scans_registers_only;
const volatile bool reads_frames;

/*
 * From Linux 6.13 a program gets one stack per CPU, even if it can be preempted. Another thread
 * that then runs it overwrites its variables, pointers included, and the kernel can oops. A
 * program that contains a tail call is left on the thread's own stack, so here is one that is
 * never made. Only probes need it. Timers are interrupts, and iterators get no such stack. A hook
 * can be preempted, but the kernel then skips it on that CPU; see missed_hooks.h.
 */
static __always_inline void stay_on_thread_stack(void *context, __u64 cookie)
{
	if (cookie == ~0ULL)
		bpf_tail_call(context, &no_programs, 0);
}

/* A vfork child shares its parent's memory, and some kernels filter probes by that alone. */
static __always_inline bool is_target(struct task_struct *task)
{
	const struct member *member = find_member(task);

	return member && member->membership == MEMBER_TARGET &&
	       (!follows_cgroup || is_in_the_cgroup(task));
}

static __always_inline void learn_who_we_are(struct task_struct *task)
{
	control.pid_level = task->thread_pid->level;
	control.own_tgid = task->tgid;

	struct upid *ours = pid_at_our_level(task);

	control.pid_namespace = (__u64)BPF_CORE_READ(ours, ns);
}

static __always_inline void note_calibration(const struct record *head, __u64 site,
					     struct task_struct *task)
{
	barrier_var(site);
	if (site >= CALIBRATION_SITES)
		return;
	control.calibration_time[site] = head->time;
	control.calibration_spent[site] = head->spent;
	if (!control.own_tgid)
		learn_who_we_are(task);
}

SEC("uprobe")
int on_probe(struct pt_regs *regs)
{
	struct record head = { .time = bpf_ktime_get_ns(), .kind = RECORD_EXIT };
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 cookie = bpf_get_attach_cookie(regs);
	struct site_control *slot = &control.sites[COOKIE_SITE(cookie)];
	bool real = !(cookie & COOKIE_CALIBRATE), sent;

	stay_on_thread_stack(regs, cookie);
	if (real && !is_target(task))
		return 0;
	if (cookie & COOKIE_SIGNAL) {
		bpf_send_signal_thread(HOLD_SIGNAL);
		return 0;
	}

	bool is_leftover = false;

	if (real) {
		const struct probe_run run = { task->pid, COOKIE_SITE(cookie),
					       COOKIE_GENERATION(cookie), slot->generation };
		__u64 *note = &control.handover_notes[note_of_thread(run.tid)];

		if (!run.generation || (run.live && !is_first_at_hit(note, &run)))
			return 0;
		is_leftover = !run.live;
		control.hits++;
		if (slot->is_urgent)
			control.wake_hits = 0;
	}

	label_record(&head, task);
	read_registers(&head, task, regs, READ_CURRENT);
	head.probe.result = cpu_register(regs, RESULT_REGISTER);
	head.probe.site = COOKIE_SITE(cookie);

	if (is_leftover) {
		head.kind = RECORD_LEFTOVER;
		send_without_stack(&head, true, task, READ_CURRENT);
		return 0;
	}

	__u64 limit = real ? slot->stack_kib * 1024ULL : COOKIE_GENERATION(cookie);
	__u64 arguments = real ? slot->arguments : ARGUMENTS_NONE;

	if (limit) {
		head.kind = RECORD_ENTRY;
		if (real && reads_frames)
			send_script_frames(&head, regs, task, READ_CURRENT);
		sent = (!arguments || send_arguments(&head, regs, arguments)) &&
		       send_with_stack(&head, limit, real, regs, task, READ_CURRENT);
	} else {
		bpf_probe_read_user(&head.ip, sizeof(head.ip), (void *)head.sp);
		undo_return_probes((char *)&head.ip, head.sp, sizeof(head.ip), task);
		sent = send_without_stack(&head, real, task, READ_CURRENT);
	}

	if (!real) {
		note_calibration(&head, COOKIE_SITE(cookie), task);
	} else if (!sent) {
		__sync_fetch_and_add(&slot->lost, 1);
		__sync_fetch_and_add(&control.lost_probes, 1);
	}
	return 0;
}

/*
 * The kernel maps a page, unannounced, for its copies of probed instructions and for the trampoline
 * of return probes. A thread is there for longer than the CPU is told to step.
 */
static __always_inline __u8 find_stepping_mark(const struct record *head, struct task_struct *task)
{
	__u64 page = task->mm->uprobes_state.xol_area->vaddr;

	return page && head->ip - page < PAGE ? RECORD_IS_STEPPING : 0;
}

/* Returns whether the record is still to be sent, with its stack. */
static __always_inline bool take_watch_hit(struct bpf_perf_event_data *context, struct record *head,
					   __u64 cookie, struct task_struct *task)
{
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	struct bpf_perf_event_value value;

	if (samples_registers_only)
		return false;
	bpf_perf_prog_read_value(context, &value, sizeof(value));
	head->burst_tag = COOKIE_TAG(cookie);
	head->probe.result = cpu_register(regs, RESULT_REGISTER);
	head->probe.armed_ns = value.running < ~0U ? value.running : ~0U;
	if (!COOKIE_IS_ENTRY(cookie, head->ip)) {
		head->kind = RECORD_EXIT;
		send_without_stack(head, true, task, READ_CURRENT);
		return false;
	}
	head->kind = RECORD_ENTRY;
	return !COOKIE_ARGUMENTS(cookie) || send_arguments(head, regs, COOKIE_ARGUMENTS(cookie));
}

/* Returns whether the record is still to be sent, with its stack. */
static __always_inline bool take_script_hit(struct bpf_perf_event_data *context,
					    struct record *head, struct task_struct *task)
{
	if (!reads_frames || !judge_script_hit(head, context->addr))
		return false;
	head->kind = RECORD_ENTRY;
	if (head->script.event == SCRIPT_BEGINS)
		return true;
	head->kind = RECORD_EXIT;
	head->spent = bpf_ktime_get_ns() - head->time;
	if (!send_without_stack(head, true, task, READ_CURRENT))
		count_script_loss();
	return false;
}

/* Returns whether the record is still to be sent, with its stack. */
static __always_inline bool take_sample(struct bpf_perf_event_data *context, struct record *head,
					struct member *member, struct task_struct *task)
{
	bool is_in_kernel = cpu_is_in_kernel(&context->regs);

	head->weight = control.timer_periods[bpf_get_smp_processor_id() % MAX_CPUS];
	/* No probe reports hits on inherited breakpoints, so samples are the only sign of them. */
	head->probe.result = task->utask->active_uprobe ? task->utask->vaddr : 0;
	if (head->probe.result && member->is_forked)
		control.hits += HITS_PER_CHILD_SAMPLE;
	if (member->membership != MEMBER_TARGET) {
		head->kind = RECORD_CHILD_RUNNING;
		head->parent = member->pid;
		send_or_count(head);
		return false;
	}
	if (is_in_kernel)
		send_kernel_stack(head, context, task, false);
	if (samples_registers_only) {
		read_times(head, task);
		send_or_count(head);
		return false;
	}
	head->marks |= find_stepping_mark(head, task) | (is_in_kernel ? RECORD_IS_IN_KERNEL : 0);
	head->marks |= task->ptrace ? RECORD_IS_PTRACED : 0;
	if (has_script_watches() && cpu_is_copying(&context->regs))
		head->marks |= RECORD_IS_COPYING;
	if (bpf_get_prandom_u32() % CERTAIN < control.pick_chance)
		head->marks |= RECORD_IS_PICKED;
	return true;
}

/*
 * For the timers, which have periods, and for the debug registers, of which a burst's have cookies.
 * They share the code that copies a stack, because verifying it takes most of proftop's start. From
 * Linux 6.10, a hit counts towards its register's limit only if the program returns nonzero.
 */
SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 time = bpf_ktime_get_ns();
	__u64 cookie = bpf_get_attach_cookie(context);
	struct member *member = repair_member(task);
	bool is_target = member && member->membership == MEMBER_TARGET;
	bool is_hit = context->sample_period <= 1;

	if (!member || (task->flags & TASK_IS_EXITING) || (is_hit && !is_target))
		return cookie != 0;
	if (is_target && !is_hit) {
		send_layout(task, member);
		/* The sample must not be older than the records of its layout. */
		time = bpf_ktime_get_ns();
	}

	/* The context has the kernel's registers if the thread was in the kernel. */
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	struct record head = { .time = time, .kind = RECORD_RUNNING };

	label_record(&head, task);
	head.ip = cpu_ip(regs);
	if (is_target)
		read_registers(&head, task, regs,
			       samples_registers_only ? READ_NOTHING : READ_CURRENT);
	if (cookie   ? !take_watch_hit(context, &head, cookie, task)
	    : is_hit ? !take_script_hit(context, &head, task)
		     : !take_sample(context, &head, member, task))
		return cookie != 0;
	if (reads_frames)
		send_script_frames(&head, regs, task, READ_CURRENT);
	if (send_with_stack(&head, STACK_COPY_MAX, true, regs, task, READ_CURRENT))
		return cookie != 0;
	if (head.marks & RECORD_IS_SCRIPT_HIT)
		count_script_loss();
	else
		count_loss();
	return cookie != 0;
}

/* So that a child's first samples have their scripts' frames, before user space hears of it. */
static __always_inline void inherit_frame_reader(__u32 parent, __u32 child)
{
	const struct frame_reader *reader = bpf_map_lookup_elem(&frame_readers, &parent);

	if (reader)
		bpf_map_update_elem(&frame_readers, &child, reader, BPF_ANY);
}

/* It runs in the parent, before the new thread or process can. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	const struct member *forker = repair_member(parent);

	if (child->tgid == parent->tgid) {
		if (forker && forker->membership == MEMBER_TARGET)
			send_milestone(RECORD_THREAD_START, child, RECORD_IS_RUNNABLE, 0);
		return 0;
	}
	dismiss_earlier_holder(child);
	/* It can be born straight into a cgroup. */
	if (!forker) {
		update_member(child);
		return 0;
	}

	const struct member member = member_for_child(forker, child);
	bool is_followed = member.membership == MEMBER_TARGET;

	if (!enlist(child, member))
		return 0;
	if (is_followed) {
		inherit_frame_reader(forker->pid, member.pid);
		inherit_script_watches(forker->pid, member.pid);
		wake_for_new_code();
	} else {
		wake_for_unfollowed_child();
	}
	send_milestone(is_followed ? RECORD_PROCESS_START : RECORD_CHILD_START, child,
		       RECORD_IS_RUNNABLE, forker->pid);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct member *member = repair_member(task);

	if (member)
		note_exec(task, member, RECORD_IS_ON_CPU);
	return 0;
}

/* A process leaves `members` with its last thread, before its ID can be given to another. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	const struct member *member = find_member(task);

	if (!member) {
		check_stranger_at_exit(task);
		return 0;
	}
	if (member->membership == MEMBER_TARGET) {
		const struct record head =
			send_milestone(RECORD_THREAD_EXIT, task, RECORD_IS_ON_CPU, 0);
		const struct leaver leaver = { task->start_time, head.cpu_time, head.pid,
					       head.tid };
		const __u64 address = (__u64)task;

		bpf_map_update_elem(&leavers, &address, &leaver, BPF_ANY);
	}
	if (!task->signal->live.counter)
		dismiss(task, member);
	return 0;
}

static __always_inline void send_ending(const struct leaver *leaver, struct task_struct *task)
{
	const struct record head = { .time = bpf_ktime_get_ns(),
				     .kind = RECORD_THREAD_FREED,
				     .pid = leaver->pid,
				     .tid = leaver->tid,
				     .cpu_time = task->se.sum_exec_runtime - leaver->cpu_time };

	if ((__s64)head.cpu_time > 0)
		send_or_count(&head);
}

/*
 * A thread runs on after the exit hook: for a short-lived one, a quarter of its time comes then.
 *
 * A skip of this hook leaves an entry behind, and is not counted as a lost event. It costs no call
 * and no sample, and it shows only when the address is used again, so a count would mark the
 * figures of some later interval, which are whole.
 */
SEC("tp_btf/sched_process_free")
int BPF_PROG(on_free, struct task_struct *task)
{
	const __u64 address = (__u64)task;
	const struct leaver *leaver = bpf_map_lookup_elem(&leavers, &address);
	bool has_left = leaver && leaver->start_time == task->start_time;

	if (has_left)
		send_ending(leaver, task);
	if (leaver)
		bpf_map_delete_elem(&leavers, &address);
	repair_exit(task, has_left);
	return 0;
}

static __always_inline bool send_blocked(struct record *head, struct task_struct *task)
{
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	__u32 blocked_for = head->activity == RECORD_IS_BLOCKED ? head->blocked_for : 0;
	__u32 known = blocked_for < control.scan.gap ? blocked_for : control.scan.gap;

	control.scan.copies_left--;
	head->kind = RECORD_BLOCKED;
	head->weight = control.scan.weight - known;
	send_kernel_stack(head, NULL, task, true);
	if (scans_registers_only) {
		read_registers(head, task, regs, READ_NOTHING);
		return send_without_stack(head, true, task, READ_NOTHING);
	}
	read_registers(head, task, regs, READ_BLOCKED);
	head->marks |= find_stepping_mark(head, task);
	if (reads_frames)
		send_script_frames(head, regs, task, READ_BLOCKED);
	return send_with_stack(head, STACK_COPY_MAX, true, regs, task, READ_BLOCKED);
}

/*
 * Whether a runnable thread has been woken in a system call, and has not run since. A call that has
 * yet to return has -ENOSYS for its result. The thread may have been preempted in it instead, but
 * then its count of preemptions has risen, and it was queued at the moment that it stopped running.
 */
static __always_inline bool is_waking(struct task_struct *task, __u64 earlier_preemptions)
{
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);

	if (cpu_system_call(regs) < 0 ||
	    cpu_register(regs, RESULT_REGISTER) != UNFINISHED_SYSTEM_CALL)
		return false;
	if (task->nivcsw == earlier_preemptions)
		return true;
	if (!bpf_core_field_exists(task->sched_info.run_delay) ||
	    !bpf_core_field_exists(task->se.cfs_rq))
		return false;

	struct rq *queue = task->se.cfs_rq->rq;
	__u64 queued = task->sched_info.last_queued - queue->clock + queue->clock_task;

	return (__s64)(queued - task->se.exec_start) > SHORTEST_SLEEP;
}

/* A thread that is still in the wait that was last reported costs no record. */
static __always_inline bool scan_thread(struct task_struct *task, struct member *member)
{
	struct scanned *last =
		bpf_task_storage_get(&scanned_threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	struct scan_control *scan = &control.scan;
	__u64 switches = switches_of(task);
	enum record_activity activity = activity_of(task);
	bool is_blocked = activity == RECORD_IS_BLOCKED, copies = false;

	if (!last)
		return false;

	bool has_changed = !is_blocked || !last->was_blocked || last->switches != switches;
	/* Its stack is still that of a wait, which no scan has seen. See aggregate/waits.h. */
	bool has_waited = activity == RECORD_IS_RUNNABLE && last->switches != switches &&
			  is_waking(task, last->preemptions);

	scan->changed_threads += has_changed;
	if (has_changed)
		last->stack_epoch = 0;
	if ((is_blocked || has_waited) && last->stack_epoch != scan->stack_epoch) {
		scan->unknown_stacks++;
		copies = scan->copies_left && bpf_get_prandom_u32() % CERTAIN < scan->copy_chance &&
			 !would_wait_for_memory(task);
	}
	if (!has_changed && !copies && !scan->is_full)
		return true;
	if (copies)
		send_layout(task, member);

	struct record head = start_record(RECORD_THREAD, task);

	head.activity = activity;
	head.marks = task->ptrace ? RECORD_IS_PTRACED : 0;
	head.cpu = task->wake_cpu;
	head.inner_tid = number_in_own_namespace(task);
	read_name(&head, task);
	read_times(&head, task);

	bool is_sent = copies ? send_blocked(&head, task)
			      : send_without_stack(&head, true, task, READ_NOTHING);

	last->switches = switches;
	last->preemptions = task->nivcsw;
	last->was_blocked = is_sent && is_blocked;
	if (copies)
		last->stack_epoch = scan->stack_epoch;
	return is_sent;
}

/* An iterator visits only the tasks of its reader's PID namespace, so their numbers are sound. */
static __always_inline void admit(struct task_struct *task)
{
	if (control.scan.admitted_pid
		    ? number_in_our_namespace(task->group_leader) == control.scan.admitted_pid
		    : !find_member(task) && descends_from_target(task))
		adopt(task, 0);
}

/* Runs when user space reads the iterator: for each thread, and once more. It hooks nothing. */
SEC("iter/task")
int on_scan(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct scan_control *scan = &control.scan;

	if (!scan->began) {
		measure_clock_gap();
		scan->began = bpf_ktime_get_ns();
	}
	if (scan->admitted_pid || scan->admits_descendants) {
		if (task)
			admit(task);
	} else if (!task) {
		bool is_complete = !scan->has_lost && !(scan->is_scoped && control.other_targets);
		struct record head = { .time = bpf_ktime_get_ns(),
				       .kind = RECORD_SCAN_END,
				       .losses = control.lost_probes,
				       .scan = { scan->began, is_complete, scan->is_full } };

		send(&head);
	} else {
		struct member *member = repair_member(task);

		if (member && member->membership == MEMBER_TARGET &&
		    !(task->flags & TASK_IS_EXITING) && !scan_thread(task, member))
			scan->has_lost = 1;
	}
	return 0;
}

/* The kernel gives a thread a `utask` at its first breakpoint, whether a link reports it or not. */
SEC("iter/task")
int on_check(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	const struct member *member = task ? find_member(task) : NULL;

	if (member && member->pid == control.checked_pid && member->is_forked &&
	    member->membership == MEMBER_TARGET && !task->utask &&
	    task->signal->live.counter == 1 && !(task->flags & TASK_IS_EXITING))
		control.checked_pid = 0;
	return 0;
}
