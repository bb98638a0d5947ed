#include "probes/probe_guard.h"

#include <signal.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/system/files.h"

#define ASKED_AT_ONCE 1

void probe_guard_open(struct probe_guard *guard)
{
	*guard = (struct probe_guard){ .event_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC) };
}

void probe_guard_close(struct probe_guard *guard)
{
	while (guard->processes.count)
		probe_guard_remove(guard, *vec_last(&guard->processes));
	vec_free(&guard->processes);
	close(guard->event_fd);
}

struct probed_process *probe_guard_find(const struct probe_guard *guard, struct process_id id)
{
	vec_each(probed, &guard->processes)
		if ((*probed)->id.serial == id.serial)
			return *probed;
	return NULL;
}

struct probed_process *probe_guard_add(struct probe_guard *guard, struct process_id id,
				       struct process process)
{
	struct probed_process *probed = NEW(struct probed_process);

	*probed = (struct probed_process){ .id = id,
					   .process = process,
					   .code.process = &probed->process,
					   .watch = debugger_watch(&process, guard->event_fd),
					   .is_suspect = true };
	vec_push(&guard->processes, probed);
	return probed;
}

void probe_guard_remove(struct probe_guard *guard, struct probed_process *probed)
{
	size_t kept = 0;

	vec_each(other, &guard->processes)
		if (*other != probed)
			guard->processes.items[kept++] = *other;
	guard->processes.count = kept;
	debugger_unwatch(probed->watch, guard->event_fd);
	live_code_free(&probed->code);
	process_close(&probed->process);
	free(probed);
}

const struct region *probed_process_region(const struct probed_process *probed,
					   const struct module *module)
{
	vec_each(region, &probed->code.regions)
		if (region->module == module)
			return region;
	return NULL;
}

struct location probed_process_follow_slot(const struct probed_process *probed,
					   struct location slot, unbound_list *unbound)
{
	const region_list *regions = &probed->code.regions;
	uint64_t address =
		bindings_follow(&probed->process, regions, slot.module, slot.address, unbound);
	const struct region *to = regions_find(regions, address);

	return to ? (struct location){ to->module, address - to->bias } : (struct location){ 0 };
}

/*
 * The kernel knows a probe by its file and offset, so it would plant the old breakpoints in a new
 * build that is written over a library and loaded. Hence the watch on each module's file.
 */
void probe_guard_set_regions(struct probe_guard *guard, struct probed_process *probed,
			     const region_list *regions)
{
	enum copier copier = copier_find(&probed->process, regions);

	probed->is_joining |= copier != probed->code.copier;
	probed->code.copier = copier;
	vec_each(region, regions) {
		if (!region->module || probed_process_region(probed, region->module))
			continue;
		probed->is_joining = true;
		inotify_add_watch(guard->event_fd, descriptor_path(region->module->fd).text,
				  IN_MODIFY);
	}
	vec_assign(&probed->code.regions, regions->items, regions->count);
	live_code_forget(&probed->code);
	probed->catches_traps = 0;
	probed->has_shadow_stack = process_has_shadow_stack(&probed->process);
}

bool probe_guard_has_shadow_stack(const struct probe_guard *guard)
{
	vec_each(probed, &guard->processes)
		if ((*probed)->has_shadow_stack)
			return true;
	return false;
}

void probe_guard_forget(struct probe_guard *guard)
{
	vec_each(probed, &guard->processes) {
		live_code_forget(&(*probed)->code);
		(*probed)->catches_traps = 0;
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
		if (event->mask & IN_MODIFY) {
			events |= GUARD_FILE_WRITTEN;
		} else if (event->len && debugger_opens(event->name)) {
			events |= GUARD_DEBUGGER_LIKELY;
			vec_each(probed, &guard->processes)
				(*probed)->is_suspect |= (*probed)->watch.number == event->wd;
		}
	}
	return events;
}

struct debugger probe_guard_find_debugger(struct probe_guard *guard)
{
	struct debugger found = { 0 };

	for (size_t i = 0; i < MIN(guard->processes.count, ASKED_AT_ONCE); i++)
		guard->processes.items[guard->next_to_ask++ % guard->processes.count]->is_suspect =
			true;
	vec_each(place, &guard->processes) {
		struct probed_process *probed = *place;

		if (probed->is_suspect || probed->debugger.pid)
			probed->debugger = debugger_find(&probed->process);
		probed->is_suspect = false;
		if (probed->debugger.pid)
			found = probed->debugger;
	}
	return found;
}

/* Bytes that must equal the file, or for a size of 0 an instruction that must have a breakpoint. */
static enum code_fault check(struct probe_guard *guard, const struct probed_process *only,
			     struct location start, uint32_t size)
{
	enum code_fault worst = CODE_UNLOADED;

	vec_each(place, &guard->processes) {
		struct probed_process *probed = *place;

		if ((only && probed != only) ||
		    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no entry is NULL */
		    (!size && !only && (probed->has_bad_link || probed->is_joining)))
			continue;

		enum code_fault fault =
			size ? live_code_compare(&probed->code, start.module, start.address, size)
			     : live_code_check_breakpoint(&probed->code, start.module,
							  start.address);

		/* One that does not have the module just now is no reason to refuse the others. */
		if (fault == CODE_SOUND)
			worst = fault;
		else if (fault != CODE_UNLOADED)
			return fault;
	}
	return worst;
}

enum code_fault probe_guard_check_code(struct probe_guard *guard, struct probed_process *only,
				       const struct plan *plan, uint32_t *culprit)
{
	vec_each(span, &plan->code) {
		enum code_fault fault = check(guard, only, span->start, span->size);

		*culprit = span->home;
		if (fault != CODE_SOUND && !(only && fault == CODE_UNLOADED))
			return fault;
	}
	return CODE_SOUND;
}

enum code_fault probe_guard_check_breakpoints(struct probe_guard *guard,
					      struct probed_process *only, const struct plan *plan,
					      uint32_t *culprit)
{
	for (size_t i = 0; i <= plan->exits.count; i++) {
		const struct planned_site *site = i ? &plan->exits.items[i - 1] : &plan->entry;
		enum code_fault fault = check(guard, only, site->location, 0);

		*culprit = site->home;
		if (fault != CODE_SOUND && !(only && fault == CODE_UNLOADED))
			return fault;
	}
	return CODE_SOUND;
}

bool probe_guard_has_breakpoint(struct probe_guard *guard, struct location location)
{
	return check(guard, NULL, location, 0) == CODE_SOUND;
}

enum code_fault probe_guard_check_page(struct probe_guard *guard, struct probed_process *only,
				       struct location location)
{
	enum code_fault fault = CODE_SOUND;

	vec_each(probed, &guard->processes)
		if (!fault && (!only || only == *probed))
			fault = live_code_check_page(&(*probed)->code, location.module,
						     location.address);
	return fault;
}

static bool catches_traps(struct probed_process *probed)
{
	if (!probed->catches_traps)
		probed->catches_traps =
			process_status_number(&probed->process, "SigCgt", 16) & 1U << (SIGTRAP - 1)
				? 1
				: -1;
	return probed->catches_traps > 0;
}

/*
 * Another tool's uprobe is harmless, because the kernel shares the breakpoint. But it looks just
 * like one that the program has set for its own SIGTRAP handler, which a probe would take over and
 * then erase. Go's runtime handles every signal, and sets no breakpoints.
 */
enum code_fault probe_guard_check_new_site(struct probe_guard *guard, struct probed_process *only,
					   struct location location)
{
	vec_each(probed, &guard->processes)
		if ((!only || only == *probed) && !location.module->runtime_table.size &&
		    catches_traps(*probed) && check(guard, *probed, location, 0) == CODE_SOUND)
			return CODE_OWN_BREAKPOINT;
	return probe_guard_check_page(guard, only, location);
}
