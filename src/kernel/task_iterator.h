/* Runs a BPF program on threads. Private to src/kernel. */
#ifndef KERNEL_TASK_ITERATOR_H
#define KERNEL_TASK_ITERATOR_H

#include <stdbool.h>
#include <sys/types.h>

/*
 * Returns a link for the threads of one process, or for PID 0 of all. Before Linux 6.1 it is
 * always all, so a program must filter too. Negative on failure.
 */
int task_iterator_open(int program, pid_t pid);
bool task_iterator_run(int link);
/* Opens, runs and closes. */
bool task_iterator_run_once(int program, pid_t pid);

#endif
