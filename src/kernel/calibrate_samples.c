#include "kernel/calibrate.h"

#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/median.h"
#include "kernel/sampler.h"

#define ROUNDS 21
#define FIRST_GAP (500 * MILLISECOND) /* between measurements; it doubles */
#define MAX_DOUBLINGS 5
/* Short, because a timer costs most at a switch when it is the CPU's next one to expire. */
#define SWITCH_TEST_PERIOD (300 * MICROSECOND)
#define TIMER_TEST_PERIOD (100 * MICROSECOND)
#define TIMER_TEST_LENGTH (900 * MICROSECOND)
/*
 * Too small to measure in so short a time. Long comparisons show a twentieth of a round trip for
 * threads whose caches stay warm, and a seventh for a database and its client.
 */
#define STANDING_COSTS_PER_ROUND_TRIP 10
#define INTERRUPTION 400 /* a gap in a loop of clock reads that only an interrupt explains */

struct experiment {
	const struct kernel *kernel;
	sem_t ping;
	sem_t pong;
	_Atomic bool done;
	struct sample_costs costs;
};

static bool start_sampling(const struct experiment *experiment, struct sampler *sampler,
			   uint64_t period_ns)
{
	if (sampler_add_thread(sampler, experiment->kernel, gettid(), period_ns))
		return false;
	sampler_switch(sampler, true);
	return true;
}

static void *answer(void *argument)
{
	struct experiment *experiment = argument;

	while (sem_wait(&experiment->ping) == 0 && !experiment->done)
		sem_post(&experiment->pong);
	return NULL;
}

static uint64_t time_round_trip(struct experiment *experiment)
{
	uint64_t times[ROUNDS];

	for (int i = 0; i < ROUNDS; i++) {
		uint64_t start = clock_now();

		sem_post(&experiment->ping);
		sem_wait(&experiment->pong);
		times[i] = clock_now() - start;
	}
	return median_of(times, ROUNDS);
}

/* A round trip with a thread on the same CPU takes this one off the CPU and back once. */
static uint64_t measure_switch(struct experiment *experiment)
{
	struct sampler sampler = { 0 };
	pthread_t partner;
	uint64_t cost = 0;

	if (pthread_create(&partner, NULL, answer, experiment) != 0)
		return 0;

	uint64_t plain = time_round_trip(experiment);

	experiment->costs.standing =
		(uint32_t)MIN(plain / STANDING_COSTS_PER_ROUND_TRIP, MICROSECOND);
	if (start_sampling(experiment, &sampler, SWITCH_TEST_PERIOD))
		cost = saturating_sub(time_round_trip(experiment), plain);
	sampler_close(&sampler);
	experiment->done = true;
	sem_post(&experiment->ping);
	pthread_join(partner, NULL);
	return cost;
}

static uint64_t measure_timer(const struct experiment *experiment)
{
	struct sampler sampler = { 0 };
	uint64_t gaps[ROUNDS];
	size_t count = 0;

	if (!start_sampling(experiment, &sampler, TIMER_TEST_PERIOD))
		return 0;
	for (uint64_t last = clock_now(), end = last + TIMER_TEST_LENGTH;
	     last < end && count < ROUNDS;) {
		uint64_t now = clock_now();

		if (now - last > INTERRUPTION)
			gaps[count++] = now - last;
		last = now;
	}
	sampler_close(&sampler);
	return median_of(gaps, count);
}

static void *run(void *argument)
{
	struct experiment *experiment = argument;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);

	uint64_t timer = measure_timer(experiment), context_switch = measure_switch(experiment);

	/* Bounded, so that one disturbed measurement cannot starve or flood the sampling. */
	experiment->costs.timer = (uint32_t)MIN(MAX(timer, 500), 50 * MICROSECOND);
	experiment->costs.context_switch =
		(uint32_t)MIN(MAX(context_switch, 300), 50 * MICROSECOND);
	return NULL;
}

static struct sample_costs measure(const struct kernel *kernel)
{
	struct experiment experiment = { .kernel = kernel };
	pthread_t thread;

	sem_init(&experiment.ping, 0, 0);
	sem_init(&experiment.pong, 0, 0);
	if (pthread_create(&thread, NULL, run, &experiment) == 0)
		pthread_join(thread, NULL);
	sem_destroy(&experiment.ping);
	sem_destroy(&experiment.pong);
	return experiment.costs;
}

/* One measurement can be out by a factor of two, and the first is taken while proftop is busiest.
 */
void calibration_measure_samples(struct calibration *calibration)
{
	uint64_t timers[SAMPLE_COST_MEMORY], switches[SAMPLE_COST_MEMORY],
		standing[SAMPLE_COST_MEMORY];
	uint64_t number = calibration->sample_count++;
	size_t count = MIN(number + 1, SAMPLE_COST_MEMORY);

	calibration->sample_results[number % SAMPLE_COST_MEMORY] = measure(calibration->kernel);
	calibration->samples_due_at = clock_now() + (FIRST_GAP << MIN(number, MAX_DOUBLINGS));
	for (size_t i = 0; i < count; i++) {
		timers[i] = calibration->sample_results[i].timer;
		switches[i] = calibration->sample_results[i].context_switch;
		standing[i] = calibration->sample_results[i].standing;
	}
	calibration->costs.samples = (struct sample_costs){ (uint32_t)median_of(timers, count),
							    (uint32_t)median_of(switches, count),
							    (uint32_t)median_of(standing, count) };
}
