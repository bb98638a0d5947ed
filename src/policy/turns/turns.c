#include "policy/turns/turns.h"

#include <math.h>

#include "policy/turns/shares.h"

#define USUAL_CYCLE (500 * MILLISECOND) /* from one of a function's turns to the next */
#define ARMING_COST (40 * MICROSECOND)	/* for each thread, with the disarming */
#define HITS_PER_ARMING 2		/* what a turn's hits should cost, beside that */
#define LEAST_PLANNED_LOAD 0.003
#define FIRST_TURN_PER_ARMING 150
#define DEBT_STEP (50 * MILLISECOND)
#define SHORTEST_WAIT (500 * MILLISECOND)
#define WAKING_COST (60 * MICROSECOND) /* proftop's, at a turn's start and at its end */
#define SHORTEST_TURN (2 * MILLISECOND)
#define LONGEST_TURN (2 * SECOND)
/* What a turn may delay a thread by: as it is planned, at the most, and at a first look. */
#define USUAL_TURN_COST (3.0 * MILLISECOND)
#define MOST_TURN_COST (12 * MILLISECOND)
#define FIRST_TURN_COST (4 * MILLISECOND)
#define LONGEST_WAIT (3 * SECOND) /* for a turn's calls to end */
#define LONGEST_REST (20.0 * SECOND)
#define WAIT_STEP (10 * MILLISECOND)
#define SAVINGS (200 * MILLISECOND) /* the time whose room may be spent at once */
#define MOST_DEBT (60.0 * MILLISECOND)
#define LOAD_MEMORY (2 * SECOND)
/* Of a lasting watch. Each failure makes it four times as long. */
#define FIRST_RETRY (2 * SECOND)
#define BURST_REGISTERS 2

static const size_t most_contenders[TIERS] = { SIZE_MAX, 100, 8 };
/* By whether they are named: how far lasting watches may overspend. */
static const double most_debts[2] = { 6.0 * MILLISECOND, 30.0 * MILLISECOND };

struct turns {
	struct subjects *subjects;
	contender_list contenders;
	contender_list on;
	struct contender bursts;
	struct turn_room room;
	/* Both are by whether they are named; the others pay for those too. */
	double balances[2];
	double lasting_balances[2]; /* without the cost of turns */
	size_t threads;
	uint64_t now;
	uint64_t due;
	bool needs_shares;
	bool is_hindered;
	uint64_t random;
	/* These fade. */
	double elapsed_ns;
	double cost_ns;
	double delay_ns; /* the part of that which the target pays */
	double armed_ns;
	double armed_cost_ns;
};

struct turns *turns_create(struct subjects *subjects)
{
	struct turns *turns = NEW(struct turns);
	double budget = subjects->options->budget > 0 ? subjects->options->budget : INFINITY;

	*turns = (struct turns){
		subjects,
		.bursts = { .tier = TIER_OTHER, .registers = BURST_REGISTERS, .is_leaving = true },
		.room = { budget / 2, budget / 4, 0 },
		.due = UINT64_MAX,
	};
	vec_push(&turns->contenders, &turns->bursts);
	return turns;
}

static void free_contender(struct contender *contender)
{
	contender->subject->contender = NULL;
	vec_free(&contender->evidence);
	free(contender);
}

void turns_destroy(struct turns *turns)
{
	vec_each(contender, &turns->contenders)
		if ((*contender)->subject)
			free_contender(*contender);
	vec_free(&turns->contenders);
	vec_free(&turns->on);
	free(turns);
}

static struct contender *find(const struct turns *turns, uint32_t function)
{
	const struct subject *subject = map_get_pointer(&turns->subjects->by_function, function);

	return subject ? subject->contender : NULL;
}

static enum tier tier_of(const struct subject *subject)
{
	if (subject->named)
		return TIER_NAMED;
	return subject->is_own ? TIER_OWN : TIER_OTHER;
}

static void enlist(struct turns *turns, struct subject *subject)
{
	if (!subject->contender) {
		subject->contender = NEW(struct contender);
		*subject->contender =
			(struct contender){ subject, .registers = 1, .due = turns->now,
					    .covered_until = turns->now };
		vec_push(&turns->contenders, subject->contender);
		/* Libraries' functions come and go, and must not each be looked at on arrival. */
		subject->contender->off_since = turns->now;
		subject->contender->rest_ns = tier_of(subject) == TIER_OTHER ? DEBT_STEP : 0;
	}
	subject->contender->tier = tier_of(subject);
	subject->contender->is_leaving = false;
	turns->needs_shares = true;
	turns->due = 0;
}

void turns_add_named(struct turns *turns, struct subject *subject)
{
	enlist(turns, subject);
	subject->contender->may_last_from = subject->contender->failures = 0;
	subject->contender->due = turns->now;
}

static bool do_rows_need_bursts(const struct subjects *subjects)
{
	vec_each(subject, &subjects->ranking)
		if ((*subject)->study && !(*subject)->is_hidden &&
		    (*subject)->state == FUNCTION_PARKED)
			return true;
	return false;
}

void turns_review(struct turns *turns)
{
	size_t counts[TIERS] = { 0 };

	/* One that is called keeps its place, though no sample may meet it. */
	vec_each(place, &turns->contenders) {
		struct contender *contender = *place;
		const struct subject *subject = contender->subject;

		contender->is_leaving =
			!subject || subject->state == FUNCTION_BARRED ||
			(!subject->named && (contender->tier != TIER_OWN || contender->calls < 1));
		counts[contender->tier] += !contender->is_leaving;
	}
	vec_each(place, &turns->subjects->scripts) {
		struct subject *subject = *place;
		enum tier tier = tier_of(subject);
		bool is_counted = subject->contender && !subject->contender->is_leaving;

		if (subject->state == FUNCTION_BARRED)
			continue;
		if (is_counted || counts[tier]++ < most_contenders[tier])
			enlist(turns, subject);
	}
	turns->bursts.is_leaving =
		turns->contenders.count == 1 || !do_rows_need_bursts(turns->subjects);
	turns->needs_shares = true;
	if (turns->contenders.count > 1)
		turns->due = 0;
}

double turns_load(const struct turns *turns)
{
	return turns->cost_ns / fmax(turns->elapsed_ns, SAVINGS);
}

static double armed_load(const struct turns *turns)
{
	return turns->armed_cost_ns / fmax(turns->armed_ns, SAVINGS / 4.0);
}

/* Its load is then that of the last moments, in which it may have turned hot. */
static void end_dearest_lasting_watch(struct turns *turns, bool is_named, uint64_t elapsed_ns)
{
	struct contender *dearest = NULL;

	vec_each(on, &turns->on)
		if ((*on)->is_to_last && ((*on)->tier == TIER_NAMED) == is_named &&
		    (!dearest || (*on)->tick_cost_ns > dearest->tick_cost_ns))
			dearest = *on;
	if (!dearest || (!dearest->tick_cost_ns && armed_load(turns) < turns->room.automatic / 2))
		return;
	dearest->may_last_from = turns->now + (FIRST_RETRY << 2 * MIN(dearest->failures, 6));
	dearest->failures++;
	dearest->is_to_last = false;
	if ((double)dearest->tick_cost_ns > 2 * contender_load(dearest) * (double)elapsed_ns) {
		dearest->watched_ns = (double)elapsed_ns;
		dearest->cost_ns = (double)dearest->tick_cost_ns;
	}
	turns->needs_shares = true;
	turns->due = 0;
}

static void earn(double *balance, double income, double elapsed, double most_debt)
{
	*balance = fmax(fmin(*balance + income * elapsed, income * SAVINGS), -most_debt);
}

void turns_tick(struct turns *turns, struct turn_room room, uint64_t elapsed_ns)
{
	double elapsed = (double)elapsed_ns, fade = exp(-elapsed / LOAD_MEMORY);

	turns->room = room;
	turns->now = MAX(turns->now, turns->subjects->clocks.time);
	turns->elapsed_ns = (turns->elapsed_ns + elapsed) * fade;
	turns->cost_ns *= fade;
	turns->delay_ns *= fade;
	if (turns->on.count) {
		turns->armed_ns = (turns->armed_ns + elapsed) * fade;
		turns->armed_cost_ns *= fade;
	}
	for (int is_named = 0; is_named < 2; is_named++) {
		double income = is_named ? room.named : room.automatic;

		earn(&turns->balances[is_named], income, elapsed, MOST_DEBT);
		earn(&turns->lasting_balances[is_named], income, elapsed, most_debts[is_named]);
		if (turns->lasting_balances[is_named] <= -most_debts[is_named])
			end_dearest_lasting_watch(turns, is_named, elapsed_ns);
	}
	vec_each(on, &turns->on)
		(*on)->tick_cost_ns = 0;
}

static void pay(struct turns *turns, bool is_named, uint64_t ns)
{
	turns->cost_ns += (double)ns;
	turns->balances[false] -= (double)ns;
	turns->balances[true] -= is_named ? (double)ns : 0;
}

void turns_charge(struct turns *turns, uint32_t function, struct turn_cost cost)
{
	uint64_t time = cost.time, ns = cost.ns + cost.own_ns;
	struct contender *payer = function ? find(turns, function) : NULL;
	bool is_named = payer && payer->tier == TIER_NAMED;

	vec_each(on, &turns->on) {
		struct stretch *stretch = &(*on)->stretch;

		is_named |= !function && (*on)->tier == TIER_NAMED;
		if (time < stretch->from || time >= stretch->until)
			continue;
		stretch->all_cost_ns += cost.ns;
		stretch->cost_ns += *on == payer ? ns : 0;
	}
	pay(turns, is_named, ns);
	turns->delay_ns += (double)cost.ns;
	if (!function || (payer && payer->is_lasting)) {
		turns->lasting_balances[false] -= (double)ns;
		turns->lasting_balances[true] -= is_named ? (double)ns : 0;
	}
	turns->armed_cost_ns += function ? 0 : (double)ns;
	if (!payer || !payer->is_on)
		return;
	payer->tick_cost_ns += ns;
	payer->turn_cost_ns += ns;
	if (!payer->is_lasting && payer->turn_cost_ns > payer->most_turn_cost_ns)
		turns->due = 0;
}

/* From a half to one and a half, so that turns keep no step with the program. */
static double jitter(struct turns *turns)
{
	turns->random = map_mix(turns->random + 0x9e3779b9);
	return 0.5 + (double)(turns->random >> 11) / 0x1p53;
}

static double arming_cost(const struct turns *turns)
{
	return (double)(WAKING_COST + MAX(turns->threads, 1) * ARMING_COST);
}

/*
 * Many short turns are a fairer sample than a few long ones. But a turn must be worth its arming,
 * and waiting for its calls to end should not take most of its time.
 */
static double plan_length(const struct turns *turns, const struct contender *contender)
{
	double load = contender_load(contender), arming = arming_cost(turns);
	double least = arming * HITS_PER_ARMING / fmax(load, LEAST_PLANNED_LOAD);
	double length = fmax(contender->duty * USUAL_CYCLE, least);

	if (contender->watched_ns <= 0)
		length = arming * FIRST_TURN_PER_ARMING;
	length = fmax(length, fmin(3 * contender_mean_ns(contender), LONGEST_TURN));
	if (!isinf(turns->room.named) && load > 0)
		length = fmin(length, fmax(USUAL_TURN_COST, arming) / load);
	return fmax(length, SHORTEST_TURN);
}

static void end_stretch(struct turns *turns, struct contender *contender, uint64_t time)
{
	struct stretch *stretch = &contender->stretch;
	const struct contender *anchor = find(turns, contender->anchor);

	stretch->is_cut_short = !contender->is_lasting && time < stretch->until;
	stretch->until = MIN(stretch->until, time);
	stretch->lacks_lengths |= !contender->is_lasting && contender->open_calls;
	stretch->lacks_anchor |= !anchor || !anchor->is_lasting || anchor->on_since > stretch->from;
	if (!contender->is_lasting)
		contender->observed_ns += saturating_sub(stretch->until, stretch->from);
	if (contender->subject)
		contender_end_stretch(contender,
				      (struct stretch_setting){
					      turns->delay_ns / fmax(turns->elapsed_ns, SAVINGS),
					      turns->room.busy_cpus });
	*stretch = (struct stretch){ time, .until = contender->is_lasting ? UINT64_MAX : time };
}

static void take_off(struct turns *turns, struct contender *contender)
{
	vec_each(on, &turns->on)
		if (*on == contender)
			*on = turns->on.items[--turns->on.count];
	contender->is_on = contender->is_lasting = false;
	contender->open_calls = 0;
}

static enum turn_reason find_reason(const struct turns *turns, const struct contender *contender)
{
	double room = contender->tier == TIER_NAMED ? turns->room.named : turns->room.automatic;

	if (armed_load(turns) > room / 2)
		return TURNS_FOR_WATCHING;
	if (contender_load(contender) > room / TURN_REGISTERS)
		return TURNS_FOR_HITS;
	return contender_is_short(contender) ? TURNS_FOR_LENGTH : TURNS_FOR_REGISTERS;
}

static void order(const struct turns *turns, const struct contender *contender,
		  enum turn_action action, turn_order_list *orders)
{
	if (contender->subject)
		vec_push(orders, { action, contender->subject->function, contender->registers,
				   contender->is_lasting, find_reason(turns, contender) });
}

static void stop(struct turns *turns, struct contender *contender, turn_order_list *orders)
{
	bool was_lasting = contender->is_lasting;
	double length = was_lasting ? 0 : (double)saturating_sub(turns->now, contender->on_since);

	end_stretch(turns, contender, turns->now);
	take_off(turns, contender);
	contender->rest_ns = length * jitter(turns);
	contender->off_since = turns->now;
	turns->due = 0;
	order(turns, contender, TURN_STOP, orders);
}

static bool is_over(const struct turns *turns, const struct contender *contender)
{
	uint64_t patience =
		(uint64_t)fmin(SHORTEST_WAIT + 8 * contender_mean_ns(contender), LONGEST_WAIT);

	if (contender->is_leaving || contender->is_lasting)
		return contender->is_leaving || !contender->is_to_last;
	return contender->turn_cost_ns > contender->most_turn_cost_ns ||
	       (turns->now >= contender->stretch.until &&
		(!(contender->open_calls + contender->stretch.open_anchor_calls) ||
		 turns->now >= contender->stretch.until + patience));
}

static void start(struct turns *turns, struct contender *contender, turn_order_list *orders)
{
	bool is_first = contender->watched_ns <= 0;

	contender->is_on = true;
	contender->is_lasting = contender->is_to_last;
	contender->on_since = turns->now;
	contender->turn_cost_ns = contender->tick_cost_ns = 0;
	contender->most_turn_cost_ns = is_first ? FIRST_TURN_COST : MOST_TURN_COST;
	if (isinf(turns->room.named))
		contender->most_turn_cost_ns = UINT64_MAX;
	contender->stretch = (struct stretch){
		turns->now,
		.until = contender->is_lasting
				 ? UINT64_MAX
				 : turns->now +
					   (uint64_t)(plan_length(turns, contender) * jitter(turns))
	};
	vec_push(&turns->on, contender);
	order(turns, contender, TURN_START, orders);
}

/* Its rest goes by its present duty. */
static uint64_t due_of(const struct contender *contender)
{
	if (contender->is_to_last)
		return contender->due;
	if (contender->duty <= 0)
		return UINT64_MAX;
	return MAX(contender->due,
		   contender->off_since +
			   (uint64_t)fmin(contender->rest_ns * (1 / contender->duty - 1),
					  LONGEST_REST));
}

static struct contender *find_next(const struct turns *turns)
{
	struct contender *next = NULL;

	vec_each(place, &turns->contenders) {
		struct contender *contender = *place;
		bool is_due = due_of(contender) <= turns->now;

		if (contender->is_on || contender->is_leaving || due_of(contender) == UINT64_MAX)
			continue;
		if (contender->is_to_last && is_due)
			return contender;
		if (!next || due_of(contender) < due_of(next))
			next = contender;
	}
	return next;
}

static unsigned count_free(const struct turns *turns)
{
	unsigned taken = 0;

	vec_each(on, &turns->on)
		taken += (*on)->registers;
	return TURN_REGISTERS - MIN(taken, TURN_REGISTERS);
}

/* None may pass one that waits for more registers, which would then never get them. */
static void start_those_due(struct turns *turns, turn_order_list *orders)
{
	for (struct contender *next; (next = find_next(turns));) {
		if (due_of(next) > turns->now) {
			turns->due = MIN(turns->due, due_of(next));
			return;
		}
		if (next->registers > count_free(turns))
			return;
		if (turns->balances[next->tier == TIER_NAMED] < 0 && next->subject &&
		    !next->is_to_last) {
			turns->due =
				MIN(turns->due, turns->now + (uint64_t)(DEBT_STEP * jitter(turns)));
			return;
		}
		start(turns, next, orders);
	}
}

/* Those that are not on have a status too, so that the user is told why. */
static void tell_status(const struct turns *turns, struct contender *contender,
			turn_order_list *orders)
{
	bool is_worth_telling = contender->tier == TIER_NAMED || contender->counted_calls;

	if (contender->is_to_last || contender->is_leaving || !contender->subject ||
	    !(is_worth_telling || contender->was_lasting || contender->takes_turns))
		return;
	contender->takes_turns = contender->has_taken_turns = true;
	contender->was_lasting = false;
	order(turns, contender, TURN_STATUS, orders);
}

static void allot(struct turns *turns)
{
	vec_each(contender, &turns->contenders)
		(*contender)->arming_load = arming_cost(turns) / plan_length(turns, *contender);
	shares_allot(&turns->contenders, turns->subjects,
		     &(struct share_terms){ turns->room.named, turns->room.automatic,
					    armed_load(turns), turns->room.busy_cpus, turns->now });
	turns->needs_shares = false;
}

void turns_stop_those_over(struct turns *turns, uint64_t now, turn_order_list *orders)
{
	turns->now = MAX(turns->now, now);
	for (size_t i = turns->on.count; i-- > 0;) {
		struct contender *contender = turns->on.items[i];

		/* A turn gives way at once to a watch that the user has just asked for. */
		if (turns->is_hindered || is_over(turns, contender) ||
		    (!contender->is_lasting && contender->is_to_last &&
		     contender->tier == TIER_NAMED))
			stop(turns, contender, orders);
	}
}

void turns_act(struct turns *turns, uint64_t now, bool is_hindered, turn_order_list *orders)
{
	turns->now = MAX(turns->now, now);
	if (turns->now < turns->due && is_hindered == turns->is_hindered)
		return;
	turns->is_hindered = is_hindered;
	if (turns->needs_shares)
		allot(turns);
	turns_stop_those_over(turns, now, orders);
	turns->due = UINT64_MAX;
	if (is_hindered)
		return;
	start_those_due(turns, orders);
	vec_each(contender, &turns->contenders)
		tell_status(turns, *contender, orders);
	vec_each(on, &turns->on)
		if (!(*on)->is_lasting)
			turns->due =
				MIN(turns->due,
				    turns->now < (*on)->stretch.until
					    ? (*on)->stretch.until
					    : turns->now +
						      MAX(WAIT_STEP,
							  (turns->now - (*on)->stretch.until) / 4));
}

uint64_t turns_next_due(const struct turns *turns)
{
	return turns->due;
}

void turns_begin(struct turns *turns, uint32_t function, uint64_t time, size_t threads)
{
	struct contender *contender = find(turns, function);
	struct stretch *stretch = &contender->stretch;
	uint64_t delay = saturating_sub(time, stretch->from);

	stretch->from += delay;
	stretch->until += contender->is_lasting ? 0 : delay;
	contender->was_lasting |= contender->is_lasting;
	contender->takes_turns &= !contender->is_lasting;
	turns->threads = threads;
	pay(turns, contender->tier == TIER_NAMED, (uint64_t)arming_cost(turns));
}

void turns_put_off(struct turns *turns, uint32_t function, unsigned registers, uint64_t until)
{
	struct contender *contender = find(turns, function);

	if (!contender)
		return;
	if (contender->is_lasting)
		end_stretch(turns, contender, turns->now);
	take_off(turns, contender);
	contender->due = until;
	if (registers && registers != contender->registers)
		turns->needs_shares = true;
	contender->registers = registers ? registers : contender->registers;
	turns->due = 0;
}

void turns_doubt(struct turns *turns, uint32_t function)
{
	struct contender *contender = find(turns, function);

	if (contender)
		contender->stretch.is_doubted = contender->stretch.lacks_lengths =
			contender->stretch.lacks_anchor = true;
}

bool turns_admit(struct turns *turns, uint32_t function, struct turn_entry entry)
{
	struct contender *contender = find(turns, function);
	struct stretch *stretch = contender ? &contender->stretch : NULL;

	if (!contender || !contender->is_on || entry.time < stretch->from ||
	    (entry.time >= stretch->until && !entry.is_nested && !entry.is_in_anchor_call))
		return false;
	if (entry.time < stretch->until) {
		stretch->calls++;
		stretch->strays += entry.anchor != contender->anchor;
		stretch->last_anchor = entry.anchor;
	}
	stretch->anchored_calls += entry.is_in_anchor_call;
	stretch->lacks_lengths |= entry.is_nested;
	contender->counted_calls++;
	contender->open_calls++;
	return true;
}

bool turns_admit_anchor(struct turns *turns, uint32_t function, uint32_t anchor, uint64_t time)
{
	struct contender *contender = find(turns, function);

	if (!contender || contender->is_lasting || contender->anchor != anchor ||
	    contender->unfit_anchor == anchor || time < contender->stretch.from ||
	    time >= contender->stretch.until)
		return false;
	if (contender->stretch.anchor_entries++ &&
	    (contender->stretch.open_anchor_calls ||
	     (double)contender->turn_cost_ns > USUAL_TURN_COST))
		return false;
	/* The first may cost as much as a whole turn. */
	if (!contender->stretch.anchor_calls++ && contender->most_turn_cost_ns != UINT64_MAX)
		contender->most_turn_cost_ns = contender->turn_cost_ns + MOST_TURN_COST;
	contender->stretch.open_anchor_calls++;
	return true;
}

void turns_end_anchor(struct turns *turns, uint32_t function, bool is_whole)
{
	struct contender *contender = find(turns, function);

	if (!contender || !contender->stretch.open_anchor_calls)
		return;
	contender->stretch.open_anchor_calls--;
	contender->stretch.lacks_anchor |= !is_whole;
}

void turns_end_call(struct turns *turns, uint32_t function, struct turn_call call)
{
	struct contender *contender = find(turns, function);

	if (!contender || !contender->open_calls)
		return;
	contender->open_calls--;
	contender->stretch.lacks_lengths |= !call.has_length || !call.is_all_on_thread;
	if (!call.has_length)
		return;
	contender->stretch.timed_calls++;
	contender->stretch.lengths_ns += call.length_ns;
	contender->ended_calls++;
	contender->ended_ns += (double)call.length_ns;
}

double turns_weight(const struct turns *turns, uint32_t function)
{
	const struct contender *contender = find(turns, function);

	if (!contender || contender->is_leaving || contender->duty <= 0)
		return 0;
	if (contender->is_lasting || !contender->is_on)
		return 1;

	const struct stretch *stretch = &contender->stretch;

	return fmax((double)saturating_sub(stretch->until, contender->covered_until) /
			    fmax((double)(stretch->until - stretch->from), 1),
		    1);
}

double turns_mean_ns(const struct turns *turns, uint32_t function)
{
	return find(turns, function) ? contender_mean_ns(find(turns, function)) : 0;
}

void turns_put_functions(const struct turns *turns, struct map *functions)
{
	vec_each(contender, &turns->contenders)
		if ((*contender)->subject)
			map_put(functions, (*contender)->subject->function, 1);
}

void turns_close_interval(struct turns *turns, struct interval *interval, bool is_last)
{
	size_t kept = 0;

	vec_each(place, &turns->contenders) {
		struct contender *contender = *place;
		uint64_t end = interval->start_ns + interval->length_ns;

		/* The end of the run has nothing to do with its calls, so it cuts no turn short. */
		if (is_last && contender->is_on) {
			contender->stretch.until = MIN(contender->stretch.until, end);
			contender->stretch.lacks_anchor = true;
			contender->open_calls = 0;
		}
		if (contender->is_lasting || (is_last && contender->is_on))
			end_stretch(turns, contender, end);
		contender->has_taken_turns |= contender->takes_turns;
		if (contender->subject)
			contender_close_interval(contender, interval);
		if (contender->subject && contender->is_leaving && !contender->is_on)
			free_contender(contender);
		else
			turns->contenders.items[kept++] = contender;
	}
	turns->contenders.count = kept;
}
