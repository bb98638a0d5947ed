#include "process/process.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

#define PF_KTHREAD 0x00200000
#define PATH_SIZE 96

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	STAT_STATE = 3,
	STAT_FLAGS = 9
};

/* Those of /proc/PID/statm, from 0. */
enum {
	STATM_SIZE = 0,
	STATM_DATA = 5
};

static PRINTF_LIKE(1, 2) char *read_file(const char *format, ...)
{
	char path[PATH_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	VEC(char) text = { 0 };
	ssize_t got = 0;

	if (fd < 0)
		return NULL;
	do {
		text.count += (size_t)got;
		vec_reserve(&text, text.count + 4097);
		got = read(fd, text.items + text.count, text.capacity - text.count - 1);
	} while (got > 0);
	close(fd);
	text.items[text.count] = '\0';
	return text.items;
}

/* The state comes back as its letter. 0 if the thread is gone. */
static uint64_t stat_field(pid_t tid, int field)
{
	char *stat = read_file("/proc/%d/task/%d/stat", tid, tid);
	const char *at = stat ? strrchr(stat, ')') : NULL;
	uint64_t value = 0;

	for (int i = 2; at && i < field; i++)
		at = strchr(at + 1, ' ');
	if (at)
		value = field == STAT_STATE ? (uint64_t)at[1] : strtoull(at, NULL, 10);
	free(stat);
	return value;
}

static bool is_alive(pid_t tid)
{
	uint64_t state = stat_field(tid, STAT_STATE);

	return state && state != 'Z' && state != 'X';
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void list_numbers(const char *path, id_list *numbers)
{
	DIR *folder = opendir(path);

	numbers->count = 0;
	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));)
		if (isdigit((unsigned char)entry->d_name[0]))
			vec_push(numbers, (uint32_t)strtoul(entry->d_name, NULL, 10));
	closedir(folder);
	vec_sort(numbers, compare_ids);
}

static bool has_name(pid_t pid, const char *name)
{
	struct process process = { .pid = pid };
	char short_name[PROCESS_NAME_SIZE];
	char *command = read_file("/proc/%d/cmdline", pid);
	bool same = command && *command && strcmp(text_file_name(command), name) == 0;

	free(command);
	process_name(&process, short_name);
	same |= strcmp(short_name, name) == 0;
	return same && is_alive(process_live_thread(&process));
}

static int find_by_name(const char *name, pid_t *pid, struct error *error)
{
	id_list all = { 0 };
	char found[128] = "";
	size_t count = 0, used = 0;

	list_numbers("/proc", &all);
	vec_each(candidate, &all) {
		if ((pid_t)*candidate == getpid() || !has_name((pid_t)*candidate, name))
			continue;
		*pid = (pid_t)*candidate;
		if (count++ < 8)
			used += (size_t)snprintf(found + used, sizeof(found) - used, " %d", *pid);
	}
	vec_free(&all);
	if (!count)
		return error_set(error, ESRCH, "no process is named '%s'; find its PID with ps",
				 name);
	if (count > 1)
		return error_set(error, EINVAL, "%zu processes are named '%s'; give one PID:%s%s",
				 count, name, found, count > 8 ? " ..." : "");
	return 0;
}

int process_find(const char *text, pid_t *pid, struct error *error)
{
	if (text[strspn(text, "0123456789")])
		return find_by_name(text, pid, error);

	unsigned long long number = strtoull(text, NULL, 10);
	char *status = number <= INT_MAX ? read_file("/proc/%llu/status", number) : NULL;
	const char *group = status ? strstr(status, "\nTgid:") : NULL;

	*pid = group ? (pid_t)strtol(group + 6, NULL, 10) : 0;
	free(status);
	if (!*pid)
		return error_set(error, ESRCH, "there is no process %s; check the PID with ps",
				 text);
	return 0;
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
	if (stat_field(pid, STAT_FLAGS) & PF_KTHREAD)
		return error_set(error, EINVAL,
				 "%d is a kernel thread, which runs no user code; use perf for it",
				 pid);
	if (!is_alive(process_live_thread(process)))
		return error_set(error, ESRCH, "process %d has exited; give the PID of a live one",
				 pid);
	if (is_32_bit(process))
		return error_set(error, ENOTSUP,
				 "process %d is a 32-bit program; run an x86-64 build of it", pid);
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

bool process_has_shadow_stack(const struct process *process)
{
	char *status = process_read_file(process, "status");
	bool enabled = status && strstr(status, "\nx86_Thread_features:\tshstk");

	free(status);
	return enabled;
}

uint64_t process_status_number(const struct process *process, const char *field, int base)
{
	char *status = process_read_file(process, "status");
	char *label = string_format("\n%s:", field);
	const char *at = status ? strstr(status, label) : NULL;
	uint64_t number = at ? strtoull(at + strlen(label), NULL, base) : 0;

	free(label);
	free(status);
	return number;
}

pid_t process_live_thread(const struct process *process)
{
	id_list tids = { 0 };
	pid_t live = process->pid;

	if (is_alive(live))
		return live;
	process_threads(process, &tids);
	vec_each(tid, &tids) {
		if (is_alive((pid_t)*tid)) {
			live = (pid_t)*tid;
			break;
		}
	}
	vec_free(&tids);
	return live;
}

void process_threads(const struct process *process, id_list *tids)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/task", process->pid);
	list_numbers(path, tids);
}

void process_children(const struct process *process, pid_t tid, id_list *pids)
{
	char *text = read_file("/proc/%d/task/%d/children", process->pid, tid);
	unsigned long pid;

	pids->count = 0;
	for (char *at = text; at && (pid = strtoul(at, &at, 10));)
		vec_push(pids, (uint32_t)pid);
	free(text);
}

void process_name(const struct process *process, char name[PROCESS_NAME_SIZE])
{
	char *text = read_file("/proc/%d/comm", process->pid);
	size_t length = text ? strlen(text) : 0;

	snprintf(name, PROCESS_NAME_SIZE, "%.*s", length ? (int)length - 1 : 0, length ? text : "");
	free(text);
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
	char *text = read_file("/proc/%d/statm", process->pid), *at = text;
	uint64_t fields[STATM_DATA + 1] = { 0 };

	for (size_t i = 0; text && i < ARRAY_SIZE(fields); i++)
		fields[i] = strtoull(at, &at, 10);
	free(text);
	return saturating_sub(fields[STATM_SIZE], fields[STATM_DATA]);
}

char *process_read_file(const struct process *process, const char *name)
{
	return read_file("/proc/%d/%s", process_live_thread(process), name);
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
