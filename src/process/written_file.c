#include "process/written_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/system/files.h"
#include "process/proc_files.h"

/* Both a file's time and a process's start are in ticks. */
#define CLOCK_SLACK (50 * MILLISECOND)

/* The last number on a line of the status file: the innermost PID, or the user for files. */
static uint32_t last_number(const char *status, const char *label, uint32_t otherwise)
{
	const char *line = status ? strstr(status, label) : NULL;
	const char *tab = line ? memrchr(line + 1, '\t', strcspn(line + 1, "\n")) : NULL;

	return tab ? (uint32_t)strtoul(tab, NULL, 10) : otherwise;
}

static bool is_from_before_its_start(const struct process *process, uint64_t written_at)
{
	char *stat = proc_read_file("/proc/%d/stat", process->pid);
	uint64_t started = proportion(proc_stat_field(stat, STAT_STARTED), SECOND,
				      (uint64_t)sysconf(_SC_CLK_TCK));

	free(stat);
	return written_at + CLOCK_SLACK <
	       clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) + started;
}

/* A server can write the file as root, and then change its user. */
static enum file_state judge(const struct process *process, const struct stat *file, uint32_t user,
			     uint64_t written_at)
{
	if (file->st_nlink > 1)
		return FILE_IS_NO_PLAIN_FILE;
	if (is_from_before_its_start(process, written_at))
		return FILE_IS_MISSING;
	if (file->st_uid != user && file->st_uid != 0)
		return FILE_IS_ANOTHER_USERS;
	return (uint64_t)file->st_size > MAX_WRITTEN_FILE_SIZE ? FILE_IS_TOO_LARGE : FILE_IS_READ;
}

struct file_reading written_file_read(const struct process *process,
				      const struct file_request *request)
{
	char *status = process_read_file(process, "status"), *root = process_root(process);
	struct file_reading reading = {
		.inner_pid = last_number(status, "\nNStgid:", (uint32_t)process->pid),
		.time = clock_now(),
	};
	char *path =
		string_format("%s%u%s", request->before_pid, reading.inner_pid, request->after_pid);
	int fd = open_plain_file_in(root, path);
	struct stat file;

	reading.state = errno == EINVAL ? FILE_IS_NO_PLAIN_FILE : FILE_IS_MISSING;
	if (fd >= 0 && fstat(fd, &file) == 0) {
		reading.inode = file.st_ino;
		reading.file_size = (uint64_t)file.st_size;
		reading.written_at =
			(uint64_t)file.st_mtim.tv_sec * SECOND + (uint64_t)file.st_mtim.tv_nsec;
		reading.state =
			judge(process, &file, last_number(status, "\nUid:", 0), reading.written_at);
	}
	if (reading.state == FILE_IS_READ) {
		ssize_t got = pread(fd, request->to, request->size, (off_t)request->offset);

		reading.size = got > 0 ? (size_t)got : 0;
	}
	if (fd >= 0)
		close(fd);
	free(path);
	free(root);
	free(status);
	return reading;
}
