/* A burst: probes on a few functions, in one process, for about a millisecond. */
#ifndef MODEL_BURST_H
#define MODEL_BURST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_BURST_FUNCTIONS 32

/* Counts of work done that the kernel keeps anyway. The last two are system calls, and wrap. */
struct work {
	uint64_t cpu_ns;
	uint32_t reads;
	uint32_t writes;
};

struct burst_plan {
	uint64_t length_ns;
	uint32_t most_hits; /* after which it is cut short */
	bool is_timed;	    /* it has exits too, and is for latencies and not for rates */
	bool is_heavy;	    /* its probes will take much of the process's time */
	size_t count;
	struct {
		uint32_t function;
		bool is_shown;		/* and not there only as an anchor */
		uint32_t expected_hits; /* 0 if that is unknown */
	} functions[MAX_BURST_FUNCTIONS];
};

struct burst_result {
	bool has_run;
	uint32_t refused;     /* a bit for each function that cannot have its probes */
	uint64_t planning_ns; /* more of that time, for functions that were in no burst before */
	uint64_t link_ns;     /* how long the kernel took to place them */
	uint64_t own_ns;      /* the CPU time that proftop took for that */
};

#endif
