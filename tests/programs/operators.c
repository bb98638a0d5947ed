/* An engine that knows its counters, splits, phases, latencies, and which calls overlapped. */
#include <pthread.h>

#include "harness.h"

#define LATENCY_CALLS 200

struct tensor {
	long size;
	char name[24];
};

static pthread_barrier_t meeting;
static long lengths[LATENCY_CALLS], mixed_cpu_ns, mixed_ns, load_ns, compute_ns, flush_ns;

REAL long transfer(long bytes, int status)
{
	return status < 0 ? status : bytes / 2;
}

REAL void multiply(int size, const struct tensor *tensor, const char *label)
{
	__asm__ volatile("" : : "r"(size), "r"(tensor), "r"(label));
}

REAL void shared(int together)
{
	if (together)
		pthread_barrier_wait(&meeting);
	spin(100 * US);
}

REAL void *meet(void *unused)
{
	for (int i = 0; i < 10; i++)
		shared(1);
	return unused;
}

REAL long varied(long ns)
{
	return spin(ns);
}

REAL void mixed(void)
{
	long start = now(), cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	spin(3 * MS);
	nap(5 * MS);
	mixed_cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
	mixed_ns += now() - start;
}

REAL void flush(void)
{
	flush_ns += nap(10 * MS);
}

REAL void load(void)
{
	load_ns += nap(30 * MS);
}

REAL void compute(void)
{
	compute_ns += spin(20 * MS);
	flush();
	KEEP_FRAME();
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static void run_values(void)
{
	const struct tensor tensors[] = { { 1, "query" }, { 2, "key" } };

	for (int i = 0; i < 100; i++) {
		transfer(3000000000L, i % 10 ? 0 : -5);
		multiply(i % 4 - 1, &tensors[i % 2], i % 5 ? "a\033[31m;b" : (const char *)8);
	}
	for (int i = 0; i < 100; i++)
		multiply(1000 + i, &tensors[0], "");
}

static void run_overlaps(void)
{
	pthread_t thread;

	for (int i = 0; i < 7; i++)
		shared(0);
	pthread_barrier_init(&meeting, NULL, 2);
	pthread_create(&thread, NULL, meet, NULL);
	meet(NULL);
	pthread_join(thread, NULL);
}

int main(void)
{
	run_values();
	run_overlaps();
	for (int i = 0; i < LATENCY_CALLS; i++)
		lengths[i] = varied(i % 20 ? 500 * US : 12 * MS);
	qsort(lengths, LATENCY_CALLS, sizeof(long), compare);
	for (int i = 0; i < 50; i++)
		mixed();

	long start = now();

	for (int i = 0; i < 4; i++) {
		load();
		compute();
	}
	say("ns_between", now() - start - load_ns - compute_ns - flush_ns);
	say("ns_p50", lengths[LATENCY_CALLS / 2 - 1]);
	say("ns_p99", lengths[LATENCY_CALLS * 99 / 100 - 1]);
	say("ns_mixed_cpu", mixed_cpu_ns);
	say("ns_mixed_wait", mixed_ns - mixed_cpu_ns);
	say("ns_load", load_ns);
	say("ns_compute", compute_ns);
	say("ns_flush", flush_ns);
	return 0;
}
