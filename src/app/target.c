#include "app/target.h"

#include "app/console.h"
#include "model/stack.h"
#include "process/live_code.h"

struct rlimit target_raise_file_limit(void)
{
	struct rlimit original = { 0 };

	getrlimit(RLIMIT_NOFILE, &original);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ original.rlim_max, original.rlim_max });
	return original;
}

int target_find(const char *text, struct process *process, struct error *error)
{
	pid_t pid;
	int status = process_find(text, &pid, error);
	char *end;
	long given = strtol(text, &end, 10);

	if (status)
		return status;
	if (!*end && given != pid)
		console_say("%ld is a thread, so its whole process %d is profiled; -H shows "
			    "threads apart",
			    given, pid);
	return process_open(process, pid, error);
}

int target_launch(struct session *session, struct error *error)
{
	const struct launch_options options = { .arguments = session->options->command,
						.off_terminal = session->on_screen,
						.file_limit = session->file_limit };
	int status = launch_start(&session->launch, &options, error);

	return status ? status : process_open(&session->process, session->launch.pid, error);
}

static struct module *find_program(const struct session *session)
{
	vec_each(region, space_regions(session->space))
		if (region->module && region->module->is_main)
			return region->module;
	return NULL;
}

const char *target_program_name(const struct session *session)
{
	const struct module *program = find_program(session);

	return program ? program->name : "";
}

bool target_refresh(struct session *session)
{
	string_list warnings = { 0 };
	bool changed = space_refresh(session->space, &warnings);

	vec_each(warning, &warnings)
		session_tell(session, NEWS_WARNING, "%s", *warning);
	string_list_free(&warnings);
	return changed;
}

/* The probe raises a signal that does nothing unless proftop is there to catch it. */
static void run_to_entry(struct session *session)
{
	struct module *program = find_program(session);

	if (!program || !plan_can_probe((struct location){ program, program->entry }))
		return;

	const uint64_t offset = module_offset(program, program->entry), cookie = COOKIE_SIGNAL;
	const struct link_request request = { program->fd, session->process.pid, &offset, &cookie,
					      1 };
	int fd = links_open(&session->kernel, &request);

	if (fd < 0)
		return;
	session->kernel.control->tgid = (uint32_t)session->process.pid;

	/* Without the breakpoint, nothing would stop the command again. */
	struct live_code code = { .process = &session->process };
	const region_list *regions = space_regions(session->space);

	vec_assign(&code.regions, regions->items, regions->count);
	if (live_code_check_breakpoint(&code, program, program->entry) == CODE_SOUND)
		launch_run_until(&session->launch, HOLD_SIGNAL);
	live_code_free(&code);
	link_closer_close(&session->closer, fd);
}

void target_load(struct session *session)
{
	session->space =
		space_create(&session->process, &session->options->debug_dirs, FIRST_FUNCTION_ID);
	target_refresh(session);
	if (!session->launch.held)
		return;
	run_to_entry(session);
	target_refresh(session);
}

/* Tools that move a program's code to huge pages leave little or none of it mapped from the file.
 */
static bool has_moved_code(const struct session *session)
{
	const struct module *program = find_program(session);
	uint64_t mapped = 0, whole = 0;

	if (!program)
		return space_regions(session->space)->count;
	vec_each(region, space_regions(session->space))
		mapped += region->module == program ? region->end - region->start : 0;
	vec_each(segment, &program->segments)
		whole += segment->executable ? segment->size : 0;
	return mapped < whole;
}

void target_warn_of_oddities(struct session *session)
{
	if (process_is_stopped(&session->process))
		session_tell(
			session, NEWS_WARNING,
			"process %d is stopped, so it makes no calls until kill -CONT resumes it",
			session->process.pid);
	if (!session->launch.ended && has_moved_code(session))
		session_tell(session, NEWS_WARNING,
			     "the program has copied its code to anonymous memory, where probes "
			     "cannot go; "
			     "turn off its huge-page text option to trace it");
}
