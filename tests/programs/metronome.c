/*
 * "metronome CYCLE [REST]" shares its time equally between two functions, in a cycle of so many
 * microseconds. After each cycle it sleeps for REST milliseconds.
 */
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

int main(int argc, char **argv)
{
	long cycle = argc > 1 ? strtol(argv[1], NULL, 10) * US : MS;

	say("ready", 1);
	for (;;) {
		tick(cycle);
		tock(cycle);
		if (argc > 2)
			nap(strtol(argv[2], NULL, 10) * MS);
	}
}
