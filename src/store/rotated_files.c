#include "store/rotated_files.h"

#include <ctype.h>
#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "store/claim.h"
#include "store/store.h"

#define STAMP_SHAPE "-99999999T999999.999Z" /* 9 stands for a digit */

/* From the last dot of the file's name; empty if it has none. */
static const char *ending_of(const char *base)
{
	const char *name = text_file_name(base), *dot = strrchr(name, '.');

	return dot && dot > name ? dot : name + strlen(name);
}

char *rotated_files_new_path(const char *base, uint64_t unix_ns)
{
	const char *ending = ending_of(base);

	for (;; unix_ns += MILLISECOND) {
		time_t seconds = (time_t)(unix_ns / SECOND);
		struct stat status;
		struct tm parts;
		char stamp[32];

		strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));

		char *path = string_format("%.*s-%s.%03uZ%s", (int)(ending - base), base, stamp,
					   (unsigned)(unix_ns % SECOND / MILLISECOND), ending);

		if (lstat(path, &status) != 0)
			return path;
		free(path);
	}
}

static bool is_named_after(const char *name, const char *base)
{
	const char *stem = text_file_name(base), *ending = ending_of(base);

	if (strncmp(name, stem, (size_t)(ending - stem)) != 0)
		return false;
	name += ending - stem;
	for (const char *shape = STAMP_SHAPE; *shape; shape++, name++)
		if (*shape == '9' ? !isdigit((unsigned char)*name) : *name != *shape)
			return false;
	return strcmp(name, ending) == 0;
}

static int compare_newest_first(const void *first, const void *second)
{
	return strcmp(*(char *const *)second, *(char *const *)first);
}

/* The paths of the plain files that have such names, newest first. */
static string_list list_files(const char *base)
{
	char *folder_path = text_folder(base);
	DIR *folder = opendir(folder_path);
	string_list paths = { 0 };
	struct stat status;

	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (is_named_after(entry->d_name, base) &&
		    fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode))
			vec_push(&paths, string_format("%.*s%s", (int)(text_file_name(base) - base),
						       base, entry->d_name));
	if (folder)
		closedir(folder);
	free(folder_path);
	vec_sort(&paths, compare_newest_first);
	return paths;
}

bool rotated_files_are_claimed(const char *base)
{
	string_list paths = list_files(base);
	bool is_claimed = false;

	vec_each(path, &paths) {
		int fd = open(*path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd < 0)
			continue;
		is_claimed |= claim_is_taken(fd);
		close(fd);
	}
	string_list_free(&paths);
	return is_claimed;
}

/* A run that was killed can have left a journal, which is a part of its recording. */
static int remove_recording(const char *path, struct error *error)
{
	if (unlink(path) != 0 && errno != ENOENT)
		return error_set(error, EIO, "--keep cannot delete '%s' (%s); delete it yourself",
				 path, strerror(errno));

	char *journal = string_format("%s-journal", path);

	unlink(journal);
	free(journal);
	return 0;
}

int rotated_files_prune(const char *base, const char *current, uint64_t keep, struct error *error)
{
	string_list paths = list_files(base);
	uint64_t count = 1;
	int status = 0;

	vec_each(path, &paths)
		if (strcmp(*path, current) != 0 && store_is_rotated_file(*path) && ++count > keep &&
		    remove_recording(*path, error))
			status = -EIO;
	string_list_free(&paths);
	return status;
}
