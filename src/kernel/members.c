#include "kernel/members.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "kernel/task_iterator.h"

/* A descendant that forks during the first pass can have a child that the pass has gone by. */
#define DESCENDANT_PASSES 2

static bool run_scan(const struct kernel *kernel, pid_t pid, struct scan_control orders)
{
	kernel->control->scan = orders;
	return task_iterator_run_once(kernel->scan_program, pid);
}

int members_admit(const struct kernel *kernel, const struct target_set *set, struct error *error)
{
	volatile struct control *control = kernel->control;
	bool has_run = true;

	control->first_pid = set->pids.count ? set->pids.items[0] : 0;
	control->cgroup = set->cgroup;
	vec_each(pid, &set->pids)
		has_run &= run_scan(kernel, (pid_t)*pid,
				    (struct scan_control){ .admitted_pid = *pid });
	for (int pass = 0; pass < DESCENDANT_PASSES && set->follows_children && !set->cgroup;
	     pass++)
		has_run &= run_scan(kernel, 0, (struct scan_control){ .admits_descendants = true });
	if (set->cgroup)
		has_run &= run_scan(kernel, 0, (struct scan_control){ 0 });
	/* The processes that are there at the start are read from /proc. */
	control->sends_layouts = set->follows_children || set->cgroup;
	return has_run ? 0
		       : error_set(error, EPERM,
				   "cannot list the threads (%s); run proftop as root on the host",
				   strerror(errno));
}

void members_change_cgroup(const struct kernel *kernel, uint64_t cgroup)
{
	kernel->control->cgroup = cgroup;
}

static bool is_target_with_pid(const struct kernel *kernel, uint32_t key, pid_t pid)
{
	struct member member;

	return bpf_map_lookup_elem(kernel->members_map, &key, &member) == 0 &&
	       member.membership == MEMBER_TARGET && member.pid == (uint32_t)pid;
}

bool members_have(const struct kernel *kernel, pid_t pid)
{
	uint32_t key;

	/* Inside a PID namespace, the map's keys are not our PIDs. */
	if (!kernel->control->pid_level)
		return is_target_with_pid(kernel, (uint32_t)pid, pid);
	for (const uint32_t *last = NULL; !bpf_map_get_next_key(kernel->members_map, last, &key);
	     last = &key)
		if (is_target_with_pid(kernel, key, pid))
			return true;
	return false;
}

bool members_have_overflowed(const struct kernel *kernel)
{
	return kernel->control->has_too_many_members;
}

bool members_has_hit_no_probe(const struct kernel *kernel, pid_t pid)
{
	kernel->control->checked_pid = (uint32_t)pid;
	return task_iterator_run_once(kernel->check_program, pid) && !kernel->control->checked_pid;
}
