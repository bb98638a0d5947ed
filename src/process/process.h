/* A running process, as /proc shows it. Nothing here stops it or writes to it. */
#ifndef PROCESS_PROCESS_H
#define PROCESS_PROCESS_H

#include <sys/types.h>

#include "base/error.h"

#define PROCESS_NAME_SIZE 16
#define PROCESS_TITLE_SIZE 200

/* Constant once open, so any thread may use it. */
struct process {
	pid_t pid;
	int pidfd; /* readable once the process has exited */
};

/* PIDs are reused, so each process of a run also has a serial number, from 1. */
struct process_id {
	uint32_t pid;
	uint32_t serial;
};

/* `text` is a PID, the ID of one of its threads, or a name. `pids` must be empty. */
int process_find(const char *text, id_list *pids, struct error *error);
/* Refuses kernel threads, zombies and 32-bit programs. */
int process_open(struct process *process, pid_t pid, struct error *error);
void process_close(struct process *process);

bool process_has_exited(const struct process *process);
bool process_is_stopped(const struct process *process);
bool process_has_shadow_stack(const struct process *process);

/* Replaces the list. */
void process_list_threads(const struct process *process, id_list *tids);
/* The main thread, or another if that has exited: its /proc folder shows the address space. */
pid_t process_live_thread(const struct process *process);

void process_name(const struct process *process, char name[PROCESS_NAME_SIZE]);
/* The start of its command line, which a server may rewrite. The caller frees it. */
char *process_title(const struct process *process);

/* A number in its status file, such as "TracerPid". 0 if it is not there. */
uint64_t process_status_number(const struct process *process, const char *field, int base);
/* The pages that it has mapped, less its heap, stacks and other writable data. 0 if unknown. */
uint64_t process_unwritable_pages(const struct process *process);
/* Whether the private mapping that starts there is or has been writable. It is slow. */
bool process_mapping_was_writable(const struct process *process, uint64_t start);
/* A number that a process shares with its forks until they exec. 0 if it is unknown. */
uint64_t process_lineage(const struct process *process);
/* Opens any live process that has it. False if there is none. */
bool process_open_by_lineage(struct process *process, uint64_t lineage);

/* Returns how many bytes could be read before the first gap. */
size_t process_read(const struct process *process, uint64_t address, void *to, size_t size);
/* A whole file of the process's /proc folder, or NULL. The caller frees it. */
char *process_read_file(const struct process *process, const char *name);

/* These open regular files only, read-only, and return the descriptor or -1. */
int process_open_mapped(const struct process *process, uint64_t start, uint64_t end);
int process_open_executable(const struct process *process);
/* Our path to the folder that is its root. The caller frees it. */
char *process_root(const struct process *process);

#endif
