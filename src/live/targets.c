#include "live/targets.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "kernel/members.h"
#include "process/census.h"
#include "process/cgroup.h"

#define LIST_SEPARATORS ", \t\r\n"

void targets_free(struct targets *targets)
{
	vec_each(process, &targets->named)
		process_close(process);
	vec_free(&targets->named);
	free(targets->cgroup);
	targets->cgroup = NULL;
}

static int add_process(struct targets *targets, pid_t pid, struct error *error)
{
	struct process process;

	vec_each(known, &targets->named)
		if (known->pid == pid)
			return 0;
	if (targets->named.count == MAX_MEMBERS)
		return error_set(error, E2BIG, "that is more than %d processes; name fewer",
				 MAX_MEMBERS);

	int status = process_open(&process, pid, error);

	if (!status)
		vec_push(&targets->named, process);
	return status;
}

/* What a list of several names may have exited since pgrep saw it, which spoils nothing. */
static int add_word(struct targets *targets, const char *word, bool is_one_of_several,
		    struct events *events, struct error *error)
{
	bool is_number = !word[strspn(word, "0123456789")];
	id_list pids = { 0 };
	int status = process_find(word, &pids, error);

	if (!status && is_number && strtoul(word, NULL, 10) != pids.items[0])
		events_tell(events, EVENT_WARNING,
			    "%s is a thread, so its whole process %u is profiled; -H shows threads "
			    "apart",
			    word, pids.items[0]);
	for (size_t i = 0; i < pids.count && (!status || pids.count > 1); i++)
		status = add_process(targets, (pid_t)pids.items[i], error);
	if (status && ((pids.count > 1 && status != -E2BIG) ||
		       (is_one_of_several && is_number && status == -ESRCH))) {
		events_tell(events, EVENT_WARNING, "%s", error->message);
		status = 0;
	}
	vec_free(&pids);
	return status;
}

static bool is_some_name(const char *text)
{
	struct error error;
	id_list pids = { 0 };
	bool is_found = !isdigit((unsigned char)*text) && process_find(text, &pids, &error) == 0;

	vec_free(&pids);
	return is_found;
}

static int add_named(struct targets *targets, const string_list *texts, struct events *events,
		     struct error *error)
{
	string_list words = { 0 };
	int status = 0;

	vec_each(text, texts) {
		/* A name such as "Web Content" is one, if there is such a process. */
		bool is_whole = !(*text)[strcspn(*text, LIST_SEPARATORS)] || is_some_name(*text);
		char *copy = string_copy(*text), *rest = copy;

		for (char *word; (word = strsep(&rest, is_whole ? "" : LIST_SEPARATORS));)
			if (*word)
				vec_push(&words, string_copy(word));
		free(copy);
	}
	for (size_t i = 0; i < words.count && !status; i++)
		status = add_word(targets, words.items[i], words.count > 1, events, error);
	if (!status && !targets->named.count)
		status =
			error_set(error, ESRCH, "-p names no live process; check the PIDs with ps");
	string_list_free(&words);
	return status;
}

static int find_cgroup(struct targets *targets, const struct engine_settings *settings,
		       struct events *events, struct error *error)
{
	int status = cgroup_find(settings->cgroup, &targets->cgroup, error);
	id_list pids = { 0 };

	if (status)
		return status;
	cgroup_list(targets->cgroup, &pids);
	if (!pids.count && settings->outlasts_targets && strchr(settings->cgroup, '/'))
		events_tell(events, EVENT_WARNING,
			    "the cgroup %s has no processes; any that join it will be profiled",
			    targets->cgroup);
	else if (!pids.count)
		status = error_set(error, ESRCH,
				   "the cgroup %s has no processes; start its service, or give its "
				   "path and -T to wait for some",
				   targets->cgroup);
	vec_free(&pids);
	return status;
}

int targets_find(struct targets *targets, const struct engine_settings *settings,
		 struct events *events, struct error *error)
{
	if (settings->cgroup)
		return find_cgroup(targets, settings, events, error);
	return settings->processes->count ? add_named(targets, settings->processes, events, error)
					  : 0;
}

void targets_list(const struct targets *targets, bool with_descendants, id_list *pids)
{
	struct map found = { 0 };

	if (targets->cgroup) {
		cgroup_list(targets->cgroup, pids);
		return;
	}
	vec_each(process, &targets->named) {
		vec_push(pids, (uint32_t)process->pid);
		map_put(&found, (uint64_t)process->pid, 1);
	}
	if (with_descendants) {
		process_choice_list census = census_take(false);

		census_add_descendants(&census, &found);
		vec_each(process, &targets->named)
			map_remove(&found, (uint64_t)process->pid);
		vec_each(choice, &census)
			if (map_get(&found, (uint64_t)choice->pid))
				vec_push(pids, (uint32_t)choice->pid);
		process_choice_list_free(&census);
	}
	map_free(&found);
}

int targets_admit(const struct targets *targets, const struct kernel *kernel, bool follows_children,
		  struct error *error)
{
	struct target_set set = { .follows_children = follows_children,
				  .cgroup = targets->cgroup ? cgroup_id(targets->cgroup) : 0 };

	/* Once one has been reaped, its PID can come to mean another process. */
	vec_each(process, &targets->named)
		if (!process_has_exited(process))
			vec_push(&set.pids, (uint32_t)process->pid);

	int status = set.pids.count || set.cgroup
			     ? members_admit(kernel, &set, error)
			     : error_set(error, ESRCH, "the target has exited; choose another");

	vec_free(&set.pids);
	return status;
}
