/* Which processes are profiled, and their coming and going. */
#ifndef BPF_MEMBERS_H
#define BPF_MEMBERS_H

#include "task.h"

#define MAX_CGROUP_DEPTH 32
#define MAX_ANCESTORS 64
/* A JIT compiler's mappings change all the time, and /proc will do for a process that old. */
#define MAX_LAYOUTS 8

/* Both are fixed before loading, so that a run does not wait for the verifying of what it lacks. */
const volatile bool follows_cgroup;
const volatile bool follows_children;

static __always_inline struct member *find_member(struct task_struct *task)
{
	__u32 tgid = task->tgid;

	return bpf_map_lookup_elem(&members, &tgid);
}

static __always_inline struct record start_record(enum record_kind kind, struct task_struct *task)
{
	struct record head = { .time = bpf_ktime_get_ns(), .kind = kind };

	read_ids(&head, task);
	return head;
}

static __always_inline void wake_for_new_code(void)
{
	if (control.fork_wakes)
		control.wake_hits = 0;
	if (control.fork_wakes == WAKE_ONCE)
		control.fork_wakes = WAKE_NEVER;
}

/* The probes that such a child inherits are swept out later, so one waking serves many forks. */
static __always_inline void wake_for_unfollowed_child(void)
{
	if (control.child_wakes)
		control.wake_hits = 0;
	control.child_wakes = WAKE_NEVER;
}

/* Returns whether it was not a member before. */
static __always_inline bool enlist(struct task_struct *task, struct member member)
{
	__u32 tgid = task->tgid;
	long status = bpf_map_update_elem(&members, &tgid, &member, BPF_NOEXIST);

	if (status == -E2BIG && member.membership == MEMBER_TARGET)
		control.has_too_many_members = 1;
	if (!status && member.membership == MEMBER_TARGET && member.pid != control.first_pid)
		__sync_fetch_and_add(&control.other_targets, 1);
	return !status;
}

static __always_inline void dismiss(struct task_struct *task, const struct member *member)
{
	struct record head = start_record(RECORD_CHILD_END, task);
	bool is_target = member->membership == MEMBER_TARGET;
	__u32 tgid = task->tgid;

	if (bpf_map_delete_elem(&members, &tgid))
		return;
	if (is_target)
		head.kind = RECORD_PROCESS_END;
	if (is_target && head.pid != control.first_pid)
		__sync_fetch_and_add(&control.other_targets, -1);
	/* It may have been the last. */
	if (is_target && !control.other_targets)
		control.wake_hits = 0;
	read_name(&head, task);
	send_or_count(&head);
}

/* For a process that was there before it became a target. */
static __always_inline void adopt(struct task_struct *task, __u32 layouts)
{
	struct task_struct *leader = task->group_leader;
	struct record head = start_record(RECORD_PROCESS_JOINS, leader);
	const struct member member = { .membership = MEMBER_TARGET,
				       .pid = head.pid,
				       .layouts_left = layouts };
	struct task_struct *parent = leader->real_parent->group_leader;

	if (task->tgid == control.own_tgid || !task->mm ||
	    (task->flags & (TASK_IS_EXITING | TASK_IS_KERNEL_THREAD)) || !enlist(task, member))
		return;
	head.parent = is_in_our_namespace(parent) ? number_in_our_namespace(parent) : 0;
	read_name(&head, leader);
	wake_for_new_code();
	send_or_count(&head);
	/* Its last thread may have passed the exit hook just before that. */
	if (!task->signal->live.counter)
		dismiss(task, &member);
}

static __always_inline bool descends_from_target(struct task_struct *task)
{
	const struct member *member = NULL;

	/* The first task is its own parent. */
	for (int i = 0; i < MAX_ANCESTORS && !member; i++) {
		task = BPF_CORE_READ(task, real_parent);

		__u32 tgid = BPF_CORE_READ(task, tgid);

		member = bpf_map_lookup_elem(&members, &tgid);
	}
	return member && member->membership == MEMBER_TARGET;
}

static __always_inline bool is_in_the_cgroup(struct task_struct *task)
{
	struct cgroup *group = BPF_CORE_READ(task, group_leader, cgroups, dfl_cgrp);

	for (int i = 0; group && i < MAX_CGROUP_DEPTH; i++) {
		if (BPF_CORE_READ(group, kn, id) == control.cgroup)
			return true;
		/* A cgroup begins with its `self`. */
		group = (struct cgroup *)BPF_CORE_READ(group, self.parent);
	}
	return false;
}

/*
 * The same as find_member(), but a process that has been moved into or out of the cgroup joins or
 * leaves first. Of any other, only the cgroup is read.
 */
static __always_inline struct member *update_member(struct task_struct *task)
{
	struct member *member = find_member(task);

	/* An exiting thread is moved to the root cgroup on some kernels. */
	if (!follows_cgroup || !control.cgroup || (task->flags & TASK_IS_EXITING))
		return member;

	bool is_inside = is_in_the_cgroup(task);

	if (member && is_inside != (member->membership == MEMBER_TARGET) &&
	    !(task->group_leader->flags & TASK_IS_EXITING))
		dismiss(task, member);
	else if (member || !is_inside)
		return member;
	if (is_inside && is_in_our_namespace(task))
		adopt(task, control.sends_layouts ? MAX_LAYOUTS : 0);
	return find_member(task);
}

#endif
