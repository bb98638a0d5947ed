/* Two functions that call nothing. One takes three times the CPU time of the other. */
#include "harness.h"

#define ROUNDS 10

INLINED void count_to(long end)
{
	for (volatile long i = 0; i < end; i++)
		continue;
}

REAL void longer(void)
{
	count_to(3000000);
}

REAL void shorter(void)
{
	count_to(1000000);
}

/* Returns the CPU time that it really took. */
INLINED long repeat(void (*function)(void), long ns)
{
	long start = clock_ns(CLOCK_THREAD_CPUTIME_ID), spent = 0;

	while (spent < ns) {
		function();
		spent = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
	}
	return spent;
}

int main(void)
{
	long longer_ns = 0, shorter_ns = 0;

	pause_for_test();
	for (int i = 0; i < ROUNDS; i++) {
		longer_ns += repeat(longer, 90 * MS);
		shorter_ns += repeat(shorter, 30 * MS);
	}
	say("ns_longer", longer_ns);
	say("ns_shorter", shorter_ns);
	return 0;
}
