#include "kernel/burst_window.h"

#include <unistd.h>

#include "kernel/task_iterator.h"

void burst_window_free(struct burst_window *window)
{
	if (window->pid)
		close(window->link);
	window->pid = 0;
}

bool burst_window_prepare(struct burst_window *window, pid_t pid, struct burst_limits limits)
{
	if (window->pid != pid) {
		burst_window_free(window);
		window->link = task_iterator_open(window->kernel->edge_program, pid);
		window->pid = window->link >= 0 ? pid : 0;
	}
	window->kernel->control->burst = (struct burst_control){ .pid = (uint32_t)pid,
								 .hits_left = limits.most_hits,
								 .is_awaited = limits.is_awaited };
	return window->pid;
}

static void pass_edge(const struct burst_window *window)
{
	volatile struct burst_control *burst = &window->kernel->control->burst;

	burst->cpu_time = burst->reads = burst->writes = burst->threads = 0;
	task_iterator_run(window->link);
}

bool burst_window_open(struct burst_window *window)
{
	pass_edge(window);
	return window->kernel->control->burst.is_open;
}

void burst_window_close(struct burst_window *window)
{
	if (window->kernel->control->burst.is_open)
		pass_edge(window);
	window->kernel->control->burst.is_open = 0;
}
