#include "policy/governor.h"

#include <math.h>

#include "policy/account.h"
#include "policy/choice.h"

#define TICK (50 * MILLISECOND)
#define SMALL_BUDGET 0.025
#define MAX_UNWATCHED_NS (5.0 * MILLISECOND)
#define CLOSE_WATCH (12 * MILLISECOND)
#define CLOSE_WATCH_PERIOD (10 * MILLISECOND) /* whose budget may be spent between two looks */
#define EXPANDED_FOR MINUTE
#define ON_SCREEN_FOR (10 * SECOND)
#define FORGET_AFTER (5 * SECOND)
#define TRIAL_INCOME 0.15		  /* of the budget */
#define TRIAL_SAVINGS (150 * MILLISECOND) /* whose whole budget may be saved up */
/* Others wait for a link only if they fork or map its file just then. */
#define LINK_TIME_WEIGHT 0.25

struct governor {
	struct governor_options options;
	struct subjects subjects;
	struct bursts *bursts;
	uint64_t burst_cost_ns; /* since the start */
	uint64_t burst_own_ns;	/* that has yet to be taken out of recent_own_ns */
	struct account whole;
	struct map accounts; /* by tid, for the threads that have lately paid something */
	struct clocks clocks;
	double recent_ns; /* these two fade as the accounts' figures do */
	double recent_own_ns;
	double probe_load;
	double trial_funds_ns;
	uint64_t stack_number;
	uint64_t stack_weight;
	uint64_t last_attach;
};

struct governor *governor_create(const struct governor_options *options)
{
	struct governor *governor = NEW(struct governor);

	governor->options = *options;
	governor->bursts = bursts_create(&governor->options, &governor->subjects);
	governor->whole.is_whole_target = true;
	governor->trial_funds_ns = options->budget * TRIAL_SAVINGS;
	return governor;
}

void governor_destroy(struct governor *governor)
{
	if (!governor)
		return;
	map_each(entry, &governor->accounts)
		account_free(entry->pointer);
	map_free_values(&governor->accounts);
	account_free(&governor->whole);
	bursts_destroy(governor->bursts);
	subjects_free(&governor->subjects);
	free(governor);
}

struct bursts *governor_bursts(const struct governor *governor)
{
	return governor->bursts;
}

enum function_state governor_state(const struct governor *governor, uint32_t function)
{
	const struct subject *subject = map_get_pointer(&governor->subjects.by_function, function);

	return subject ? subject->state : FUNCTION_UNTRACED;
}

bool governor_wish(struct governor *governor, uint32_t function, enum wish wish)
{
	struct subject *subject = subjects_find(&governor->subjects, function);

	if (wish == WISH_EXPANDED)
		subject->expanded_until = governor->clocks.time + EXPANDED_FOR;
	if (wish == WISH_ON_SCREEN)
		subject->on_screen_until = governor->clocks.time + ON_SCREEN_FOR;
	subject->needs_exits |= wish == WISH_EXITS;
	if (wish != WISH_HELPER && wish != WISH_NAMED)
		return false;
	if (wish == WISH_HELPER && subject->state != FUNCTION_UNTRACED)
		return false;
	subject->helper |= wish == WISH_HELPER;
	subject->named |= wish == WISH_NAMED;
	subject->on_trial = false;
	subject->strikes = subject->retries = 0;
	subject->is_only_counted &= function_state_has_probes(subject->state);
	return subject_apply(subject, wish == WISH_NAMED ? FUNCTION_IS_NAMED : FUNCTION_IS_CHOSEN);
}

void governor_attached(struct governor *governor, uint32_t function, uint64_t time,
		       uint64_t link_ns)
{
	struct subject *subject = subjects_find(&governor->subjects, function);

	if (!subject_apply(subject, FUNCTION_IS_PLACED))
		return;
	subject->since = subject->last_cost_at = governor->last_attach = time;
	subject->on_trial = subject->strikes || !(subject->named || subject->helper);
	if (!subject->on_trial)
		return;
	vec_push(&governor->subjects.trials, subject);

	/* With many processes it is all CPU time. Removing the probes will take as long again. */
	double weight = governor->subjects.processes > MANY_PROCESSES ? 1 : LINK_TIME_WEIGHT;

	if (governor->options.budget > 0)
		governor->trial_funds_ns -= 2 * (double)link_ns * weight;
}

void governor_apply(struct governor *governor, uint32_t function, enum function_event event)
{
	struct subject *subject = subjects_find(&governor->subjects, function);

	subject_apply(subject, event);
	subject->named &= event != FUNCTION_IS_BARRED;
}

void governor_next_stack(struct governor *governor, uint64_t weight)
{
	governor->stack_number++;
	governor->stack_weight = weight;
	governor->subjects.total_heat += (double)weight;
}

bool governor_warm(struct governor *governor, uint32_t function, bool is_hidden)
{
	struct subject *subject = subjects_find(&governor->subjects, function);

	subject->is_hidden = is_hidden;
	if (subject->stack_number == governor->stack_number)
		return false;
	subject->heat += (double)governor->stack_weight;
	subject->stack_number = governor->stack_number;
	return true;
}

static struct account *find_account(struct governor *governor, uint32_t tid)
{
	struct account *account = map_get_pointer(&governor->accounts, tid);

	if (!account) {
		account = NEW(struct account);
		account->last_active = governor->clocks.time;
		map_put_pointer(&governor->accounts, tid, account);
	}
	return account;
}

/* Parking more would not help, but trials can wait until it has been paid for. */
void governor_charge_leftover(struct governor *governor, uint32_t tid, uint64_t ns)
{
	governor->whole.tick_leftover_ns += ns;
	if (tid)
		find_account(governor, tid)->tick_leftover_ns += ns;
}

void governor_charge(struct governor *governor, struct charge charge)
{
	if (governor->options.budget <= 0) {
		governor_charge_leftover(governor, charge.tid, charge.ns);
		return;
	}

	struct subject *subject = subjects_find(&governor->subjects, charge.function);

	account_charge(&governor->whole, subject, charge);
	if (charge.tid)
		account_charge(find_account(governor, charge.tid), subject, charge);
}

void governor_charge_burst(struct governor *governor, uint32_t tid, uint64_t ns)
{
	governor->burst_cost_ns += ns;
	governor->whole.tick_burst_ns += ns;
	if (tid)
		find_account(governor, tid)->tick_burst_ns += ns;
}

void governor_charge_sampling(struct governor *governor, uint32_t tid, uint64_t ns)
{
	governor->whole.tick_sampling_ns += ns;
	if (tid)
		find_account(governor, tid)->tick_sampling_ns += ns;
}

void governor_note_thread(struct governor *governor, struct sighting sighting)
{
	struct account *account = map_get_pointer(&governor->accounts, sighting.tid);

	if (!account)
		return;
	account->tick_cpu_ns +=
		account->cpu_time ? saturating_sub(sighting.cpu_time, account->cpu_time) : 0;
	account->cpu_time = MAX(account->cpu_time, sighting.cpu_time);
}

static void close_account(struct governor *governor, uint32_t tid)
{
	struct account *account = map_get_pointer(&governor->accounts, tid);

	account_free(account);
	free(account);
	map_remove(&governor->accounts, tid);
}

void governor_end_thread(struct governor *governor, uint32_t tid)
{
	struct account *account = map_get_pointer(&governor->accounts, tid);

	if (!account)
		return;
	/* One that has been through a tick may be the interval's worst-hit thread. */
	if (account->base[COST_NAMED] > 0)
		account->has_ended = true;
	else
		close_account(governor, tid);
}

static void tick_bursts(struct governor *governor, const struct tick *tick)
{
	struct burst_tick news = { .now = tick->now,
				   .work = governor->clocks.work,
				   .busy_cpus = governor_busy_cpus(governor),
				   .income_ns = tick->spare_share * tick->elapsed_ns,
				   .price_ns = tick->burst_price_ns + tick->failed_trials_ns,
				   .room_share = tick->is_crowded ? 0 : tick->room_share,
				   .must_wait = tick->bursts_must_wait };

	news.work.cpu_ns = saturating_sub(news.work.cpu_ns, governor->burst_cost_ns);
	governor->burst_own_ns += bursts_tick(governor->bursts, &news, tick->decisions);
}

void governor_tick(struct governor *governor, struct clocks clocks, decision_list *decisions)
{
	const struct clocks before = governor->clocks;

	if (clocks.time <= before.time)
		return;

	double budget = governor->options.budget, elapsed = (double)(clocks.time - before.time);
	struct tick tick = { .options = &governor->options,
			     .subjects = &governor->subjects,
			     .decisions = decisions,
			     .now = clocks.time,
			     .elapsed_ns = elapsed,
			     .room_share = budget,
			     .fade = exp(-elapsed / RECENT_MEMORY) };

	uint64_t own_ns = saturating_sub(clocks.own_cpu_time, before.own_cpu_time);
	/* Bursts pay for their own part from their own funds. */
	uint64_t for_bursts = MIN(governor->burst_own_ns, own_ns);

	governor->burst_own_ns -= for_bursts;
	governor->clocks = clocks;
	governor->subjects.processes = clocks.processes;
	tick.recent_ns = governor->recent_ns = governor->recent_ns * tick.fade + elapsed;
	tick.recent_own_ns = governor->recent_own_ns =
		governor->recent_own_ns * tick.fade + (double)(own_ns - for_bursts);
	governor->whole.tick_cpu_ns =
		saturating_sub(clocks.target_cpu_time, before.target_cpu_time);
	account_update(&governor->whole, &tick);
	map_each(entry, &governor->accounts)
		account_update(entry->pointer, &tick);
	map_each(entry, &governor->accounts)
		account_judge(entry->pointer, &tick);
	account_judge(&governor->whole, &tick);
	subjects_end_trials(&governor->subjects, clocks.time);
	governor->probe_load = fmax(tick.probe_load, 0);
	governor->trial_funds_ns = fmin(governor->trial_funds_ns + budget * TRIAL_INCOME * elapsed,
					budget * TRIAL_SAVINGS);
	if (budget > 0)
		governor->trial_funds_ns -= tick.failed_trials_ns + tick.leftover_ns;
	if (budget > 0 && !governor->options.detaches_slowly)
		tick_bursts(governor, &tick);

	enum room room = tick.is_crowded ? ROOM_FOR_NAMED : ROOM_FOR_ANY;

	choice_tick(&governor->subjects, &governor->options, clocks.time,
		    governor->trial_funds_ns < tick.running_trials_ns ? ROOM_FOR_NOTHING : room,
		    decisions);
}

/* Long, because a tick costs CPU time, which a busy machine takes from the target. */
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
	if (governor->subjects.trials.count &&
	    governor->clocks.time < governor->last_attach + CLOSE_WATCH)
		return (uint64_t)(budget * CLOSE_WATCH_PERIOD) + 1;

	double period = (double)governor_tick_period(governor);

	return (uint64_t)(governor->probe_load * period + MIN(budget * period, MAX_UNWATCHED_NS)) +
	       1;
}

double governor_busy_cpus(const struct governor *governor)
{
	return governor->whole.recent_cpu_ns / fmax(governor->recent_ns, 1);
}

struct overhead governor_take_overhead(struct governor *governor, uint64_t elapsed_ns)
{
	const uint64_t *paid = governor->whole.interval_cost_ns;
	struct overhead overhead = { .paid_ns = paid[COST_AUTOMATIC] + paid[COST_NAMED] };
	id_list idle = { 0 };

	account_take_overhead(&governor->whole, elapsed_ns);
	map_each(entry, &governor->accounts) {
		struct account *account = entry->pointer;

		overhead.worst_thread = fmax(overhead.worst_thread,
					     fmin(account_take_overhead(account, elapsed_ns), 1));
		if (account->has_ended ||
		    governor->clocks.time > account->last_active + FORGET_AFTER)
			vec_push(&idle, (uint32_t)entry->key);
	}
	vec_each(tid, &idle)
		close_account(governor, *tid);
	vec_free(&idle);
	return overhead;
}
