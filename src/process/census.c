#include "process/census.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/proc_files.h"

static uint64_t ticks_to_ns(uint64_t ticks)
{
	return ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* Returns its state's letter, or 0 if it has gone or is a kernel thread. */
static uint64_t read_choice(pid_t pid, struct process_choice *choice)
{
	char *stat = proc_read_file("/proc/%d/stat", pid);
	const char *open = stat ? strchr(stat, '(') : NULL,
		   *close = stat ? strrchr(stat, ')') : NULL;
	uint64_t state = proc_stat_field(stat, STAT_STATE);

	if (!open || !close || (proc_stat_field(stat, STAT_FLAGS) & FLAG_KERNEL_THREAD)) {
		free(stat);
		return 0;
	}

	char *name = string_format("%.*s", (int)(close - open - 1), open + 1);

	*choice = (struct process_choice){
		.pid = pid,
		.parent = (int32_t)proc_stat_field(stat, STAT_PARENT),
		.name = text_clean(name),
		.threads = (uint32_t)proc_stat_field(stat, STAT_THREADS),
		.started = proc_stat_field(stat, STAT_STARTED),
		.cpu_ns = ticks_to_ns(proc_stat_field(stat, STAT_USER_TIME) +
				      proc_stat_field(stat, STAT_SYSTEM_TIME)),
		.children_cpu_ns = ticks_to_ns(proc_stat_field(stat, STAT_CHILDREN_USER_TIME) +
					       proc_stat_field(stat, STAT_CHILDREN_SYSTEM_TIME)),
	};
	free(name);
	free(stat);
	return state;
}

bool census_take_one(pid_t pid, struct process_choice *choice)
{
	return read_choice(pid, choice);
}

/* A main thread that has exited before the others shows as a zombie. */
static bool is_alive(uint64_t state, const struct process_choice *choice)
{
	return state && ((state != 'Z' && state != 'X') || choice->threads > 1);
}

bool census_is_alive(struct process_identity process)
{
	struct process_choice choice = { 0 };
	uint64_t state = read_choice(process.pid, &choice);
	bool is_same = is_alive(state, &choice) && process_choice_is(&choice, process);

	process_choice_free(&choice);
	return is_same;
}

static void add_details(struct process_choice *choice, struct map *users)
{
	char *title = process_title(&(struct process){ .pid = choice->pid });
	char *folder = string_format("/proc/%d", choice->pid);
	struct stat status = { 0 };

	stat(folder, &status);
	if (!map_get(users, status.st_uid)) {
		const struct passwd *user = getpwuid(status.st_uid);

		map_put_pointer(users, status.st_uid,
				user ? text_clean(user->pw_name)
				     : string_format("%u", status.st_uid));
	}
	choice->user = string_copy(map_get_pointer(users, status.st_uid));
	choice->title = text_clean(title);
	free(folder);
	free(title);
}

process_choice_list census_take(bool is_full)
{
	process_choice_list census = { 0 };
	struct map users = { 0 };
	id_list pids = { 0 };

	proc_list_numbers("/proc", &pids);
	vec_each(pid, &pids) {
		struct process_choice choice = { 0 };
		uint64_t state = (pid_t)*pid == getpid() ? 0 : read_choice((pid_t)*pid, &choice);

		if (!is_alive(state, &choice)) {
			process_choice_free(&choice);
			continue;
		}
		if (is_full)
			add_details(&choice, &users);
		vec_push(&census, choice);
	}
	map_free_values(&users);
	vec_free(&pids);
	return census;
}

void census_add_descendants(const process_choice_list *census, struct map *pids)
{
	for (size_t known = 0; known != pids->count;) {
		known = pids->count;
		vec_each(choice, census)
			if (map_get(pids, (uint64_t)choice->parent))
				map_put(pids, (uint64_t)choice->pid, 1);
	}
}
