/* Reading the files of /proc. Private to src/process. */
#ifndef PROCESS_PROC_FILES_H
#define PROCESS_PROC_FILES_H

#include "base/error.h"

#define FLAG_KERNEL_THREAD 0x00200000 /* PF_KTHREAD */

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum stat_field {
	STAT_STATE = 3,
	STAT_PARENT,
	STAT_FLAGS = 9,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME,
	STAT_CHILDREN_USER_TIME,
	STAT_CHILDREN_SYSTEM_TIME,
	STAT_THREADS = 20,
	STAT_STARTED = 22,
};

/* The whole file at that path, or NULL. The caller frees it. */
char *proc_read_file(const char *format, ...) PRINTF_LIKE(1, 2);
/* The state comes back as its letter. 0 if `stat` is NULL. */
uint64_t proc_stat_field(const char *stat, enum stat_field field);
/* Replaces the list with the folder's entries that are numbers, ascending. */
void proc_list_numbers(const char *path, id_list *numbers);

#endif
