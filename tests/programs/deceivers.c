/*
 * Loads that are made to fool estimates from bursts. Usage: deceivers MODE MILLISECONDS. It says
 * how often each function was called, and the percentiles of those that it has timed itself.
 */
#include "harness.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define KEPT_LENGTHS (1 << 22)
#define MOST_ARRIVALS 50

#define REQUEST_PARTS(X) X(leaf) X(request) X(parse) X(flush) X(cheap) X(dear)
#define SINGLES(X) \
	X(tree) X(even) X(odd) X(forward) X(brief) X(medium) X(lengthy) X(catch_up) X(stage) X(meet)
#define LAYERS(X) X(layer1) X(layer2) X(layer3) X(layer4) X(layer5) X(layer6) X(layer7) X(layer8)
#define FUNCTIONS(X) REQUEST_PARTS(X) SINGLES(X) LAYERS(X)
#define AS_INDEX(name) OF_##name,
#define AS_NAME(name) #name,

enum {
	FUNCTIONS(AS_INDEX) FUNCTION_COUNT
};

/* Children share these, and each thread counts in a set of its own. */
static struct counts {
	long calls[FUNCTION_COUNT];
	char apart[64];
} * all_counts;
static __thread struct counts *counts;
static struct {
	int *ns;
	long count;
} lengths[FUNCTION_COUNT];

static long steps_per_microsecond, end;
static int null_fd;
static __thread unsigned seed = 1;
static __thread volatile long sink;

/* Each step waits for the one before, so its time hardly depends on the code around it. */
INLINED void work(int function, long ns)
{
	long value = sink;

	counts->calls[function]++;
	for (long i = 0, steps = steps_per_microsecond * ns / US; i < steps; i++) {
		value *= value | 3;
		__asm__ volatile("" : "+r"(value));
	}
	sink = value;
}

#define TIMED(name, ...)                                                           \
	do {                                                                       \
		long start = now();                                                \
		name(__VA_ARGS__);                                                 \
		lengths[OF_##name].ns[lengths[OF_##name].count++ % KEPT_LENGTHS] = \
			(int)(now() - start);                                      \
	} while (0)

#define WORKER(name)                 \
	REAL void name(long ns)      \
	{                            \
		work(OF_##name, ns); \
	}

WORKER(leaf)
WORKER(parse)
WORKER(brief)
WORKER(medium)
WORKER(lengthy)

#define LOOP(name)                               \
	REAL void name(long count, long ns)      \
	{                                        \
		work(OF_##name, 0);              \
		for (long i = 0; i < count; i++) \
			leaf(ns);                \
		KEEP_FRAME();                    \
	}

LOOP(cheap)
LOOP(dear)

REAL void flush(void)
{
	work(OF_flush, 0);
	sink += write(null_fd, "x", 1);
}

REAL void request(long count, long ns)
{
	work(OF_request, 0);
	parse(4 * US);
	for (long i = 0; i < count; i++)
		leaf(ns);
	flush();
	KEEP_FRAME();
}

/* NOLINTBEGIN(misc-no-recursion) */
REAL void tree(int depth)
{
	work(OF_tree, 20);
	for (int i = 0; i < 2 && depth; i++)
		tree(depth - 1);
	KEEP_FRAME();
}

REAL void odd(int depth);

REAL void even(int depth)
{
	work(OF_even, 300);
	if (depth)
		odd(depth - 1);
	KEEP_FRAME();
}

REAL void odd(int depth)
{
	work(OF_odd, 300);
	even(depth - 1);
	KEEP_FRAME();
}
/* NOLINTEND(misc-no-recursion) */

/* It ends in a jump, so it is on no stack while its callee runs. */
REAL void forward(long ns)
{
	work(OF_forward, ns);
	medium(ns);
}

#define LAYER(name, below)            \
	REAL void name(long ns)       \
	{                             \
		work(OF_##name, 500); \
		below(ns);            \
		KEEP_FRAME();         \
	}

LAYER(layer1, medium)
LAYER(layer2, layer1)
LAYER(layer3, layer2)
LAYER(layer4, layer3)
LAYER(layer5, layer4)
LAYER(layer6, layer5)
LAYER(layer7, layer6)
LAYER(layer8, layer7)

static long due;

/* It returns when the next round is due, so it is as much shorter as the thread was delayed. */
REAL void catch_up(long period_ns, int sleeps)
{
	work(OF_catch_up, 0);
	due = now() - due > MS ? now() : due + period_ns;
	if (sleeps)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ due / (1000 * MS), due % (1000 * MS) }, NULL);
	while (now() < due)
		;
}

REAL void stage(long ns, long period_ns, int sleeps)
{
	work(OF_stage, 0);
	medium(ns);
	brief(200);
	TIMED(catch_up, period_ns, sleeps);
}

static long pick(long most)
{
	return rand_r(&seed) % most;
}

/* One call in 50 is 20 times as long. */
static long with_tail(long ns)
{
	return (ns * 3 / 4 + pick(ns / 2)) * (pick(50) ? 1 : 20);
}

/* A write by the clock does not slow down with the calls around it. */
static void clocked(void)
{
	for (long next = now() + 200 * US; now() < next;)
		for (int i = 0; i < 10; i++)
			leaf(100);
	flush();
}

static void tight(void)
{
	for (int i = 0; i < 10000; i++)
		leaf(100);
}

static void logging(void)
{
	nap(100 * US);
	flush();
}

/* A tenth of the time has nearly all the calls. */
static void phases(void)
{
	if (now() % (1000 * MS) < 900 * MS)
		request(4, 5 * US);
	else
		request(400, 50);
}

static void fast_phases(void)
{
	if (now() % (3 * MS) < 2 * MS)
		TIMED(medium, 40 * US);
	else
		TIMED(medium, 5 * US);
}

static void dense_requests(void)
{
	request(20, 100);
}

static void sparse_requests(void)
{
	request(1, 30 * US);
}

/* Many functions want bursts from the one thread's samples, and few from the other's. */
static void deep(void)
{
	layer8(8 * US);
}

static void shallow(void)
{
	medium(40 * US);
	brief(20 * US);
}

static void two_paths(void)
{
	cheap(50000, 100);
	dear(250, 20 * US);
}

static void recursion(void)
{
	tree(7);
	even(20);
}

/* A rare request has half of the time, and nearly all the calls. */
static void heavy_tail(void)
{
	request(pick(500) ? 5 : 20000, 100);
}

static void rare_long_call(void)
{
	TIMED(medium, pick(1000) ? 10 * US : 10 * MS);
}

static void batches(void)
{
	for (long i = 0, count = 1 + pick(200); i < count; i++)
		TIMED(request, 3, 300);
	nap(pick(4 * MS));
}

static void indirect(void)
{
	static void (*volatile targets[])(long) = { brief, lengthy, forward, brief };
	long choice = pick(4);

	targets[choice](choice ? 8 * US : 1 * US);
	KEEP_FRAME();
}

/* The load is ten times as dense in the last third of the run. */
static void step(void)
{
	request(2, end - now() > 2000 * MS ? 40 * US : 2 * US);
}

static void forking(void)
{
	if (!fork()) {
		for (int i = 0; i < 400; i++)
			request(4, 2 * US);
		_exit(0);
	}
	wait(NULL);
}

/*
 * Requests come by the clock, and each turn serves all that have come. So whatever delays the
 * thread makes its turns longer and fewer.
 */
static void serve_arrivals(long poll_ns, long gap_ns, long request_ns)
{
	static long served_until;

	parse(poll_ns);
	brief(200);

	long arrived = (now() - served_until) / gap_ns;

	served_until += arrived * gap_ns;
	if (arrived)
		TIMED(dear, arrived < MOST_ARRIVALS ? arrived : MOST_ARRIVALS, request_ns);
}

static void event_loop(void)
{
	serve_arrivals(4 * US, 12 * US, 8 * US);
}

static void full_loop(void)
{
	serve_arrivals(2 * US, 5 * US, 4500);
}

static void polling_loop(void)
{
	serve_arrivals(100, 6 * US, 4 * US);
}

/* The requests are too short for any count but one for each turn. */
static void dense_loop(void)
{
	serve_arrivals(20 * US, 2 * US, 1 * US);
}

static void paced(void)
{
	TIMED(stage, 10 * US, 25 * US, 0);
}

/* As at a barrier: a thread that is watched comes last, and so does not wait at all. */
static void barrier(void)
{
	TIMED(stage, 8 * US, 13 * US, 0);
}

static long arrivals;

/* Its loop shares a cache line with its entry, so bursts time it by its stack slot. */
__attribute__((aligned(64))) REAL void meet(long round)
{
	__atomic_fetch_add(&arrivals, 1, __ATOMIC_RELAXED);
	while (__atomic_load_n(&arrivals, __ATOMIC_RELAXED) < 2 * round)
		;
}

static void team(void)
{
	static __thread long round;

	medium(6 * US + pick(8 * US));
	counts->calls[OF_meet]++;
	meet(++round);
	/* The other thread must not wait for one that has left. */
	if (now() + MS > end)
		__atomic_store_n(&arrivals, LONG_MAX / 2, __ATOMIC_RELAXED);
}

static void paced_sleep(void)
{
	TIMED(stage, 30 * US, 70 * US, 1);
}

static void busy(void)
{
	TIMED(brief, with_tail(4 * US));
	TIMED(medium, with_tail(15 * US));
	TIMED(lengthy, with_tail(60 * US));
}

/* About 2% of a CPU. */
static void quiet(void)
{
	busy();
	nap(5 * MS);
}

static const struct mode {
	const char *name;
	void (*round)(void);
	void (*second_thread)(void);
} modes[] = {
	{ "clocked", clocked, NULL },
	{ "logger", tight, logging },
	{ "phases", phases, NULL },
	{ "fast_phases", fast_phases, NULL },
	{ "two_paths", two_paths, NULL },
	{ "two_threads", dense_requests, sparse_requests },
	{ "recursion", recursion, NULL },
	{ "heavy_tail", heavy_tail, NULL },
	{ "batches", batches, NULL },
	{ "rare_long_call", rare_long_call, NULL },
	{ "indirect", indirect, NULL },
	{ "step", step, NULL },
	{ "forking", forking, NULL },
	{ "busy", busy, NULL },
	{ "quiet", quiet, NULL },
	{ "steady", dense_requests, NULL },
	{ "two_depths", deep, shallow },
	{ "event_loop", event_loop, NULL },
	{ "full_loop", full_loop, NULL },
	{ "dense_loop", dense_loop, NULL },
	{ "paced", paced, NULL },
	{ "team", team, team },
	{ "barrier", barrier, NULL },
	{ "paced_sleep", paced_sleep, NULL },
	{ "polling_loop", polling_loop, NULL },
};

static void *run_second_thread(void *mode)
{
	counts = &all_counts[1];
	seed = 2;
	while (now() < end)
		((const struct mode *)mode)->second_thread();
	return NULL;
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void report(int function, const char *name)
{
	long count =
		lengths[function].count < KEPT_LENGTHS ? lengths[function].count : KEPT_LENGTHS;

	say(name, all_counts[0].calls[function] + all_counts[1].calls[function]);
	if (!count)
		return;
	qsort(lengths[function].ns, count, sizeof(int), compare);
	printf("ns_p50_%s %d\n", name, lengths[function].ns[count / 2]);
	printf("ns_p99_%s %d\n", name, lengths[function].ns[count * 99 / 100]);
}

int main(int argc, char **argv)
{
	static const char *const names[] = { FUNCTIONS(AS_NAME) };
	const struct mode *mode = modes;
	pthread_t second = 0;

	while (!is_mode(argc, argv, mode->name))
		if (++mode == modes + sizeof(modes) / sizeof(*modes) || argc != 3)
			return 2;
	counts = all_counts = mmap(NULL, 2 * sizeof(*counts), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < FUNCTION_COUNT; i++)
		lengths[i].ns = malloc(KEPT_LENGTHS * sizeof(int));
	null_fd = open("/dev/null", O_WRONLY);
	if (mode->round == paced_sleep)
		prctl(PR_SET_TIMERSLACK, 1);

	long start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	steps_per_microsecond = 1000;
	leaf(10 * MS);
	steps_per_microsecond = 10 * MS * US / (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start);
	counts->calls[OF_leaf] = 0;
	pause_for_test();
	end = now() + strtol(argv[2], NULL, 10) * MS;
	if (mode->second_thread)
		pthread_create(&second, NULL, run_second_thread, (void *)mode);
	while (now() < end)
		mode->round();
	if (mode->second_thread)
		pthread_join(second, NULL);
	/* Sorting is no part of the load, so the test stops proftop first. */
	pause_for_test();
	for (int i = 0; i < FUNCTION_COUNT; i++)
		report(i, names[i]);
	return 0;
}
