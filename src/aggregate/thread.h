/* A thread, and where its time is going. Private to src/aggregate. */
#ifndef AGGREGATE_THREAD_H
#define AGGREGATE_THREAD_H

#include "aggregate/call.h"
#include "aggregate/processes.h"
#include "aggregate/stalls/stays.h"

#define THREAD_NAME_SIZE 16

/* The wait that a blocked thread is in. */
struct wait {
	bool has_stack;
	uint32_t node;
	uint64_t began;		/* or later, if that is not known */
	struct evidence sample; /* the weights that the scan which found it added to its path's */
	struct wait_cause cause;
	struct code_place place;
	uint64_t unplaced_ns; /* known to belong to it, in this interval, while it had no stack */
};

struct thread {
	struct process_account *process;
	struct ledger ledger;
	uint64_t clock;		     /* all its time up to here is charged to some call */
	struct time_split uncharged; /* from there to the ledger's time */
	uint64_t kernel_cpu_time;    /* the highest that the kernel has reported */
	uint64_t last_sign;
	uint64_t in_probe_until;
	uint64_t paid_ns; /* for all hits so far */
	struct wait wait;
	uint32_t last_node; /* where a sample or a probe last found it */
	uint64_t last_node_at;
	struct stays stays;
	struct call base; /* stands for "in no traced call" */
	struct call *current;
	struct pool_set pools;
	struct places places;

	uint32_t index; /* in the table of threads */
	uint32_t number;
	char name[THREAD_NAME_SIZE];
	bool is_reported; /* as it now is */
	bool has_exited;
	uint64_t numbered_at; /* or first seen, while it shares OTHER_THREADS */
	uint64_t reported_to;
};

#endif
