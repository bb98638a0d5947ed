#include "live/target.h"

#include "arch/arch.h"
#include "process/live_code.h"

bool target_refresh(struct space *space, struct events *events)
{
	string_list warnings = { 0 };
	bool changed = space_refresh(space, &warnings);

	vec_each(warning, &warnings)
		events_tell(events, EVENT_WARNING, "%s", *warning);
	string_list_free(&warnings);
	return changed;
}

/* The probe raises a signal that does nothing unless proftop is there to catch it. */
static bool run_to(struct location place, struct launch *launch, const struct process *process,
		   const struct space *space, const struct kernel *kernel,
		   struct link_closer *closer)
{
	if (!plan_can_probe(place))
		return false;

	const uint64_t offset = module_offset(place.module, place.address), cookie = COOKIE_SIGNAL;
	int fd = links_open(kernel, &(struct link_request){ place.module->fd, process->pid, &offset,
							    &cookie, 1 });
	struct live_code code = { .process = process };

	if (fd < 0)
		return false;
	vec_assign(&code.regions, space_regions(space)->items, space_regions(space)->count);
	/* Without the breakpoint, nothing would stop the command again. */
	bool can_stop =
		live_code_check_breakpoint(&code, place.module, place.address) == CODE_SOUND;

	if (can_stop)
		launch_run_until(launch, HOLD_SIGNAL);
	live_code_free(&code);
	link_closer_close(closer, fd);
	return can_stop && launch->held;
}

void target_run_to_entry(struct launch *launch, const struct process *process, struct space *space,
			 const struct kernel *kernel, struct link_closer *closer,
			 struct events *events)
{
	struct module *loader = space_loader(space);

	/* A loader that is run as a command has mapped the program by its first call of the hook.
	 */
	if (loader &&
	    run_to((struct location){ loader, module_find_global(loader, LOADER_HOOK)->start },
		   launch, process, space, kernel, closer)) {
		/* The hook is called again, and must have lost its probe by then. */
		link_closer_wait(closer);
		target_refresh(space, events);
	}

	struct module *program = space_program(space);

	if (program)
		run_to((struct location){ program, program->entry }, launch, process, space, kernel,
		       closer);
}

/* Tools that move a program's code to huge pages leave little of it mapped from the file. */
static bool has_moved_code(const struct space *space)
{
	const struct module *program = space_program(space);
	uint64_t mapped = 0, whole = 0;

	if (!program)
		return space_regions(space)->count && !space_loader(space);
	vec_each(region, space_regions(space))
		mapped += region->module == program && !region->is_copy
				  ? region->end - region->start
				  : 0;
	vec_each(segment, &program->segments)
		whole += segment->executable ? segment->size : 0;
	return mapped < whole;
}

void target_warn_of_oddities(const struct process *process, const struct space *space,
			     struct events *events)
{
	if (process_is_stopped(process))
		events_tell(
			events, EVENT_WARNING,
			"process %d is stopped, so it makes no calls until kill -CONT resumes it",
			process->pid);
	if (!process_has_exited(process) && has_moved_code(space))
		events_tell(
			events, EVENT_WARNING,
			"the program has copied its code to anonymous memory, where probes cannot "
			"go; turn off its huge-page text option to trace it");
}
