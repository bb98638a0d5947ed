/*
 * Times each call of nap_for() twice: from inside, and from its caller. However the machine holds
 * it up, the time from the function's entry to its return lies between the two.
 */
#include "../harness.h"

#define CALLS 200

REAL long nap_for(long ns)
{
	long took = nap(ns);

	KEEP_FRAME();
	return took;
}

int main(void)
{
	long inner[CALLS], outer[CALLS];

	pause_for_test();
	for (int i = 0; i < CALLS; i++) {
		long start = now();

		inner[i] = nap_for(i % 40 ? MS + i * 5 * US : 10 * MS + i * 50 * US);
		outer[i] = now() - start;
	}
	for (int i = 0; i < CALLS; i++)
		printf("ns_inner_%d %ld\nns_outer_%d %ld\n", i, inner[i], i, outer[i]);
	return 0;
}
