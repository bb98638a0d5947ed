#include "live/watch_runner.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "kernel/debug_registers.h"
#include "kernel/members.h"

#define MOST_TRIES 4

struct running_watch {
	descriptor_list events;
	size_t threads;
};

static enum watch_outcome open_events(const struct watch_runner *runner,
				      const struct watch_order *order, const id_list *tids,
				      struct running_watch *running)
{
	running->threads += tids->count;
	if (running->threads > MOST_WATCHED_THREADS)
		return WATCH_HAS_TOO_MANY_THREADS;
	vec_each(tid, tids) {
		for (size_t i = 0; i < order->count; i++) {
			int event = debug_registers_watch(runner->kernel, (pid_t)*tid,
							  &order->watches[i]);

			if (event >= 0)
				vec_push(&running->events, event);
			else if (event != -ESRCH && event != -ENOENT)
				return event == -ENOSPC ? WATCH_LACKS_REGISTERS : WATCH_FAILED;
		}
	}
	return WATCH_ARMED;
}

/* Hits go by how the value changes, so it must be the latest when they get their meaning. */
static bool give_meaning(const struct watch_runner *runner, const struct watch_order *order,
			 size_t index)
{
	const struct process process = { .pid = (pid_t)order->pid };
	struct script_watch watch = order->watches[index];
	uint32_t value = 0;

	watch.tag = order->tag;
	process_read(&process, watch.code, &value, sizeof(value));
	for (int tries = 0; !tries || (tries < MOST_TRIES && value != watch.last_value); tries++) {
		watch.last_value = value;
		if (!kernel_set_script_watch(runner->kernel, order->pid, order->slots[index],
					     &watch))
			return false;
		process_read(&process, watch.code, &value, sizeof(value));
	}
	return true;
}

void watch_runner_start(struct watch_runner *runner, const struct watch_order *order)
{
	struct running_watch *running = map_get_pointer(&runner->running, order->tag);
	struct watch_result result = { order->tag, order->pid, .began = clock_now() };
	id_list tids = { 0 };

	if (!running) {
		running = NEW(struct running_watch);
		map_put_pointer(&runner->running, order->tag, running);
	}
	if (members_have(runner->kernel, (pid_t)order->pid))
		process_list_threads(&(struct process){ .pid = (pid_t)order->pid }, &tids);
	result.outcome = open_events(runner, order, &tids, running);
	for (size_t i = 0; i < order->count && tids.count && result.outcome == WATCH_ARMED; i++)
		if (!give_meaning(runner, order, i))
			result.outcome = WATCH_FAILED;
	result.threads = (uint32_t)tids.count;
	result.armed_at = clock_now();
	vec_push(&runner->begun, result);
	vec_free(&tids);
}

void watch_runner_end(struct watch_runner *runner, uint32_t tag)
{
	struct running_watch *running = map_get_pointer(&runner->running, tag);

	if (!running)
		return;
	vec_each(event, &running->events)
		close(*event);
	kernel_end_script_watches(runner->kernel, tag);
	vec_free(&running->events);
	free(running);
	map_remove(&runner->running, tag);
}

void watch_runner_end_all(struct watch_runner *runner)
{
	while (runner->running.count)
		watch_runner_end(runner, (uint32_t)map_next(&runner->running, NULL)->key);
}

void watch_runner_free(struct watch_runner *runner)
{
	watch_runner_end_all(runner);
	map_free(&runner->running);
	vec_free(&runner->begun);
}
