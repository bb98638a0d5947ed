#include "policy/budget/pace.h"

#include <math.h>

#include "base/clock.h"
#include "model/interval.h"

#define USUAL_BUDGET 0.05
#define TIMER_SHARE 0.12 /* TIMER_SHARE and SCAN_SHARE are of the budget */
#define SCAN_SHARE 0.15
/*
 * On a crowded hypervisor, waking costs many times its usual price. Scans then keep their pace,
 * which the accuracy of waits rests on, until they take this much of the budget.
 */
#define MOST_SCAN_SHARE 0.4
#define USUAL_WAKING (50.0 * MICROSECOND)
/* A timer also interrupts other programs, and wakes an idle CPU. */
#define MIN_PERIOD MILLISECOND
#define MAX_PERIOD (100 * MILLISECOND)
#define MAX_SAMPLES_PER_SECOND 4000
#define MAX_INTERRUPTS_PER_SECOND 16000 /* on all CPUs together */
/* The end of a wait is known only to within a gap, so this bounds the error of a one-off wait. */
#define MIN_GAP (8 * MILLISECOND)
/* Where scans find next to nothing, they only look out for a stall. This sees one of 50 ms. */
#define LOOKOUT_GAP (33 * MILLISECOND)
#define SELDOM_BLOCKED 0.02
#define QUIET_GAP (50 * MILLISECOND)
#define MAX_GAP SECOND
#define QUIET_AFTER SECOND
#define CHECK_GAP (100.0 * MILLISECOND)
#define MOST_SLOWDOWN 3

uint64_t pace_of_checks(double budget)
{
	return (uint64_t)(CHECK_GAP * (budget > 0 ? fmin(fmax(USUAL_BUDGET / budget, 1), 10) : 1));
}

uint64_t pace_least_period(size_t timers)
{
	return timers * SECOND / MAX_INTERRUPTS_PER_SECOND;
}

void pace_note_own_time(struct pace_inputs *inputs, uint64_t now, uint64_t elapsed_ns,
			uint64_t own_ns)
{
	double aim = inputs->budget * OWN_SHARE * fmax(inputs->busy_cpus / 2, 1);

	if (now < STARTING_TIME || aim <= 0)
		return;

	/* Twice the aim takes it from one end to the other in half a second. */
	double excess_ns =
		fmin((double)own_ns / aim, 2.0 * (double)elapsed_ns) - (double)elapsed_ns;

	inputs->slowing = fmin(fmax(inputs->slowing + 2 * excess_ns / SECOND, 0), 1);
}

struct pace pace_choose(const struct pace_inputs *inputs)
{
	double budget = inputs->budget > 0 ? inputs->budget : USUAL_BUDGET;
	double slowdown = pow(MOST_SLOWDOWN, inputs->slowing);
	double period = fmax((double)inputs->sample_ns / (budget * TIMER_SHARE), MIN_PERIOD);
	double scan_ns = (double)inputs->scan_ns + USUAL_WAKING;
	double gap = fmax(scan_ns / SCAN_SHARE * sqrt(slowdown),
			  (double)(inputs->scan_ns + inputs->waking_ns) / MOST_SCAN_SHARE) /
		     (budget * fmax(inputs->busy_cpus, 1));

	period = fmax(period, inputs->busy_cpus * SECOND / MAX_SAMPLES_PER_SECOND);
	period = fmax(period, fmin(period * slowdown, MOST_SLOWDOWN * MIN_PERIOD));
	period = fmax(fmin(period, MAX_PERIOD), (double)pace_least_period(inputs->timers));
	/* Scans share a thread with the probes' records, so they get at most a tenth of it. */
	gap = fmax(gap, 10 * scan_ns);
	if (inputs->blocked_share < SELDOM_BLOCKED)
		gap = fmax(gap, LOOKOUT_GAP);
	gap = fmax(gap, inputs->quiet_ns < QUIET_AFTER ? MIN_GAP : QUIET_GAP);
	gap = fmax(gap, fmin(gap * slowdown, LOOKOUT_GAP));
	return (struct pace){ (uint64_t)period, (uint64_t)fmin(gap, MAX_GAP),
			      1 / (slowdown * slowdown) };
}
