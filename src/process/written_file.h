/*
 * Reading a file that a process has written about itself, such as the names of its generated code.
 * Anyone can write to /tmp, so the file is used only if the process could have made it.
 */
#ifndef PROCESS_WRITTEN_FILE_H
#define PROCESS_WRITTEN_FILE_H

#include "process/process.h"

#define MAX_WRITTEN_FILE_SIZE (1ULL << 30)

enum file_state {
	FILE_IS_READ,
	FILE_IS_MISSING, /* or left from an earlier process with that PID */
	FILE_IS_NO_PLAIN_FILE,
	FILE_IS_ANOTHER_USERS,
	FILE_IS_TOO_LARGE,
	FILE_STATES,
};

struct file_reading {
	enum file_state state;
	uint32_t inner_pid; /* as the process sees it, which is the one in the file's name */
	uint64_t time;	    /* by clock_now(), just before the file was read */
	uint64_t inode;
	uint64_t written_at;
	uint64_t file_size;
	size_t size; /* of what was read */
};

/* The path is the process's own, and has its own PID between the two parts. */
struct file_request {
	const char *before_pid;
	const char *after_pid;
	uint64_t offset;
	void *to;
	size_t size;
};

struct file_reading written_file_read(const struct process *process,
				      const struct file_request *request);

#endif
