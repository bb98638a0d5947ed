#include "base/system/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/system/interrupt.h"
#include "base/system/invoker.h"
#include "base/text.h"

/* A reader that has taken nothing for this long has stalled. */
#define STALL_TIME SECOND
#define POLL_PERIOD_MS 50
#define DIRECT_FLAGS (O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC)

void output_reserve_standard_streams(void)
{
	/* Each is opened the wrong way round, so that using it still fails. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

static void give_to_invoker(int fd)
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
	give_to_invoker(fd);
	if (old)
		fchmod(fd, old->st_mode & 0777);
	return fd;
}

/* Returns 0 once a write of PIPE_BUF bytes will not block, or an errno. */
static int wait_for_room(struct output *output)
{
	for (uint64_t start = clock_now();;) {
		if (output->fd < 0)
			output->fd = open(output->path, DIRECT_FLAGS);
		if (output->fd < 0 && errno != ENXIO)
			return errno;
		if (poll(&(struct pollfd){ output->fd, POLLOUT, 0 }, 1, POLL_PERIOD_MS) > 0)
			return 0;
		if (clock_now() - start >= STALL_TIME && interrupt_has_arrived())
			return ECANCELED;
	}
}

/* Standard output is shared with other programs, so it cannot be made non-blocking. */
static ssize_t write_all(void *cookie, const char *bytes, size_t size)
{
	struct output *output = cookie;
	size_t done = 0;

	while (done < size && !output->failure && !(output->failure = wait_for_room(output))) {
		ssize_t written = write(output->fd, bytes + done, MIN(size - done, PIPE_BUF));

		if (written >= 0)
			done += (size_t)written;
		else if (errno != EAGAIN && errno != EINTR)
			output->failure = errno;
	}
	return (ssize_t)done;
}

static int open_path(struct output *output, const char *path, struct error *error)
{
	struct stat status;
	bool exists = stat(path, &status) == 0;
	bool is_direct =
		exists && (!S_ISREG(status.st_mode) || text_starts_with(path, "/dev/std") ||
			   text_starts_with(path, "/dev/fd/"));
	char *real = exists && !is_direct ? realpath(path, NULL) : NULL;

	output->path = real ? real : string_copy(path);
	output->fd =
		is_direct ? open(path, DIRECT_FLAGS) : open_staged(output, exists ? &status : NULL);
	if (output->fd >= 0 || (errno == ENXIO && exists && S_ISFIFO(status.st_mode)))
		return 0;

	int cause = errno;

	output_discard(output);
	return error_set(error, cause, "cannot write '%s' (%s); choose another file or folder",
			 path, strerror(cause));
}

int output_open(struct output *output, const char *path, struct error *error)
{
	*output = (struct output){ .fd = STDOUT_FILENO };
	if (!path && (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return error_set(error, EBADF,
				 "standard output is closed; open it, or give -o FILE");

	int status = path ? open_path(output, path, error) : 0;

	if (status)
		return status;
	output->stream = fopencookie(output, "w", (cookie_io_functions_t){ .write = write_all });
	if (!output->stream)
		memory_exhausted();
	return 0;
}

bool output_flush(struct output *output)
{
	fflush(output->stream);
	return !output->failure;
}

static int explain_failure(const struct output *output, struct error *error)
{
	const char *name = output->path ? output->path : "standard output";
	const char *remedy = "choose another file";

	if (output->failure == ECANCELED)
		return error_set(error, ECANCELED,
				 "nothing is reading '%s', so the report is not whole; start its "
				 "reader, or write to a file",
				 name);
	if (output->failure == ENOSPC || output->failure == EDQUOT)
		remedy = "free some space, or choose another file";
	else if (output->failure == EFBIG)
		remedy = "raise ulimit -f, or choose another file system";
	return error_set(error, EIO, "cannot write '%s' (%s); %s", name, strerror(output->failure),
			 remedy);
}

/* Gives the file a name beside its final one. */
static int name_staged(struct output *output)
{
	int fd = output->fd;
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
	/* A pipe's reader waits for its writer, even for an empty report. */
	if (output->fd < 0 && !output->failure)
		output->failure = wait_for_room(output);
	/* A reader such as head may leave early, which is no failure. */
	if (output->failure && output->failure != EPIPE) {
		status = explain_failure(output, error);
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
	output->failure = ECANCELED; /* drops what the stream still holds */
	if (output->stream)
		fclose(output->stream);
	if (output->path && output->fd >= 0)
		close(output->fd);
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	*output = (struct output){ 0 };
}
