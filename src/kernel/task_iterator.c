#include "kernel/task_iterator.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/clock.h"

int task_iterator_open(int program, pid_t pid)
{
	union bpf_iter_link_info scope = { .task.pid = (uint32_t)pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &scope,
		    .iter_info_len = sizeof(scope));
	int link = pid ? bpf_link_create(program, 0, BPF_TRACE_ITER, &options) : -1;

	return link >= 0 ? link : bpf_link_create(program, 0, BPF_TRACE_ITER, NULL);
}

bool task_iterator_run(int link)
{
	int fd = bpf_iter_create(link);
	ssize_t got;
	char nothing;

	if (fd < 0)
		return false;
	/* This makes the scheduler update its clock, which the scan then compares with ours. */
	clock_read(CLOCK_THREAD_CPUTIME_ID);
	do
		got = read(fd, &nothing, sizeof(nothing));
	while (got < 0 && errno == EAGAIN);
	close(fd);
	return got == 0;
}

bool task_iterator_run_once(int program, pid_t pid)
{
	int link = task_iterator_open(program, pid);

	if (link < 0)
		return false;

	bool has_run = task_iterator_run(link);

	close(link);
	return has_run;
}
