/*
 * "metronome CYCLE [REST]" shares its time equally between two functions, in a cycle of so many
 * microseconds. After each cycle it sleeps for REST milliseconds. With a cycle of 0, two
 * threads take turns on one CPU as fast as they can.
 */
#include <pthread.h>
#include <sched.h>

#include "harness.h"

INLINED void wait_for_turn(long cycle, long half)
{
	while (now() % cycle * 2 / cycle == half)
		continue;
}

REAL void tick(long cycle)
{
	wait_for_turn(cycle, 0);
}

REAL void tock(long cycle)
{
	wait_for_turn(cycle, 1);
}

REAL void *give_way(void *unused)
{
	while (sched_yield() == 0)
		continue;
	return unused;
}

int main(int argc, char **argv)
{
	long cycle = argc > 1 ? strtol(argv[1], NULL, 10) * US : MS;

	say("ready", 1);
	if (!cycle) {
		pthread_t other;
		cpu_set_t one;

		CPU_ZERO(&one);
		CPU_SET(sched_getcpu(), &one);
		sched_setaffinity(0, sizeof(one), &one);
		pthread_create(&other, NULL, give_way, NULL);
		give_way(NULL);
		return 1;
	}
	for (;;) {
		tick(cycle);
		tock(cycle);
		if (argc > 2)
			nap(strtol(argv[2], NULL, 10) * MS);
	}
}
