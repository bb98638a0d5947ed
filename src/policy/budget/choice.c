#include "policy/budget/choice.h"

#include <math.h>

#include "policy/bursts/needs.h"

#define BATCH 8 /* new probes in one review */
/* A function needs a link in each process, and the kernel visits every process for each link. */
#define MOST_LINKS 200
#define FEWEST_PLACES 4
#define FEW_PROCESSES 4
#define BLIND_RETRY_AFTER (15 * SECOND) /* if no burst tells whether it has cooled */
#define FORGIVEN_AFTER MINUTE		/* with probes, after which failures do not count */

struct review {
	struct subjects *subjects;
	decision_list *decisions;
	uint64_t now;
	double allowance;
	/* What new probes may add to the load. */
	double named_room;
	double automatic_room;
	size_t starts_left;
	size_t places; /* that are free for automatic functions */
};

static bool is_automatic(const struct subject *subject)
{
	return !subject->named && !subject->helper;
}

static bool holds_place(const struct subject *subject)
{
	return is_automatic(subject) &&
	       (function_state_has_probes(subject->state) || subject->state == FUNCTION_HELD);
}

/* Bursts do not see the forked children that are not profiled, and those inherit probes too. */
static bool has_news(const struct review *review, const struct subject *subject)
{
	const struct clocks *clocks = &review->subjects->clocks;

	return subject->study && subject->study->last_burst_at > subject->since &&
	       clocks->children_cpu_time < clocks->cpu_time / LEAST_LENGTH_RATIO;
}

/* Of a function that has lost its probes, only later bursts or another trial can tell. */
static double calls_per_ns(const struct review *review, const struct subject *subject)
{
	return subject->state == FUNCTION_PARKED && subject->failures && !has_news(review, subject)
		       ? 0
		       : study_calls_per_ns(subject->study);
}

/* What timing it would cost, in CPUs. Its own probes tell best, since exits vary in number. */
static double timed_load(const struct review *review, const struct subject *subject)
{
	double call_ns = subject->timed_calls
				 ? (double)subject->timed_cost_ns / (double)subject->timed_calls
				 : 2.0 * (double)review->subjects->clocks.probe_hit_ns;

	return calls_per_ns(review, subject) * call_ns;
}

static bool is_too_short(const struct review *review, const struct subject *subject, double load)
{
	/* No sample sees a fiber that waits, so only its probes know how long a call is. */
	if (subject->is_own && subject->state == FUNCTION_TRACED)
		return subject_proved_short(subject);
	return subject->wall_ns / review->subjects->elapsed_ns < load * LEAST_LENGTH_RATIO;
}

/* Each further failure makes the wait four times as long. */
static bool may_retry(const struct review *review, const struct subject *subject)
{
	uint64_t wait = has_news(review, subject) ? TRIAL_LENGTH : BLIND_RETRY_AFTER;

	return !subject->failures ||
	       review->now >= subject->since + (wait << 2 * MIN(subject->failures - 1, 8));
}

static void trace(struct review *review, struct subject *subject, bool only_counts, double load)
{
	review->starts_left--;
	review->places -= is_automatic(subject);
	review->named_room -= load;
	review->automatic_room -= load;
	subject->is_only_counted = only_counts;
	subject_apply(subject, FUNCTION_IS_CHOSEN);
	vec_push(review->decisions,
		 { ACTION_TRACE, subject->function, .only_counts = only_counts });
}

/* Its exits stay lent unless they are hot, or a slow function that jumps to it would lose calls. */
static void park(struct review *review, struct subject *subject, enum park_reason reason,
		 double load)
{
	bool is_hot = load > review->allowance * AUTOMATIC_SHARE;

	subject_park(subject, review->now,
		     (struct decision){ .borrowers = MAX(subject->borrowers,
							 is_hot ? BORROWERS_NAMED : BORROWERS_ALL),
					.reason = is_hot ? PARKED_TOO_HOT : reason,
					.load = load * review->subjects->options->budget /
						review->allowance,
					.is_whole_target = true,
					.had_no_probes = subject->state == FUNCTION_UNTRACED },
		     review->decisions);
}

/* It gets the best method that is likely to fit. Its trial settles whether that one does. */
static void consider_wished(struct review *review, struct subject *subject)
{
	double timed = timed_load(review, subject);
	double counted =
		calls_per_ns(review, subject) * (double)review->subjects->clocks.probe_hit_ns / 2;
	bool is_counted = subject->state == FUNCTION_TRACED && subject->is_only_counted;

	if ((subject->state != FUNCTION_PARKED && !is_counted) || !review->starts_left ||
	    !may_retry(review, subject))
		return;
	if (2 * timed <= review->named_room)
		trace(review, subject, false, timed);
	else if (!is_counted && subject->named && !subject->needs_exits &&
		 counted <= review->named_room)
		trace(review, subject, true, counted);
}

/* Only for one that is clearly better, or two would keep changing places. */
static bool make_place(struct review *review, const struct subject *newcomer)
{
	struct subject *loser = NULL;
	double least = subject_worth(review->subjects, newcomer) / 2;

	map_each(entry, &review->subjects->by_function) {
		struct subject *subject = entry->pointer;

		if (!holds_place(subject) || subject->state == FUNCTION_PLACING)
			continue;

		/* A function that is never called again, as main is not, is worth nothing traced.
		 */
		bool is_silent = !subject->timed_calls && review->subjects->options->budget > 0 &&
				 review->now > subject->since + BLIND_RETRY_AFTER / 5;
		double worth = is_silent ? 0 : subject_worth(review->subjects, subject);

		if (worth < least || (is_silent && !loser)) {
			loser = subject;
			least = worth;
		}
	}
	if (!loser)
		return false;
	park(review, loser, PARKED_NO_PLACE, 0);
	loser->failures += 3;
	review->places++;
	return true;
}

/* In many processes, placing probes and taking them off costs the whole budget of seconds. */
static bool are_trials_dear(const struct review *review)
{
	return review->subjects->clocks.processes > FEW_PROCESSES;
}

/* Where bursts meet its calls they will do, and they tell more for their cost. */
static bool prefers_bursts(const struct review *review, const struct subject *subject)
{
	double calls = study_calls_per_burst(subject->study);

	if (!review->subjects->clocks.can_burst)
		return false;
	return are_trials_dear(review)
		       ? calls > 1
		       : calls > FEWEST_BURSTS && review->subjects->are_bursts_starved;
}

/* Whether they are starved takes a second to show. */
static bool has_many_bursts(const struct review *review)
{
	return review->subjects->are_bursts_starved || review->now < SECOND;
}

/* Whether bursts have told how often it is called, or are not going to. */
static bool is_scouted(const struct review *review, const struct subject *subject)
{
	const struct study *study = subject->study;

	if (!review->subjects->clocks.can_burst)
		return true;
	if (!study)
		return false;
	/* Bursts start from samples of the CPU, so a function that only waits may get none. */
	if (subject->cpu_ns < subject->heat / LEAST_LENGTH_RATIO &&
	    !(are_trials_dear(review) && has_many_bursts(review)))
		return true;
	return study_has_met_calls(study) || study_has_looked(study) ||
	       study->turns[BURST_COUNTING].is_refused;
}

/*
 * A dear trial is only for a busy row that is called again and again, as main is not. It would hold
 * up the bursts of all other rows, so several must have agreed that the calls are few.
 */
static bool is_worth_a_trial(const struct review *review, const struct subject *subject)
{
	const struct study *study = subject->study;

	if (!are_trials_dear(review) || subject->expanded_until > review->now)
		return true;
	if (review->subjects->clocks.can_burst && has_many_bursts(review) &&
	    study->turns[BURST_COUNTING].count < FEWEST_BURSTS &&
	    !study->turns[BURST_COUNTING].is_refused)
		return false;
	return subject_worth(review->subjects, subject) >= BUSY_SHARE &&
	       (study_calls_per_ns(study) > 0 || subject->beginnings > FEWEST_BURSTS);
}

/* Unless it keeps a CPU so busy that it is likely to be hot, the user's function is tried at once.
 */
static bool skips_scouting(const struct review *review, const struct subject *subject)
{
	return subject->is_own && !subject_proved_short(subject) &&
	       (subject->state == FUNCTION_UNTRACED || subject_was_hit(subject)) &&
	       !are_trials_dear(review) &&
	       subject->cpu_ns < review->subjects->elapsed_ns / LEAST_LENGTH_RATIO;
}

static void consider_automatic(struct review *review, struct subject *subject)
{
	double load = timed_load(review, subject);
	enum park_reason reason = PARKED_NO_PLACE;

	if (subject->state == FUNCTION_TRACED && review->now > subject->since + TRIAL_LENGTH) {
		if (is_too_short(review, subject, load / 2))
			park(review, subject, PARKED_TOO_SHORT, load);
		else if (!are_trials_dear(review) && !subject->is_own &&
			 prefers_bursts(review, subject))
			park(review, subject, PARKED_CROWDED, load);
	}
	if ((subject->state != FUNCTION_UNTRACED && subject->state != FUNCTION_PARKED) ||
	    (!review->subjects->options->automatic && subject->expanded_until <= review->now) ||
	    !may_retry(review, subject))
		return;
	if (skips_scouting(review, subject) && load <= fmax(review->automatic_room, 0)) {
		if (review->starts_left && (review->places || make_place(review, subject)))
			trace(review, subject, false, load);
		return;
	}
	if (!subject_deserves_bursts(review->subjects, subject) || !is_scouted(review, subject))
		return;
	/* An interpreter's own functions have no rows, so bursts will do for those that they see.
	 */
	if (is_too_short(review, subject, load) ||
	    (subject->is_hidden && load > 0 && subject->on_screen_until <= review->now))
		reason = PARKED_TOO_SHORT;
	else if (load > fmax(review->automatic_room, 0))
		reason = PARKED_CROWDED;
	else if (prefers_bursts(review, subject))
		reason = are_trials_dear(review) ? PARKED_WIDESPREAD : PARKED_CROWDED;
	else if (!review->starts_left || !is_worth_a_trial(review, subject))
		return;
	else if (review->places || make_place(review, subject))
		return trace(review, subject, false, load);
	if (subject->state == FUNCTION_UNTRACED && load > 0)
		park(review, subject, reason, load);
}

/* A function that was parked lends its exits to all only once it has passed a trial of its own. */
static enum borrowers allowed_borrowers(const struct review *review, const struct subject *subject)
{
	if (subject->state == FUNCTION_TRACED)
		return subject->is_only_counted || review->now < subject->since + TRIAL_LENGTH
			       ? subject->borrowers
			       : BORROWERS_ALL;
	if (review->now < subject->since + (BLIND_RETRY_AFTER << 2 * MIN(subject->failures, 8)) / 4)
		return subject->borrowers;
	if (subject->state == FUNCTION_PARKED)
		return MIN(subject->borrowers, BORROWERS_NAMED);
	return subject->state == FUNCTION_UNTRACED ? BORROWERS_ALL : subject->borrowers;
}

static void survey(struct review *review)
{
	map_each(entry, &review->subjects->by_function) {
		struct subject *subject = entry->pointer;

		review->places -= review->places && holds_place(subject);
		if (subject->state == FUNCTION_TRACED &&
		    review->now > subject->since + FORGIVEN_AFTER)
			subject->failures = 0;
		if (subject->borrowers == BORROWERS_ALL ||
		    allowed_borrowers(review, subject) == subject->borrowers)
			continue;
		subject->borrowers = allowed_borrowers(review, subject);
		vec_push(review->decisions,
			 { ACTION_LEND, subject->function, .borrowers = subject->borrowers });
	}
}

void choice_review(struct subjects *subjects, const struct account *whole, decision_list *decisions)
{
	const struct governor_options *options = subjects->options;
	size_t processes = MAX(subjects->clocks.processes, 1);
	double spare = whole->allowance * SPENDING_AIM - whole->steady_load - whole->named_load;
	struct review review = {
		.subjects = subjects,
		.decisions = decisions,
		.now = subjects->clocks.time,
		.allowance = whole->allowance,
		.named_room = spare,
		.automatic_room =
			account_automatic_limit(whole) * SPENDING_AIM - whole->automatic_load,
		.starts_left = options->detaches_slowly ? 1 : MAX(BATCH / processes, 1),
		.places = MIN(options->max_automatic, MAX(MOST_LINKS / processes, FEWEST_PLACES)),
	};

	if (options->budget <= 0)
		review.named_room = review.automatic_room = INFINITY;
	else if (whole->balance_ns < 0)
		review.starts_left = 0;
	survey(&review);
	vec_each(subject, &subjects->ranking)
		(is_automatic(*subject) ? consider_automatic : consider_wished)(&review, *subject);
}
