#ifndef BASE_WAITING_H
#define BASE_WAITING_H

#include <errno.h>
#include <semaphore.h>

/* Takes one post of the semaphore, however many signals arrive meanwhile. */
static inline void wait_for_post(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0 && errno == EINTR)
		continue;
}

#endif
