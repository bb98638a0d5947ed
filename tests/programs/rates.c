/*
 * Hot functions that count their own calls. Usage: rates MODE MILLISECONDS [PERIOD_MILLISECONDS].
 * It runs for that much CPU time, or that long if it pauses or is paced, and then says how often
 * each function was called.
 */
#include "harness.h"

#define MEASURED_CALLS 4000
#define PASSED_EXITS 16

enum {
	TINY,
	SMALL,
	LARGE,
	FIRST,
	SECOND,
	OTHER,
	UNEVEN,
	COPY,
	PACED,
	FUNCTIONS
};

static const char *const names[FUNCTIONS] = { "tiny",	       "small",		 "large",
					      "first_request", "second_request", "other",
					      "uneven",	       "copy_out",	 "paced" };
static long calls[FUNCTIONS];
static long steps_per_microsecond;
static long bytes;
static long began;
static volatile long sink;

/* Each step waits for the one before, so its time hardly depends on the code around it. */
INLINED void take_steps(long count)
{
	long value = sink;

	for (long i = 0; i < count; i++) {
		value *= value | 3;
		__asm__ volatile("" : "+r"(value));
	}
	sink = value;
}

#define WORKER(name, index, ns)                               \
	REAL void name(void)                                  \
	{                                                     \
		calls[index]++;                               \
		take_steps(steps_per_microsecond *(ns) / US); \
	}

WORKER(tiny, TINY, 50)
WORKER(small, SMALL, 500)
WORKER(large, LARGE, 5 * US)
WORKER(other, OTHER, 200)
WORKER(uneven, UNEVEN, calls[UNEVEN] % 100 ? 5 * US : 500 * US)

REAL void give_up(void)
{
	calls[PACED] = 0;
}

/*
 * With give_up() excluded, the jump to it is an exit that needs a probe. Each call passes it many
 * times, so timing is far dearer than counting on any machine.
 */
REAL void paced(void)
{
	/* The kernel emulates a push, which makes the entry's probe a cheap one. */
	__asm__ volatile("push %%rbx; pop %%rbx" : : : "memory");
	calls[PACED]++;
	for (long i = 0; i < PASSED_EXITS; i++) {
		take_steps(steps_per_microsecond / PASSED_EXITS);
		__asm__ volatile("test %0, %0; js give_up" : : "r"(i) : "cc");
	}
}

REAL long copy_out(long kind, long size)
{
	calls[COPY]++;
	bytes += size;
	take_steps(steps_per_microsecond / 2 + kind);
	return size;
}

REAL void first_request(void)
{
	for (long i = 0, count = 20 + calls[FIRST]++ % 41; i < count; i++)
		tiny();
	for (int i = 0; i < 8; i++)
		small();
	for (long i = 0; i < 4; i++)
		sink += copy_out(i / 3, 100 + i);
	large();
	large();
	KEEP_FRAME();
}

REAL void second_request(void)
{
	calls[SECOND]++;
	for (int i = 0; i < 30; i++)
		other();
	large();
	large();
	KEEP_FRAME();
}

static long cpu_time(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static long wall_time(void)
{
	return now();
}

INLINED void repeat_until(void (*function)(void), long end)
{
	while (now() < end)
		for (int i = 0; i < 4; i++)
			function();
}

static void measure_steps(void)
{
	long start = cpu_time();

	take_steps(10 * MS);
	steps_per_microsecond = 10 * MS * US / (cpu_time() - start);
}

/* Before anything is traced. */
static long measure_mean(void (*function)(void), int index)
{
	long start = cpu_time();

	for (int i = 0; i < MEASURED_CALLS; i++)
		function();
	calls[index] = 0;
	return (cpu_time() - start) / MEASURED_CALLS;
}

/* One period of the load. `is_late` is for the second half of the run. */
static void run_period(const char *mode, long period, int is_late)
{
	long start = now();

	if (strcmp(mode, "phases") == 0) {
		repeat_until(first_request, start + period / 2);
		repeat_until(second_request, start + period);
	} else if (strcmp(mode, "pauses") == 0 || (strcmp(mode, "step") == 0 && !is_late)) {
		repeat_until(first_request, start + period / (mode[0] == 's' ? 10 : 2));
		nap(start + period - now());
	} else if (strcmp(mode, "alone") == 0) {
		repeat_until(large, start + period);
	} else if (strcmp(mode, "uneven") == 0) {
		repeat_until(uneven, start + period);
	} else if (strcmp(mode, "paced") == 0) {
		while (calls[PACED] < (now() - began) / (100 * US))
			paced();
	} else if (strcmp(mode, "tight") == 0) {
		for (int i = 0; i < 1000000; i++)
			tiny();
	} else {
		repeat_until(first_request, start + period);
	}
}

int main(int argc, char **argv)
{
	long length = argc > 2 ? strtol(argv[2], NULL, 10) * MS : 0;
	long period = argc > 3 ? strtol(argv[3], NULL, 10) * MS : 10 * MS;

	measure_steps();

	const long means[] = { measure_mean(tiny, TINY), measure_mean(small, SMALL),
			       measure_mean(large, LARGE) };

	pause_for_test();
	began = now();

	long (*clock)(void) = is_mode(argc, argv, "pauses") || is_mode(argc, argv, "paced") ||
					      is_mode(argc, argv, "step")
				      ? wall_time
				      : cpu_time;

	for (long start = clock(); clock() - start < length;)
		run_period(argv[1], period, clock() - start > length / 2);
	for (int i = 0; i < FUNCTIONS; i++)
		say(names[i], calls[i]);
	say("ns_tiny", means[TINY]);
	say("ns_small", means[SMALL]);
	say("ns_large", means[LARGE]);
	say("bytes", bytes);
	say("ns_cpu", cpu_time());
	return 0;
}
