/*
 * A file in memory, for files so large that only the pages in use should be read. If its owner
 * cuts it short meanwhile, the lost pages read as zeroes; they would otherwise end the program.
 */
#ifndef BASE_SYSTEM_MAPPED_BYTES_H
#define BASE_SYSTEM_MAPPED_BYTES_H

#include <stddef.h>

/* Writing to it changes only this process's copy. NULL on failure, or if too many are open. */
struct mapped_bytes *mapped_bytes_open(int fd, size_t size);
void *mapped_bytes_start(const struct mapped_bytes *mapped);
/* NULL is fine. */
void mapped_bytes_close(struct mapped_bytes *mapped);

#endif
