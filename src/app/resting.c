/*
 * The scheduler's hooks for perf events cost a thread at every switch, even between bursts. Where
 * that alone is too much, sampling rests for seconds after each burst, so that the kernel takes
 * the hooks out.
 */
#include "app/pipeline_state.h"

#include <unistd.h>

#include "app/scout.h"
#include "base/clock.h"

#define HOOKS_LINGER SECOND
#define MAX_REST (20 * SECOND)

void resting_charge(struct pipeline *pipeline, uint32_t tid, uint32_t switches)
{
	const struct sampling *sampling = &pipeline->sampling;
	uint64_t cost = (uint64_t)switches * pipeline->costs.samples.standing;
	bool is_paid = pipeline->now < pipeline->resting.hooks_until;

	governor_charge_sample(pipeline->governor, tid, cost,
			       is_paid ? SAMPLE_STANDING : SAMPLE_AVOIDED);
	/* Events that are open cost as much again, even while they are off. */
	if (sampling->sampler.events.count && !sampling->is_on)
		governor_charge_sample(pipeline->governor, tid, cost, SAMPLE_STANDING);
}

/* Without multi links the probes are perf events too, and would keep the hooks in. */
uint64_t resting_length(const struct pipeline *pipeline)
{
	double duty = governor_standing_duty(pipeline->governor);

	if (duty >= 1 || !pipeline->session->kernel.has_multi_links)
		return 0;
	return (uint64_t)MIN(HOOKS_LINGER / duty, MAX_REST);
}

static void on_hooks(void *owner, const void *items, size_t count)
{
	struct pipeline *pipeline = owner;

	(void)count;
	pipeline->resting = (struct resting){ .hooks_fd = *(const int *)items,
					      .hooks_until = UINT64_MAX,
					      .bursts_before = pipeline->sampling.bursts };
}

void resting_open(struct pipeline *pipeline)
{
	int fd = sampler_hold_hooks(&pipeline->session->kernel);

	on_hooks(pipeline, &fd, 1);
}

void resting_close(struct resting *resting)
{
	if (resting->hooks_fd >= 0)
		close(resting->hooks_fd);
	resting->hooks_fd = -1;
}

bool resting_step(struct pipeline *pipeline)
{
	const struct sampling *sampling = &pipeline->sampling;
	struct resting *resting = &pipeline->resting;

	if (sampling->is_on)
		return false;
	if (!sampling->sampler.events.count && resting->hooks_fd >= 0 &&
	    sampling->bursts != resting->bursts_before && resting_length(pipeline)) {
		resting_close(resting);
		pipeline->session->calibration.samples_must_wait = true;
		resting->hooks_until = pipeline->now + HOOKS_LINGER;
	}
	return resting->hooks_until != UINT64_MAX;
}

/* On the scout's thread, because parking must not wait for every CPU. */
static void fetch_hooks(void *owner, const void *items, size_t count)
{
	struct pipeline *pipeline = *(struct pipeline *const *)items;
	int fd = sampler_hold_hooks(&pipeline->session->kernel);

	(void)count;
	/* Its events would put the hooks back in, so this is the time for it. */
	pipeline->session->calibration.samples_must_wait = false;
	scout_calibrate(owner);
	worker_post_one(&pipeline->worker, on_hooks, &fd);
}

void resting_end(struct pipeline *pipeline)
{
	if (!pipeline->resting.is_ending)
		worker_post_one(scout_worker(pipeline->session->scout), fetch_hooks, &pipeline);
	pipeline->resting.is_ending = true;
}
