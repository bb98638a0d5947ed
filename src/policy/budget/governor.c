#include "policy/budget/governor.h"

#include <math.h>

#include "model/interval.h"
#include "policy/budget/choice.h"
#include "policy/budget/pace.h"

#define TICK (50 * MILLISECOND)
/* How fast the accounts' loads fade. Reviews come with every tick at first, and in the end this far
 * apart. */
#define RECENT_MEMORY (500 * MILLISECOND)
#define MOST_UNWATCHED_NS (5.0 * MILLISECOND) /* that probes may cost between two ticks */
#define EXPANDED_FOR MINUTE
#define ON_SCREEN_FOR (10 * SECOND)
/* Functions that wait are worth tracing too, but must not crowd out those that work. */
#define MOST_WAIT_HEAT (250 * MICROSECOND)

struct governor {
	struct governor_options options;
	struct subjects subjects;
	struct bursts *bursts;
	struct turns *turns;
	struct account whole;
	struct map accounts; /* by tid, for the threads that have lately paid something */
	double recent_ns;    /* `recent_ns` and `recent_cpu_ns` fade */
	double recent_cpu_ns;
	uint64_t reviewed_at;
	uint64_t attached_at;
	/* Of the sampled stack in hand. */
	uint64_t stack_number;
	uint64_t stack_cpu_ns;
	uint64_t stack_wait_ns;
};

struct governor *governor_create(const struct governor_options *options)
{
	struct governor *governor = NEW(struct governor);

	governor->options = *options;
	governor->subjects.options = &governor->options;
	governor->bursts = bursts_create(&governor->subjects);
	governor->turns = turns_create(&governor->subjects);
	governor->whole.is_whole_target = true;
	/* The first tick trims this to what may be saved up. */
	governor->whole.balance_ns = INFINITY;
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
	turns_destroy(governor->turns);
	subjects_free(&governor->subjects);
	free(governor);
}

struct bursts *governor_bursts(const struct governor *governor)
{
	return governor->bursts;
}

struct turns *governor_turns(const struct governor *governor)
{
	return governor->turns;
}

enum function_state governor_state(const struct governor *governor, uint32_t function)
{
	const struct subject *subject = map_get_pointer(&governor->subjects.by_function, function);

	return subject ? subject->state : FUNCTION_UNTRACED;
}

bool governor_wish(struct governor *governor, uint32_t function, enum wish wish)
{
	struct subject *subject = subjects_find(&governor->subjects, function);
	uint64_t now = governor->subjects.clocks.time;

	if (wish == WISH_EXPANDED)
		subject->expanded_until = now + EXPANDED_FOR;
	if (wish == WISH_ON_SCREEN)
		subject->on_screen_until = now + ON_SCREEN_FOR;
	subject->is_own |= wish == WISH_OWN;
	subject->is_listed |= wish == WISH_OWN;
	subject->needs_exits |= wish == WISH_EXITS;
	if (wish != WISH_NAMED && (wish != WISH_HELPER || subject->state != FUNCTION_UNTRACED))
		return false;
	subject->helper |= wish == WISH_HELPER;
	subject->named |= wish == WISH_NAMED;
	if (id_is_scripts(function)) {
		subject->state = FUNCTION_UNTRACED;
		turns_add_named(governor->turns, subject);
		return false;
	}
	subject->failures = 0;
	subject->is_only_counted &= function_state_has_probes(subject->state);
	return subject_apply(subject, wish == WISH_NAMED ? FUNCTION_IS_NAMED : FUNCTION_IS_CHOSEN);
}

void governor_attached(struct governor *governor, uint32_t function, uint64_t time)
{
	struct subject *subject = subjects_find(&governor->subjects, function);

	if (!subject_apply(subject, FUNCTION_IS_PLACED))
		return;
	subject->since = time;
	if (!subject->is_only_counted)
		subject->timed_calls = subject->timed_cost_ns = subject->ended_calls =
			subject->ended_ns = 0;
	if (subject->failures || !(subject->named || subject->helper))
		governor->attached_at = time;
}

void governor_apply(struct governor *governor, uint32_t function, enum function_event event)
{
	struct subject *subject = subjects_find(&governor->subjects, function);

	subject_apply(subject, event);
	subject->named &= event != FUNCTION_IS_BARRED;
	if (event == FUNCTION_IS_BARRED && subject->contender)
		turns_review(governor->turns);
}

static double heat_of_stack(const struct governor *governor)
{
	return (double)(governor->stack_cpu_ns + (governor->stack_wait_ns ? MOST_WAIT_HEAT : 0));
}

void governor_next_stack(struct governor *governor, uint64_t cpu_ns, uint64_t wait_ns)
{
	governor->stack_number++;
	governor->stack_cpu_ns = cpu_ns;
	governor->stack_wait_ns = wait_ns;
	governor->subjects.total_heat += heat_of_stack(governor);
	governor->subjects.total_cpu_ns += (double)cpu_ns;
	bursts_note_sample(governor->bursts, cpu_ns);
}

void governor_warm(struct governor *governor, uint32_t function, struct sampled_frame frame)
{
	struct subject *subject = subjects_find(&governor->subjects, function);

	if (subject->stack_number == governor->stack_number)
		return;
	subject->stack_number = governor->stack_number;
	subject->is_hidden = frame.is_hidden;
	subject->is_own |= frame.is_own_script;
	subject->beginnings += frame.is_new;
	subject->heat += heat_of_stack(governor);
	subject->wall_ns += (double)(governor->stack_cpu_ns + governor->stack_wait_ns);
	subject->cpu_ns += (double)governor->stack_cpu_ns;
	subject->new_samples += subject->contender != NULL;
	if (!subject->study)
		return;
	subject->new_cpu_ns += governor->stack_cpu_ns;
	subject->new_samples += governor->stack_cpu_ns > 0;
}

void governor_count(struct governor *governor, uint32_t function, uint64_t calls)
{
	struct subject *subject = subjects_find(&governor->subjects, function);

	subject->new_calls += subject->study ? calls : 0;
	subject->timed_calls += subject_is_timed(subject) ? calls : 0;
}

void governor_end_call(struct governor *governor, uint32_t function, uint64_t length_ns)
{
	struct subject *subject = subjects_find(&governor->subjects, function);

	subject->ended_calls++;
	subject->ended_ns += length_ns;
}

static struct account *find_account(struct governor *governor, uint32_t tid)
{
	struct account *account = map_get_pointer(&governor->accounts, tid);

	if (!account) {
		account = NEW(struct account);
		map_put_pointer(&governor->accounts, tid, account);
	}
	return account;
}

/* Returns the thread's account, or NULL for a cost that falls on none. */
static struct account *book(struct governor *governor, uint32_t tid, uint64_t ns)
{
	struct account *account = tid ? find_account(governor, tid) : NULL;

	governor->whole.paid_ns += ns;
	if (account) {
		account->paid_ns += ns;
		account->last_active = governor->subjects.clocks.time;
	}
	return account;
}

void governor_charge(struct governor *governor, struct charge charge)
{
	struct account *account = book(governor, charge.tid, charge.ns);

	if (governor->options.budget <= 0)
		return;

	struct subject *subject = subjects_find(&governor->subjects, charge.function);

	subject->was_charged = true;
	subject->timed_cost_ns += subject_is_timed(subject) ? charge.ns : 0;
	account_charge(&governor->whole, subject, charge);
	if (account)
		account_charge(account, subject, charge);
}

void governor_charge_passing(struct governor *governor, uint32_t tid, uint64_t ns)
{
	struct account *account = book(governor, tid, ns);

	governor->whole.tick_passing_ns += ns;
	if (account)
		account->tick_passing_ns += ns;
}

void governor_charge_sampling(struct governor *governor, uint32_t tid, uint64_t ns)
{
	struct account *account = book(governor, tid, ns);

	governor->whole.tick_steady_ns += ns;
	if (account)
		account->tick_steady_ns += ns;
}

bool governor_can_afford_burst(const struct governor *governor, uint32_t tid)
{
	const struct account *account = map_get_pointer(&governor->accounts, tid);

	return (!account || account->balance_ns >= 0) &&
	       governor->whole.balance_ns >= (double)governor->whole.tick_passing_ns / 2;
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

	/* One that has been through a tick may be the interval's worst-hit thread. */
	if (account && (account->allowance > 0 || account->paid_ns > MILLISECOND))
		account->has_ended = true;
	else if (account)
		close_account(governor, tid);
}

static void review(struct governor *governor, decision_list *decisions)
{
	uint64_t now = governor->subjects.clocks.time, elapsed = now - governor->reviewed_at;

	if (elapsed < MAX(MIN(now / 8, RECENT_MEMORY), TICK / 2))
		return;
	governor->reviewed_at = now;
	subjects_rank(&governor->subjects, elapsed);
	bursts_review(governor->bursts);
	turns_review(governor->turns);
	choice_review(&governor->subjects, &governor->whole, decisions);
}

/* An interpreter runs one thread at a time, which may so have to pay for all of its process. */
static struct turn_room find_room_for_turns(const struct governor *governor)
{
	const struct account *whole = &governor->whole;
	double budget = governor->options.budget, cpus = governor_busy_cpus(governor);
	double processes = (double)MAX(governor->subjects.clocks.processes, 1);
	double share = fmin(processes / fmax(cpus, 1), 1);
	double left = whole->allowance - whole->steady_load - whole->named_load;

	if (budget <= 0)
		return (struct turn_room){ INFINITY, INFINITY, cpus };
	return (struct turn_room){ share * fmax(left, 0),
				   share * fmax(fmin(left - whole->allowance * (1 - SPENDING_AIM),
						     whole->allowance * AUTOMATIC_SHARE),
						0),
				   cpus };
}

void governor_tick(struct governor *governor, struct clocks clocks, decision_list *decisions)
{
	const struct clocks before = governor->subjects.clocks;

	if (clocks.time <= before.time)
		return;

	double elapsed = (double)(clocks.time - before.time), fade = exp(-elapsed / RECENT_MEMORY);
	uint64_t cpu_ns = saturating_sub(clocks.cpu_time + clocks.children_cpu_time,
					 before.cpu_time + before.children_cpu_time);

	clocks.can_burst &= governor->options.budget > 0;
	governor->subjects.clocks = clocks;
	governor->recent_ns = governor->recent_ns * fade + elapsed;
	governor->recent_cpu_ns = governor->recent_cpu_ns * fade + (double)cpu_ns;
	governor->whole.tick_steady_ns +=
		MIN(saturating_sub(clocks.own_cpu_time, before.own_cpu_time),
		    clocks.time < STARTING_TIME
			    ? (uint64_t)(elapsed * governor->options.budget * OWN_SHARE)
			    : UINT64_MAX);

	const struct tick tick = {
		&governor->subjects,	     decisions, elapsed, fade, governor->recent_ns,
		governor_busy_cpus(governor)
	};

	if (governor->options.budget > 0) {
		map_each(entry, &governor->accounts)
			account_settle(entry->pointer, &tick);
		governor->whole.scripts_load = turns_load(governor->turns);
		account_settle(&governor->whole, &tick);
	}
	turns_tick(governor->turns, find_room_for_turns(governor), (uint64_t)elapsed);
	review(governor, decisions);
	bursts_set_pace(governor->bursts, account_wealth(&governor->whole), tick.busy_cpus, fade);
	governor->subjects.are_bursts_starved = bursts_are_starved(governor->bursts);
}

/* A tick costs CPU time, so they are rarer once the first choices have been made. */
uint64_t governor_tick_period(const struct governor *governor)
{
	return governor->subjects.clocks.time < STARTING_TIME ? TICK : 2 * TICK;
}

/* A function on trial that is far too hot shows it at once, and each further call is costly. */
uint64_t governor_alarm_cost(const struct governor *governor)
{
	const struct account *whole = &governor->whole;
	double budget = governor->options.budget, period = (double)governor_tick_period(governor);
	double usual_ns =
		whole->excess_ns > 0
			? 0
			: (whole->named_load + whole->automatic_load + whole->scripts_load) *
				  period;

	if (budget <= 0)
		return 0;
	if (governor->attached_at &&
	    governor->subjects.clocks.time < governor->attached_at + TICK / 4)
		return (uint64_t)(budget * TICK / 4) + 1;
	return (uint64_t)(fmax(usual_ns, 0) + fmin(budget * TICK, MOST_UNWATCHED_NS)) + 1;
}

double governor_busy_cpus(const struct governor *governor)
{
	return governor->recent_cpu_ns / fmax(governor->recent_ns, 1);
}

struct overhead governor_take_overhead(struct governor *governor)
{
	struct overhead overhead = { .paid_ns = governor->whole.paid_ns };
	id_list idle = { 0 };

	governor->whole.paid_ns = 0;
	map_each(entry, &governor->accounts) {
		struct account *account = entry->pointer;

		overhead.worst_thread_ns = MAX(overhead.worst_thread_ns, account->paid_ns);
		account->paid_ns = 0;
		if (account->has_ended ||
		    governor->subjects.clocks.time > account->last_active + HEAT_MEMORY)
			vec_push(&idle, (uint32_t)entry->key);
	}
	vec_each(tid, &idle)
		close_account(governor, *tid);
	vec_free(&idle);
	return overhead;
}
