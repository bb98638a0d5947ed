/*
 * An event loop that serves quick requests, and then stalls once in each of several ways. It ends
 * with a long wait for work, which is no stall. Each line of its truth is a stall's length.
 */
#include <poll.h>
#include <pthread.h>

#include "harness.h"

#define STALL (250 * MS)
#define QUICK_REQUESTS 300

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t meeting;
static int replies[2];
static long longest_quick; /* a busy host can stall any request */

REAL void quick(void)
{
	spin(300 * US);
}

/* By the CPU's clock, so that it is as much work on a busy host. */
INLINED void compute(long ns)
{
	long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
		spin(MS);
}

REAL void first_half(void)
{
	compute(STALL * 3 / 10);
}

REAL void second_half(void)
{
	compute(STALL * 7 / 10);
}

REAL void computes(void)
{
	first_half();
	second_half();
	KEEP_FRAME();
}

REAL void sleeps(void)
{
	nap(STALL);
	KEEP_FRAME();
}

REAL void sleeps_in_pieces(void)
{
	for (long start = now(); now() - start < STALL;)
		nap(MS);
}

REAL void locks(void)
{
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	KEEP_FRAME();
}

REAL void reads(void)
{
	char byte;

	if (read(replies[0], &byte, 1) != 1)
		exit(1);
}

/* The other side of locks() and reads(). */
REAL void *help(void *unused)
{
	pthread_mutex_lock(&mutex);
	pthread_barrier_wait(&meeting);
	nap(STALL);
	pthread_mutex_unlock(&mutex);
	pthread_barrier_wait(&meeting);
	nap(STALL);
	return write(replies[1], "", 1) == 1 ? unused : NULL;
}

REAL void handle(void (*request)(void))
{
	request();
	KEEP_FRAME();
}

INLINED void serve_quick_requests(void)
{
	for (int i = 0; i < QUICK_REQUESTS; i++) {
		poll(NULL, 0, i % 4 == 0);

		long start = now();

		handle(quick);
		if (now() - start > longest_quick)
			longest_quick = now() - start;
	}
}

int main(void)
{
	static const struct {
		const char *name;
		void (*request)(void);
		int needs_helper;
	} stalls[] = { { "ns_computes", computes, 0 },
		       { "ns_sleeps", sleeps, 0 },
		       { "ns_sleeps_in_pieces", sleeps_in_pieces, 0 },
		       { "ns_locks", locks, 1 },
		       { "ns_reads", reads, 1 } };
	pthread_t helper;

	if (pipe(replies))
		return 1;
	pthread_barrier_init(&meeting, NULL, 2);
	pthread_create(&helper, NULL, help, NULL);
	pause_for_test();
	serve_quick_requests();
	for (size_t i = 0; i < sizeof(stalls) / sizeof(*stalls); i++) {
		serve_quick_requests();
		if (stalls[i].needs_helper)
			pthread_barrier_wait(&meeting);

		long start = now();

		handle(stalls[i].request);
		say(stalls[i].name, now() - start);
	}
	serve_quick_requests();
	poll(NULL, 0, 300);
	serve_quick_requests();
	say("ns_longest_quick", longest_quick);
	return 0;
}
