/*
 * Inlined functions that work, and two that call one real function, for a given time in ms or until
 * SIGUSR1.
 */
#include <csignal>

#include "../harness.h"

static volatile unsigned long sink;

REAL void shared_work(long rounds)
{
	for (long i = 0; i < rounds; i++)
		sink = sink * 3 + 1;
}

namespace geometry
{

class Hasher
{
	unsigned long state = sink;

      public:
	inline __attribute__((always_inline)) void scramble(unsigned long divisor)
	{
		for (int i = 0; i < 300000; i++) {
			state = (~state / (divisor + i)) * (state | 1) + state % 1009; // hottest
			KEEP_FRAME();
		}
	}

	inline __attribute__((always_inline)) void digest(unsigned long divisor)
	{
		scramble(divisor); // calls scramble
		sink = state;
	}
};

} // namespace geometry

INLINED void major_caller(void)
{
	shared_work(300000);
	KEEP_FRAME();
}

INLINED void minor_caller(void)
{
	shared_work(100000);
	KEEP_FRAME();
}

static long major_ns, minor_ns;

REAL void process(unsigned long divisor)
{
	geometry::Hasher hasher;

	hasher.digest(divisor); // calls digest

	long start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	major_caller();

	long middle = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	minor_caller();
	major_ns += middle - start;
	minor_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - middle;
}

static volatile sig_atomic_t is_told_to_end;

int main(int argc, char **argv)
{
	long rounds = 0;

	if (argc != 2)
		return 1;
	signal(SIGUSR1, [](int) { is_told_to_end = 1; });
	pause_for_test();
	for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + strtol(argv[1], nullptr, 10) * MS;
	     !is_told_to_end && clock_ns(CLOCK_THREAD_CPUTIME_ID) < end; rounds++)
		process(7 + rounds);
	say("rounds", rounds);
	say("ns_major", major_ns);
	say("ns_minor", minor_ns);
	return 0;
}
