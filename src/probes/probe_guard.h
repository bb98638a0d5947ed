/*
 * Decides whether probes may go into a function, and whether they may stay: no debugger is
 * attached, the code is as planned, and the breakpoints are really there.
 */
#ifndef PROBES_PROBE_GUARD_H
#define PROBES_PROBE_GUARD_H

#include "arch/arch.h"
#include "process/debugger.h"
#include "process/live_code.h"

struct probe_guard {
	struct live_code code;
	bool has_shadow_stack;
	int event_fd; /* readable when probe_guard_take_events() has something */
	int process_folder;
};

enum guard_event {
	GUARD_DEBUGGER_LIKELY = 1 << 0,
	GUARD_FILE_WRITTEN = 1 << 1,
};

void probe_guard_open(struct probe_guard *guard, const struct process *process);
void probe_guard_close(struct probe_guard *guard);
void probe_guard_set_regions(struct probe_guard *guard, const region_list *regions);
/* Returns a set of enum guard_event. */
unsigned probe_guard_take_events(struct probe_guard *guard);

/* On a fault, `culprit` is the ID of the function that has it, which may be a tail callee. */
enum code_fault probe_guard_check_code(struct probe_guard *guard, const struct plan *plan,
				       uint32_t *culprit);
enum code_fault probe_guard_check_breakpoints(struct probe_guard *guard, const struct plan *plan,
					      uint32_t *culprit);
bool probe_guard_has_breakpoint(struct probe_guard *guard, struct location location);
/* For an instruction that proftop has never probed. */
enum code_fault probe_guard_check_new_site(struct probe_guard *guard, struct location location);

#endif
