/* Finding a cgroup of version 2. */
#ifndef PROCESS_CGROUP_H
#define PROCESS_CGROUP_H

#include "base/error.h"

/*
 * `text` is a folder, a path as /proc/PID/cgroup gives it, or a systemd unit's name. The caller
 * frees `*folder`.
 */
int cgroup_find(const char *text, char **folder, struct error *error);
/* The number by which the kernel knows it; 0 if it has gone. */
uint64_t cgroup_id(const char *folder);
/* Appends the processes of the cgroup and of those below it. */
void cgroup_list(const char *folder, id_list *pids);

#endif
