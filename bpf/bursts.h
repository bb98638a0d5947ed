/* The edges of a burst: how much work a process has done by each. */
#ifndef BPF_BURSTS_H
#define BPF_BURSTS_H

#include "members.h"

/* Returns what a hit means now. Outside the window an entry only costs, but exits still count. */
static __always_inline __u32 take_burst_hit(__u64 cookie)
{
	__u32 role = COOKIE_ROLE(cookie);

	/* Those that come while the probes are being placed are paid for already. */
	if (control.burst.has_opened && control.burst.hits_left && !--control.burst.hits_left)
		control.wake_hits = 0;
	return control.burst.is_open ? role : role & ~BURST_ENTRY;
}

static __always_inline bool burst_wants_stack(__u32 role)
{
	/* A burst that has outstayed its hits must not fill the ring. */
	return (role & BURST_ENTRY) && control.burst.hits_left &&
	       !(bpf_get_prandom_u32() & ((1U << BURST_STACK_RARITY(role)) - 1));
}

/* The child has the burst's breakpoints, and pays for them unseen until the burst is ended. */
static __always_inline void wake_for_fork_in_burst(const struct member *forker)
{
	if (control.burst.is_open && control.burst.pid == forker->pid)
		control.wake_hits = 0;
}

static __always_inline void add_work(struct burst_control *burst, struct task_struct *task)
{
	struct record head = { .time = bpf_ktime_get_ns(), .activity = activity_of(task) };

	read_times(&head, task);
	burst->cpu_time += head.cpu_time;
	burst->reads += head.reads;
	burst->writes += head.writes;
	if (burst->threads++)
		return;
	/* These are of the threads that have ended. */
	burst->cpu_time += task->signal->sum_sched_runtime;
	if (bpf_core_field_exists(task->signal->ioac.syscr)) {
		burst->reads += task->signal->ioac.syscr;
		burst->writes += task->signal->ioac.syscw;
	}
}

/* For each thread of the process, and then for NULL. */
static __always_inline void pass_burst_edge(struct task_struct *task)
{
	struct burst_control *burst = &control.burst;
	const struct member *member = task ? find_member(task) : NULL;

	if (member && member->membership == MEMBER_TARGET && member->pid == burst->pid)
		add_work(burst, task);
	if (task)
		return;

	const struct record head = { .time = bpf_ktime_get_ns(),
				     .kind = burst->is_open ? RECORD_BURST_CLOSES
							    : RECORD_BURST_OPENS,
				     .pid = burst->pid,
				     .cpu_time = burst->cpu_time,
				     .reads = burst->reads,
				     .writes = burst->writes };

	if (burst->is_open && burst->is_awaited)
		control.wake_hits = 0;
	send_or_count(&head);
	burst->is_open = !burst->is_open;
	burst->has_opened = 1;
}

#endif
