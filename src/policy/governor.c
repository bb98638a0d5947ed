#include "policy/state.h"

#define TICK (50 * MILLISECOND)
#define SMALL_BUDGET 0.025
#define MAX_UNWATCHED_NS (5.0 * MILLISECOND)
#define CLOSE_WATCH (12 * MILLISECOND)
#define DETACH_TIME (20 * MILLISECOND)
#define EXPANDED_FOR MINUTE

struct governor *governor_create(const struct governor_options *options)
{
	struct governor *governor = NEW(struct governor);

	governor->options = *options;
	governor->duty = governor->basic_duty = governor->standing_duty = 1;
	governor->trial_funds_ns = options->budget * TRIAL_SAVINGS;
	return governor;
}

void governor_destroy(struct governor *governor)
{
	if (!governor)
		return;
	map_each(entry, &governor->accounts)
		map_free_values(&((struct account *)entry->pointer)->uses);
	map_free_values(&governor->accounts);
	map_free_values(&governor->young.uses);
	map_free_values(&governor->subjects);
	vec_free(&governor->trials);
	free(governor);
}

struct subject *governor_subject(struct governor *governor, uint32_t function)
{
	struct subject *subject = map_get_pointer(&governor->subjects, function);

	if (!subject) {
		subject = NEW(struct subject);
		subject->function = function;
		map_put_pointer(&governor->subjects, function, subject);
	}
	return subject;
}

bool governor_wish(struct governor *governor, uint32_t function, enum wish wish)
{
	struct subject *subject = governor_subject(governor, function);

	if (wish == WISH_EXPANDED) {
		subject->expanded_until = governor->now + EXPANDED_FOR;
		return false;
	}
	if (wish == WISH_HELPER && subject->state != SUBJECT_IDLE)
		return false;
	subject->helper |= wish == WISH_HELPER;
	subject->named |= wish == WISH_NAMED;
	subject->on_trial = false;
	subject->strikes = 0;
	if (subject->state == SUBJECT_ON || subject->state == SUBJECT_PENDING)
		return false;
	subject->state = SUBJECT_PENDING;
	return true;
}

void governor_attached(struct governor *governor, uint32_t function, uint64_t time)
{
	struct subject *subject = governor_subject(governor, function);

	subject->state = SUBJECT_ON;
	subject->since = subject->last_cost_at = governor->last_attach = time;
	subject->on_trial = subject->strikes || !(subject->named || subject->helper);
	if (subject->on_trial)
		vec_push(&governor->trials, subject);
}

void governor_bar(struct governor *governor, uint32_t function)
{
	struct subject *subject = governor_subject(governor, function);

	subject->state = SUBJECT_BARRED;
	subject->named = subject->on_trial = false;
}

static struct account *find_account(struct governor *governor, uint32_t tid)
{
	struct account *account = governor->last_account;

	if (account && account->tid == tid)
		return account;
	account = map_get_pointer(&governor->accounts, tid);
	if (!account) {
		account = NEW(struct account);
		account->tid = tid;
		account->opened_at = account->last_active = governor->now;
		map_put_pointer(&governor->accounts, tid, account);
	}
	governor->last_account = account;
	return account;
}

/* Parking more would not help, but trials can wait until it has been paid for. */
void governor_charge_leftover(struct governor *governor, uint32_t tid, uint64_t ns)
{
	find_account(governor, tid)->tick_leftover_ns += ns;
}

static struct use *open_use(struct account *account, struct use *use, uint64_t time)
{
	renew_use(account, use);
	if (!use->first_at)
		use->first_at = MAX(time, 1);
	return use;
}

struct use *governor_use(struct account *account, struct subject *subject, uint64_t time)
{
	struct use *use = map_get_pointer(&account->uses, subject->function);

	if (!use) {
		use = NEW(struct use);
		use->subject = subject;
		map_put_pointer(&account->uses, subject->function, use);
	}
	return open_use(account, use, time);
}

void governor_charge(struct governor *governor, struct charge charge)
{
	if (governor->options.budget <= 0) {
		governor_charge_leftover(governor, charge.tid, charge.ns);
		return;
	}

	struct account *account = find_account(governor, charge.tid);
	struct use *use = map_get_pointer(&account->uses, charge.function);
	struct subject *subject = use ? use->subject : governor_subject(governor, charge.function);

	/* Any later than that, the cost is for exits that it has lent. */
	if (subject->state != SUBJECT_ON && subject->since &&
	    charge.time < subject->since + DETACH_TIME)
		account->tick_leftover_ns += charge.ns;
	else if (use)
		open_use(account, use, charge.time)->tick_ns += charge.ns;
	else
		governor_use(account, subject, charge.time)->tick_ns += charge.ns;
}

void governor_charge_sample(struct governor *governor, uint32_t tid, uint64_t ns,
			    enum sample_cost kind)
{
	struct account *account = find_account(governor, tid);

	if (kind == SAMPLE_STANDING)
		account->interval_cost_ns[common_class(governor)] += ns;
	if (kind == SAMPLE_STANDING || kind == SAMPLE_AVOIDED)
		account->tick_standing_ns += ns;
	else
		account->tick_sampling_ns += ns;
	account->tick_basic_ns += kind == SAMPLE_BASIC ? ns : 0;
}

void governor_note_thread(struct governor *governor, struct sighting sighting)
{
	struct account *account = governor->last_account;

	/* An idle thread needs no account, and a process can have thousands. */
	if (!account || account->tid != sighting.tid)
		account = map_get_pointer(&governor->accounts, sighting.tid);
	if (!account)
		return;
	account->tick_life_ns +=
		account->seen_at ? saturating_sub(sighting.time, account->seen_at) : 0;
	account->tick_cpu_ns +=
		account->cpu_time ? saturating_sub(sighting.cpu_time, account->cpu_time) : 0;
	account->seen_at = MAX(account->seen_at, sighting.time);
	account->cpu_time = MAX(account->cpu_time, sighting.cpu_time);
}

void governor_tick(struct governor *governor, uint64_t time, uint64_t sampled_ns,
		   decision_list *decisions)
{
	if (time <= governor->now)
		return;

	uint64_t elapsed = time - governor->now;

	governor->now = time;
	budget_tick(governor, elapsed, MIN(sampled_ns, elapsed), decisions);
	choice_tick(governor, decisions);
}

/* Long, because waking up costs CPU time, which a busy machine takes from the target. */
uint64_t governor_tick_period(const struct governor *governor)
{
	double budget = governor->options.budget;

	return budget > 0 && budget < SMALL_BUDGET ? 2 * TICK : TICK;
}

/* A function that is far too hot shows it at once, and each further call is costly. */
uint64_t governor_alarm_cost(const struct governor *governor)
{
	double budget = governor->options.budget;

	if (budget <= 0)
		return 0;
	if (governor->trials.count && governor->now < governor->last_attach + CLOSE_WATCH)
		return (uint64_t)(budget * TRIAL_SLACK) + 1;

	double period = (double)governor_tick_period(governor);

	return (uint64_t)(governor->settled_load * period +
			  MIN(budget * period, MAX_UNWATCHED_NS)) +
	       1;
}

static double take_overhead(struct account *account, double wall)
{
	double cpu = MAX((double)account->interval_cpu_ns, wall * CPU_FLOOR);
	double share = (double)account->interval_cost_ns[AUTOMATIC] / cpu +
		       (double)account->interval_cost_ns[NAMED] / wall;

	account->interval_cost_ns[AUTOMATIC] = account->interval_cost_ns[NAMED] = 0;
	account->interval_cpu_ns = 0;
	return share;
}

double governor_take_overhead(struct governor *governor, uint64_t elapsed_ns)
{
	double wall = (double)MAX(elapsed_ns, 1), worst = take_overhead(&governor->young, wall);

	map_each(entry, &governor->accounts) {
		double share = take_overhead(entry->pointer, wall);

		worst = MAX(worst, share);
	}
	return MIN(worst, 1);
}
