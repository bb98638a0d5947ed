/* A second thread calls from under a huge frame, so its callers lie at the top of its stack. */
#include <pthread.h>

#include "../harness.h"

REAL void leaf(volatile char *buffer)
{
	buffer[0] = 1;
}

REAL void huge(void)
{
	volatile char buffer[200000];

	leaf(buffer);
}

REAL void *worker(void *unused)
{
	huge();
	KEEP_FRAME();
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, worker, NULL);
	return pthread_join(thread, NULL);
}
