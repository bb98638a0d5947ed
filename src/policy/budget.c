#include "policy/state.h"

#include <math.h>

#define MEMORY (500 * MILLISECOND) /* how fast the recent figures fade */
#define FORGET_AFTER (5 * SECOND)
#define FIRST_RETRY (15 * SECOND)
/* The cost of a failed trial goes on for this long where probes come off slowly. */
#define SLOW_DETACH_COST (30 * MILLISECOND)

/* A bucket holds this long of the budget. Named calls get more room for bursts. */
static const uint64_t bucket_depth[CLASSES] = { 250 * MILLISECOND, 800 * MILLISECOND };
/* With the time to notice and detach, that parks even the hottest function within 100 ms. */
#define MAX_BUCKET_NS (50.0 * MILLISECOND)

/* One thread, during one tick. */
struct review {
	struct governor *governor;
	struct account *account;
	decision_list *decisions;
	double elapsed_ns;
	double fade;
	double base[CLASSES]; /* the share of wall time that the budget is a share of */
	double load[CLASSES];
	double sampling_load; /* its part of `load` */
	double tick_cost_ns;
	uint32_t active_uses; /* that cost in this tick */
	double trial_stakes_ns;
	bool trial_ended;
};

static int class_of(const struct governor *governor, const struct subject *subject)
{
	return subject->named ? NAMED : common_class(governor);
}

/* One that is not traced has only lent its exits, and nothing tells when but its first cost. */
static uint64_t age_of(const struct governor *governor, const struct use *use)
{
	return saturating_sub(governor->now,
			      use->subject->state == SUBJECT_ON ? use->since : use->first_at);
}

static bool is_on_trial(const struct governor *governor, const struct use *use)
{
	const struct subject *subject = use->subject;

	if (subject->state == SUBJECT_ON || subject->state == SUBJECT_PENDING)
		return subject->on_trial;
	return class_of(governor, subject) == AUTOMATIC && use->total_ns &&
	       age_of(governor, use) < TRIAL_LENGTH;
}

static void park(struct review *review, struct use *use, bool crowded)
{
	struct governor *governor = review->governor;
	struct subject *subject = use->subject;
	int class = class_of(governor, subject);
	double share = use->load / review->base[class];

	vec_push(review->decisions, { ACTION_PARK, subject->function, MIN(share, 1), crowded });
	if (is_on_trial(governor, use)) {
		governor->trial_funds_ns -= (double)use->total_ns / review->base[class];
		governor->trial_funds_ns -=
			governor->options.detaches_slowly ? SLOW_DETACH_COST * MIN(share, 1) : 0;
		review->account->level_ns[class] =
			fmax(review->account->level_ns[class] - (double)use->total_ns, 0);
	}
	if (subject->state == SUBJECT_ON) {
		/* One that was far off is unlikely to fit soon. */
		subject->strikes += 1 + (!subject->named && share > 4 * governor->options.budget);
		subject->retry_at =
			governor->now + (FIRST_RETRY << MIN(2 * (subject->strikes - 1), 10));
		subject->state = SUBJECT_PARKED;
	}
	subject->since = governor->now;
	subject->on_trial = false;
	review->load[class] -= use->load;
	use->load = 0;
}

static void update_use(struct review *review, struct use *use)
{
	struct subject *subject = use->subject;
	int class = class_of(review->governor, subject);

	renew_use(review->account, use);
	if (use->tick_ns)
		subject->last_cost_at = review->account->last_active = review->governor->now;
	use->total_ns += use->tick_ns;
	use->recent_ns = use->recent_ns * review->fade + (double)use->tick_ns;

	double age = (double)MAX(age_of(review->governor, use), MILLISECOND);

	use->load = subject->state == SUBJECT_PENDING ? 0 : use->recent_ns / MIN(age, MEMORY);
	review->load[class] += use->load;
	review->tick_cost_ns += (double)use->tick_ns;
	review->active_uses += use->tick_ns > 0;
	review->account->interval_cost_ns[class] += use->tick_ns;
	review->account->level_ns[class] += (double)use->tick_ns;
}

static void judge_trial(struct review *review, struct use *use)
{
	const struct governor *governor = review->governor;
	int class = class_of(governor, use->subject);
	double limit = class == NAMED ? AIM : ONE_FUNCTION_LIMIT * review->base[class];
	uint64_t age = age_of(governor, use);

	if ((double)use->total_ns > governor->options.budget * (TRIAL_SLACK + limit * (double)age))
		park(review, use, false);
	else if (age >= TRIAL_LENGTH)
		review->trial_ended = true;
	else
		review->trial_stakes_ns += (double)use->total_ns / review->base[class];
}

struct victim {
	struct use *use;
	double keep; /* the lowest goes first */
};

static int compare_victims(const void *a, const void *b)
{
	return COMPARE(((const struct victim *)a)->keep, ((const struct victim *)b)->keep);
}

/*
 * In a flood, the recent average lags, and the probes slow the thread so much that they hide how
 * hot it is. So judge by this tick alone, against the time that the thread had left for itself.
 * A bystander's one call would look like a flood too in so short a time, so it is left out.
 */
static void use_flood_loads(struct review *review, int class)
{
	double own_ns = fmax(review->elapsed_ns - review->tick_cost_ns, review->elapsed_ns / 10);

	map_each(entry, &review->account->uses) {
		struct use *use = entry->pointer;
		double load = (double)use->tick_ns / own_ns;

		if (use->load > 0 && load > use->load &&
		    (double)use->tick_ns * 4 * review->active_uses >= review->tick_cost_ns &&
		    class_of(review->governor, use->subject) == class) {
			review->load[class] += load - use->load;
			use->load = load;
		}
	}
}

/* Parks until the rest fit: first those too hot by themselves, then the least worth their cost. */
static void shed(struct review *review, int class)
{
	const struct governor *governor = review->governor;
	double budget = governor->options.budget * review->base[class];
	double alone = budget * (class == NAMED ? 1 : ONE_FUNCTION_LIMIT);
	VEC(struct victim) victims = { 0 };

	map_each(entry, &review->account->uses) {
		struct use *use = entry->pointer;
		bool by_cost = class == NAMED || use->load > alone;

		if (use->load > budget / 10000 && class_of(governor, use->subject) == class)
			vec_push(&victims, { use, by_cost ? -use->load
							  : choice_worth(governor, use->subject) /
								    use->load });
	}
	vec_sort(&victims, compare_victims);
	vec_each(victim, &victims)
		if (review->load[class] > budget * AIM)
			park(review, victim->use, victim->use->load <= alone);
	vec_free(&victims);
}

static void drain_bucket(struct review *review, int class, double earned_ns)
{
	double budget = review->governor->options.budget,
	       *level = &review->account->level_ns[class];
	double depth =
		fmin(budget * (double)bucket_depth[class], MAX_BUCKET_NS * fmax(1 - budget, 0.1));
	bool is_flood = review->tick_cost_ns > review->elapsed_ns * fmin(2 * budget, 0.25);

	*level = fmax(*level - budget * earned_ns, 0);
	if (*level > depth) {
		if (is_flood)
			use_flood_loads(review, class);
		shed(review, class);
		/* Left nearly full: with the hottest gone, the next hottest speed up. */
		*level = depth * 0.9;
	} else if (class == AUTOMATIC &&
		   (review->trial_ended || (*level > depth / 2 && !is_flood))) {
		shed(review, class);
	}
}

static void review_sampling(struct review *review)
{
	const struct governor *governor = review->governor;
	struct account *account = review->account;
	int class = common_class(governor);

	account->recent_cpu_ns =
		account->recent_cpu_ns * review->fade + (double)account->tick_cpu_ns;
	account->recent_sampling_ns =
		account->recent_sampling_ns * review->fade + (double)account->tick_sampling_ns;
	account->recent_basic_ns =
		account->recent_basic_ns * review->fade + (double)account->tick_basic_ns;
	account->recent_standing_ns =
		account->recent_standing_ns * review->fade + (double)account->tick_standing_ns;
	account->interval_cpu_ns += account->tick_cpu_ns;
	account->interval_cost_ns[class] += account->tick_sampling_ns;
	if (account->tick_sampling_ns || account->tick_cpu_ns)
		account->last_active = governor->now;
	review->base[AUTOMATIC] =
		fmin(fmax(account->recent_cpu_ns / governor->recent_ns, CPU_FLOOR), 1);
	review->base[NAMED] = 1;

	/* Sampling has limits of its own, and must not push probes out by a passing excess. */
	double budget = governor->options.budget * review->base[class];
	double sampling =
		fmin(account->recent_sampling_ns / governor->recent_ns, budget * SAMPLING_LIMIT);

	review->load[class] = fmin(sampling + account->recent_standing_ns / governor->recent_ns,
				   budget * (AIM - TRIAL_INCOME));
	account->level_ns[class] += review->load[class] * review->elapsed_ns;
	review->sampling_load = review->load[class];
}

static void review_probes(struct review *review)
{
	struct account *account = review->account;
	id_list stale = { 0 };

	map_each(entry, &account->uses)
		update_use(review, entry->pointer);
	map_each(entry, &account->uses) {
		struct use *use = entry->pointer;

		if (is_on_trial(review->governor, use))
			judge_trial(review, use);
		else if (use->recent_ns < 1)
			vec_push(&stale, use->subject->function);
	}
	drain_bucket(review, AUTOMATIC,
		     AUTOMATIC_LIMIT *
			     fmax((double)account->tick_cpu_ns, review->elapsed_ns * CPU_FLOOR));
	drain_bucket(review, NAMED, review->elapsed_ns);
	map_each(entry, &account->uses)
		((struct use *)entry->pointer)->tick_ns = 0;
	vec_each(function, &stale) {
		free(map_get_pointer(&account->uses, *function));
		map_remove(&account->uses, *function);
	}
	vec_free(&stale);
}

static void end_trials(struct governor *governor)
{
	size_t kept = 0;

	vec_each(trial, &governor->trials) {
		(*trial)->on_trial &= governor->now < (*trial)->since + TRIAL_LENGTH;
		if ((*trial)->on_trial)
			governor->trials.items[kept++] = *trial;
	}
	governor->trials.count = kept;
}

static void close_accounts(struct governor *governor, const id_list *tids)
{
	vec_each(tid, tids) {
		struct account *account = map_get_pointer(&governor->accounts, *tid);

		map_free_values(&account->uses);
		free(account);
		map_remove(&governor->accounts, *tid);
		governor->last_account = NULL;
	}
}

/* What the worst-hit thread has paid, and is paying, for trials. */
struct outlay {
	double leftover_ns;
	double stakes_ns;
};

static void review_account(struct review review, struct account *account, struct outlay *outlay)
{
	struct governor *governor = review.governor;
	double budget = governor->options.budget;
	int class = common_class(governor);

	review.account = account;
	review_sampling(&review);
	if (budget > 0) {
		review_probes(&review);
		duty_limit(governor, account, budget * review.base[class],
			   review.load[class] - review.sampling_load);
		governor->is_crowded |=
			class == AUTOMATIC &&
			review.load[class] > budget * review.base[class] * AUTOMATIC_LIMIT;

		double load = review.load[AUTOMATIC] + review.load[NAMED] - review.sampling_load;

		if (account != &governor->young && load <= budget)
			governor->settled_load += load;
		outlay->leftover_ns = fmax(outlay->leftover_ns, (double)account->tick_leftover_ns);
		outlay->stakes_ns = fmax(outlay->stakes_ns, review.trial_stakes_ns);
	}
	if (account->tick_leftover_ns)
		account->last_active = governor->now;
	account->interval_cost_ns[class] += account->tick_leftover_ns;
	account->tick_basic_ns = account->tick_cpu_ns = account->tick_sampling_ns = 0;
	account->tick_leftover_ns = account->tick_life_ns = account->tick_standing_ns = 0;
}

void budget_tick(struct governor *governor, uint64_t elapsed_ns, uint64_t sampled_ns,
		 decision_list *decisions)
{
	double budget = governor->options.budget, fade = exp(-(double)elapsed_ns / MEMORY);
	const struct review review = { .governor = governor,
				       .decisions = decisions,
				       .elapsed_ns = (double)elapsed_ns,
				       .fade = fade };
	struct outlay outlay = { 0 };
	id_list idle = { 0 };

	governor->recent_ns = governor->recent_ns * fade + (double)elapsed_ns;
	governor->recent_sampled_ns = governor->recent_sampled_ns * fade + (double)sampled_ns;
	governor->trial_funds_ns =
		fmin(governor->trial_funds_ns + budget * TRIAL_INCOME * (double)elapsed_ns,
		     budget * TRIAL_SAVINGS);
	governor->duty = governor->basic_duty = governor->standing_duty = 1;
	governor->is_crowded = false;
	governor->settled_load = 0;
	young_gather(governor, elapsed_ns);
	map_each(entry, &governor->accounts) {
		struct account *account = entry->pointer;

		review_account(review, account, &outlay);
		if (governor->now > account->last_active + FORGET_AFTER &&
		    !account->interval_cost_ns[AUTOMATIC] && !account->interval_cost_ns[NAMED])
			vec_push(&idle, account->tid);
	}
	review_account(review, &governor->young, &outlay);
	governor->trial_funds_ns -= outlay.leftover_ns;
	governor->trial_stakes_ns = outlay.stakes_ns;
	close_accounts(governor, &idle);
	vec_free(&idle);
	end_trials(governor);
}
