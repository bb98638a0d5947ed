/*
 * Keeps the lock of its memory map for seconds, if it has one CPU: a thread of the lowest priority
 * changes the protection of a huge mapping, while one thread spins and another keeps napping.
 */
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include "harness.h"

#define SIZE (16L << 30) /* all of it the kernel's page of zeros */

static pthread_barrier_t start;
static volatile int is_released;

REAL void *hog(void *unused)
{
	pthread_barrier_wait(&start);
	while (!is_released)
		spin(MS);
	return unused;
}

REAL void *napper(void *unused)
{
	while (!is_released)
		nap(MS);
	return unused;
}

REAL void *holder(void *mapping)
{
	pthread_barrier_wait(&start);
	pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){ 0 });
	say("locking", 1);
	say("unlocked", mprotect(mapping, SIZE, PROT_NONE) == 0);
	return NULL;
}

int main(void)
{
	void *mapping = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *(*const roles[])(void *) = { hog, napper, holder };
	pthread_t threads[3];

	madvise(mapping, SIZE, MADV_NOHUGEPAGE);
	if (madvise(mapping, SIZE, MADV_POPULATE_READ) != 0)
		return 1;
	pthread_barrier_init(&start, NULL, 3);
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, roles[i], mapping);
	pause_for_test();
	pthread_barrier_wait(&start);
	while (getchar() != EOF)
		continue;
	is_released = 1;
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
