/* The kernel's fields that are read. libbpf finds their offsets in the running kernel's BTF. */
#ifndef BPF_KERNEL_TYPES_H
#define BPF_KERNEL_TYPES_H

#include <linux/types.h>

#define TASK_IS_EXITING 0x4 /* PF_EXITING */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct upid {
	int nr;
};
struct pid {
	unsigned int level;
	struct upid numbers[1];
};
struct mm_struct {
	unsigned long start_stack;
};
struct rq {
	__u64 clock;
	__u64 clock_task; /* the clock, less stolen time */
};
struct cfs_rq {
	struct rq *rq;
};
struct sched_entity {
	__u64 exec_start;
	__u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};
struct sched_info {
	unsigned long long run_delay;
	unsigned long long last_queued;
};
typedef struct {
	int counter;
} atomic_t;
struct signal_struct {
	atomic_t live;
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
	unsigned long vaddr;
	struct uprobe *active_uprobe;
	struct return_instance *return_instances;
};
struct task_struct {
	unsigned int __state;
	unsigned int flags;
	int on_cpu;
	int wake_cpu;
	int pid;
	int tgid;
	struct sched_entity se;
	struct sched_info sched_info;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct uprobe_task *utask;
	char comm[16];
	unsigned long nvcsw;
	unsigned long nivcsw;
	struct thread_struct thread;
};
struct bpf_iter__task {
	struct task_struct *task;
};
#pragma clang attribute pop

#endif
