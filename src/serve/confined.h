/* Starts the process that speaks HTTP, and takes every privilege from it. Private to src/serve. */
#ifndef SERVE_CONFINED_H
#define SERVE_CONFINED_H

#include <sys/types.h>

#include "base/error.h"

struct confined {
	pid_t pid;
	int channel;
};

/* Takes the listening socket. */
int confined_start(struct confined *process, int listener, struct error *error);
/* Closes the channel, and gives it a moment to send its last answers. */
void confined_stop(struct confined *process);

#endif
