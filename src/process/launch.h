/*
 * Starting a command and holding it while probes are placed. It is held through ptrace, because
 * the kernel lets a tracee go on if its tracer dies. All calls must come from one thread.
 */
#ifndef PROCESS_LAUNCH_H
#define PROCESS_LAUNCH_H

#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

struct launch_options {
	char *const *arguments;
	/* Keep it off the terminal: no input, and its output is saved until launch_finish(). */
	bool off_terminal;
	struct rlimit file_limit; /* as it was before proftop raised its own */
};

struct launch {
	pid_t pid; /* 0 if nothing was launched */
	int saved_output;
	bool held;
	bool ended;
	int status; /* once ended: as a shell gives it, 128+N for a signal */
};

/* Returns with the command held just after its exec. */
int launch_start(struct launch *launch, const struct launch_options *options, struct error *error);
/* Runs it until it gets `hold_signal`, which is swallowed, and holds it again. */
void launch_run_until(struct launch *launch, int hold_signal);
void launch_release(struct launch *launch);

/* Returns whether it has ended, waiting for up to timeout_ns. */
bool launch_wait(struct launch *launch, uint64_t timeout_ns);
void launch_signal(const struct launch *launch, int signal);
/* Copies any saved output to the terminal. A command that never got going is killed. */
void launch_finish(struct launch *launch);

#endif
