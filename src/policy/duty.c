/* How much of the time sampling may be on: as much as the worst-hit thread can afford. */
#include "policy/state.h"

#include <math.h>

#define START_BONUS 0.3 /* of the budget, fading over a second */
#define MIN_DUTY 0.002
#define DENSE_BELOW_DUTY 0.3
/* Shares of the budget: a standing cost above the first is brought down to the second. */
#define STANDING_LIMIT 0.55
#define STANDING_AIM 0.4

void duty_limit(struct governor *governor, const struct account *account, double budget,
		double probes)
{
	bool trials_are_idle = governor->trial_funds_ns >= governor->options.budget * TRIAL_SAVINGS;
	double share = budget * SAMPLING_LIMIT;
	double spare = budget * (AIM - (trials_are_idle ? 0 : TRIAL_INCOME));
	double allowed = fmax(share, spare - probes);
	/* The first screen needs samples more than later ones do. */
	double bonus = budget * START_BONUS * exp(-(double)governor->now / SECOND);
	double sampled_ns = fmax(governor->recent_sampled_ns, MILLISECOND);
	double basic_duty = (allowed + bonus) * sampled_ns / (account->recent_basic_ns + 1);
	double standing = account->recent_standing_ns / governor->recent_ns;

	if (standing > budget * STANDING_LIMIT)
		governor->standing_duty =
			fmin(governor->standing_duty, budget * STANDING_AIM / standing);
	/* More than its own share is worth using only if that spares sampling every pause. */
	if (basic_duty < 1)
		allowed = fmin(share, fmax(spare - standing, share / 3));

	double duty = (allowed + bonus) * sampled_ns / (account->recent_sampling_ns + 1);

	governor->duty = fmin(governor->duty, fmax(duty, MIN_DUTY));
	governor->basic_duty = fmin(governor->basic_duty, basic_duty);
}

double governor_sampling_duty(const struct governor *governor)
{
	return governor->duty;
}

double governor_standing_duty(const struct governor *governor)
{
	return governor->standing_duty;
}

bool governor_wants_dense_bursts(const struct governor *governor)
{
	return governor->basic_duty < DENSE_BELOW_DUTY;
}
