/*
 * Two threads share one CPU. One calls steady() all the time, so when traced it is mostly inside
 * a probe. The other is real-time: it wakes at any such moment, and calls urgent().
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "harness.h"

#define WAKE_UPS 1000
#define CALLS_PER_WAKE_UP 20 /* the most, which bounds the records on a fast machine */

static atomic_long wake_ups;
static long steady_calls;

REAL void steady(void)
{
	steady_calls++;
}

REAL void urgent(void)
{
	wake_ups++;
}

REAL void *interrupt(void *unused)
{
	while (wake_ups < WAKE_UPS) {
		urgent();
		nap(20 * US + wake_ups % 50 * 20 * US);
	}
	return unused;
}

int main(void)
{
	const struct sched_param priority = { .sched_priority = 1 };
	pthread_t thread;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	pthread_create(&thread, NULL, interrupt, NULL);
	/* Where this is refused, an ordinary thread that wakes still preempts, if less often. */
	pthread_setschedparam(thread, SCHED_FIFO, &priority);
	while (steady_calls < WAKE_UPS * CALLS_PER_WAKE_UP)
		if (steady_calls < wake_ups * CALLS_PER_WAKE_UP)
			steady();
	pthread_join(thread, NULL);
	say("steady", steady_calls);
	say("urgent", wake_ups);
	return 0;
}
