/*
 * For the small programs that the live tests trace. Each knows its own right answer, and prints
 * it as "name value" lines. Those that start with "ns_" are times, and differ from run to run.
 */
#ifndef PROGRAMS_HARNESS_H
#define PROGRAMS_HARNESS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A function that stays one: not inlined, cloned or merged with its like. */
#ifdef __clang__
#define REAL __attribute__((noinline, used))
#else
#define REAL __attribute__((noipa, used))
#endif
#define INLINED static inline __attribute__((always_inline))

/* After a call, this keeps it from becoming a tail call. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

#define US 1000L
#define MS 1000000L

INLINED long clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

INLINED long now(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

/* Returns how long it really took. */
INLINED long spin(long ns)
{
	long start = now(), end = start;

	while (end - start < ns) {
		for (int i = 0; i < 200; i++)
			KEEP_FRAME();
		end = now();
	}
	return end - start;
}

INLINED long nap(long ns)
{
	struct timespec time = { ns / 1000000000L, ns % 1000000000L };
	long start = now();

	nanosleep(&time, NULL);
	return now() - start;
}

INLINED void say(const char *name, long value)
{
	printf("%s %ld\n", name, value);
	fflush(stdout);
}

/* Says that it is ready, and waits for a line. Without any input, it goes straight on. */
INLINED void pause_for_test(void)
{
	char byte = 0;

	say("ready", 1);
	while (byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1)
		continue;
}

INLINED int is_mode(int argc, char **argv, const char *mode)
{
	return argc > 1 && strcmp(argv[1], mode) == 0;
}

#endif
