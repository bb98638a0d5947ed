#include "process/process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "arch/abi.h"
#include "base/system/files.h"
#include "base/text.h"
#include "process/maps.h"
#include "process/proc_files.h"

#define PATH_SIZE 96

/* Those of /proc/PID/statm, from 0. */
enum {
	STATM_SIZE = 0,
	STATM_DATA = 5
};

/* 0 if the thread is gone. */
static uint64_t stat_field(pid_t tid, enum stat_field field)
{
	char *stat = proc_read_file("/proc/%d/task/%d/stat", tid, tid);
	uint64_t value = proc_stat_field(stat, field);

	free(stat);
	return value;
}

static bool is_alive(pid_t tid)
{
	uint64_t state = stat_field(tid, STAT_STATE);

	return state && state != 'Z' && state != 'X';
}

static bool has_name(pid_t pid, const char *name)
{
	struct process process = { .pid = pid };
	char short_name[PROCESS_NAME_SIZE];
	char *command = proc_read_file("/proc/%d/cmdline", pid);
	bool same = command && *command && strcmp(text_file_name(command), name) == 0;

	free(command);
	process_name(&process, short_name);
	same |= strcmp(short_name, name) == 0;
	return same && is_alive(process_live_thread(&process));
}

static int find_by_name(const char *name, id_list *pids, struct error *error)
{
	id_list all = { 0 };

	proc_list_numbers("/proc", &all);
	vec_each(candidate, &all)
		if ((pid_t)*candidate != getpid() && has_name((pid_t)*candidate, name))
			vec_push(pids, *candidate);
	vec_free(&all);
	return pids->count ? 0
			   : error_set(error, ESRCH,
				       "no process is named '%s'; find its PID with ps", name);
}

int process_find(const char *text, id_list *pids, struct error *error)
{
	if (text[strspn(text, "0123456789")])
		return find_by_name(text, pids, error);

	unsigned long long number = strtoull(text, NULL, 10);
	char *status = number <= INT_MAX ? proc_read_file("/proc/%llu/status", number) : NULL;
	const char *group = status ? strstr(status, "\nTgid:") : NULL;

	if (group)
		vec_push(pids, (uint32_t)strtoul(group + 6, NULL, 10));
	free(status);
	return pids->count ? 0
			   : error_set(error, ESRCH,
				       "there is no process %s; check the PID with ps", text);
}

static bool is_32_bit(const struct process *process)
{
	unsigned char ident[EI_NIDENT];
	int fd = process_open_executable(process);

	if (fd < 0)
		return false;

	bool narrow = read(fd, ident, EI_NIDENT) == EI_NIDENT && ident[EI_CLASS] == ELFCLASS32;

	close(fd);
	return narrow;
}

static int check_traceable(const struct process *process, struct error *error)
{
	pid_t pid = process->pid;

	if (pid == getpid())
		return error_set(error, EINVAL, "%d is proftop itself; give another PID", pid);
	if (stat_field(pid, STAT_FLAGS) & FLAG_KERNEL_THREAD)
		return error_set(error, EINVAL,
				 "%d is a kernel thread, which runs no user code; use perf for it",
				 pid);
	if (!is_alive(process_live_thread(process)))
		return error_set(error, ESRCH, "process %d has exited; give the PID of a live one",
				 pid);
	if (is_32_bit(process))
		return error_set(error, ENOTSUP,
				 "process %d is a 32-bit program; run an " ARCH_NAME " build of it",
				 pid);
	return 0;
}

int process_open(struct process *process, pid_t pid, struct error *error)
{
	*process = (struct process){ .pid = pid, .pidfd = (int)syscall(SYS_pidfd_open, pid, 0) };
	if (process->pidfd < 0)
		return error_set(error, ESRCH, "cannot open process %d (%s); check the PID with ps",
				 pid, strerror(errno));

	int status = check_traceable(process, error);

	if (status)
		process_close(process);
	return status;
}

void process_close(struct process *process)
{
	if (process->pidfd >= 0)
		close(process->pidfd);
	process->pidfd = -1;
}

bool process_has_exited(const struct process *process)
{
	struct pollfd watch = { .fd = process->pidfd, .events = POLLIN };

	return poll(&watch, 1, 0) > 0;
}

bool process_is_stopped(const struct process *process)
{
	return stat_field(process->pid, STAT_STATE) == 'T';
}

/* It is read often, so a live thread is looked for only if the first is a zombie. */
static char *read_status(const struct process *process)
{
	char *status = proc_read_file("/proc/%d/status", process->pid);

	if (!status || !strstr(status, "\nState:\tZ"))
		return status;
	free(status);
	return process_read_file(process, "status");
}

bool process_has_shadow_stack(const struct process *process)
{
	char *status = read_status(process);
	bool enabled = status && strstr(status, ARCH_SHADOW_STACK_STATUS);

	free(status);
	return enabled;
}

uint64_t process_status_number(const struct process *process, const char *field, int base)
{
	char *status = read_status(process);
	char *label = string_format("\n%s:", field);
	const char *at = status ? strstr(status, label) : NULL;
	uint64_t number = at ? strtoull(at + strlen(label), NULL, base) : 0;

	free(label);
	free(status);
	return number;
}

void process_list_threads(const struct process *process, id_list *tids)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/task", process->pid);
	proc_list_numbers(path, tids);
}

pid_t process_live_thread(const struct process *process)
{
	id_list tids = { 0 };
	pid_t live = process->pid;

	if (is_alive(live))
		return live;
	process_list_threads(process, &tids);
	vec_each(tid, &tids) {
		if (is_alive((pid_t)*tid)) {
			live = (pid_t)*tid;
			break;
		}
	}
	vec_free(&tids);
	return live;
}

void process_name(const struct process *process, char name[PROCESS_NAME_SIZE])
{
	char *text = proc_read_file("/proc/%d/comm", process->pid);
	size_t length = text ? strlen(text) : 0;

	snprintf(name, PROCESS_NAME_SIZE, "%.*s", length ? (int)length - 1 : 0, length ? text : "");
	free(text);
}

char *process_title(const struct process *process)
{
	char path[PATH_SIZE], text[PROCESS_TITLE_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/cmdline", process->pid);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);

	if (fd >= 0)
		close(fd);
	for (ssize_t i = 0; i < length; i++)
		text[i] = text[i] ? text[i] : ' ';
	while (length > 0 && text[length - 1] == ' ')
		length--;
	if (length > 0)
		return string_format("%.*s", (int)length, text);
	process_name(process, text);
	return string_copy(text);
}

size_t process_read(const struct process *process, uint64_t address, void *to, size_t size)
{
	struct iovec local = { .iov_base = to, .iov_len = size };
	struct iovec remote = { .iov_base = (void *)(uintptr_t)address, .iov_len = size };
	ssize_t got = process_vm_readv(process->pid, &local, 1, &remote, 1, 0);

	if (got < 0 && errno == ESRCH)
		got = process_vm_readv(process_live_thread(process), &local, 1, &remote, 1, 0);
	return got < 0 ? 0 : (size_t)got;
}

uint64_t process_unwritable_pages(const struct process *process)
{
	char *text = proc_read_file("/proc/%d/statm", process->pid), *at = text;
	uint64_t fields[STATM_DATA + 1] = { 0 };

	for (size_t i = 0; text && i < ARRAY_SIZE(fields); i++)
		fields[i] = strtoull(at, &at, 10);
	free(text);
	return saturating_sub(fields[STATM_SIZE], fields[STATM_DATA]);
}

/* The kernel accounts for a private mapping's memory from when it is first writable: that is "ac".
 */
bool process_mapping_was_writable(const struct process *process, uint64_t start)
{
	char path[PATH_SIZE], *line = NULL;
	struct mapping mapping = { 0 }, next;
	bool was_writable = false;
	size_t room = 0;

	snprintf(path, sizeof(path), "/proc/%d/smaps", process_live_thread(process));

	FILE *file = fopen(path, "re");

	/* Each entry costs the kernel a walk of its pages, so the reading stops at the right one.
	 */
	while (file && mapping.start <= start && getline(&line, &room, file) > 0) {
		if (mapping.start == start && text_starts_with(line, "VmFlags:")) {
			was_writable = strstr(line, " ac");
			break;
		}
		if (maps_parse_line(line, &next))
			mapping = next;
	}
	if (file)
		fclose(file);
	free(line);
	return was_writable;
}

/* What the kernel told a program at its exec includes several random addresses. */
uint64_t process_lineage(const struct process *process)
{
	char path[PATH_SIZE], vector[1024];

	snprintf(path, sizeof(path), "/proc/%d/auxv", process->pid);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, vector, sizeof(vector));

	if (fd >= 0)
		close(fd);
	return size > 0 ? text_hash(vector, (size_t)size, 0) : 0;
}

bool process_open_by_lineage(struct process *process, uint64_t lineage)
{
	id_list all = { 0 };
	struct error error;
	bool is_found = false;

	proc_list_numbers("/proc", &all);
	vec_each(pid, &all)
		is_found = is_found ||
			   (process_lineage(&(struct process){ .pid = (pid_t)*pid }) == lineage &&
			    process_open(process, (pid_t)*pid, &error) == 0);
	vec_free(&all);
	return is_found;
}

char *process_read_file(const struct process *process, const char *name)
{
	return proc_read_file("/proc/%d/%s", process_live_thread(process), name);
}

int process_open_mapped(const struct process *process, uint64_t start, uint64_t end)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
		 process_live_thread(process), start, end);
	return open_regular_file(path);
}

int process_open_executable(const struct process *process)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/exe", process_live_thread(process));
	return open_regular_file(path);
}

char *process_root(const struct process *process)
{
	return string_format("/proc/%d/root", process_live_thread(process));
}
