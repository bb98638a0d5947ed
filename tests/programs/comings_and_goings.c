/*
 * Threads and processes that start and end while they are profiled, and know what they did.
 *
 *   threads           a thread for each task, beside one that lives throughout
 *   family            calls take_step(), as do a forked child and one that executes this program
 *   brief PROGRAM     children that execute PROGRAM, a copy of this one, and are soon gone
 *   visit HERE AWAY   moves itself between two cgroups, given by their cgroup.procs
 */
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>

#include "harness.h"

#define TASKS 100
#define STEPS 150
#define BRIEF_CHILDREN 10

/* On the thread's CPU clock, so that a busy machine does not shorten it. */
INLINED void work(long ns)
{
	for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 100000; i++)
			KEEP_FRAME();
}

#define WORKER(name, ns)     \
	REAL void name(void) \
	{                    \
		work(ns);    \
	}
WORKER(take_step, 0)
WORKER(run_task, 10 * MS)
WORKER(work_briefly, 40 * MS)
WORKER(before_joining, 500 * MS)
WORKER(while_inside, 2000 * MS)
WORKER(after_leaving, 500 * MS)

REAL void *task(void *unused)
{
	run_task();
	return unused;
}

REAL void *run_tasks(void *unused)
{
	long start = now();

	pthread_setname_np(pthread_self(), "foreman");
	for (int i = 0; i < TASKS; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, task, NULL);
		pthread_join(thread, NULL);
		nap(5 * MS);
	}
	say("ns_foreman", now() - start);
	return unused;
}

static void run_threads(void)
{
	long before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	pthread_t thread;

	pthread_create(&thread, NULL, run_tasks, NULL);
	pthread_join(thread, NULL);
	say("ns_cpu", clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before);
	say("threads", TASKS + 2);
}

#define STEPPER(name)                             \
	REAL void name(void)                      \
	{                                         \
		for (int i = 0; i < STEPS; i++) { \
			take_step();              \
			nap(20 * MS);             \
		}                                 \
	}
STEPPER(in_parent)
STEPPER(in_forked)
STEPPER(in_executed)

static void start_program(const char *path, const char *mode)
{
	if (fork() == 0)
		_exit(execl(path, path, mode, NULL));
}

static void wait_for_children(void)
{
	for (int status; wait(&status) > 0;)
		if (status != 0)
			exit(1);
}

static void run_family(const char *program)
{
	if (fork() == 0) {
		in_forked();
		_exit(0);
	}
	start_program(program, "executed");
	in_parent();
	wait_for_children();
	say("steps", STEPS);
}

static void run_brief_children(const char *program)
{
	for (int i = 0; i < BRIEF_CHILDREN; i++) {
		start_program(program, "brief_child");
		wait_for_children();
	}
	say("children", BRIEF_CHILDREN);
	say("ns_work", BRIEF_CHILDREN * (40 * MS));
}

static void move_to(const char *list)
{
	int fd = open(list, O_WRONLY);

	if (fd < 0 || write(fd, "0", 1) != 1)
		exit(1);
	close(fd);
}

static void visit(const char *here, const char *away)
{
	before_joining();

	long start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	move_to(here);
	while_inside();
	move_to(away);
	say("ns_inside", clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start);
	after_leaving();
}

int main(int argc, char **argv)
{
	if (is_mode(argc, argv, "executed"))
		in_executed();
	else if (is_mode(argc, argv, "brief_child"))
		work_briefly();
	else
		pause_for_test();
	if (is_mode(argc, argv, "threads"))
		run_threads();
	if (is_mode(argc, argv, "family"))
		run_family(argv[0]);
	if (is_mode(argc, argv, "brief") && argc == 3)
		run_brief_children(argv[2]);
	if (is_mode(argc, argv, "visit") && argc == 4)
		visit(argv[2], argv[3]);
	return 0;
}
