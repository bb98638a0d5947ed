/* The state of the BPF programs, and sending to the ring. */
#ifndef BPF_MAPS_H
#define BPF_MAPS_H

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "records.h"

#define PAGE 4096
#define MAX_LEAVERS 4096

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PAGE); /* user space sets the real size */
} ring SEC(".maps");

/* By the kernel's own process ID: namespaces reuse every other number. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_MEMBERS);
	__type(key, __u32);
	__type(value, struct member);
} members SEC(".maps");

/* By the PID in proftop's namespace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_MEMBERS);
	__type(key, __u32);
	__type(value, struct frame_reader);
} frame_readers SEC(".maps");

/* By SCRIPT_WATCH_KEY(). */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_MEMBERS);
	__type(key, __u32);
	__type(value, struct script_watch);
} script_watches SEC(".maps");

/* A target's thread as it passed the exit hook. */
struct leaver {
	__u64 start_time; /* tells it from a later task at its address */
	__u64 cpu_time;
	__u32 pid;
	__u32 tid;
};

/* By the address of the thread's task_struct, until that is freed. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_LEAVERS);
	__type(key, __u64);
	__type(value, struct leaver);
} leavers SEC(".maps");

/* A thread as the last scan reported it. */
struct scanned {
	__u64 switches;
	__u64 preemptions;
	__u32 was_blocked;
	__u32 stack_epoch; /* 0 unless its stack has been sent */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct scanned);
} scanned_threads SEC(".maps");

/* Always empty; see stay_on_thread_stack(). */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} no_programs SEC(".maps");

extern struct control control;

/* Waking the reader costs more than a probe does, so it polls, and is woken only in need. */
static __always_inline __u64 wake_flag(const struct record *head)
{
	if (control.reader_woken ||
	    (!(head->marks & RECORD_IS_PICKED) && control.hits < control.wake_hits &&
	     bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < control.wake_bytes))
		return BPF_RB_NO_WAKEUP;
	control.reader_woken = 1;
	return BPF_RB_FORCE_WAKEUP;
}

static __always_inline bool send(const struct record *head)
{
	return bpf_ringbuf_output(&ring, (void *)head, sizeof(*head), wake_flag(head)) == 0;
}

static __always_inline void count_loss(void)
{
	__sync_fetch_and_add(&control.lost_others, 1);
}

static __always_inline void send_or_count(const struct record *head)
{
	if (!send(head))
		count_loss();
}

#endif
