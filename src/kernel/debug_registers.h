/*
 * Breakpoints in one thread's debug registers. They write nothing to the process, and an exec drops
 * them. A burst's are not inherited, and the kernel turns them off after a set number of hits.
 *
 * A register is reserved from open to close, even while it is off, so a group is closed promptly.
 * None is used twice: a new limit would add to what is left of the old, and some kernels from 6.17
 * report no hit of an event that has once reached its limit.
 */
#ifndef KERNEL_DEBUG_REGISTERS_H
#define KERNEL_DEBUG_REGISTERS_H

#include "kernel/kernel.h"
#include "model/burst.h"
#include "model/costs.h"

struct register_request {
	uint64_t address;
	uint64_t cookie;
	uint32_t most_hits;
	bool is_data; /* it watches reads and writes of a word, and not an instruction */
};

/* All zeroes is closed. */
struct register_group {
	size_t count;
	int events[WATCHES];
	int links[WATCHES];
};

struct register_reading {
	uint64_t count;
	uint64_t armed_ns; /* for how long the thread has run with them on */
	uint64_t hits[WATCHES];
};

/*
 * The first one's limit stops them all. Returns a negative errno, which is -ENOSPC if the thread
 * has too few registers free.
 */
int debug_registers_arm(struct register_group *group, const struct kernel *kernel, pid_t tid,
			const struct register_request *requests, size_t count);
/* Its count is 0 if they cannot be read. */
struct register_reading debug_registers_read(const struct register_group *group);
void debug_registers_close(struct register_group *group);

/*
 * Tries them on proftop's own code, since some hypervisors accept breakpoints that never fire.
 * Returns what a hit costs, or 0 if they do not fire or do not stop at their limit. The group is
 * left open: the first one on a host takes milliseconds to open.
 */
uint32_t debug_registers_test(struct register_group *group, const struct kernel *kernel);

/*
 * Puts a script's watch in a register of the thread, and of those that it starts, followed children
 * too. That has no limit, and lasts until the descriptor is closed. Returns it, or a negative
 * errno.
 */
int debug_registers_watch(const struct kernel *kernel, pid_t tid, const struct script_watch *watch);
/* Tries one on proftop's own data, and fills in the costs of those if it fires. */
void debug_registers_test_data(const struct kernel *kernel, struct costs *costs);

#endif
