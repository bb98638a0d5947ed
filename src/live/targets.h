/* The processes that the user has asked for, from the options until the kernel follows them. */
#ifndef LIVE_TARGETS_H
#define LIVE_TARGETS_H

#include "kernel/kernel.h"
#include "live/events.h"
#include "live/settings.h"
#include "process/process.h"

/* All zeroes is empty. */
struct targets {
	VEC(struct process) named; /* by -p, or launched */
	char *cgroup;		   /* its folder, or NULL */
};

void targets_free(struct targets *targets);

/* Finds what the settings name. It does nothing to any process. */
int targets_find(struct targets *targets, const struct engine_settings *settings,
		 struct events *events, struct error *error);
/* Appends their PIDs as /proc shows them now, with any descendants that are to be followed. */
void targets_list(const struct targets *targets, bool with_descendants, id_list *pids);
/* From here on, the BPF programs know them. */
int targets_admit(const struct targets *targets, const struct kernel *kernel, bool follows_children,
		  struct error *error);

#endif
