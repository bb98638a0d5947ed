/* Knows a recording by its first bytes, without SQLite. */
#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADER_SIZE 100
#define APPLICATION_ID_AT 68

bool store_is_recording(const char *path)
{
	static const char magic[] = "SQLite format 3";
	char header[HEADER_SIZE];
	struct stat status;

	/* Merely opening a pipe is seen at its other end. */
	errno = 0;
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return false;

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return false;

	bool is_whole = pread(fd, header, sizeof(header), 0) == sizeof(header);

	close(fd);
	errno = 0;
	return is_whole && memcmp(header, magic, sizeof(magic)) == 0 &&
	       memcmp(header + APPLICATION_ID_AT, "ptop", 4) == 0;
}
