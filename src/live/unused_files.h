/*
 * Finds the files that no target maps any more, and has discovery let go of them. It asks the
 * analysis, because that has a process's modules until the last of its records is dealt with.
 * For the capture thread.
 */
#ifndef LIVE_UNUSED_FILES_H
#define LIVE_UNUSED_FILES_H

#include "analysis/processes/process_set.h"
#include "live/discovery.h"
#include "live/layout_gate.h"

struct unused_files {
	const struct module_store *modules;
	struct layout_gate *gate;
	struct discovery *discovery;
	bool may_have_any; /* to be set when a process ends, or its code changes */
	uint64_t next_look;
};

/* It is cheap enough to call at each waking. */
void unused_files_look(struct unused_files *files, const struct process_set *processes);

#endif
