/* Every build of this must give the same calls and paths. Usage: known [REQUESTS [SPINS]] */
#include <pthread.h>
#include <signal.h>

#include "harness.h"

#define KEYS 5

static volatile long sink;
static long compared, spins = 300000;

REAL long checksum(long rounds)
{
	for (long i = 0; i < rounds; i++)
		sink += i;
	return sink;
}

/* Its frame has a size that only the run knows. */
REAL long parse(long length)
{
	volatile char *buffer = __builtin_alloca((size_t)length % 64 + 1);

	buffer[0] = (char)checksum(spins);
	return buffer[0];
}

REAL long lookup(long key)
{
	return checksum(spins) + key;
}

/* Optimised, this is a tail call. */
REAL long fetch(long key)
{
	return lookup(key + 1);
}

/* A jump table. */
REAL long dispatch(long kind)
{
	switch (kind % 6) {
	case 0:
		return fetch(1) + 1;
	case 1:
		return fetch(2) * 3;
	case 2:
		return fetch(3) ^ 77;
	case 3:
		return fetch(4) / 5;
	case 4:
		return fetch(5) << 2;
	default:
		return fetch(6) - 9;
	}
}

REAL int compare(const void *a, const void *b)
{
	compared++;
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

/* Its callee is called back by the C library. */
REAL long order(void)
{
	long keys[KEYS] = { 3, 1, 4, 1, 5 };

	qsort(keys, KEYS, sizeof(keys[0]), compare);
	return keys[0];
}

/* Optimised, this is a tail call through the PLT. */
REAL int rest(const struct timespec *length)
{
	return nanosleep(length, NULL);
}

REAL void on_signal(int number)
{
	sink += number;
}

REAL void notify(void)
{
	raise(SIGUSR1);
	KEEP_FRAME();
}

REAL void request(long number)
{
	const struct timespec length = { 0, 2 * MS };

	sink += parse(number) + dispatch(number) + order();
	rest(&length);
	KEEP_FRAME();
}

REAL void *helper(void *unused)
{
	notify();
	sink += checksum(spins);
	return unused;
}

/* It never returns, so the way to its caller can be found only from its entry. */
REAL _Noreturn void serve(long requests)
{
	for (long i = 0; i < requests; i++)
		request(i);
	say("request", requests);
	say("compare", compared);
	exit(0);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 2)
		spins = strtol(argv[2], NULL, 10);
	signal(SIGUSR1, on_signal);
	pthread_create(&thread, NULL, helper, NULL);
	pthread_join(thread, NULL);
	serve(argc > 1 ? strtol(argv[1], NULL, 10) : 30);
}
