#include "kernel/sampler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct perf_event_attr switches = { .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
						 .sample_period = 1 };

static int open_event(struct perf_event_attr attributes, pid_t tid, int leader, int program)
{
	attributes.size = sizeof(attributes);
	attributes.type = PERF_TYPE_SOFTWARE;
	attributes.disabled = leader < 0;
	attributes.inherit = 1;
	attributes.inherit_thread = 1;

	int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, leader,
			      PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) == 0)
		return fd;

	int status = -errno;

	close(fd);
	return status;
}

int sampler_add_thread(struct sampler *sampler, const struct kernel *kernel, pid_t tid,
		       uint64_t period_ns)
{
	const struct perf_event_attr timer = { .config = PERF_COUNT_SW_CPU_CLOCK,
					       .sample_period = period_ns };
	struct sampler_events events = { .tid = tid };

	if (tid <= 0)
		return -EINVAL;
	events.timer = open_event(timer, tid, -1, kernel->timer_program);
	if (events.timer < 0)
		return events.timer;
	events.switches = open_event(switches, tid, events.timer, kernel->switch_program);
	if (events.switches < 0) {
		close(events.timer);
		return events.switches;
	}
	/* Kept after the thread exits, because the threads that it started depend on them. */
	vec_push(&sampler->events, events);
	return 0;
}

/* The timer leads a group, so it switches both events. */
void sampler_switch(const struct sampler *sampler, bool on)
{
	vec_each(events, &sampler->events)
		ioctl(events->timer, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void sampler_set_period(const struct sampler_events *events, uint64_t period_ns)
{
	ioctl(events->timer, PERF_EVENT_IOC_PERIOD, &period_ns);
}

/* The timer goes first: without its leader the other stays as it was, and is the cheaper one. */
void sampler_close(struct sampler *sampler)
{
	vec_each(events, &sampler->events) {
		close(events->timer);
		close(events->switches);
	}
	vec_free(&sampler->events);
}

int sampler_hold_hooks(const struct kernel *kernel)
{
	return open_event(switches, gettid(), -1, kernel->switch_program);
}

int sampler_open_scan(const struct kernel *kernel, pid_t pid)
{
	union bpf_iter_link_info scope = { .task.pid = (uint32_t)pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &scope,
		    .iter_info_len = sizeof(scope));
	int fd = bpf_link_create(kernel->scan_program, 0, BPF_TRACE_ITER, &options);

	/* Before Linux 6.1 an iterator has no scope, and the program's own filter does the job. */
	return fd >= 0 ? fd : bpf_link_create(kernel->scan_program, 0, BPF_TRACE_ITER, NULL);
}

bool sampler_scan(int scan_fd, thread_scan *threads)
{
	int fd = bpf_iter_create(scan_fd);
	size_t size = 0;
	ssize_t got;

	if (fd < 0)
		return false;
	do {
		vec_reserve(threads, size / sizeof(*threads->items) + 64);
		got = read(fd, (char *)threads->items + size,
			   threads->capacity * sizeof(*threads->items) - size);
		size += got > 0 ? (size_t)got : 0;
	} while (got > 0 || (got < 0 && errno == EAGAIN));
	close(fd);
	threads->count = size / sizeof(*threads->items);
	return got == 0;
}
