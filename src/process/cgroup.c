#include "process/cgroup.h"

#include <errno.h>
#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "process/proc_files.h"

/* The folders at and below this one, each before those inside it. */
static string_list list_folders(const char *top)
{
	FTS *walk = fts_open((char *[]){ (char *)top, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);
	string_list folders = { 0 };

	if (!walk)
		return folders;
	for (const FTSENT *entry; (entry = fts_read(walk));)
		if (entry->fts_info == FTS_D)
			vec_push(&folders, string_copy(entry->fts_path));
	fts_close(walk);
	return folders;
}

void cgroup_list(const char *folder, id_list *pids)
{
	string_list folders = list_folders(folder);

	vec_each(path, &folders) {
		char *text = proc_read_file("%s/cgroup.procs", *path), *end;

		for (char *at = text; at; at = *at ? end : NULL) {
			uint32_t pid = (uint32_t)strtoul(at, &end, 10);

			if (end == at)
				break;
			/* One outside our PID namespace is listed as 0. */
			if (pid)
				vec_push(pids, pid);
		}
		free(text);
	}
	string_list_free(&folders);
}

uint64_t cgroup_id(const char *folder)
{
	struct stat status;

	return stat(folder, &status) == 0 && S_ISDIR(status.st_mode) ? status.st_ino : 0;
}

/* NULL if there is none. */
static char *find_mount(void)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	char *found = NULL;

	if (!table)
		return NULL;
	for (const struct mntent *mount; !found && (mount = getmntent(table));)
		if (strcmp(mount->mnt_type, "cgroup2") == 0)
			found = string_copy(mount->mnt_dir);
	endmntent(table);
	return found;
}

/* systemd names a unit's cgroup after it, and removes that when the unit stops. */
static int find_unit(const char *mount, const char *name, char **folder, struct error *error)
{
	char *service = string_format("%s.service", name);
	string_list folders = list_folders(mount);
	int status = 0;

	vec_each(path, &folders) {
		const char *last = strrchr(*path, '/') + 1;

		if (strcmp(last, name) != 0 && strcmp(last, service) != 0)
			continue;
		if (*folder)
			status = error_set(error, EINVAL,
					   "both %s and %s are named '%s'; give the path of one",
					   *folder, *path, name);
		else
			*folder = string_copy(*path);
	}
	if (!*folder)
		status = error_set(
			error, ENOENT,
			"no cgroup or running unit is named '%s'; start the unit, or find "
			"its path with systemd-cgls",
			name);
	string_list_free(&folders);
	free(service);
	return status;
}

static int find_in_mount(const char *text, char **folder, struct error *error)
{
	char *mount = find_mount();
	int status = 0;

	if (!mount)
		return error_set(error, ENOTSUP,
				 "no cgroup v2 is mounted here, and v1 is not supported; mount "
				 "cgroup2, or use -p PID --children");
	if (strchr(text, '/'))
		*folder = string_format("%s/%s", mount, text + strspn(text, "/"));
	else
		status = find_unit(mount, text, folder, error);
	if (!status && !cgroup_id(*folder))
		status = error_set(error, ENOENT,
				   "there is no cgroup %s; /proc/PID/cgroup gives a process's",
				   text);
	free(mount);
	return status;
}

int cgroup_find(const char *text, char **folder, struct error *error)
{
	struct statfs volume;
	bool is_there = cgroup_id(text) && statfs(text, &volume) == 0;

	*folder = NULL;
	if (is_there && volume.f_type == CGROUP_SUPER_MAGIC)
		return error_set(error, ENOTSUP,
				 "%s is a cgroup of v1, which is not supported; give one of v2, or "
				 "use -p PID --children",
				 text);
	if (is_there && volume.f_type == CGROUP2_SUPER_MAGIC) {
		*folder = string_copy(text);
		return 0;
	}
	return find_in_mount(text, folder, error);
}
