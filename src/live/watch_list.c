#include "live/watch_list.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/system/files.h"
#include "kernel/members.h"

#define MOST_ROOTS_TRIED 8

static void free_watched(struct watched *watched)
{
	space_destroy(watched->space);
	process_close(&watched->process);
	free(watched->title);
	free(watched);
}

void watch_list_free(struct watch_list *list)
{
	vec_each(watched, &list->all)
		free_watched(*watched);
	vec_free(&list->all);
}

struct watched *watch_list_get(struct watch_list *list, struct process_id id)
{
	struct process process;
	struct error error;

	vec_each(known, &list->all)
		if ((*known)->id.serial == id.serial)
			return process_has_exited(&(*known)->process) ? NULL : *known;
	if (process_open(&process, (pid_t)id.pid, &error) != 0)
		return NULL;
	/* Checked after the opening, so that its PID cannot have come to mean another process. */
	if (!members_have(list->kernel, process.pid)) {
		process_close(&process);
		return NULL;
	}

	struct watched *watched = NEW(struct watched);

	*watched = (struct watched){ .id = id, .process = process };
	watched->space = space_create(&watched->process, list->debug_dirs, list->modules);
	vec_push(&list->all, watched);
	return watched;
}

void watch_list_remove(struct watch_list *list, struct process_id id)
{
	size_t kept = 0;

	vec_each(watched, &list->all) {
		if ((*watched)->id.serial == id.serial)
			free_watched(*watched);
		else
			list->all.items[kept++] = *watched;
	}
	list->all.count = kept;
}

struct watched *watch_list_next(struct watch_list *list)
{
	return list->all.items[list->next_turn++ % list->all.count];
}

const struct watched *watch_list_find_user(const struct watch_list *list,
					   const struct module *module)
{
	vec_each(watched, &list->all)
		vec_each(region, space_regions((*watched)->space))
			if (region->module == module && !process_has_exited(&(*watched)->process))
				return *watched;
	return NULL;
}

/* The caller frees it. */
static char *path_of(const struct mapping_record *mapping)
{
	size_t size = MIN(mapping->path_size, sizeof(mapping->path));
	char *path = string_copy("");

	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(mapping->path + at, size - at);

		char *longer = string_format("/%.*s%s", (int)length, mapping->path + at, path);

		free(path);
		path = longer;
	}
	return path;
}

/* Only the very file will do. An overlay gives it another device, so that is not compared. */
static const struct stored_file *load_same_file(struct module_store *modules, const char *path,
						const struct mapped_file *file,
						const struct module_options *options)
{
	int fd = open_regular_file_in(options->root, path);
	struct stat status;

	if (fd < 0)
		return NULL;
	if (fstat(fd, &status) != 0 || status.st_ino != file->inode ||
	    (uint64_t)status.st_size != file->size) {
		close(fd);
		return NULL;
	}

	const struct file_key key = { maps_device(major(status.st_dev), minor(status.st_dev)),
				      status.st_ino };
	const struct stored_file *known = module_store_find_file(modules, key);

	if (!known)
		return module_store_add_file(modules, key, fd, path, options);
	close(fd);
	return known;
}

/* Its own process's root, those of some others, which it is likely to share, and proftop's. */
static string_list list_roots(const struct watch_list *list, pid_t pid)
{
	string_list roots = { 0 };

	if (members_have(list->kernel, pid))
		vec_push(&roots, process_root(&(struct process){ .pid = pid }));
	for (size_t i = 0; i < MIN(list->all.count, MOST_ROOTS_TRIED); i++)
		if (!process_has_exited(&list->all.items[i]->process))
			vec_push(&roots, process_root(&list->all.items[i]->process));
	vec_push(&roots, string_copy("/"));
	return roots;
}

struct found_file watch_list_find_file(struct watch_list *list,
				       const struct mapping_record *mapping, string_list *warnings)
{
	const struct file_key key = { mapping->file.device, mapping->file.inode };
	const struct stored_file *stored = module_store_find_file(list->modules, key);
	struct found_file found = { .file = mapping->file };
	string_list roots = list_roots(list, (pid_t)mapping->head.pid);
	char *path = path_of(mapping);

	for (size_t i = 0; !stored && *path && i < roots.count; i++) {
		const struct module_options options = { .root = roots.items[i],
							.debug_dirs = list->debug_dirs,
							.warnings = warnings };

		stored = load_same_file(list->modules, path, &mapping->file, &options);
	}
	if (stored)
		found.stored = *stored;
	if (found.stored.module && mapping->is_program)
		found.stored.module->is_main = true;
	string_list_free(&roots);
	free(path);
	return found;
}
