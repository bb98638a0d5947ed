/* The kernel's fields that are read. libbpf finds their offsets in the running kernel's BTF. */
#ifndef BPF_KERNEL_TYPES_H
#define BPF_KERNEL_TYPES_H

#include <linux/types.h>

#define TASK_IS_EXITING 0x4	       /* PF_EXITING */
#define TASK_IS_IO_WORKER 0x10	       /* PF_IO_WORKER */
#define TASK_HAS_NOT_EXECUTED 0x40     /* PF_FORKNOEXEC */
#define TASK_IS_KERNEL_THREAD 0x200000 /* PF_KTHREAD */
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400
#define TASK_NEW 0x800
#define LOCK_STOPS_READERS 0x3 /* RWSEM_WRITER_LOCKED | RWSEM_FLAG_WAITERS */
#define E2BIG 7
#define NAME_SIZE 256 /* of a file */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct upid {
	int nr;
	struct pid_namespace *ns;
};
struct pid {
	unsigned int level;
	struct upid numbers[1];
};
struct super_block {
	__u32 s_dev;
};
struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	long long i_size;
	__u32 i_generation;
};
struct qstr {
	const unsigned char *name;
};
struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
};
struct vfsmount {
	struct dentry *mnt_root;
};
struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};
struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};
struct file {
	struct path f_path;
	struct inode *f_inode;
};
struct fs_struct {
	struct path root;
};
struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
};
struct maple_tree {
	void *ma_root;
};
struct maple_range_64 {
	void *slot[16];
};
struct maple_arange_64 {
	unsigned long pivot[9];
	void *slot[10];
};
typedef struct {
	void *vdso;
} mm_context_t;
struct kernfs_node {
	__u64 id;
};
struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
};
struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};
struct css_set {
	struct cgroup *dfl_cgrp;
};
struct xol_area {
	unsigned long vaddr;
};
struct uprobes_state {
	struct xol_area *xol_area;
};
typedef struct {
	__s64 counter;
} atomic64_t;
struct rw_semaphore {
	atomic64_t count;
};
struct mm_struct {
	struct rw_semaphore mmap_lock;
	struct uprobes_state uprobes_state;
	struct maple_tree mm_mt;
	unsigned long exec_vm;
	struct file *exe_file;
	mm_context_t context;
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
struct task_io_accounting {
	__u64 syscr;
	__u64 syscw;
};
struct signal_struct {
	unsigned long long sum_sched_runtime;
	struct task_io_accounting ioac;
	atomic_t live;
	int nr_threads;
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
	unsigned int ptrace;
	int on_cpu;
	int wake_cpu;
	int pid;
	int tgid;
	unsigned int in_execve : 1;
	__u64 start_time;
	__u64 self_exec_id;
	struct sched_entity se;
	struct sched_info sched_info;
	struct mm_struct *mm;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct fs_struct *fs;
	struct css_set *cgroups;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct uprobe_task *utask;
	char comm[16];
	unsigned long nvcsw;
	unsigned long nivcsw;
	struct task_io_accounting ioac;
};
struct bpf_iter__task {
	struct task_struct *task;
};
#pragma clang attribute pop

#endif
