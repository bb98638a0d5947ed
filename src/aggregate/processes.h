/*
 * The profiled processes, and the rows that belong to no one thread. Private to src/aggregate.
 *
 * A process gets a number along with its first numbered thread. Until then its time goes to a
 * stand-in for its program, so a million short-lived processes take no more room than one.
 */
#ifndef AGGREGATE_PROCESSES_H
#define AGGREGATE_PROCESSES_H

#include "aggregate/pools.h"

/* It stands for a program if its pid is 0. */
struct process_account {
	uint32_t number; /* 0 while it has none */
	uint32_t pid;
	uint32_t parent;
	char *command; /* `command` and `program` are NULL until it is named */
	char *program;
	bool is_reported; /* as it now is */
	uint32_t threads; /* that point here */
	uint32_t live_threads;
	uint64_t last_exit;	  /* of any of its threads */
	uint64_t ended_at;	  /* 0 while it is alive */
	uint64_t cpu_ns;	  /* by the kernel's count, since it was first seen */
	uint64_t reported_cpu_ns; /* the part of that which is in intervals */
	uint64_t late_ending_ns;  /* of threads that no longer have a number */
	/* Its open calls. Two processes can have the same addresses. */
	struct map calls_by_frame;     /* the innermost, where tail calls share a frame */
	struct map outermost_by_stack; /* by stack top */
	struct map loose_by_frame;
	/* For its threads that have no number. */
	struct time_sheet other_times;
	struct pool_set other_calls;
	bool has_introduced_others;
	struct time_sheet suspended_times;
	uint32_t suspended_thread; /* the number of the stand-in that spends those */
};

/* All zeroes is empty. */
struct processes {
	VEC(struct process_account *) all;
	struct map by_pid;     /* with those that have ended lately */
	struct map by_program; /* the stand-ins, by a hash of the name */
	uint32_t numbers;      /* given out so far */
};

void processes_free(struct processes *processes);

/* NULL if it is not known. It may have ended. */
struct process_account *processes_find(const struct processes *processes, uint32_t pid);
/* It takes the place of any other with this PID. */
struct process_account *processes_add(struct processes *processes, uint32_t pid);
/* Either may be NULL, to stay as it is. */
void processes_rename(struct process_account *process, const char *command, const char *program);
void processes_give_number(struct processes *processes, struct process_account *process);
/* The account that takes its unnumbered threads' rows: its own, or its program's. */
struct process_account *processes_holder(struct processes *processes,
					 struct process_account *process);

/* Fills in the processes and their shared rows. Stand-ins are numbered on from `thread_numbers`. */
void processes_report(struct processes *processes, uint32_t *thread_numbers, uint64_t time,
		      struct interval *interval);

#endif
