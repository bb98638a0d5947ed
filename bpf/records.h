/* What the BPF programs and user space share: records, probe cookies and the control block. */
#ifndef BPF_RECORDS_H
#define BPF_RECORDS_H

#include <linux/types.h>

#define MAX_SITES (1 << 19) /* the most instructions that one run can probe */
#define MAX_STACK_SIZE (1ULL << 30)
#define STACK_COPY_MAX 65536
#define TRAP_FLAG 0x100 /* of the CPU: the kernel is stepping through a probed instruction */
#define CALIBRATION_SITES 3
#define ARGUMENT_TEXT_SIZE 256
#define MAX_STRING_SOURCES 128

/*
 * A probe's cookie. The site is user space's number for the probed instruction. A probe reports
 * only while its generation is the site's, which is how a site moves to a new link with no gap
 * and no doubled record.
 */
#define COOKIE(site, generation) ((__u64)(generation) << 32 | (site))
#define COOKIE_SITE(cookie) ((cookie) & (MAX_SITES - 1))
#define COOKIE_GENERATION(cookie) ((__u8)((cookie) >> 32))
/* In proftop itself: note the time and send nothing. The generation is the stack to copy. */
#define COOKIE_CALIBRATE (1ULL << 62)
#define COOKIE_SIGNAL (1ULL << 63) /* raise HOLD_SIGNAL, to hold a command being launched */

#define HOLD_SIGNAL 23 /* SIGURG, which does nothing once nobody is tracing the command */

enum record_kind {
	RECORD_ENTRY,	  /* a probe, with the stack */
	RECORD_EXIT,	  /* a probe, with just the word at sp */
	RECORD_LEFTOVER,  /* a probe whose link is being closed: it means nothing, but it costs */
	RECORD_ARGUMENTS, /* comes just before the entry that they belong to */
	RECORD_RUNNING,	  /* a timer sample */
	RECORD_SWITCH,	  /* the thread is leaving the CPU */
};

/* Followed by stack_size bytes of the thread's stack, from sp upwards. */
struct record {
	__u64 time;
	__u64 ip; /* RECORD_EXIT: the word at sp */
	__u64 sp;
	__u64 bp;
	__u64 bx;
	__u64 goroutine; /* 0 unless sp is on a goroutine's stack */
	__u64 stack_top; /* 0 if unknown */
	__u64 ax;
	__u64 cpu_time; /* the thread's: exact at a switch, up to a tick old otherwise */
	__u32 switches;
	__u32 site;   /* these two are for probes */
	__u32 losses; /* control.lost_probes, so that a gap shows where it is */
	__u32 tid;
	__u32 stack_size;
	__u32 spent; /* nanoseconds in the program before `time` */
	__u32 image; /* changes at every exec */
	__u16 flags; /* the CPU's */
	__u16 kind;
};

struct arguments_record {
	struct record head;
	__u64 values[6];
	__s64 text_size; /* negative if the string could not be read */
	char text[ARGUMENT_TEXT_SIZE];
};

/* A string to read at an entry: at this offset from this argument, counted from 0. */
struct string_source {
	__u32 argument;
	__u32 offset;
};

/* One thread of the target, from a scan. The registers mean something only off the CPU. */
struct thread_record {
	__u64 ip;
	__u64 sp;
	__u64 bp;
	__u64 bx;
	__u64 r14;
	__u64 cpu_time;
	__u32 switches;
	__u32 tid;
	__u32 on_cpu;
	__u32 flags;
	char name[16];
};

enum site_arguments {
	ARGUMENTS_NONE,
	ARGUMENTS_VALUES,
	ARGUMENTS_STRING, /* plus an index in control.strings */
};

struct site_control {
	__u8 generation; /* 0 silences the site */
	__u8 stack_kib;	 /* the most stack to copy; 0 unless the site is an entry */
	__u8 lost;	 /* set when one of its records did not fit */
	__u8 arguments;	 /* enum site_arguments */
	__u8 is_urgent;	 /* a hit wakes the reader */
};

/* Go keeps the goroutine in r14, and a goroutine starts with its stack's bounds. */
static inline int is_goroutine_stack(__u64 low, __u64 high, __u64 sp)
{
	return low <= sp && sp < high && high - low <= MAX_STACK_SIZE && !((low | high) & 7);
}

/* Mapped into both sides, so that neither needs a system call to tell the other. */
struct control {
	__u32 tgid;	 /* the target, in proftop's PID namespace */
	__u32 pid_level; /* that namespace's depth, which the calibration probes find */
	__u32 has_goroutines;
	__u32 wake_bytes;     /* wake the reader when this much is waiting */
	__u32 reader_woken;   /* cleared by the reader */
	__u32 sample_divisor; /* keep one timer sample in this many */
	__u64 hits;	      /* of probes, roughly: the count is not atomic */
	__u64 wake_hits;      /* wake the reader when they reach this */
	__u64 lost_probes;
	__u64 lost_samples;
	__u64 calibration_time[CALIBRATION_SITES];
	__u64 calibration_spent[CALIBRATION_SITES];
	struct string_source strings[MAX_STRING_SOURCES];
	struct site_control sites[MAX_SITES];
};

#endif
