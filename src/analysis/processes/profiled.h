/* One of the processes that are being profiled, as the analysis knows it. */
#ifndef ANALYSIS_PROCESSES_PROFILED_H
#define ANALYSIS_PROCESSES_PROFILED_H

#include "analysis/processes/follow_up.h"
#include "analysis/processes/layouts.h"

enum probing {
	PROBING_NONE,
	PROBING_WANTED,	 /* it has a place, and waits for its mappings to be read */
	PROBING_JOINING, /* the attacher has been told of it */
	PROBING_ON,
	PROBING_FAILED,
};

struct profiled {
	struct process_id id;
	uint64_t started_at;
	struct layout *layout;
	bool has_whole_layout;	/* from /proc, its own or its parent's, and not a sample's */
	bool has_unknown_waits; /* their stacks must be sent again once the code is known */
	bool is_watched;	/* by discovery */
	struct follow_up follow_up;

	enum probing probing;
	region_list probed_regions; /* as the attacher has them */
	bool is_forked;		    /* and has not executed since */
	uint64_t forked_at;	    /* by the kernel's clock; 0 unless its parent had every probe */
	uint64_t loading_until;	    /* after an exec, it may have code that is not known yet */
	uint64_t checked_cpu_time;  /* when it was last seen whether it had run */
	uint64_t last_ran_at;
};

#endif
