/*
 * The targets, as the BPF programs know them. The programs keep the set up to date by themselves,
 * and write each change to the ring.
 */
#ifndef KERNEL_MEMBERS_H
#define KERNEL_MEMBERS_H

#include "kernel/kernel.h"

/* Either PIDs or a cgroup. */
struct target_set {
	id_list pids;
	bool follows_children;
	uint64_t cgroup; /* its ID, or 0 */
};

/* Makes them targets. For once, after calibration, and before any scan is opened. */
int members_admit(const struct kernel *kernel, const struct target_set *set, struct error *error);
/* For one that has been removed and made again, as a unit's is when it restarts. */
void members_change_cgroup(const struct kernel *kernel, uint64_t cgroup);

/* Any thread may call members_have() and members_have_overflowed(). */
bool members_have(const struct kernel *kernel, pid_t pid);
/* Whether a process has been left out because MAX_MEMBERS was reached. */
bool members_have_overflowed(const struct kernel *kernel);
/* Whether a target has met no breakpoint since its fork; false if unsure. For one thread. */
bool members_has_hit_no_probe(const struct kernel *kernel, pid_t pid);

#endif
