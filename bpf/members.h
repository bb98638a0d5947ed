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

/* It may be of an earlier process with the same ID, whose exit was missed. */
static __always_inline struct member *find_entry(__u32 tgid)
{
	return bpf_map_lookup_elem(&members, &tgid);
}

/* A thread that becomes the main one by an exec takes over its start time. */
static __always_inline struct member *find_member(struct task_struct *task)
{
	struct member *member = find_entry(task->tgid);

	return member && member->start_time == task->group_leader->start_time ? member : NULL;
}

static __always_inline struct record start_record(enum record_kind kind, struct task_struct *task)
{
	struct record head = { .time = bpf_ktime_get_ns(), .kind = kind };

	label_record(&head, task);
	return head;
}

static __always_inline struct record send_milestone(enum record_kind kind, struct task_struct *task,
						    enum record_activity activity, __u32 parent)
{
	struct record head = start_record(kind, task);

	head.activity = activity;
	read_name(&head, task);
	read_times(&head, task);
	head.parent = parent;
	send_or_count(&head);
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

	member.start_time = task->group_leader->start_time;
	member.exec_id = task->self_exec_id;

	long status = bpf_map_update_elem(&members, &tgid, &member, BPF_NOEXIST);

	if (status == -E2BIG && member.membership == MEMBER_TARGET)
		control.has_too_many_members = 1;
	if (!status && member.membership == MEMBER_TARGET && member.pid != control.first_pid)
		__sync_fetch_and_add(&control.other_targets, 1);
	return !status;
}

/* A target's PID is in its entry; a child's is 0 if unknown. Returns whether it was a member. */
static __always_inline bool dismiss_by_id(__u32 tgid, const struct member *member, __u32 child_pid)
{
	bool is_target = member->membership == MEMBER_TARGET;
	const struct record head = { .time = bpf_ktime_get_ns(),
				     .kind = is_target ? RECORD_PROCESS_END : RECORD_CHILD_END,
				     .pid = is_target ? member->pid : child_pid };

	if (bpf_map_delete_elem(&members, &tgid))
		return false;
	if (is_target && head.pid != control.first_pid)
		__sync_fetch_and_add(&control.other_targets, -1);
	/* It may have been the last. */
	if (is_target && !control.other_targets)
		control.wake_hits = 0;
	send_or_count(&head);
	return true;
}

static __always_inline void dismiss(struct task_struct *task, const struct member *member)
{
	dismiss_by_id(task->tgid, member, number_in_our_namespace(task->group_leader));
}

/* Returns whether it was not a member before. */
static __always_inline bool enlist_and_announce(struct task_struct *task, struct member member)
{
	struct task_struct *leader = task->group_leader;
	struct task_struct *parent = leader->real_parent->group_leader;
	bool is_target = member.membership == MEMBER_TARGET;
	struct record head =
		start_record(is_target ? RECORD_PROCESS_JOINS : RECORD_CHILD_START, leader);

	if (task->tgid == control.own_tgid || !task->mm ||
	    (task->flags & (TASK_IS_EXITING | TASK_IS_KERNEL_THREAD)) || !enlist(task, member))
		return false;
	head.parent = is_in_our_namespace(parent) ? number_in_our_namespace(parent) : 0;
	read_name(&head, leader);
	wake_for_new_code();
	send_or_count(&head);
	return true;
}

/*
 * For a process that was there before it became a member. Returns whether it was not one. Its two
 * records are made in separate functions, or the program's stack would need room for both at once.
 */
static __always_inline bool enlist_running(struct task_struct *task, struct member member)
{
	if (!enlist_and_announce(task, member))
		return false;
	/* Its last thread may have passed the exit hook just before that. */
	if (!task->signal->live.counter)
		dismiss(task, &member);
	return true;
}

static __always_inline void adopt(struct task_struct *task, __u32 layouts)
{
	enlist_running(task, (struct member){ .joined_at = bpf_ktime_get_ns(),
					      .membership = MEMBER_TARGET,
					      .pid = number_in_our_namespace(task->group_leader),
					      .layouts_left = layouts });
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

/* What a member's child is at its birth. */
static __always_inline struct member member_for_child(const struct member *forker,
						      struct task_struct *child)
{
	struct member member = *forker;
	bool is_followed = forker->membership == MEMBER_TARGET &&
			   (follows_cgroup ? is_in_the_cgroup(child) : follows_children);

	member.is_forked = 1;
	member.membership = is_followed ? MEMBER_TARGET : MEMBER_CHILD;
	if (is_followed)
		member.pid = number_in_our_namespace(child->group_leader);
	return member;
}

static __always_inline void note_exec(struct task_struct *task, struct member *member,
				      enum record_activity activity)
{
	if (member->membership != MEMBER_TARGET) {
		dismiss(task, member);
		return;
	}
	member->exec_id = task->self_exec_id;
	member->code_pages = member->is_forked = 0;
	member->layouts_left = MAX_LAYOUTS;
	wake_for_new_code();
	send_milestone(RECORD_EXEC, task, activity, 0);
}

static __always_inline bool descends_from_target(struct task_struct *task)
{
	const struct member *member = NULL;

	/* The first task is its own parent. */
	for (int i = 0; i < MAX_ANCESTORS && !member; i++) {
		task = BPF_CORE_READ(task, real_parent);
		member = find_entry(BPF_CORE_READ(task, tgid));
	}
	return member && member->membership == MEMBER_TARGET &&
	       member->start_time == BPF_CORE_READ(task, group_leader, start_time);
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
