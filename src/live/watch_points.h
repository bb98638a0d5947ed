/*
 * Where a function's calls can be seen in a process. This is all that bursts know of machine code,
 * so a runtime whose functions have other addresses needs only to answer here. For one thread.
 */
#ifndef LIVE_WATCH_POINTS_H
#define LIVE_WATCH_POINTS_H

#include "binary/module_store.h"
#include "process/space.h"

/* All zeroes but for the first is empty. */
struct watch_points {
	const struct module_store *modules;
	struct map steps; /* by function: arch_first_step() plus two */
};

struct entry_point {
	uint64_t address; /* 0 if its hits would not be calls */
	uint64_t next;	  /* of the instruction that runs straight after; 0 if that is unknown */
	bool is_unmapped; /* this process does not have the function, though another may */
};

void watch_points_free(struct watch_points *points);
struct entry_point watch_points_entry(struct watch_points *points, const region_list *regions,
				      uint32_t function);
/*
 * The instruction that calls the function and returns to this address; 0 if it may call others
 * too. `is_callee` says that no function is known to have jumped to this one.
 */
uint64_t watch_points_call(const struct watch_points *points, const region_list *regions,
			   uint32_t function, uint64_t return_address, bool is_callee);

#endif
