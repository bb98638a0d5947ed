#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Opening a device or a FIFO can block or have effects, so look at the file first. */
static int reopen_if_regular(int path_fd)
{
	char path[32];
	struct stat status;
	int fd = -1;

	if (path_fd < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
	errno = EINVAL;
	if (fstat(path_fd, &status) == 0 && S_ISREG(status.st_mode))
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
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
