#include "policy/bursts.h"

#include <math.h>

#include "policy/burst_choice.h"
#include "policy/methods.h"

#define SAVINGS (300 * MILLISECOND) /* whose whole budget may be saved up, and is at the start */
#define LEAST_PAUSE (5 * MILLISECOND)
#define LONGEST_DELAY (50 * MILLISECOND)
#define REVIEW_PERIOD (400 * MILLISECOND)
#define LESSON_PERIOD (80 * MILLISECOND)
#define SETTLING_PERIOD (2 * SECOND)
#define REFUSAL_TIME (20 * SECOND)
#define TIMED_SHARE 0.2 /* of what bursts cost */
#define NAMED_TIMED_SHARE 0.5
#define REPAID_SHARE 0.1 /* of their income */
#define FEW_TOO_HOT 2
#define BUSY_TARGET 0.25 /* CPUs */
#define MOST_UNSEEN_SHARE (1.0 / 3)
/* What a burst takes of proftop's CPU time, beyond what was measured as it was placed. */
#define MOST_CLOSING_NS (1500 * MICROSECOND)
#define FIXED_OWN_NS (150 * MICROSECOND)
#define OWN_NS_PER_CALL 400
/* Others wait for a link only if they fork or map its file just then. */
#define LINK_TIME_WEIGHT 0.25

struct bursts {
	const struct governor_options *options;
	struct subjects *subjects;
	struct rates rates;
	struct burst_tick last;	   /* tick */
	struct burst_tick settled; /* the one up to which the open interval has its estimates */
	struct burst_tick lesson;  /* the one up to which lasting probes have been learnt from */
	double interval_cpu_ns;
	double unseen_share;
	bool has_place;
	uint64_t reviewed_at;
	double funds_ns;
	double loan_ns;	  /* for planning, which is needed once, and would hold up the first figures
			   */
	double debt_base; /* the most CPUs that the target has kept busy since they ran out */
	double timed_funds_ns; /* a part of those */
	double timed_share;
	uint64_t own_ns;
	uint64_t random;
	/* The present burst, or the last. */
	bool is_running;
	bool is_timed;
	bool is_whole;	 /* both edges have been seen */
	uint64_t due_at; /* of the next; 0 until it can be afforded */
	uint64_t opened_at;
	uint64_t ended_at;
	struct observed_burst burst;
};

struct bursts *bursts_create(const struct governor_options *options, struct subjects *subjects)
{
	struct bursts *bursts = NEW(struct bursts);

	bursts->options = options;
	bursts->subjects = subjects;
	bursts->funds_ns = options->detaches_slowly ? 0 : options->budget * SAVINGS;
	return bursts;
}

void bursts_destroy(struct bursts *bursts)
{
	burst_log_free(&bursts->burst.log);
	rates_free(&bursts->rates);
	free(bursts);
}

/* From 0 to 1. The same inputs must give the same run, so it is not the C library's. */
static double draw(struct bursts *bursts)
{
	bursts->random = bursts->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (double)(bursts->random >> 11) * 0x1p-53;
}

bool bursts_plan(struct bursts *bursts, uint64_t now, struct burst_place place,
		 struct burst_plan *plan)
{
	bursts->unseen_share = place.unseen_share;
	bursts->has_place = place.busy > 0;
	if (bursts->is_running || bursts->funds_ns <= 0 || bursts->last.must_wait ||
	    place.busy <= 0)
		return false;
	/* At random, so that bursts cannot keep step with the load. */
	if (!bursts->due_at)
		bursts->due_at = MAX(now, bursts->ended_at + LEAST_PAUSE) +
				 (uint64_t)(draw(bursts) * LONGEST_DELAY);
	if (now < bursts->due_at)
		return false;
	bursts->due_at = 0;

	struct burst_outlook outlook = {
		now, place.busy, bursts->options->budget * SAVINGS * bursts->last.busy_cpus / 2,
		draw(bursts),
		bursts->timed_funds_ns > 0 && !burst_counting_is_urgent(&bursts->rates)
	};

	burst_log_free(&bursts->burst.log);
	bursts->burst = (struct observed_burst){ 0 };
	bursts->is_running = burst_choose(&bursts->rates, &outlook, plan, &bursts->burst);
	if (!bursts->is_running) {
		outlook.is_timed = !outlook.is_timed;
		bursts->is_running = burst_choose(&bursts->rates, &outlook, plan, &bursts->burst);
	}
	bursts->is_timed = outlook.is_timed;
	bursts->subjects->is_in_burst = bursts->is_running;
	bursts->is_whole = false;
	bursts->opened_at = 0;
	return bursts->is_running;
}

static struct work work_since(struct work now, struct work before)
{
	return (struct work){ saturating_sub(now.cpu_ns, before.cpu_ns), now.reads - before.reads,
			      now.writes - before.writes };
}

void bursts_open_window(struct bursts *bursts, uint64_t time, struct work work)
{
	bursts->opened_at = MAX(time, 1);
	bursts->burst.work = work;
}

void bursts_close_window(struct bursts *bursts, uint64_t time, struct work work)
{
	struct observed_burst *burst = &bursts->burst;

	/* A thread that is being reaped can be counted twice at an edge, or not at all. */
	bursts->is_whole = bursts->opened_at && work.cpu_ns >= burst->work.cpu_ns &&
			   (int32_t)(work.reads - burst->work.reads) >= 0 &&
			   (double)(work.cpu_ns - burst->work.cpu_ns) <=
				   (double)(time - bursts->opened_at + MILLISECOND) *
					   (4 * bursts->last.busy_cpus + 4);
	burst->work = work_since(work, burst->work);
	burst->time = time;
}

static size_t find_place(const struct bursts *bursts, uint32_t function)
{
	size_t place = 0;

	while (place < bursts->burst.count && bursts->is_running &&
	       bursts->burst.functions[place]->subject->function != function)
		place++;
	return bursts->is_running ? place : bursts->burst.count;
}

void bursts_add_call(struct bursts *bursts, const struct burst_call *call)
{
	size_t place = find_place(bursts, call->function);

	if (place == bursts->burst.count)
		return;
	bursts->burst.cost_ns[place] += call->cost_ns;
	burst_log_add(&bursts->burst.log, call->tid,
		      (struct logged_call){ .place = (uint32_t)place,
					    .system_calls = { call->reads, call->writes } });
}

void bursts_add_window_sample(struct bursts *bursts, uint32_t function)
{
	size_t place = find_place(bursts, function);

	bursts->burst.all_samples += function == NO_FUNCTION;
	if (place < bursts->burst.count)
		bursts->burst.samples[place]++;
}

static void pay(struct bursts *bursts, double price_ns)
{
	bursts->funds_ns -= price_ns;
	bursts->timed_funds_ns += price_ns * (bursts->timed_share - bursts->is_timed);
	bursts->timed_funds_ns =
		fmin(fmax(bursts->timed_funds_ns, -bursts->options->budget * SAVINGS),
		     bursts->options->budget * SAVINGS / 8);
}

void bursts_end(struct bursts *bursts, uint64_t now, const struct burst_result *result)
{
	struct observed_burst *burst = &bursts->burst;
	uint64_t own_ns = result->own_ns + MIN(result->own_ns, MOST_CLOSING_NS) / 2 + FIXED_OWN_NS +
			  burst->log.calls.count * OWN_NS_PER_CALL;

	if (!bursts->is_running)
		return;
	for (size_t i = 0; i < burst->count; i++) {
		struct rate *rate = burst->functions[i];

		if (result->refused & 1U << i) {
			rate->refused_until[bursts->is_timed] = now + REFUSAL_TIME;
			rate->subject->is_worth_a_trial = true;
			burst->functions[i] = NULL;
		} else if (bursts->is_whole && rate->subject->state != FUNCTION_TRACED) {
			rate->interval.observed_ns += burst->time - bursts->opened_at;
		}
	}
	if (result->has_run && bursts->is_whole && !bursts->is_timed)
		rates_learn(burst);
	bursts->own_ns += own_ns + result->planning_ns;
	bursts->loan_ns += (double)result->planning_ns / fmax(bursts->last.busy_cpus, 1);
	pay(bursts,
	    (double)own_ns / fmax(bursts->last.busy_cpus, 1) +
		    LINK_TIME_WEIGHT * (double)saturating_sub(result->link_ns, result->own_ns));
	bursts->is_running = bursts->subjects->is_in_burst = false;
	bursts->ended_at = now;
	if (burst_counting_is_urgent(&bursts->rates))
		bursts->reviewed_at = 0;
}

void bursts_count(struct bursts *bursts, uint32_t function)
{
	struct rate *rate = map_get_pointer(&bursts->rates.by_function, function);

	if (!rate)
		return;
	rate->counted++;
	rate->lesson_calls++;
}

void bursts_add_sample(struct bursts *bursts, uint32_t function, uint64_t weight)
{
	struct rate *rate = map_get_pointer(&bursts->rates.by_function, function);

	if (!rate)
		return;
	rate->samples++;
	rate->sampled_ns += (double)weight;
}

static struct stretch resolve(struct bursts *bursts)
{
	const struct stretch stretch = { bursts->settled.now,
					 work_since(bursts->last.work, bursts->settled.work) };

	rates_resolve(&bursts->rates, &stretch);
	return stretch;
}

/* Adds the time since the last settling to the open interval. */
static void settle(struct bursts *bursts)
{
	const struct stretch stretch = resolve(bursts);
	double cpu = (double)stretch.work.cpu_ns, unseen = bursts->unseen_share;

	if (rates_check_for_jumps(&bursts->rates, &stretch))
		resolve(bursts);
	vec_each(place, &bursts->rates.all) {
		struct rate *rate = *place;
		double error = rate->is_suspect ? INFINITY : rate->error + unseen,
		       counted = (double)rate->counted;
		double least = error <= MOST_ERROR ? rate->value * (1 - error) : rate->least;

		if (error <= MOST_ERROR && unseen <= MOST_UNSEEN_SHARE) {
			rate->interval.calls += fmax(rate->value * cpu, counted);
			rate->interval.error_calls += rate->value * cpu * error;
			rate->interval.cpu_ns += cpu;
		}
		rate->interval.least_calls += fmax(least * cpu * (1 - unseen), counted);
		rate->interval.counted += rate->counted;
		rate->counted = rate->samples = 0;
		rate->sampled_ns = 0;
	}
	bursts->interval_cpu_ns += cpu;
	bursts->settled = bursts->last;
}

static struct estimate_row make_row(const struct bursts *bursts, const struct rate *rate)
{
	double covered = bursts->interval_cpu_ns > 0
				 ? rate->interval.cpu_ns / bursts->interval_cpu_ns
				 : rate->bursts > 0;
	struct estimate_row row = { .function = rate->subject->function,
				    .calls = (uint64_t)rate->interval.least_calls,
				    .counted_calls = rate->interval.counted,
				    .observed_ns = rate->interval.observed_ns,
				    .is_lower_bound = covered < 0.5 };

	if (!row.is_lower_bound) {
		row.calls = (uint64_t)(rate->interval.calls / covered + 0.5);
		row.error_calls = (uint64_t)(rate->interval.error_calls / covered +
					     (double)row.calls * (1 - covered) * MOST_ERROR);
	}
	row.calls = MAX(row.calls, row.counted_calls);
	return row;
}

void bursts_close_interval(struct bursts *bursts, struct interval *interval)
{
	settle(bursts);
	vec_each(place, &bursts->rates.all) {
		struct rate *rate = *place;
		const struct subject *subject = rate->subject;
		bool was_traced_throughout =
			subject->state == FUNCTION_TRACED && subject->since <= interval->start_ns;

		if (subject->wants_figures && !was_traced_throughout &&
		    (rate->bursts || (rate->has_lessons && subject->was_crowded_out)) &&
		    (subject->state == FUNCTION_PARKED || rate->interval.cpu_ns > 0 ||
		     rate->interval.counted) &&
		    (subject->state != FUNCTION_TRACED || rate->interval.cpu_ns > 0))
			vec_push(&interval->estimates, make_row(bursts, rate));
		rate->interval = (__typeof__(rate->interval)){ 0 };
	}
	bursts->interval_cpu_ns = 0;
}

static void take_lesson(struct bursts *bursts)
{
	const struct stretch stretch = { bursts->lesson.now,
					 work_since(bursts->last.work, bursts->lesson.work) };

	rates_learn_from_probes(&bursts->rates, &stretch, bursts->last.now);
	bursts->lesson = bursts->last;
}

uint64_t bursts_tick(struct bursts *bursts, const struct burst_tick *tick, decision_list *decisions)
{
	uint64_t own_ns = bursts->own_ns;
	double instalment = fmin(bursts->loan_ns, tick->income_ns * REPAID_SHARE);

	/* A debt from quiet times is a smaller share of a busy target. */
	if (bursts->funds_ns < 0 && tick->busy_cpus > bursts->debt_base)
		bursts->funds_ns *= bursts->debt_base / tick->busy_cpus;
	bursts->debt_base =
		bursts->funds_ns < 0 ? fmax(bursts->debt_base, tick->busy_cpus) : tick->busy_cpus;
	bursts->last = *tick;
	bursts->own_ns = 0;
	/* Where they have found next to nothing too hot, a trial will probably pass. */
	bursts->subjects->bursts_go_first =
		tick->busy_cpus >= BUSY_TARGET &&
		(tick->now < SETTLING_PERIOD || bursts->subjects->too_hot_count > FEW_TOO_HOT) &&
		(bursts->has_place || tick->now < REVIEW_PERIOD / 2);
	pay(bursts, tick->price_ns);
	bursts->loan_ns -= instalment;
	bursts->funds_ns = fmin(bursts->funds_ns + tick->income_ns - instalment,
				bursts->options->budget * SAVINGS);
	if (tick->now >= bursts->lesson.now + LESSON_PERIOD)
		take_lesson(bursts);
	if (tick->now >= bursts->settled.now + SETTLING_PERIOD)
		settle(bursts);
	if (bursts->is_running || (bursts->reviewed_at && bursts->rates.all.count &&
				   tick->now < bursts->reviewed_at + REVIEW_PERIOD))
		return own_ns;
	/* The counts of a very short time would say little about the anchors. */
	if (tick->now >= bursts->settled.now + REVIEW_PERIOD / 8)
		resolve(bursts);

	const struct method_review review = { bursts->options, bursts->subjects, &bursts->rates,
					      tick->now,       tick->busy_cpus,	 tick->room_share,
					      decisions };

	bursts->timed_share = methods_review(&review) ? NAMED_TIMED_SHARE : TIMED_SHARE;
	bursts->reviewed_at = tick->now;
	return own_ns;
}
