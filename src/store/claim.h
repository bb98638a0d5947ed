/*
 * A claim says that a proftop is writing a recording. It is a lock, so it ends with the process,
 * and it does not hinder SQLite or any reader. Private to src/store.
 */
#ifndef STORE_CLAIM_H
#define STORE_CLAIM_H

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>

/* One byte, far from those that SQLite locks. The lock is the open file's, not the process's. */
#define CLAIM ((struct flock){ .l_type = F_WRLCK, .l_start = 0x7fff0000, .l_len = 1 })

/* False if another has the claim. The descriptor must be open for writing. */
static inline bool claim_take(int fd)
{
	return fcntl(fd, F_OFD_SETLK, &CLAIM) == 0 || errno != EAGAIN;
}

static inline bool claim_is_taken(int fd)
{
	struct flock lock = CLAIM;

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

#endif
