/*
 * The window in which a burst's probes count. At each edge, a record tells how much work the
 * process has done. For one thread.
 */
#ifndef KERNEL_BURST_WINDOW_H
#define KERNEL_BURST_WINDOW_H

#include "kernel/kernel.h"

struct burst_window {
	const struct kernel *kernel;
	pid_t pid; /* 0 while there is no link */
	int link;
};

struct burst_limits {
	uint32_t most_hits; /* the reader is woken when there have been this many */
	bool is_awaited;    /* and when the window closes */
};

/* Call it before the probes are placed, because all that follows is paid for by the target. */
bool burst_window_prepare(struct burst_window *window, pid_t pid, struct burst_limits limits);
bool burst_window_open(struct burst_window *window);
/* It does nothing unless the window is open. */
void burst_window_close(struct burst_window *window);
void burst_window_free(struct burst_window *window);

#endif
