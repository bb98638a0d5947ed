/*
 * A saturated server: it is busy all the time, however slow it is. Its work is measured on its own
 * CPU clock. RENDER_US sets one step's cost in a build, and SIGUSR1 doubles another's in a run.
 * With "fork", it rests between requests, and gives each to a child and a thread.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "harness.h"

#ifndef RENDER_US
#define RENDER_US 300
#endif

static volatile sig_atomic_t lookup_us = 400;

/* Each step's time is in this one callee, so self time cannot tell which step got slower. */
REAL void work(long us)
{
	long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + us * US;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
		spin(2 * US);
}

REAL void parse(void)
{
	work(300);
	KEEP_FRAME();
}

REAL void lookup(void)
{
	work(lookup_us);
	KEEP_FRAME();
}

REAL void render(void)
{
	work(RENDER_US);
	KEEP_FRAME();
}

REAL void *handle_request(void *bytes)
{
	parse();
	lookup();
	render();
	return bytes;
}

REAL void *wait_for_ever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void on_signal(int number)
{
	(void)number;
	lookup_us = 800;
}

REAL void hand_over(void)
{
	pthread_t thread;
	pid_t child = fork();

	if (child == 0)
		_exit(handle_request(NULL) != NULL);
	waitpid(child, NULL, 0);
	pthread_create(&thread, NULL, handle_request, NULL);
	pthread_join(thread, NULL);
	nap(50 * MS);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	signal(SIGUSR1, on_signal);
	for (int i = 0; i < 3; i++)
		pthread_create(&thread, NULL, wait_for_ever, NULL);
	say("ready", 1);
	for (;;) {
		if (is_mode(argc, argv, "fork"))
			hand_over();
		else
			handle_request((void *)100);
	}
}
