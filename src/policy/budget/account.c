#include "policy/budget/account.h"

#include <math.h>

/* Shares of the budget. */
/* What own functions keep, however much sampling and the other functions take for a moment. */
#define OWN_CODE_SHARE 0.15
#define NAMED_AIM 0.7 /* what parking brings the load down to, which leaves some for bursts */
#define MOST_STEADY_LOAD 0.5 /* under a tiny budget, sampling must not push every probe out */

/* Lengths of time whose whole budget may be spent at once. */
#define SAVINGS (200 * MILLISECOND)
#define TRIAL_SLACK (10 * MILLISECOND)
#define NAMED_SLACK (800 * MILLISECOND)
#define LONGEST_DEBT SECOND /* so that reading a large file holds up bursts for no longer */
/* With the time to notice and detach, this parks even the hottest function within 100 ms. */
#define MOST_EXCESS_NS (40.0 * MILLISECOND)

#define DETACH_TIME (20 * MILLISECOND)

/* What one function costs one account. */
struct use {
	struct subject *subject;
	uint64_t since; /* the subject's, to notice that it was parked or attached anew */
	uint64_t tick_ns;
	double recent_ns; /* fading */
	double excess_ns; /* over what one function may cost */
	double load;	  /* as of this tick, in CPUs */
};

void account_free(struct account *account)
{
	map_free_values(&account->uses);
}

/* Starts afresh if its function has been parked since, or attached anew. */
static void renew_use(struct account *account, struct use *use)
{
	if (use->since == use->subject->since)
		return;
	account->tick_passing_ns += use->tick_ns;
	*use = (struct use){ .subject = use->subject, .since = use->subject->since };
}

void account_charge(struct account *account, struct subject *subject, struct charge charge)
{
	struct use *use = map_get_pointer(&account->uses, subject->function);

	/* Any later than this, the cost is for exits that the function has lent. */
	if (subject->state != FUNCTION_TRACED && subject->since &&
	    charge.time < subject->since + DETACH_TIME) {
		account->tick_passing_ns += charge.ns;
		return;
	}
	if (!use) {
		use = NEW(struct use);
		use->subject = subject;
		map_put_pointer(&account->uses, subject->function, use);
	}
	renew_use(account, use);
	use->tick_ns += charge.ns;
}

static bool only_lends(const struct subject *subject)
{
	return !function_state_has_probes(subject->state);
}

/* Exits that only named functions may borrow are there for those functions' sake. */
static bool serves_named(const struct tick *tick, const struct subject *subject)
{
	return subject->named || !tick->subjects->options->automatic ||
	       (only_lends(subject) && subject->borrowers == BORROWERS_NAMED);
}

static double *load_of(struct account *account, const struct tick *tick, const struct use *use)
{
	return serves_named(tick, use->subject) ? &account->named_load : &account->automatic_load;
}

/*
 * What a function's own probes cost says nothing of its exits alone: a hit that ends a borrower's
 * call is charged to the borrower. So named functions lose those exits only to the other hits
 * there.
 */
static void park(struct account *account, const struct tick *tick, struct use *use,
		 enum park_reason reason)
{
	struct subject *subject = use->subject;
	bool takes_all =
		only_lends(subject) && (reason == PARKED_TOO_HOT || serves_named(tick, subject));

	*load_of(account, tick, use) -= use->load;
	subject_park(
		subject, tick->subjects->clocks.time,
		(struct decision){
			.borrowers = takes_all ? BORROWERS_NONE
					       : MAX(subject->borrowers, BORROWERS_NAMED),
			.reason = reason,
			.load = use->load * tick->subjects->options->budget / account->allowance,
			.is_whole_target = account->is_whole_target },
		tick->decisions);
	use->load = 0;
}

/*
 * A function that nobody named may not by itself cost more than all such functions together. Hits
 * on a lent exit that end no call measure nothing, so those are always on trial. Otherwise one call
 * that frees a million objects would be stretched by tens of milliseconds.
 */
static void judge_alone(struct account *account, const struct tick *tick, struct use *use)
{
	const struct subject *subject = use->subject;
	uint64_t age = tick->subjects->clocks.time - subject->since;
	bool is_wished = (subject->named || subject->helper) && !only_lends(subject);
	bool is_on_trial =
		only_lends(subject) || (age < TRIAL_LENGTH && (!is_wished || subject->failures));
	double limit = account->allowance *
		       (is_wished || only_lends(subject) ? NAMED_AIM : AUTOMATIC_SHARE);
	double slack = account->allowance * (double)(is_on_trial ? TRIAL_SLACK : SAVINGS);

	use->excess_ns = fmax(use->excess_ns + (double)use->tick_ns - limit * tick->elapsed_ns, 0);
	if (use->excess_ns <= slack || (subject->named && is_wished && !is_on_trial))
		return;
	use->load = fmax(use->load, (double)use->tick_ns / tick->elapsed_ns);
	park(account, tick, use, PARKED_TOO_HOT);
}

/* Returns what lasting probes have cost in this tick. */
static double update_uses(struct account *account, const struct tick *tick)
{
	uint64_t now = tick->subjects->clocks.time;
	double cost_ns = 0;

	account->named_load = account->automatic_load = 0;
	map_each(entry, &account->uses) {
		struct use *use = entry->pointer;
		/* A few calls in a moment are no load yet. */
		double age = fmax((double)saturating_sub(now, use->subject->since), TRIAL_SLACK);

		renew_use(account, use);
		cost_ns += (double)use->tick_ns;
		use->recent_ns = use->recent_ns * tick->fade + (double)use->tick_ns;
		use->load = use->recent_ns / fmin(age, tick->recent_ns);
		*load_of(account, tick, use) += use->load;
		if (use->subject->state != FUNCTION_PLACING)
			judge_alone(account, tick, use);
	}
	return cost_ns;
}

/* Ticks come fast while a function is hot, and then a single call of another would fill one. */
static double load_in_tick(const struct tick *tick, double cost_ns)
{
	return cost_ns / fmax(tick->elapsed_ns, TRIAL_SLACK);
}

static bool serves_own(const struct tick *tick, const struct subject *subject)
{
	return subject->is_own && !only_lends(subject) && !serves_named(tick, subject);
}

static bool is_own_code_within_share(const struct account *account, const struct tick *tick)
{
	double load = 0;

	map_each(entry, &account->uses) {
		const struct use *use = entry->pointer;

		load += serves_own(tick, use->subject) ? use->load : 0;
	}
	return load <= account->allowance * OWN_CODE_SHARE;
}

/* Of the named functions the dearest, and of the others the least worth its cost. May be NULL. */
static struct use *find_victim(const struct account *account, const struct tick *tick,
			       bool is_named)
{
	struct use *victim = NULL;
	double highest = 0;
	bool spares_own = !is_named && is_own_code_within_share(account, tick);

	map_each(entry, &account->uses) {
		struct use *use = entry->pointer;
		/* The recent load lags behind a function that has just turned hot. */
		double price = use->load + load_in_tick(tick, (double)use->tick_ns);

		if (use->load <= 0 || serves_named(tick, use->subject) != is_named ||
		    (spares_own && serves_own(tick, use->subject)))
			continue;
		if (!is_named)
			price /= subject_worth(tick->subjects, use->subject) + 1e-9;
		if (price > highest) {
			victim = use;
			highest = price;
		}
	}
	return victim;
}

double account_automatic_limit(const struct account *account)
{
	double room = account->allowance * SPENDING_AIM - account->steady_load -
		      account->named_load - account->scripts_load;

	return fmin(account->allowance * AUTOMATIC_SHARE, room);
}

static void shed_automatic(struct account *account, const struct tick *tick)
{
	double limit = account_automatic_limit(account);

	/* The margin keeps functions from coming and going with every swing of the load. */
	if (account->automatic_load * SPENDING_AIM <= limit)
		return;
	for (struct use *victim;
	     account->automatic_load > limit && (victim = find_victim(account, tick, false));)
		park(account, tick, victim, PARKED_CROWDED);
}

static void shed_named(struct account *account, const struct tick *tick, double tick_load)
{
	double room = account->allowance * NAMED_AIM - account->steady_load;

	for (struct use *victim; fmax(account->named_load, tick_load) > room &&
				 (victim = find_victim(account, tick, true));) {
		double own_load = load_in_tick(tick, (double)victim->tick_ns);

		tick_load -= own_load;
		park(account, tick, victim,
		     fmax(victim->load, own_load) > room ? PARKED_TOO_HOT : PARKED_CROWDED);
	}
}

static void end_tick(struct account *account)
{
	id_list stale = { 0 };

	map_each(entry, &account->uses) {
		struct use *use = entry->pointer;

		use->tick_ns = 0;
		if (use->recent_ns < 1)
			vec_push(&stale, use->subject->function);
	}
	vec_each(function, &stale) {
		free(map_get_pointer(&account->uses, *function));
		map_remove(&account->uses, *function);
	}
	vec_free(&stale);
	account->tick_steady_ns = account->tick_passing_ns = 0;
}

void account_settle(struct account *account, const struct tick *tick)
{
	double budget = tick->subjects->options->budget;
	double cpus = account->is_whole_target ? fmax(tick->busy_cpus, 1) : 1;
	double allowance = account->allowance = budget * cpus;
	double probes_ns = update_uses(account, tick);
	double cost_ns = probes_ns + (double)(account->tick_steady_ns + account->tick_passing_ns);
	double most_excess_ns =
		cpus * fmin(budget * NAMED_SLACK, MOST_EXCESS_NS * fmax(1 - budget, 0.1));

	account->recent_steady_ns =
		account->recent_steady_ns * tick->fade + (double)account->tick_steady_ns;
	account->steady_load =
		fmin(account->recent_steady_ns / tick->recent_ns, allowance * MOST_STEADY_LOAD);
	account->balance_ns += allowance * SPENDING_AIM * tick->elapsed_ns - cost_ns;
	account->balance_ns =
		fmax(fmin(account->balance_ns, allowance * SAVINGS / 2), -allowance * LONGEST_DEBT);
	account->excess_ns = fmax(account->excess_ns + probes_ns +
					  (account->steady_load - allowance) * tick->elapsed_ns,
				  0);
	shed_automatic(account, tick);
	if (account->excess_ns > most_excess_ns) {
		shed_named(account, tick, load_in_tick(tick, probes_ns));
		/* It stays at the limit: with the hottest gone, the next hottest speed up. */
		account->excess_ns = most_excess_ns;
	}
	end_tick(account);
}

double account_wealth(const struct account *account)
{
	return account->balance_ns > 0 ? account->balance_ns / (account->allowance * SAVINGS / 2)
				       : 0;
}
