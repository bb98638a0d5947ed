/* A known call tree on two threads. Both callers reach leaf() through the same middle(). */
#include <pthread.h>

#include "harness.h"

#define ROUNDS 100

static _Atomic long leaf_ns, left_ns, right_ns, sleeper_ns;
static long leaf_lengths[2 * ROUNDS * 5];
static _Atomic int leaf_calls;
static long leaf_length = 100 * US;

REAL void leaf(void)
{
	long length = spin(leaf_length);

	leaf_ns += length;
	leaf_lengths[leaf_calls++] = length;
}

REAL void middle(int calls)
{
	for (int i = 0; i < calls; i++)
		leaf();
	KEEP_FRAME();
}

REAL void left(void)
{
	long start = now();

	/* Uneven, because a strictly periodic program can keep step with the sampling timer. */
	spin(200 * US + start / 7 % (400 * US));
	middle(2);
	left_ns += now() - start;
}

REAL void right(void)
{
	long start = now();

	spin(300 * US);
	middle(3);
	right_ns += now() - start;
}

REAL void sleeper(void)
{
	sleeper_ns += nap(2 * MS);
}

REAL void *work(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		left();
		right();
		sleeper();
	}
	return unused;
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(void)
{
	pthread_t thread;

	if (getenv("LEAVES_LONG"))
		leaf_length *= 30;
	pause_for_test();
	pthread_create(&thread, NULL, work, NULL);
	work(NULL);
	pthread_join(thread, NULL);
	qsort(leaf_lengths, leaf_calls, sizeof(long), compare);
	say("leaf", leaf_calls);
	say("ns_leaf", leaf_ns);
	say("ns_leaf_median", leaf_lengths[leaf_calls / 2]);
	say("ns_left", left_ns);
	say("ns_right", right_ns);
	say("ns_sleeper", sleeper_ns);
	return 0;
}
