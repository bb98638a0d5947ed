/*
 * Reading /tmp/perf-PID.map, in which a JIT compiler names its code. Anyone can write to /tmp, so
 * the file is used only if the process could have made it.
 */
#ifndef PROCESS_PERF_MAP_FILE_H
#define PROCESS_PERF_MAP_FILE_H

#include "process/process.h"

#define MAX_PERF_MAP_SIZE (1ULL << 30)

enum perf_map_state {
	PERF_MAP_IS_READ,
	PERF_MAP_IS_MISSING, /* or left from an earlier process with that PID */
	PERF_MAP_IS_NO_PLAIN_FILE,
	PERF_MAP_IS_ANOTHER_USERS,
	PERF_MAP_IS_TOO_LARGE,
	PERF_MAP_STATES,
};

struct perf_map_reading {
	enum perf_map_state state;
	uint32_t inner_pid; /* as the process sees it, which is the one in the file's name */
	uint64_t time;	    /* by clock_now(), just before the file was read */
	uint64_t inode;
	uint64_t written_at;
	uint64_t file_size;
	size_t size; /* of what was read */
};

/* The file is sought in the process's own /tmp. */
struct perf_map_reading perf_map_file_read(const struct process *process, uint64_t offset, void *to,
					   size_t size);

#endif
