#include "probes/probe_guard.h"

#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

void probe_guard_open(struct probe_guard *guard, const struct process *process)
{
	*guard = (struct probe_guard){ .code.process = process,
				       .event_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC) };
	guard->process_folder = debugger_watch(process, guard->event_fd);
}

void probe_guard_close(struct probe_guard *guard)
{
	close(guard->event_fd);
	close(guard->process_folder);
	live_code_free(&guard->code);
}

/*
 * The kernel knows a probe by its file and offset, so it would plant the old breakpoints in a new
 * build that is written over a library and loaded. Hence the watch on each module's file.
 */
void probe_guard_set_regions(struct probe_guard *guard, const region_list *regions)
{
	char path[32];

	vec_assign(&guard->code.regions, regions->items, regions->count);
	live_code_forget(&guard->code);
	guard->has_shadow_stack = process_has_shadow_stack(guard->code.process);
	vec_each(region, regions) {
		if (!region->module)
			continue;
		snprintf(path, sizeof(path), "/proc/self/fd/%d", region->module->fd);
		inotify_add_watch(guard->event_fd, path, IN_MODIFY);
	}
}

unsigned probe_guard_take_events(struct probe_guard *guard)
{
	_Alignas(struct inotify_event) char buffer[4096];
	const struct inotify_event *event;
	ssize_t size = read(guard->event_fd, buffer, sizeof(buffer));
	unsigned events = 0;

	for (ssize_t at = 0; at < size; at += (ssize_t)(sizeof(*event) + event->len)) {
		event = (const struct inotify_event *)(buffer + at);
		if (event->mask & IN_MODIFY)
			events |= GUARD_FILE_WRITTEN;
		else if (event->len && debugger_opens(event->name))
			events |= GUARD_DEBUGGER_LIKELY;
	}
	return events;
}

enum code_fault probe_guard_check_code(struct probe_guard *guard, const struct plan *plan,
				       uint32_t *culprit)
{
	vec_each(span, &plan->code) {
		enum code_fault fault = live_code_compare(&guard->code, span->start.module,
							  span->start.address, span->size);

		*culprit = span->home;
		if (fault != CODE_SOUND)
			return fault;
	}
	return CODE_SOUND;
}

enum code_fault probe_guard_check_breakpoints(struct probe_guard *guard, const struct plan *plan,
					      uint32_t *culprit)
{
	for (size_t i = 0; i <= plan->exits.count; i++) {
		const struct planned_site *site = i ? &plan->exits.items[i - 1] : &plan->entry;
		enum code_fault fault = live_code_check_breakpoint(
			&guard->code, site->location.module, site->location.address);

		*culprit = site->home;
		if (fault != CODE_SOUND)
			return fault;
	}
	return CODE_SOUND;
}

bool probe_guard_has_breakpoint(struct probe_guard *guard, struct location location)
{
	return live_code_check_breakpoint(&guard->code, location.module, location.address) ==
	       CODE_SOUND;
}

/*
 * Another tool's uprobe is harmless, because the kernel shares the breakpoint. But it looks just
 * like one that the program has set for its own SIGTRAP handler, which a probe would take over and
 * then erase. Go's runtime handles every signal, and sets no breakpoints.
 */
enum code_fault probe_guard_check_new_site(struct probe_guard *guard, struct location location)
{
	if (location.module->go_table.size || !probe_guard_has_breakpoint(guard, location))
		return CODE_SOUND;

	uint64_t handled = process_status_number(guard->code.process, "SigCgt", 16);

	return handled & 1U << (SIGTRAP - 1) ? CODE_OWN_BREAKPOINT : CODE_SOUND;
}
