/* Opening files whose names a target chose, and telling whether an open file has changed. */
#ifndef BASE_SYSTEM_FILES_H
#define BASE_SYSTEM_FILES_H

#include <stdint.h>

/* The three ways to open are read-only, and return a descriptor or -1. */
int open_regular_file(const char *path);
/* Neither ".." nor a symbolic link in the path can lead out of the folder `root`. */
int open_regular_file_in(const char *root, const char *path);
/* The same, but it refuses a symbolic link too, as it does a special file: with EINVAL. */
int open_plain_file_in(const char *root, const char *path);

struct descriptor_path {
	char text[32];
};

/* A path that leads to the open file, even if that has been deleted. */
struct descriptor_path descriptor_path(int fd);
/* A number that changes when the file is written. 0 unless it is a regular file. */
uint64_t file_stamp(int fd);

#endif
