/* Reading the target's memory. */
#ifndef BPF_USER_MEMORY_H
#define BPF_USER_MEMORY_H

#include "task.h"

/* A constant at every use, so that each program contains only its own way of reading. */
enum reading {
	READ_NOTHING,
	READ_CURRENT, /* the running thread */
	READ_BLOCKED, /* another thread, from a program that may sleep */
};

/*
 * READ_BLOCKED takes the lock of the process's memory map. On a crowded CPU its holder can keep it
 * for seconds, and nobody reads the ring meanwhile. A real-time kernel has another kind of lock.
 */
static __always_inline bool would_wait_for_memory(const struct task_struct *task)
{
	return bpf_core_field_exists(task->mm->mmap_lock.count) &&
	       task->mm->mmap_lock.count.counter & LOCK_STOPS_READERS;
}

/* Zeroes the destination if it fails. */
static __always_inline bool read_user(void *to, __u32 size, __u64 from, struct task_struct *task,
				      const enum reading reading)
{
	if (reading == READ_BLOCKED)
		return !bpf_copy_from_user_task(to, size, (void *)from, task, 0);
	return reading == READ_CURRENT && !bpf_probe_read_user(to, size, (void *)from);
}

/* 0 if it cannot be read. */
static __always_inline __u64 read_word(__u64 from, struct task_struct *task,
				       const enum reading reading)
{
	__u64 word = 0;

	read_user(&word, sizeof(word), from, task, reading);
	return word;
}

#endif
