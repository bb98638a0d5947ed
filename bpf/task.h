/* Reading who a thread is, and how it has spent its time. */
#ifndef BPF_TASK_H
#define BPF_TASK_H

#include "maps.h"

#include <bpf/bpf_core_read.h>

#include "kernel_types.h"

/* A larger jump of the scheduler's clock is real, as after a suspend. */
#define MAX_CLOCK_NOISE 10000000
#define CLOCK_DRIFT_SHIFT 11 /* NTP slews CLOCK_MONOTONIC by up to one part in 2,000 */

/* The task's PID at the depth of proftop's namespace, which it must have. */
static __always_inline struct upid *pid_at_our_level(struct task_struct *task)
{
	/* Read as a plain number: older verifiers allow no arithmetic on a typed pointer. */
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	return (struct upid *)((char *)&pid->numbers[0] +
			       (__u64)control.pid_level * bpf_core_type_size(struct upid));
}

/* Or in one below it. */
static __always_inline bool is_in_our_namespace(struct task_struct *task)
{
	struct upid *ours = pid_at_our_level(task);

	return BPF_CORE_READ(task, thread_pid, level) >= control.pid_level &&
	       (__u64)BPF_CORE_READ(ours, ns) == control.pid_namespace;
}

/* Only for a task that is known to be there. */
static __always_inline __u32 number_in_our_namespace(struct task_struct *task)
{
	struct upid *ours = pid_at_our_level(task);

	return BPF_CORE_READ(ours, nr);
}

static __always_inline __u32 number_in_own_namespace(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *own =
		(struct upid *)((char *)&pid->numbers[0] +
				(__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid));

	return BPF_CORE_READ(own, nr);
}

/* Says whose the record is, and how many probe records were lost before it. */
static __always_inline void label_record(struct record *head, struct task_struct *task)
{
	head->losses = control.lost_probes;
	head->pid = task->tgid;
	head->tid = task->pid;
	if (control.pid_level) {
		head->pid = number_in_our_namespace(task->group_leader);
		head->tid = number_in_our_namespace(task);
	}
}

static __always_inline void read_name(struct record *head, struct task_struct *task)
{
	bpf_probe_read_kernel_str(head->name, sizeof(head->name), task->comm);
}

/*
 * BPF cannot read the scheduler's clock, so learn how far it is from ours. The caller has just
 * made the scheduler update this CPU's clock. Any delay since then adds to the gap, so a smaller
 * gap is believed at once, and a larger one only as fast as the clocks can drift.
 */
static __always_inline void measure_clock_gap(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!bpf_core_field_exists(task->se.cfs_rq))
		return;

	__u64 scheduler_time = task->se.cfs_rq->rq->clock;
	__s64 rise = bpf_ktime_get_ns() - scheduler_time - control.clock_gap;
	__s64 drift = control.scan.gap >> CLOCK_DRIFT_SHIFT;

	control.clock_gap +=
		control.scan.gap && rise > drift && rise < MAX_CLOCK_NOISE ? drift : rise;
}

/*
 * The scheduler counts CPU time only at ticks and switches, and time in the run queue only when a
 * wait there ends. This adds the part that is pending, without which a thread that lives for a
 * millisecond would end with none.
 */
static __always_inline void read_times(struct record *head, struct task_struct *task)
{
	bool has_queue_times = bpf_core_field_exists(task->sched_info.run_delay);
	__u64 now = head->time - control.clock_gap;

	head->sleeps = task->nvcsw;
	head->preemptions = task->nivcsw;
	if (bpf_core_field_exists(task->ioac.syscr))
		head->io_calls = task->ioac.syscr + task->ioac.syscw;
	/* Each total is read before its starting point, so that a race can only leave time out. */
	head->cpu_time = task->se.sum_exec_runtime;
	head->runqueue_time = has_queue_times ? task->sched_info.run_delay : 0;
	barrier();
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return;

	struct rq *queue = task->se.cfs_rq->rq;
	__u64 last_ran = task->se.exec_start;
	__u64 queued = has_queue_times ? task->sched_info.last_queued : 0;
	__s64 since_run = now - queue->clock + queue->clock_task - last_ran;

	if (head->activity == RECORD_IS_RUNNABLE && queued && (__s64)(now - queued) > 0) {
		head->runqueue_time += now - queued;
		head->queued_for = now - queued < ~0U ? now - queued : ~0U;
	}
	if (!last_ran || since_run < 0)
		return;
	if (head->activity == RECORD_IS_ON_CPU)
		head->cpu_time += since_run;
	else if (head->activity == RECORD_IS_BLOCKED)
		head->blocked_for = since_run < ~0U ? since_run : ~0U;
}

static __always_inline enum record_activity activity_of(struct task_struct *task)
{
	if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
		return RECORD_IS_ON_CPU;
	return task->__state ? RECORD_IS_BLOCKED : RECORD_IS_RUNNABLE;
}

/* What ps shows as D. */
static __always_inline bool is_uninterruptible(struct task_struct *task)
{
	return (task->__state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
}

static __always_inline __u64 switches_of(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

#endif
