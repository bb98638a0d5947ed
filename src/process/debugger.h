/*
 * Notices a debugger on a process. A debugger that sets a breakpoint on a probed instruction saves
 * the probe's byte as the original. When it puts that byte back after the probe has gone, the
 * process dies of SIGTRAP. So no probe may be in place while one is attached.
 */
#ifndef PROCESS_DEBUGGER_H
#define PROCESS_DEBUGGER_H

#include "process/process.h"

struct debugger {
	pid_t pid; /* 0 if there is none */
	char name[PROCESS_NAME_SIZE];
};

/* Any tracer counts, except proftop itself and strace, which set no breakpoints. */
struct debugger debugger_find(const struct process *process);

struct debugger_watch {
	int number; /* inotify's */
	int folder; /* it must stay open */
};

/*
 * The kernel tells nobody of an attach. But a debugger opens files in the process's /proc folder
 * just after it, well before it can set a breakpoint. This makes an inotify descriptor report
 * those.
 */
struct debugger_watch debugger_watch(const struct process *process, int inotify_fd);
void debugger_unwatch(struct debugger_watch watch, int inotify_fd);
/* Whether this name, from such an event, is of a file that debuggers open. */
bool debugger_opens(const char *name);

#endif
