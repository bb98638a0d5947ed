#include "base/system/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

struct descriptor_path descriptor_path(int fd)
{
	struct descriptor_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

uint64_t file_stamp(int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
		return 0;
	return ((uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec) * 31 +
	       (uint64_t)status.st_size;
}

/* Opening a device or a FIFO can block or have effects, so look at the file first. */
static int reopen_if_regular(int path_fd)
{
	struct stat status;
	int fd = -1;

	if (path_fd < 0)
		return -1;
	errno = EINVAL;
	if (fstat(path_fd, &status) == 0 && S_ISREG(status.st_mode))
		fd = open(descriptor_path(path_fd).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(path_fd);
	return fd;
}

int open_regular_file(const char *path)
{
	return reopen_if_regular(open(path, O_PATH | O_CLOEXEC));
}

static int open_in(const char *root, const char *path, uint64_t flags)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (root_fd < 0)
		return -1;

	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	close(root_fd);
	return reopen_if_regular(fd);
}

int open_regular_file_in(const char *root, const char *path)
{
	return open_in(root, path, 0);
}

int open_plain_file_in(const char *root, const char *path)
{
	return open_in(root, path, O_NOFOLLOW);
}
