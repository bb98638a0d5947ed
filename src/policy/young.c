/*
 * A server that starts a thread for each task would escape a budget per thread, because none
 * lives to fill its bucket. So the young threads are also judged together, as one thread that is
 * the mean of those alive at a time.
 */
#include "policy/state.h"

#include <math.h>

#define YOUTH SECOND

static bool is_young(const struct governor *governor, const struct account *account)
{
	return governor->now < account->opened_at + YOUTH;
}

static void add_share(struct account *young, const struct account *account, double share)
{
	/* The scheduler's count lags by milliseconds, which can be a short thread's whole life. */
	uint64_t cpu_ns = MAX(account->tick_cpu_ns, account->tick_life_ns);

	young->tick_cpu_ns += (uint64_t)((double)cpu_ns * share);
	young->tick_sampling_ns += (uint64_t)((double)account->tick_sampling_ns * share);
	young->tick_basic_ns += (uint64_t)((double)account->tick_basic_ns * share);
	young->tick_leftover_ns += (uint64_t)((double)account->tick_leftover_ns * share);
	map_each(entry, &account->uses) {
		const struct use *use = entry->pointer;

		if (use->tick_ns && use->since == use->subject->since)
			governor_use(young, use->subject, use->first_at)->tick_ns +=
				(uint64_t)((double)use->tick_ns * share);
	}
}

void young_gather(struct governor *governor, uint64_t elapsed_ns)
{
	double alive = 0;

	map_each(entry, &governor->accounts) {
		struct account *account = entry->pointer;

		account->tick_life_ns = MIN(account->tick_life_ns, elapsed_ns);
		if (is_young(governor, account))
			alive += (double)account->tick_life_ns / (double)elapsed_ns;
	}
	map_each(entry, &governor->accounts)
		if (is_young(governor, entry->pointer))
			add_share(&governor->young, entry->pointer, 1 / fmax(alive, 1));
}
