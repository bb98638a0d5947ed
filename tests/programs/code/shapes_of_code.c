/* What an optimiser makes of functions: tail calls, jump tables, cold parts, clones, inlining. */
#include "../harness.h"

#define ROUNDS 30

static volatile long sink;
static long callee_ns;

REAL long callee(long ns)
{
	long length = spin(ns);

	callee_ns += length;
	return length;
}

REAL long direct_tail(long ns)
{
	return callee(ns + 1);
}

REAL int plt_tail(const struct timespec *time)
{
	return nanosleep(time, NULL);
}

REAL long pointer_tail(long (*function)(long), long value)
{
	return function(value + 1);
}

REAL long self_tail(long left, long sum)
{
	sink = left;
	return left ? self_tail(left - 1, sum + left) : sum;
}

REAL long is_odd(long n);

REAL long is_even(long n)
{
	return n ? is_odd(n - 1) : 1;
}

REAL long is_odd(long n)
{
	return n ? is_even(n - 1) : 0;
}

REAL long table(long which, long value)
{
	switch (which) {
	case 0:
		return value + sink;
	case 1:
		return value * 3;
	case 2:
		return value ^ 77;
	case 3:
		return value / 5;
	case 4:
		return value << 2;
	case 5:
		return value % 9;
	default:
		return -value;
	}
}

__attribute__((cold, noinline)) static void rarely(void)
{
	sink += spin(MS) * 0;
}

REAL long with_cold_part(long value)
{
	if (value % 3 == 0) {
		rarely();
		sink += value;
		rarely();
		return sink * 0;
	}
	return value + callee(1) * 0;
}

struct pair {
	long used;
	long unused[4];
};

/* GCC makes "cloned.constprop.0.isra.0" or the like of this. */
static __attribute__((noinline)) long cloned(const struct pair *pair, long factor)
{
	sink = factor;
	return pair->used * factor;
}

/* Exported, so it has a body, but its only caller has inlined it. */
long only_inlined(long value)
{
	return value + 5;
}

int main(void)
{
	const struct timespec short_sleep = { 0, MS };
	long sum = 0, tail_ns = 0;

	for (long i = 0; i < ROUNDS; i++) {
		struct pair pair = { .used = i };

		tail_ns += direct_tail(MS);
		sum += plt_tail(&short_sleep) + pointer_tail(labs, -i) + self_tail(10, 0) +
		       is_even(10);
		sum += table(i % 7, i) + with_cold_part(i) + cloned(&pair, 3) + only_inlined(i);
	}
	say("sum", sum);
	say("ns_direct_tail", tail_ns);
	return 0;
}
