/* Opening files whose names a target chose. All are read-only, and return a descriptor or -1. */
#ifndef BASE_FILES_H
#define BASE_FILES_H

int open_regular_file(const char *path);
/* Neither ".." nor a symbolic link in the path can lead out of the folder `root`. */
int open_regular_file_in(const char *root, const char *path);
/* The same, but it refuses a symbolic link too, as it does a special file: with EINVAL. */
int open_plain_file_in(const char *root, const char *path);

#endif
