/*
 * The shapes of real services. "services MODE COUNT FILE" runs until it is killed, and keeps two
 * numbers in FILE: the operations that it has done, and the CPU time of the children that it has
 * waited for.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "harness.h"

#define SMALL_STACK 65536

static struct {
	_Atomic long operations;
	_Atomic long children_ns;
} * progress;

static sem_t turns[2];

/* A fixed amount of work, so that whatever interrupts it makes it take longer. */
INLINED void churn(long rounds)
{
	for (long i = 0, value = 1; i < rounds; i++)
		__asm__ volatile("imul %0, %0" : "+r"(value));
}

static void start_threads(long count, void *(*body)(void *))
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, SMALL_STACK);
	for (long i = 0; i < count; i++)
		if (pthread_create(&thread, &attributes, body, (void *)i) != 0)
			exit(1);
}

static void stay_on_one_cpu(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
}

#define STEP(name, rounds)     \
	REAL void name(void)   \
	{                      \
		churn(rounds); \
	}
STEP(parse, 3000)
STEP(look_up, 3000)
STEP(reply, 3000)
STEP(run_task, 1000000)

REAL void serve(void)
{
	parse();
	look_up();
	reply();
	progress->operations++;
}

/* Each of these threads costs little, and all of them together a lot. */
REAL void *pool_worker(void *number)
{
	for (nap((long)number * 997 % 50000 * US);; nap(50 * MS))
		serve();
}

REAL void *sleeper(void *number)
{
	for (nap((long)number % 1000 * MS);; nap(1000 * MS))
		serve();
}

REAL void *busy_worker(void *unused)
{
	for (;;)
		serve();
	return unused;
}

REAL void *take_turns(void *number)
{
	for (;; sem_post(&turns[!number])) {
		sem_wait(&turns[!!number]);
		serve();
	}
}

REAL void *task(void *is_long)
{
	if (is_long)
		run_task();
	progress->operations++;
	return NULL;
}

/* With no pause, the tasks are empty too. */
static void run_thread_per_task(long pause_ms)
{
	for (pthread_t thread;; pause_ms ? nap(pause_ms * MS) : 0) {
		pthread_create(&thread, NULL, task, (void *)pause_ms);
		pthread_join(thread, NULL);
	}
}

REAL void digest(long rounds)
{
	churn(rounds);
}

/* digest() is cheap to trace in the parent, and ruinous in the children that inherit its probes. */
static void run_fork_per_job(void)
{
	for (struct rusage usage;; progress->operations++) {
		digest(500000);
		if (fork() == 0) {
			for (int i = 0; i < 200000; i++)
				digest(2);
			_exit(0);
		}

		int status;

		if (wait3(&status, 0, &usage) < 0 || status != 0)
			exit(1);
		progress->children_ns +=
			(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 * MS +
			(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * US;
	}
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;

	long count = strtol(argv[2], NULL, 10);

	progress = mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE, MAP_SHARED,
			open(argv[3], O_RDWR), 0);
	if (is_mode(argc, argv, "busy") || is_mode(argc, argv, "switching"))
		stay_on_one_cpu();
	sem_init(&turns[0], 0, 1);
	sem_init(&turns[1], 0, 0);
	if (is_mode(argc, argv, "pool"))
		start_threads(count, pool_worker);
	if (is_mode(argc, argv, "sleepers"))
		start_threads(count, sleeper);
	if (is_mode(argc, argv, "busy"))
		start_threads(count, busy_worker);
	if (is_mode(argc, argv, "switching"))
		start_threads(2, take_turns);
	say("ready", 1);
	if (is_mode(argc, argv, "thread_per_task"))
		run_thread_per_task(count);
	if (is_mode(argc, argv, "fork_per_job"))
		run_fork_per_job();
	for (;;)
		pause();
}
