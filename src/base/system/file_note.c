#include "base/system/file_note.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system/files.h"

struct file_note {
	struct stat status;
	uint64_t stamp;
	char path[];
};

struct file_note *file_note_take(int fd)
{
	char path[PATH_MAX];
	ssize_t length = readlink(descriptor_path(fd).text, path, sizeof(path));
	struct file_note *note = memory_zeroed(1, sizeof(*note) + (size_t)MAX(length, 0) + 1);

	memcpy(note->path, path, (size_t)MAX(length, 0));
	fstat(fd, &note->status);
	note->stamp = file_stamp(fd);
	return note;
}

uint64_t file_note_stamp(const struct file_note *note)
{
	return note->stamp;
}

bool file_note_matches(const struct file_note *note, int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_dev == note->status.st_dev &&
	       status.st_ino == note->status.st_ino &&
	       status.st_ctim.tv_sec == note->status.st_ctim.tv_sec &&
	       status.st_ctim.tv_nsec == note->status.st_ctim.tv_nsec &&
	       file_stamp(fd) == note->stamp;
}

int file_note_open(const struct file_note *note)
{
	int fd = note ? open_regular_file(note->path) : -1;

	if (fd < 0 || file_note_matches(note, fd))
		return fd;
	close(fd);
	return -1;
}
