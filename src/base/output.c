#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/invoker.h"
#include "base/text.h"

void output_give_to_invoker(int fd)
{
	struct invoker invoker;

	/* Some file systems have no owners, and the file is no less use for that. */
	if (invoker_find(&invoker) && fchown(fd, invoker.uid, invoker.gid) != 0)
		errno = 0;
}

static char *temporary_name(const char *path)
{
	int folder_length = (int)(text_file_name(path) - path);

	return string_format("%.*s.proftop-%d-%llx", folder_length, path, getpid(),
			     (unsigned long long)clock_now());
}

/* A file with no name leaves nothing behind if proftop is killed. */
static int open_staged(struct output *output, const struct stat *old)
{
	char *folder = text_folder(output->path);
	int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);

	free(folder);
	if (fd < 0 && errno == EOPNOTSUPP) {
		output->temporary = temporary_name(output->path);
		fd = open(output->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
	}
	if (fd < 0)
		return -1;
	output->is_staged = true;
	output_give_to_invoker(fd);
	if (old)
		fchmod(fd, old->st_mode & 0777);
	return fd;
}

int output_open(struct output *output, const char *path, struct error *error)
{
	struct stat status;

	*output = (struct output){ .stream = stdout };
	if (!path)
		return 0;

	bool exists = stat(path, &status) == 0;
	bool is_direct =
		exists && (!S_ISREG(status.st_mode) || text_starts_with(path, "/dev/std") ||
			   text_starts_with(path, "/dev/fd/"));
	char *real = exists && !is_direct ? realpath(path, NULL) : NULL;

	output->path = real ? real : string_copy(path);

	int fd = is_direct ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC)
			   : open_staged(output, exists ? &status : NULL);

	output->stream = fd >= 0 ? fdopen(fd, "w") : NULL;
	if (output->stream)
		return 0;

	int cause = errno;

	output_discard(output);
	return error_set(error, cause, "cannot write '%s' (%s); choose another file or folder",
			 path, strerror(cause));
}

bool output_flush(struct output *output)
{
	if ((fflush(output->stream) != 0 || ferror(output->stream)) && !output->failure)
		output->failure = errno ? errno : EIO;
	return !output->failure;
}

/* Gives the file a name beside its final one. */
static int name_staged(struct output *output)
{
	int fd = fileno(output->stream);
	char self[32];

	if (fsync(fd) != 0 && errno != EINVAL)
		return -1;
	if (!output->temporary) {
		snprintf(self, sizeof(self), "/proc/self/fd/%d", fd);
		output->temporary = temporary_name(output->path);
		if (linkat(AT_FDCWD, self, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) != 0)
			return -1;
	}
	return 0;
}

int output_commit(struct output *output, struct error *error)
{
	int status = 0;

	if (output_flush(output) && output->is_staged && name_staged(output) != 0)
		output->failure = errno;
	/* A reader such as head may leave early, which is no failure. */
	if (output->failure && output->failure != EPIPE) {
		status = error_set(
			error, EIO,
			"cannot write '%s' (%s); free some space, or choose another file",
			output->path ? output->path : "standard output", strerror(output->failure));
	} else if (output->is_staged && rename(output->temporary, output->path) != 0) {
		status = error_set(error, EIO,
				   "cannot replace '%s' (%s); the new file is kept as '%s'",
				   output->path, strerror(errno), output->temporary);
		free(output->temporary);
		output->temporary = NULL;
	}
	output_discard(output);
	return status;
}

void output_discard(struct output *output)
{
	if (output->path && output->stream)
		fclose(output->stream);
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	*output = (struct output){ 0 };
}
