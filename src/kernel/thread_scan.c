#include "kernel/thread_scan.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

struct thread_scan {
	volatile struct scan_control *control;
	int link;
	uint32_t stack_epoch;
	uint32_t unknown_stacks; /* that the last scan found */
};

static bool iterate(const struct thread_scan *scan, struct scan_control orders)
{
	int fd = bpf_iter_create(scan->link);
	ssize_t got;
	char nothing;

	if (fd < 0)
		return false;
	*scan->control = orders;
	/* This makes the scheduler update its clock, which the program then compares with ours. */
	clock_read(CLOCK_THREAD_CPUTIME_ID);
	do
		got = read(fd, &nothing, sizeof(nothing));
	while (got < 0 && errno == EAGAIN);
	close(fd);
	return got == 0;
}

struct thread_scan *thread_scan_open(const struct kernel *kernel, pid_t pid, struct error *error)
{
	union bpf_iter_link_info scope = { .task.pid = (uint32_t)pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &scope,
		    .iter_info_len = sizeof(scope));
	struct thread_scan *scan = NEW(struct thread_scan);

	scan->control = &kernel->control->scan;
	scan->stack_epoch = 1;
	scan->link = bpf_link_create(kernel->scan_program, 0, BPF_TRACE_ITER, &options);
	/* Before Linux 6.1 an iterator has no scope, and the program's own filter does the job. */
	if (scan->link < 0)
		scan->link = bpf_link_create(kernel->scan_program, 0, BPF_TRACE_ITER, NULL);
	if (scan->link >= 0 &&
	    iterate(scan, (struct scan_control){ .admitted_pid = (uint32_t)pid }))
		return scan;
	error_format(error, "cannot list the threads (%s); run proftop as root on the host",
		     strerror(errno));
	thread_scan_close(scan);
	return NULL;
}

void thread_scan_close(struct thread_scan *scan)
{
	if (scan)
		close(scan->link);
	free(scan);
}

uint32_t thread_scan_run(struct thread_scan *scan, struct scan_request request)
{
	uint32_t stacks =
		MIN(MAX(scan->unknown_stacks / 2, request.least_stacks), request.most_stacks);
	/* Chosen by chance and not in order, or the last threads would never have their turn. */
	uint64_t chance = (uint64_t)CERTAIN * stacks / MAX(scan->unknown_stacks, 1);

	chance = MIN(MAX(chance, 1), CERTAIN);
	iterate(scan, (struct scan_control){ .is_full = request.is_full,
					     .gap = (uint32_t)MIN(request.gap_ns, UINT32_MAX),
					     .weight = (uint32_t)MIN(
						     request.gap_ns * CERTAIN / chance, UINT32_MAX),
					     .copy_chance = (uint32_t)chance,
					     .copies_left = stacks + stacks / 4,
					     .stack_epoch = scan->stack_epoch });
	scan->unknown_stacks = scan->control->unknown_stacks;
	return scan->control->changed_threads;
}

void thread_scan_forget_stacks(struct thread_scan *scan)
{
	scan->stack_epoch = scan->stack_epoch % UINT32_MAX + 1;
}
