/*
 * Sampling costs a thread at every context switch, above all for arming its timer. While the
 * budget allows, it is always on. Past that it is switched on in bursts. For threads that switch
 * so often that even events that are off cost too much, the events exist only during a burst,
 * and those bursts are dense with samples.
 */
#include "app/pipeline_state.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

#define TIMER_SHARE 0.2 /* of the budget */
#define BUDGET_WHEN_OFF 0.05
#define MIN_PERIOD MILLISECOND
#define MAX_PERIOD (20 * MILLISECOND)
#define MIN_DENSE_PERIOD (100 * MICROSECOND)
#define DENSE_PERIOD_IN_COSTS 5
#define BURST (8 * MILLISECOND)
#define DENSE_BURST (2 * MILLISECOND)
#define RESTED_BURST (6 * MILLISECOND)
#define TIME_PER_THREAD (100 * MICROSECOND) /* stretches a burst, which takes a call a thread */
#define STAY_DENSE (2 * SECOND)
#define TICKS_PER_BURST 2 /* bursts are no more frequent, because each costs two wake-ups */
#define JITTER_AFTER 50	  /* periods; each change loses the part of one that has passed */
#define JITTER 0.25	  /* the range of the periods, as a share of their mean */
#define GOLDEN_RATIO 0.6180339887

/* Returns the last failure, and counts the threads that it left out. */
static int add_threads(struct pipeline *pipeline, const id_list *tids, struct map *known,
		       size_t *missed)
{
	struct sampling *sampling = &pipeline->sampling;
	struct sampler *sampler = &sampling->sampler;
	uint64_t period = sampling->is_dense ? sampling->dense_period_ns : sampling->period_ns;
	int failure = 0,
	    last_fd = getdtablesize() * 2 / 3; /* keeps some for probes and libraries */

	vec_each(tid, tids) {
		if (map_get(known, *tid))
			continue;
		map_put(known, *tid, 1);

		bool has_room =
			!sampler->events.count || vec_last(&sampler->events)->switches < last_fd;
		int status = has_room ? sampler_add_thread(sampler, &pipeline->session->kernel,
							   (pid_t)*tid, period)
				      : -EMFILE;

		if (status && status != -ESRCH) {
			failure = status;
			++*missed;
		}
	}
	return failure;
}

static int open_events(struct pipeline *pipeline, size_t *missed)
{
	struct map known = { 0 };
	id_list tids = { 0 };
	int failure = 0;

	/* Twice, for threads that were started meanwhile by one that had no events to pass on. */
	for (int pass = 0; pass < (pipeline->sampling.is_dense ? 1 : 2); pass++) {
		if (!pipeline->sampling.is_dense)
			process_threads(&pipeline->session->process, &tids);

		int status = add_threads(
			pipeline, pipeline->sampling.is_dense ? &pipeline->scanner.active : &tids,
			&known, missed);

		failure = status ? status : failure;
	}
	map_free(&known);
	vec_free(&tids);
	return failure;
}

/* A timer interrupt costs one microsecond on some machines, and twenty in a nested VM. */
static void choose_periods(struct pipeline *pipeline)
{
	struct sampling *sampling = &pipeline->sampling;
	double budget = pipeline->session->options->budget;
	uint64_t cost = pipeline->costs.samples.timer;
	uint64_t period =
		(uint64_t)((double)cost / (TIMER_SHARE * (budget > 0 ? budget : BUDGET_WHEN_OFF)));

	/* Not round, so that samples do not keep step with the target's own timers. */
	sampling->period_ns = MIN(MAX(period, MIN_PERIOD), MAX_PERIOD) + 9 * MICROSECOND;
	sampling->dense_period_ns =
		MAX(cost * DENSE_PERIOD_IN_COSTS, MIN_DENSE_PERIOD) + MICROSECOND;
}

int sampling_open(struct pipeline *pipeline, struct error *error)
{
	struct session *session = pipeline->session;
	struct sampling *sampling = &pipeline->sampling;
	size_t missed = 0;

	resting_open(pipeline);
	calibration_measure_samples(&session->calibration);
	pipeline->costs = session->calibration.costs;
	choose_periods(pipeline);

	int status = open_events(pipeline, &missed);
	const char *remedy =
		status == -EMFILE ? "raise ulimit -n" : "run proftop as root on the host";

	if (status && !sampling->sampler.events.count)
		return error_set(error, -status, "cannot sample the process (%s); %s",
				 strerror(-status), remedy);
	if (status)
		session_tell(session, NEWS_WARNING,
			     "%zu threads are not sampled while they run (%s); %s", missed,
			     strerror(-status), remedy);
	return 0;
}

void sampling_close(struct sampling *sampling)
{
	sampler_close(&sampling->sampler);
}

uint64_t sampling_take_time(struct sampling *sampling, uint64_t now)
{
	uint64_t sampled = sampling->sampled_ns;

	if (sampling->is_on)
		sampled += saturating_sub(now, sampling->counted_to);
	sampling->counted_to = MAX(sampling->counted_to, now);
	sampling->sampled_ns = 0;
	return sampled;
}

uint64_t sampling_weight(const struct pipeline *pipeline)
{
	const struct sampling *sampling = &pipeline->sampling;

	return (sampling->is_dense ? sampling->dense_period_ns : sampling->period_ns) *
	       MAX(pipeline->session->kernel.control->sample_divisor, 1);
}

/* Numbers between -0.5 and 0.5, spread evenly in any stretch of turns. */
static double scatter(uint64_t turn)
{
	return fmod((double)turn * GOLDEN_RATIO, 1) - 0.5;
}

/*
 * A fixed period can keep step with a periodic program, and never see some of its functions.
 * The mean period stays as it is, so a sample's weight does too.
 */
void sampling_jitter(struct pipeline *pipeline)
{
	struct sampling *sampling = &pipeline->sampling;

	if (sampling->is_dense)
		return;
	vec_each(events, &sampling->sampler.events) {
		uint64_t cpu_time = map_get(&pipeline->scanner.cpu_times, (uint64_t)events->tid);

		if (cpu_time < events->period_set_at + JITTER_AFTER * sampling->period_ns)
			continue;
		events->period_set_at = cpu_time;
		sampler_set_period(events, (uint64_t)((double)sampling->period_ns *
						      (1 + JITTER * scatter(sampling->jitters++))));
	}
}

static void start_burst(struct pipeline *pipeline, uint64_t now)
{
	struct sampling *sampling = &pipeline->sampling;
	size_t missed = 0;

	if (!sampling->sampler.events.count && !process_has_exited(&pipeline->session->process)) {
		sampling->is_dense = now < sampling->dense_until || resting_length(pipeline);
		pipeline->session->kernel.control->sample_divisor = 1;
		open_events(pipeline, &missed);
	}
	sampler_switch(&sampling->sampler, true);
	sampling->bursts++;
}

static void end_burst(struct pipeline *pipeline, uint64_t now)
{
	struct sampling *sampling = &pipeline->sampling;

	if (governor_wants_dense_bursts(pipeline->governor) || resting_length(pipeline))
		sampling->dense_until = now + STAY_DENSE;
	if (sampling->is_dense || now < sampling->dense_until)
		sampler_close(&sampling->sampler);
	else
		sampler_switch(&sampling->sampler, false);
	if (records_drain(pipeline))
		aggregate_sampling_pauses(pipeline->aggregate, now);
}

void sampling_switch(struct pipeline *pipeline, bool on)
{
	struct sampling *sampling = &pipeline->sampling;
	uint64_t now = pipeline_clock(pipeline);

	if (on == sampling->is_on)
		return;
	(on ? start_burst : end_burst)(pipeline, now);
	if (on)
		now = pipeline_clock(pipeline);
	/* Each change to an event interrupts a running thread, much as a timer does. */
	if (sampling->last_tid)
		governor_charge_sample(pipeline->governor, sampling->last_tid,
				       (uint64_t)pipeline->costs.samples.timer *
					       (sampling->is_dense ? 2 : 1),
				       SAMPLE_EXTRA);
	sampling->sampled_ns = sampling_take_time(sampling, now);
	sampling->last_length = now - sampling->switched_at;
	sampling->is_on = on;
	sampling->switched_at = now;
}

static uint64_t burst_length(const struct pipeline *pipeline, double duty)
{
	const struct sampling *sampling = &pipeline->sampling;
	bool is_dense = sampling->is_dense || governor_wants_dense_bursts(pipeline->governor);
	uint64_t burst = (uint64_t)(duty * TICKS_PER_BURST *
				    (double)governor_tick_period(pipeline->governor));

	burst = resting_length(pipeline) ? RESTED_BURST
					 : MAX(burst, is_dense ? DENSE_BURST : BURST);
	burst = MAX(burst, sampling->sampler.events.count * TIME_PER_THREAD);
	return (uint64_t)((double)burst * (1 + scatter(sampling->bursts)));
}

uint64_t sampling_step(struct pipeline *pipeline)
{
	const struct sampling *sampling = &pipeline->sampling;
	bool is_resting = resting_step(pipeline);
	/* Dense bursts leave out the threads that were idle, so they stay short even when cheap. */
	double duty = MIN(governor_sampling_duty(pipeline->governor), sampling->is_dense ? 0.2 : 1);
	uint64_t burst = burst_length(pipeline, duty), next = UINT64_MAX;

	if (!sampling->is_on && !pipeline->is_suspended)
		next = sampling->switched_at +
		       (uint64_t)((double)MIN(sampling->last_length, 2 * burst) * (1 / duty - 1));
	else if (sampling->is_on && duty < 1)
		next = sampling->switched_at + burst;
	if (is_resting)
		next = MAX(next, sampling->switched_at + resting_length(pipeline));
	if (pipeline_clock(pipeline) < next)
		return next;
	if (!is_resting) {
		sampling_switch(pipeline, !sampling->is_on);
		return 0;
	}
	resting_end(pipeline);
	return UINT64_MAX;
}
