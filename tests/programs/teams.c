/*
 * Two operators that hand work to an OpenMP team through one shared region, and one whose own
 * thread has little to do, and so spins until its worker is done.
 */
#include "harness.h"

#define ROUNDS 10

/* Each compiler has an omp.h of its own, which the linters cannot find. */
int omp_get_thread_num(void);

static long worked_ns;

INLINED long compute(long ns)
{
	long start = clock_ns(CLOCK_THREAD_CPUTIME_ID), spent = 0;

	while (spent < ns) {
		spin(200 * US);
		spent = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
	}
	return spent;
}

/* Returns the worker's CPU time. */
REAL long multiply(long ns)
{
#pragma omp parallel num_threads(2)
	{
		long spent = compute(ns);

		if (omp_get_thread_num())
			worked_ns = spent;
	}
	return worked_ns;
}

REAL void attention(long *team_ns)
{
	*team_ns += multiply(30 * MS);
}

REAL void feed_forward(long *team_ns)
{
	*team_ns += multiply(10 * MS);
}

REAL void lopsided(long *team_ns, long *spin_ns)
{
	long start = clock_ns(CLOCK_THREAD_CPUTIME_ID), own_ns = 0;

#pragma omp parallel num_threads(2)
	{
		if (omp_get_thread_num())
			*team_ns += compute(30 * MS);
		else
			own_ns = compute(5 * MS);
	}
	*spin_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start - own_ns;
}

int main(void)
{
	long attention_ns = 0, feed_forward_ns = 0, lopsided_ns = 0, spin_ns = 0;

	pause_for_test();
	for (int i = 0; i < ROUNDS; i++) {
		attention(&attention_ns);
		feed_forward(&feed_forward_ns);
		lopsided(&lopsided_ns, &spin_ns);
	}
	say("ns_attention", attention_ns);
	say("ns_feed_forward", feed_forward_ns);
	say("ns_lopsided", lopsided_ns);
	say("ns_spin", spin_ns);
	return 0;
}
