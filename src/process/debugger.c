#include "process/debugger.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

struct debugger debugger_find(const struct process *process)
{
	struct debugger found = { .pid = (pid_t)process_status_number(process, "TracerPid", 10) };

	if (!found.pid)
		return found;

	const struct process tracer = { .pid = found.pid };

	process_name(&tracer, found.name);
	if (strcmp(found.name, "strace") == 0 ||
	    (pid_t)process_status_number(&tracer, "Tgid", 10) == getpid())
		return (struct debugger){ 0 };
	return found;
}

struct debugger_watch debugger_watch(const struct process *process, int inotify_fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", process->pid);

	/* procfs makes a new inode for a folder that nobody holds, and the watch would miss it. */
	int folder = open(path, O_PATH | O_CLOEXEC);

	return (struct debugger_watch){ inotify_add_watch(inotify_fd, path, IN_OPEN), folder };
}

void debugger_unwatch(struct debugger_watch watch, int inotify_fd)
{
	inotify_rm_watch(inotify_fd, watch.number);
	close(watch.folder);
}

bool debugger_opens(const char *name)
{
	return strcmp(name, "task") == 0 || strcmp(name, "auxv") == 0 || strcmp(name, "mem") == 0;
}
