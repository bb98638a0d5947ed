/* Starting a process that outlasts proftop, and holds nothing that its user could wait for. */
#ifndef BASE_SYSTEM_DETACH_H
#define BASE_SYSTEM_DETACH_H

#include <sys/types.h>

#include "base/memory.h"

/*
 * Returns as fork() does, and is for when no other thread is left. The child has this name, no
 * terminal, and only the descriptors in the list, which gets sorted. Only SIGKILL ends it early.
 */
pid_t detach(const char *name, descriptor_list *kept);

#endif
