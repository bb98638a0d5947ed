/* Ways out of a function that depend on the linker, the loader or the compiler's options. */
#include <pthread.h>

#include "../harness.h"

#define CALLS 20
#define QUICK_CALLS 20000 /* so few that all their records fit in the ring */

static volatile long sink;

REAL long slow(long ns)
{
	return spin(ns);
}

REAL long other_slow(long ns)
{
	return spin(ns) + 1;
}

long (*handler)(long) = slow;

REAL int by_stub(const struct timespec *length)
{
	return nanosleep(length, NULL);
}

/* Only the loader can tell which function this is, because glibc has two of that name. */
REAL int by_version(pthread_cond_t *condition)
{
	sink++;
	return pthread_cond_signal(condition);
}

REAL long by_variable(long ns)
{
	return handler(ns);
}

REAL long by_return(long ns)
{
	return slow(ns) + 1;
}

REAL long by_callback(long (*function)(long))
{
	return function(MS) + 1;
}

/* With a section for each block, the cases are parts that no direct jump leads to. */
REAL long by_case(long which)
{
	switch (which % 7) {
	case 0:
		return slow(MS) + 1;
	case 1:
		return slow(MS) * 3;
	case 2:
		return slow(MS) ^ 77;
	case 3:
		return slow(MS) / 5;
	case 4:
		return slow(MS) << 2;
	case 5:
		return ~slow(MS);
	default:
		return slow(MS) - 9;
	}
}

REAL long quick_leaf(long value)
{
	return value * 3 + 1;
}

REAL long quick_target(long value)
{
	return value * 5 + 2;
}

REAL long quick_tail_caller(long value)
{
	return quick_target(value + 1);
}

REAL long quick_caller(long (*function)(long), long value)
{
	return function(value) + 1;
}

REAL int quick_stub_caller(const char *text)
{
	return strcmp(text, "quick");
}

/* Nearly all of this time is spent on the way into and out of probes. */
INLINED void call_quickly(void)
{
	for (long i = 0; i < QUICK_CALLS; i++)
		sink += quick_leaf(i) + quick_tail_caller(i) + quick_caller(quick_leaf, i) +
			quick_stub_caller("a");
}

INLINED void call_all(void)
{
	const struct timespec length = { 0, MS };

	for (long i = 0; i < CALLS; i++) {
		handler = i % 2 ? other_slow : slow;
		sink += by_stub(&length) + by_variable(MS) + by_return(MS) + by_callback(slow) +
			by_case(i);
	}
}

int main(int argc, char **argv)
{
	if (is_mode(argc, argv, "version")) {
		static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

		pause_for_test();
		sink += by_version(&condition);
		pause_for_test();
		for (int i = 1; i < CALLS; i++)
			sink += by_version(&condition);
	} else if (is_mode(argc, argv, "quick")) {
		call_quickly();
	} else {
		call_all();
	}
	say("calls", CALLS);
	return 0;
}
