/* A list of the processes that /proc shows, for choosing among them. It reads no memory. */
#ifndef PROCESS_CENSUS_H
#define PROCESS_CENSUS_H

#include "base/map.h"
#include "model/choice.h"
#include "process/process.h"

/* Every live process but kernel threads and proftop, by PID. Titles and users only if `is_full`. */
process_choice_list census_take(bool is_full);
/* False if it has gone. A zombie is still there. The caller calls process_choice_free(). */
bool census_take_one(pid_t pid, struct process_choice *choice);
/* False if it has exited, whether or not another process has its PID now. */
bool census_is_alive(struct process_identity process);
/* Adds the descendants of the PIDs in a set to it. */
void census_add_descendants(const process_choice_list *census, struct map *pids);

#endif
