#include "live/sampler.h"

#include "base/clock.h"
#include "kernel/timers.h"
#include "policy/budget/pace.h"

#define LEAST_STACKS 96
#define MOST_STACKS 512 /* the first scan takes these, so that the first tree has most threads' */
#define FULL_SCAN_PERIOD SECOND
#define AFFINITY_PERIOD (5 * SECOND)
#define VARIATION_PERIOD (40 * MILLISECOND)
#define UNWIND_NS (2 * MICROSECOND)	/* proftop's CPU time for a sample */
#define MAX_SPENT_NS (20 * MICROSECOND) /* any longer, and the host had taken the CPU */
#define SPENT_MEMORY 256		/* samples */
#define WAIT_MEMORY 32			/* scans */
#define SCAN_COST_MEMORY 8		/* scans */

struct sampler {
	struct sampler_options options;
	struct timers *timers; /* NULL while they are off */
	struct pace_inputs inputs;
	struct pace pace;
	double spent_ns;    /* by a sample in the kernel, lately */
	uint64_t last_scan; /* 0 before the first */
	uint64_t next_scan;
	uint64_t next_full_scan;
	uint64_t last_activity;
	uint64_t next_affinity_check;
	uint64_t next_variation;
	uint64_t own_noted_at;
	uint64_t own_cpu_time;
};

struct sampler *sampler_create(const struct sampler_options *options)
{
	struct sampler *sampler = NEW(struct sampler);

	sampler->options = *options;
	sampler->inputs = (struct pace_inputs){ .budget = options->budget, .blocked_share = 0.1 };
	sampler->pace = pace_choose(&sampler->inputs);
	return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
	if (sampler)
		sampler_stop_timers(sampler);
	free(sampler);
}

static int follow_affinity(struct sampler *sampler)
{
	id_list tids = { 0 };

	sampler->options.list_threads(sampler->options.context, &tids);

	int status = timers_follow_only(sampler->timers, &tids);

	sampler->next_affinity_check = clock_now() + AFFINITY_PERIOD;
	vec_free(&tids);
	return status;
}

int sampler_start_timers(struct sampler *sampler, uint64_t timer_cost_ns)
{
	sampler->inputs.sample_ns = timer_cost_ns + UNWIND_NS;
	sampler->next_variation = 0;
	sampler->pace = pace_choose(&sampler->inputs);
	sampler->timers = timers_create(sampler->options.kernel, sampler->pace.timer_period_ns,
					pace_least_period);
	return follow_affinity(sampler);
}

void sampler_stop_timers(struct sampler *sampler)
{
	timers_destroy(sampler->timers);
	sampler->timers = NULL;
}

void sampler_note_cpu(struct sampler *sampler, pid_t tid, uint32_t cpu)
{
	if (sampler->timers && !timers_cover(sampler->timers, cpu))
		timers_follow(sampler->timers, tid);
}

void sampler_note_spent(struct sampler *sampler, uint64_t ns)
{
	sampler->spent_ns += ((double)MIN(ns, MAX_SPENT_NS) - sampler->spent_ns) / SPENT_MEMORY;
}

void sampler_note_waking(struct sampler *sampler, uint64_t ns)
{
	sampler->inputs.waking_ns = ns;
}

void sampler_note_own_time(struct sampler *sampler, uint64_t now, uint64_t own_cpu_time)
{
	pace_note_own_time(&sampler->inputs, now, saturating_sub(now, sampler->own_noted_at),
			   own_cpu_time - sampler->own_cpu_time);
	sampler->own_noted_at = now;
	sampler->own_cpu_time = own_cpu_time;
}

void sampler_adjust(struct sampler *sampler, uint64_t timer_cost_ns, double busy_cpus)
{
	uint64_t now = clock_now();

	if (!sampler->timers)
		return;
	sampler->inputs.sample_ns = timer_cost_ns + MAX(UNWIND_NS, (uint64_t)sampler->spent_ns);
	sampler->inputs.busy_cpus = busy_cpus;
	if (now >= sampler->next_affinity_check)
		follow_affinity(sampler);
	sampler->inputs.timers = timers_count(sampler->timers);
	sampler->pace = pace_choose(&sampler->inputs);
	if (now < sampler->next_variation)
		return;
	timers_vary(sampler->timers, sampler->pace.timer_period_ns);
	/* Each change throws away the part of a period that has passed. */
	sampler->next_variation = now + MAX(VARIATION_PERIOD, 40 * sampler->pace.timer_period_ns);
}

void sampler_scan(struct sampler *sampler)
{
	uint64_t now = clock_now(), cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	bool is_first = !sampler->last_scan;
	/* After a long delay, as when proftop was stopped, one look says little of the gap. */
	uint64_t gap = MIN(now - sampler->last_scan, 3 * sampler->pace.scan_gap_ns);
	const struct scan_request request = {
		.gap_ns = is_first ? 0 : gap,
		.least_stacks = is_first ? MOST_STACKS
					 : (uint32_t)(LEAST_STACKS * sampler->pace.stack_share),
		.most_stacks = MOST_STACKS,
		.is_full = now >= sampler->next_full_scan
	};

	if (request.is_full)
		sampler->next_full_scan = now + FULL_SCAN_PERIOD;

	const struct scan_findings found = thread_scan_run(sampler->options.scan, request);

	if (found.changed_threads)
		sampler->last_activity = now;
	sampler->inputs.blocked_share +=
		((found.new_waits > 0) - sampler->inputs.blocked_share) / WAIT_MEMORY;
	sampler->options.drain(sampler->options.context);

	uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;

	if (!is_first)
		sampler->inputs.scan_ns =
			(sampler->inputs.scan_ns * (SCAN_COST_MEMORY - 1) + cost) /
			SCAN_COST_MEMORY;
	sampler->inputs.quiet_ns = now - sampler->last_activity;
	sampler->pace = pace_choose(&sampler->inputs);
	sampler->last_scan = now;
	/* At random, so that scans cannot keep step with the target. */
	sampler->next_scan =
		now + (uint64_t)((double)sampler->pace.scan_gap_ns * (0.5 + drand48()));
}

uint64_t sampler_next_scan(const struct sampler *sampler)
{
	return sampler->next_scan;
}

uint64_t sampler_scan_cost(const struct sampler *sampler)
{
	return sampler->inputs.scan_ns;
}
