/* What the BPF programs and user space share: records, probe cookies and the control block. */
#ifndef BPF_RECORDS_H
#define BPF_RECORDS_H

#include "arch/registers.h"

#include <linux/types.h>

#define MAX_SITES (1 << 19) /* the most instructions that one run can probe */
#define MAX_MEMBERS 8192
#define MAX_CPUS 8192
#define MAPPING_PATH_SIZE 640
#define MAX_STACK_SIZE (1ULL << 30)
#define STACK_COPY_MAX 65536
#define FAR_COPY_MAX 32768
#define STACK_HINTS 16
#define HINTED_COPY_SIZE 512
#define KERNEL_STACK_FRAMES 96
#define CALIBRATION_SITES 3
#define ARGUMENT_TEXT_SIZE 256
#define SQL_TEXT_SIZE 2048
#define MAX_STRING_SOURCES 128

/*
 * A probe's cookie. The site is user space's number for the probed instruction. Each of a site's
 * probes has the next generation, which is how a site moves to a new link with no gap and no
 * doubled record; see handover.h. A probe of generation 0 never reports.
 */
#define LAST_GENERATION 255
#define COOKIE(site, generation) ((__u64)(generation) << 32 | (site))
#define COOKIE_SITE(cookie) ((cookie) & (MAX_SITES - 1))
#define COOKIE_GENERATION(cookie) ((__u8)((cookie) >> 32))
/* In proftop itself: note the time and send nothing. The generation is the stack to copy. */
#define COOKIE_CALIBRATE (1ULL << 62)
#define COOKIE_SIGNAL (1ULL << 63) /* raise HOLD_SIGNAL, to hold a command being launched */

/*
 * A debug register's cookie. Its records repeat the tag, which is never 0. A hit is an entry, and
 * has the stack, if its address ends in the bits that the cookie has.
 */
#define ENTRY_BITS 0x7fffffULL
#define WATCH_COOKIE(tag) ((__u64)(tag))
#define ENTRY_COOKIE(tag, address, arguments) \
	(((address)&ENTRY_BITS) << 41 | (__u64)(arguments) << 33 | 1ULL << 32 | (tag))
#define COOKIE_TAG(cookie) ((__u32)(cookie))
#define COOKIE_IS_ENTRY(cookie, address) \
	(((cookie) >> 32 & 1) && (cookie) >> 41 == ((address)&ENTRY_BITS))
#define COOKIE_ARGUMENTS(cookie) ((__u8)((cookie) >> 33))

#define HOLD_SIGNAL 23 /* SIGURG, which does nothing once nobody is tracing the command */

enum record_kind {
	RECORD_ENTRY,	  /* a probe, with the stack */
	RECORD_EXIT,	  /* a probe, with just the word at sp */
	RECORD_LEFTOVER,  /* a probe whose link is being closed: it means nothing, but it costs */
	RECORD_ARGUMENTS, /* comes just before the entry that they belong to */
	RECORD_RUNNING,	  /* a timer sample, with the stack */
	RECORD_THREAD,	  /* from a scan: a thread that has changed since the last one */
	RECORD_BLOCKED,	  /* the same with its wait's stack, or no ip if it ran during the copy */
	RECORD_SCAN_END,
	RECORD_THREAD_START,
	RECORD_THREAD_EXIT,
	RECORD_THREAD_FREED, /* its cpu_time is what it has used since its exit */
	RECORD_EXEC,
	RECORD_PROCESS_START, /* by a fork. It is the start of the first thread too. */
	RECORD_PROCESS_JOINS, /* it was there before it became a target */
	RECORD_PROCESS_END,   /* it has exited, or has left the cgroup */
	RECORD_MAPPING,	      /* a struct mapping_record */
	RECORD_LAYOUT_END,    /* the mappings since the last of these are the process's code */
	/* A child that is not profiled still has its parent's breakpoints until it execs. */
	RECORD_CHILD_START,
	RECORD_CHILD_RUNNING, /* a timer sample, with only its ip */
	RECORD_CHILD_END,
	RECORD_KERNEL_STACK, /* comes just before its sample, and has the time that that began */
	/* RECORD_SCRIPT_FRAMES and RECORD_SCRIPT_NAME are laid out by the runtime that sends them.
	 */
	RECORD_SCRIPT_FRAMES,
	RECORD_SCRIPT_NAME,
	RECORD_FOUND_LATE, /* it has run unseen since a fork or an exec; see missed_hooks.h */
};

enum record_activity {
	RECORD_IS_ON_CPU,
	RECORD_IS_RUNNABLE,
	RECORD_IS_BLOCKED,
};

enum record_mark {
	RECORD_IS_PICKED = 1 << 0,  /* a burst may start from this sample, so it wakes the reader */
	RECORD_IS_PTRACED = 1 << 1, /* in samples and scans: a debugger has the thread */
	RECORD_IS_STEPPING = 1 << 2,	    /* the thread is on the kernel's page for probes */
	RECORD_IS_IN_KERNEL = 1 << 3,	    /* a sample found it there */
	RECORD_IS_ON_SIGNAL_STACK = 1 << 4, /* so it has a struct interrupted_stack */
	RECORD_IS_IO_WORKER = 1 << 5,  /* the kernel's, for io_uring, with no stack of the user's */
	RECORD_IS_SCRIPT_HIT = 1 << 6, /* an entry or an exit that a struct script_watch made */
	RECORD_IS_COPYING = 1 << 7, /* a sample is in an instruction that such a watch slows down */
};

/* What has happened to a script's function. Only SCRIPT_BEGINS is an entry, and has the stack. */
enum script_event {
	SCRIPT_NOTHING,
	SCRIPT_BEGINS,
	SCRIPT_RETURNS,
	SCRIPT_RAISES,
	SCRIPT_FREED,  /* its code has gone, so the watch is of no more use */
	SCRIPT_UNFIT,  /* a call has been made that this kind of watch cannot follow */
	SCRIPT_MISSED, /* an earlier hit went unseen, or this one cannot be understood */
};

/* What a process is to proftop. The programs ignore every process that is neither. */
enum membership {
	MEMBER_TARGET = 1,
	MEMBER_CHILD,
};

struct member {
	__u64 start_time; /* its main thread's, which tells it from a later process with its ID */
	__u64 joined_at;  /* the hooks know of its forks and its threads from this time on */
	__u64 exec_id;	  /* the kernel's count of execs, as of the last that was seen */
	__u64 code_pages; /* when its layout was last sent */
	__u32 membership;
	__u32 pid; /* in proftop's namespace. For a child, that of the target that it comes from. */
	__u32 layouts_left;
	__u32 is_forked; /* so it may have breakpoints that no link reports */
};

/* Followed by stack_size bytes: any extras, and then the thread's stack from sp upwards. */
struct record {
	__u64 time;
	__u64 ip; /* RECORD_EXIT: the word at sp */
	__u64 sp;
	__u64 bases[BASE_REGISTERS];
	__u64 fiber;	 /* 0 unless sp is on a stack that a runtime can move */
	__u64 stack_top; /* 0 if unknown */
	/* The scheduler's counts for the thread, brought up to `time`. */
	__u64 cpu_time;
	__u64 runqueue_time;
	__u32 sleeps;
	__u32 preemptions;
	__u32 io_calls; /* reads and writes, where the kernel counts them */
	/* control.lost_probes, so that a gap shows where it is; 0 in records that end no call. */
	__u32 losses;
	union {
		struct {
			__u64 result; /* in a sample: the instruction that is being stepped, or 0 */
			__u32 site;
			__u32 armed_ns; /* how long the thread has run since its burst began */
		} probe;
		struct {
			__u64 frame; /* tells the call from its process's other open ones */
			__u32 event; /* enum script_event */
			__u32 place; /* of its caller, which tells whether an end has come late */
		} script;
		char name[16]; /* the thread's, from scans and at its start, exit and exec */
		struct {
			__u64 began;
			__u32 is_complete; /* it reported every thread that had changed */
			__u32 is_full;	   /* and every other thread too */
		} scan;
	};
	__u32 pid; /* `pid` and `tid` are in proftop's PID namespace */
	__u32 tid;
	union {
		__u32 weight;	 /* the nanoseconds that a sample stands for, beyond blocked_for */
		__u32 burst_tag; /* of an entry or an exit; 0 unless a debug register made it */
	};
	union {
		__u32 blocked_for; /* nanoseconds, up to the most that fits */
		__u32 queued_for;  /* nanoseconds too, if it is runnable */
		__u32 parent;	   /* of a process that starts or joins; a child's target */
	};
	__u32 stack_size;
	union {
		__u32 spent;	 /* nanoseconds in the program before `time` */
		__u32 inner_tid; /* from scans: the thread's ID in its own PID namespace */
	};
	__u16 conditions; /* the CPU's flags */
	__u16 cpu;	  /* from scans: where the thread last ran */
	__u8 kind;
	__u8 marks; /* enum record_mark */
	__u8 activity;
	__u8 has_extras;
};

struct hinted_copy {
	__u64 start; /* 0 if it is unused */
	__u8 bytes[HINTED_COPY_SIZE];
};

/* Followed by any hinted copies, and far_size bytes of a second stretch; see struct far_stack. */
struct stack_extras {
	__u64 registers[CPU_REGISTERS];
	__u8 red_zone[RED_ZONE_SIZE];
	__u64 hinted_copies; /* how many */
	__u64 far_start;
	__u64 far_size;
	__u64 fiber;
	__u64 left_top;
	__u64 saved_sp;
	__s64 system_call; /* that the thread is in; negative if none */
	__u64 is_uninterruptible;
};

/*
 * The stack that a signal interrupted. This comes after the hinted copies, and its bytes after the
 * far stretch. The copies and the stretch are then of this stack, and not of the handler's.
 */
struct interrupted_stack {
	__u64 start; /* of its red zone */
	__u64 size;
	__u64 fiber;
	__u64 top; /* 0 if unknown */
};

/* Its head's stack_size counts all that follows the head. */
struct arguments_record {
	struct record head;
	__u64 values[6];
	__u64 pointees[6];     /* the words that they point to, where those were asked for */
	__u32 unread_pointees; /* a bit for each of those that could not be read */
	__s32 text_size;       /* negative if the string could not be read */
	char text[];
};

struct kernel_stack_record {
	struct record head; /* its stack_size is that of the frames that are filled in */
	__u64 frames[KERNEL_STACK_FRAMES]; /* innermost first */
};

/* All zeroes for memory that is no file's. */
struct mapped_file {
	__u64 inode;
	__u64 size;
	__u32 device;
	__u32 generation; /* tells a new file from a deleted one with the same inode */
};

struct mapping_record {
	struct record head; /* with only its kind and its pid */
	__u64 start;
	__u64 end;
	__u64 offset;
	struct mapped_file file;
	__u16 is_program;
	__u16 is_vdso;
	__u32 path_size;
	char path[MAPPING_PATH_SIZE]; /* its names from the last to the first, each with a 0 */
};

/* A string to read at an entry: at this offset from this argument, counted from 0. */
struct string_source {
	__u32 argument;
	__u32 offset;
	__u8 is_indirect; /* the string's address lies there */
	__u8 is_sql;	  /* so more of it is needed */
	__u8 pointees;	  /* a bit for each argument whose pointee is wanted too */
};

enum site_arguments {
	ARGUMENTS_NONE,
	ARGUMENTS_VALUES, /* plus a bit for each argument whose pointee is wanted */
	ARGUMENTS_STRING = ARGUMENTS_VALUES + (1 << 6), /* plus an index in control.strings */
};

struct site_control {
	__u32 lost;	 /* how many of its records did not fit */
	__u8 generation; /* 0 silences the site */
	__u8 stack_kib;	 /* the most stack to copy; 0 unless the site is an entry */
	__u8 arguments;	 /* enum site_arguments */
	__u8 is_urgent;	 /* a hit wakes the reader */
};

/* What the BPF programs need to read one process's scripts; see runtimes/table.h. */
struct frame_reader {
	__u64 kind;
	__u64 settings[20];
};

/*
 * A debug register on the data of a script's function, in every thread of one process. Each slot
 * is one register, and holds the same function in all processes.
 */
#define SCRIPT_WATCHES 4
#define SCRIPT_WATCH_KEY(pid, slot) ((pid)*SCRIPT_WATCHES + (slot))

struct script_watch {
	__u64 address;
	__u32 tag;	  /* its records repeat it. The watch is over unless the slot has it too. */
	__u32 last_value; /* of the first four bytes of the code */
	/* The rest is the runtime's. */
	__u64 code;
	__u64 code_type;
	__u64 detail;
	__u64 memory; /* 0 at first */
	__u32 role;
	__u32 is_on_writes; /* of four bytes; otherwise on any use of one */
};

#define CERTAIN 65536 /* as a chance */

/* What the next scan is to do, and what it found. */
struct scan_control {
	__u64 began;
	/* With either of these, the scan only makes targets. */
	__u32 admitted_pid;
	__u32 admits_descendants;
	__u32 is_scoped; /* it visits only the first target */
	__u32 is_full;
	__u32 gap;	   /* nanoseconds since the last scan */
	__u32 weight;	   /* the gap over copy_chance */
	__u32 copy_chance; /* for each blocked thread whose stack is not known */
	__u32 copies_left;
	__u32 stack_epoch; /* changing it makes every stack unknown */
	__u32 unknown_stacks;
	__u32 changed_threads;
	__u32 has_lost;
};

enum fork_wakes {
	WAKE_NEVER,
	WAKE_ONCE,
	WAKE_ALWAYS,
};

#define HANDOVER_NOTES 4096

/* Mapped into both sides, so that neither needs a system call to tell the other. */
struct control {
	/* Calibration finds these three. */
	__u64 pid_namespace; /* proftop's */
	__u32 pid_level;     /* its depth */
	__u32 own_tgid;
	__u64 cgroup; /* the ID of the one whose processes are the targets, or 0 */
	__u32 sends_layouts;
	__u32 first_pid;
	__u32 other_targets; /* how many there are besides that one */
	__u32 has_too_many_members;
	__u32 checked_pid; /* on_check clears it if that process has hit no breakpoint */
	__u32 has_moving_stacks;
	__u32 has_frame_readers;
	__u32 watch_tags[SCRIPT_WATCHES]; /* by slot; 0 if it is free */
	__u32 names_epoch;  /* changing it has the names of scripts' functions sent again */
	__u32 wake_bytes;   /* wake the reader when this much is waiting */
	__u32 reader_woken; /* cleared by the reader */
	__u32 fork_wakes;   /* enum fork_wakes: whether a fork or an exec wakes the reader */
	__u32 child_wakes;  /* the same, for a child that is not followed; never WAKE_ALWAYS */
	__u64 clock_gap;    /* CLOCK_MONOTONIC less the scheduler's clock */
	__u64 hits;	    /* of probes, roughly: the count is not atomic */
	__u64 wake_hits;    /* wake the reader when they reach this */
	__u64 lost_probes;
	__u64 lost_others;
	struct scan_control scan;
	__u32 pick_chance; /* that a sample gets RECORD_IS_PICKED */
	/* Where huge frames have ended, between the parts of a stack that are always copied. */
	__u64 stack_hints[STACK_HINTS];
	__u64 stack_hints_given;
	__u64 calibration_time[CALIBRATION_SITES];
	__u64 calibration_spent[CALIBRATION_SITES];
	/* By CPU. A sample itself gives the period that its timer was opened with, whatever it is
	 * now. */
	__u32 timer_periods[MAX_CPUS];
	__u64 handover_notes[HANDOVER_NOTES];
	struct string_source strings[MAX_STRING_SOURCES];
	struct site_control sites[MAX_SITES];
};

#endif
