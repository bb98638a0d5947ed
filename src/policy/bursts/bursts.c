#include "policy/bursts/bursts.h"

#include <math.h>

#include "policy/bursts/needs.h"

#define MOST_STUDIES 128
/* Bursts a second, for each percent of the budget. More would double proftop's own CPU time. */
#define MOST_PICKS_PER_PERCENT 30
#define MOST_PICKS_PER_BURST 2.5
#define SURPLUS 4 /* where few functions need bursts, each gets up to this many times its need */

#define MOST_HITS 160
/* A burst starts about 0.1 ms after its sample, so samples cannot speak for shorter calls. */
#define LEAST_LONG_CALL (400 * MICROSECOND)
#define LONG_CALL_RATIO 8 /* to the usual call */

/* One of the bursts that could start from a sample. */
struct ticket {
	struct study *study;
	struct turns *turns;
	enum burst_kind kind;
	double weight;
	struct wait *wait; /* of its turns */
};

struct bursts {
	struct subjects *subjects;
	VEC(struct study *) studies;
	struct clocks reviewed; /* as of the last review */
	uint64_t sampled_ns;	/* since then */
	uint64_t sample_ns;	/* the weight of the latest sample */
	struct demand demand;
	double spare_picks; /* for each burst */
	double pick_chance;
	double supply; /* the bursts that there have lately been, for each that was needed */
	double hunger; /* the share of recent ticks in which the budget held back needed bursts */
	struct turns calibrations;
	VEC(struct ticket) tickets; /* of the sample in hand */
	VEC(struct study *) stack;  /* its functions, each once */
	unsigned short seed[3];
};

struct bursts *bursts_create(struct subjects *subjects)
{
	struct bursts *bursts = NEW(struct bursts);

	bursts->subjects = subjects;
	return bursts;
}

void bursts_destroy(struct bursts *bursts)
{
	vec_each(study, &bursts->studies)
		free(*study);
	vec_free(&bursts->studies);
	vec_free(&bursts->tickets);
	vec_free(&bursts->stack);
	free(bursts);
}

static struct study *find_study(const struct bursts *bursts, uint32_t function)
{
	const struct subject *subject = map_get_pointer(&bursts->subjects->by_function, function);

	return subject ? subject->study : NULL;
}

void bursts_note_sample(struct bursts *bursts, uint64_t cpu_ns)
{
	bursts->sampled_ns += cpu_ns;
	bursts->sample_ns = cpu_ns ? cpu_ns : bursts->sample_ns;
}

static bool can_have_bursts(const struct subject *subject)
{
	return !subject_is_timed(subject) && subject->state != FUNCTION_HELD &&
	       (!subject->helper || subject->named);
}

static void settle(struct bursts *bursts)
{
	const struct clocks *now = &bursts->subjects->clocks;
	const struct stretch stretch = { bursts->reviewed.time, now->time - bursts->reviewed.time,
					 saturating_sub(now->cpu_time, bursts->reviewed.cpu_time),
					 bursts->sampled_ns };

	vec_each(study, &bursts->studies)
		study_update(*study, bursts->subjects, &stretch);
	bursts->reviewed = *now;
	bursts->sampled_ns = 0;
}

static int compare_ranks(const void *a, const void *b)
{
	return COMPARE((*(struct study *const *)a)->rank, (*(struct study *const *)b)->rank);
}

/* Those that rely on bursts come first, because a wide pattern can name thousands that do not. */
static void choose_studies(struct bursts *bursts)
{
	size_t rank = 0, counts[2] = { 0 };

	vec_each(study, &bursts->studies)
		(*study)->rank = SIZE_MAX;
	vec_each(place, &bursts->subjects->ranking) {
		struct subject *subject = *place;

		if (!subject_deserves_bursts(bursts->subjects, subject) ||
		    counts[can_have_bursts(subject)]++ >= MOST_STUDIES)
			continue;
		if (!subject->study) {
			subject->study = NEW(struct study);
			subject->study->subject = subject;
			vec_push(&bursts->studies, subject->study);
		}
		subject->study->rank = rank++;
	}
	vec_sort(&bursts->studies, compare_ranks);
}

void bursts_review(struct bursts *bursts)
{
	if (bursts->subjects->options->budget <= 0)
		return;
	settle(bursts);
	choose_studies(bursts);
	bursts->demand = (struct demand){ .is_stretched = bursts->demand.is_stretched };
	vec_each(study, &bursts->studies) {
		for (int kind = 0; kind < BURST_KINDS; kind++)
			(*study)->turns[kind].need = 0;
		if ((*study)->rank != SIZE_MAX && can_have_bursts((*study)->subject))
			needs_assess(*study, bursts->subjects, &bursts->demand);
	}
	/* Every length depends on a hit's cost, so the first calibrations come before all else. */
	bursts->calibrations.need =
		bursts->demand.total *
		(bursts->calibrations.count < FEWEST_BURSTS ? 1 : MINOR_NEED / 4);
}

void bursts_set_pace(struct bursts *bursts, double wealth, double busy_cpus, double fade)
{
	double samples = busy_cpus * SECOND / (double)MAX(bursts->sample_ns, 1);
	double most = MOST_PICKS_PER_PERCENT * 100 * bursts->subjects->options->budget;
	double wanted = fmin(bursts->demand.total * SURPLUS, most) * wealth;
	double supply = fmin(wanted, samples) / (bursts->demand.total + MINOR_NEED);
	bool is_hungry = wanted < fmin(bursts->demand.total, fmin(most, samples));
	/* A pick costs a twentieth of a burst, so it pays to pass over some for the rarer rows. */
	double picks_per_burst =
		fmin(fmin(2 * bursts->demand.rarest, samples) / (wanted + 1), MOST_PICKS_PER_BURST);

	bursts->demand.is_stretched = 2 * bursts->demand.total > fmin(most, samples);
	bursts->supply = bursts->supply * fade + supply * (1 - fade);
	bursts->hunger = bursts->hunger * fade + is_hungry * (1 - fade);
	bursts->spare_picks = fmax(picks_per_burst - 1, 0) * (1 - bursts->hunger);
	bursts->pick_chance = bursts->subjects->clocks.can_burst && wanted > 0
				      ? fmin(wanted * (1 + bursts->spare_picks) / samples, 1)
				      : 0;
}

bool bursts_are_starved(const struct bursts *bursts)
{
	return bursts->hunger > 0.5;
}

double bursts_pick_chance(const struct bursts *bursts)
{
	return bursts->pick_chance;
}

/* `share` is of the samples that it could start from. */
static void offer(struct bursts *bursts, struct ticket ticket, double share)
{
	ticket.weight = ticket.turns->need / share;
	if (ticket.weight > 0 && can_have_bursts(ticket.study->subject))
		vec_push(&bursts->tickets, ticket);
}

static bool is_further_out(const struct burst_chance *chance, size_t place)
{
	for (size_t i = 0; i < place; i++)
		if (chance->frames[i].function == chance->frames[place].function)
			return true;
	return false;
}

static void list_tickets(struct bursts *bursts, const struct burst_chance *chance)
{
	struct study *innermost = NULL;

	bursts->tickets.count = bursts->stack.count = 0;
	for (size_t i = 0; i < chance->count; i++) {
		struct study *study = find_study(bursts, chance->frames[i].function);

		if (!study || is_further_out(chance, i))
			continue;
		vec_push(&bursts->stack, study);

		/* A function that few samples find must win on more of those. */
		double share = fmax(study_share(bursts->subjects, study), BUSY_SHARE / 2);

		offer(bursts,
		      (struct ticket){ study, &study->turns[BURST_TIMING], .kind = BURST_TIMING },
		      share);
		offer(bursts,
		      (struct ticket){ study, &study->turns[BURST_CHECKING],
				       .kind = BURST_CHECKING },
		      share);
		if (!innermost && study_calls_per_ns(study) > 0 &&
		    !study->turns[BURST_CALIBRATING].is_refused)
			innermost = study;
	}
	vec_each(study, &bursts->studies)
		offer(bursts,
		      (struct ticket){ *study, &(*study)->turns[BURST_COUNTING],
				       .kind = BURST_COUNTING },
		      1);
	if (innermost)
		offer(bursts,
		      (struct ticket){ innermost, &bursts->calibrations,
				       .kind = BURST_CALIBRATING },
		      1);
}

/* The other tickets' claim on a sample is 1 on average. The sorts part at 0.7, 1.4 and 2.8. */
static int sort_by_contest(double claim)
{
	return ilogb(fmin(fmax(2.8 * claim, 1), 1 << (CONTESTS - 1)));
}

/*
 * A burst that is overdue is far likelier, so that each function gets its few at an even pace. So
 * is the first of a function whose method waits for it. Returns the weight of all the tickets.
 */
static double weigh_tickets(struct bursts *bursts, const struct burst_chance *chance)
{
	double wanted = 0, total = 0;

	vec_each(ticket, &bursts->tickets)
		wanted += ticket->weight;
	vec_each(ticket, &bursts->tickets) {
		struct turns *turns = ticket->turns;
		struct wait *wait = ticket->wait = &turns->waits[sort_by_contest(
			(wanted - ticket->weight) / bursts->demand.total)];
		double due = 1 + (ticket->study->subject->state == FUNCTION_UNTRACED);

		wait->cpu_ns += (uint64_t)((double)chance->weight_ns / bursts->pick_chance);
		if (turns->offered_at) {
			wait->elapsed_ns += saturating_sub(chance->time, turns->offered_at);
			turns->offered_at = MAX(chance->time, turns->offered_at);
			due = turns->need * bursts->supply * (double)wait->elapsed_ns / SECOND +
			      MINOR_NEED;
		}
		ticket->weight *= due * due * due;
		total += ticket->weight;
	}
	return total;
}

/*
 * Returns NULL if it draws a blank. A burst stands for all the samples of its sort that it could
 * have started from since the last.
 */
static const struct ticket *draw(struct bursts *bursts, const struct burst_chance *chance,
				 uint64_t *stands_for_ns)
{
	list_tickets(bursts, chance);
	study_note_stack(bursts->stack.items, bursts->stack.count);

	/* The blanks weigh about as much as the tickets do while none is overdue. */
	double left = erand48(bursts->seed) * (weigh_tickets(bursts, chance) +
					       bursts->spare_picks * bursts->demand.total / 2);

	if (chance->is_barred)
		return NULL;
	vec_each(ticket, &bursts->tickets) {
		left -= ticket->weight;
		if (left >= 0)
			continue;
		*stands_for_ns = ticket->wait->cpu_ns;
		*ticket->wait = (struct wait){ 0 };
		ticket->turns->offered_at = MAX(chance->time, 1);
		return ticket;
	}
	return NULL;
}

/* It gives up an anchor whose periods seldom fit in a burst, until those bursts have faded. */
static uint32_t choose_anchor(const struct study *study, const struct burst_chance *chance)
{
	const struct moments *counted = &study->sums.of[EVIDENCE_ANCHOR];

	if (!study_needs_anchor(study) ||
	    (counted->rows > FEWEST_BURSTS && counted->doubt > counted->stands_for_ns / 2))
		return NO_FUNCTION;
	return chance->find_anchor(chance->context, study->subject->function);
}

/* In recursion the sample's time is in the length of several calls, and any may be the one. */
static bool choose_frame(struct bursts *bursts, const struct burst_chance *chance,
			 struct burst_plan *plan, size_t *frame)
{
	uint64_t calls = 0;

	for (size_t i = 0; i < chance->count; i++)
		if (chance->frames[i].function == plan->function &&
		    (uint64_t)nrand48(bursts->seed) % ++calls == 0)
			*frame = i;
	plan->stands_for_ns *= calls;
	plan->return_address = chance->frames[*frame].return_address;
	return plan->return_address && plan->return_address != RETURN_ADDRESS_NOT_COPIED;
}

/* Where a thread works for long at a stretch, requests queue anyway, and more does no harm. */
static double afford_delay(const struct burst_chance *chance)
{
	return fmax(DELAY_NS, (double)chance->run_ns / 4);
}

/* How many hits delay no request by much. More do no harm if they lie far apart. */
static uint32_t afford_hits(const struct burst_chance *chance, double gap_ns, uint32_t most)
{
	double in_a_stretch = afford_delay(chance) / (double)chance->hit_ns;
	double far_apart = DELAY_NS / fmax((double)chance->hit_ns - gap_ns / 4, 1);

	return (uint32_t)fmin(fmax(fmax(in_a_stretch, far_apart), FEWEST_HITS), most);
}

/* No limit on hits keeps a burst from slowing a loop for milliseconds, so such bursts are rare. */
static bool thin_out(struct bursts *bursts, const struct burst_chance *chance,
		     const struct turns *turns, uint64_t *stands_for_ns)
{
	double excess = fmax(turns->slowed_ns / afford_delay(chance), 1);

	*stands_for_ns = (uint64_t)((double)*stands_for_ns * excess);
	return excess > 1 && erand48(bursts->seed) * excess > 1;
}

static void watch_pairs(struct burst_plan *plan, uint32_t hits)
{
	/* The last entry ends the burst, and there may be one exit before the first. */
	plan->most_hits[WATCH_ENTRY] = hits / 2 + 1;
	plan->most_hits[WATCH_EXIT] = hits / 2 + 2;
}

static void plan_counting(struct bursts *bursts, const struct study *study,
			  const struct burst_chance *chance, struct burst_plan *plan)
{
	plan->anchor = choose_anchor(study, chance);
	plan->window_ns = study->window_ns;
	plan->most_hits[WATCH_ENTRY] = FEWEST_HITS;
	if (plan->anchor) {
		double calls = plan->anchor == study->sums.anchor
				       ? evidence_ratio(&study->sums, EVIDENCE_ANCHOR)
				       : 0;

		subjects_find(bursts->subjects, plan->anchor)->anchors_until =
			bursts->subjects->clocks.time + MINUTE;
		plan->most_hits[WATCH_ENTRY] = afford_hits(chance, 0, MOST_HITS) + 2;
		plan->most_hits[WATCH_ANCHOR] =
			2 + (uint32_t)(calls > 0 ? FEWEST_HITS / 2.0 / (calls + 1) : 0);
	} else if (plan->kind == BURST_COUNTING && study->is_timed_by_counting) {
		plan->return_address = study->return_address;
		watch_pairs(plan, afford_hits(chance, 0, 2 * FEWEST_HITS));
	}
}

bool bursts_plan(struct bursts *bursts, const struct burst_chance *chance, struct burst_plan *plan,
		 size_t *frame)
{
	uint64_t stands_for_ns;
	const struct ticket *ticket =
		bursts->pick_chance > 0 ? draw(bursts, chance, &stands_for_ns) : NULL;

	if (!ticket || thin_out(bursts, chance, ticket->turns, &stands_for_ns))
		return false;

	const struct study *study = ticket->study;
	uint64_t usual_ns = (uint64_t)(evidence_ratio(&study->sums, EVIDENCE_LENGTH) * MILLICALLS);

	*plan = (struct burst_plan){ .kind = ticket->kind,
				     .function = study->subject->function,
				     .stands_for_ns = stands_for_ns,
				     .long_ns = MAX(LEAST_LONG_CALL, LONG_CALL_RATIO * usual_ns),
				     .usual_ns = usual_ns };
	if (plan->kind == BURST_CALIBRATING) {
		watch_pairs(plan, FEWEST_HITS / 2);
		return true;
	}
	if (plan->kind != BURST_TIMING) {
		plan_counting(bursts, study, chance, plan);
		return plan->kind == BURST_COUNTING || plan->anchor;
	}

	/* A count is best had from many short bursts, and a p99 from few long ones. */
	bool wants_calls = bursts->demand.is_stretched && study->timed_calls >= FEWEST_TIMED &&
			   !study_needs_lengths(study, bursts->subjects);

	watch_pairs(plan, afford_hits(chance, study->call_gap_ns / 2,
				      wants_calls ? MOST_HITS : 2 * FEWEST_HITS));
	return choose_frame(bursts, chance, plan, frame);
}

bool bursts_may_need_anchor(const struct bursts *bursts, uint32_t function)
{
	const struct study *study = find_study(bursts, function);

	return study && study_is_short(study);
}

void bursts_refuse(struct bursts *bursts, const struct burst_plan *plan)
{
	struct study *study = find_study(bursts, plan->function);

	if (!study)
		return;
	study->turns[plan->kind].is_refused = true;
	study->turns[plan->kind].need = 0;
}

/* A window should end just before the hits run out, or the calls at its end go unseen. */
static void fit_window(struct study *study, const struct burst_log *log)
{
	uint64_t longer = study->window_ns ? study->window_ns * 5 / 4 : BURST_PATIENCE;

	study->window_ns = MIN(longer, BURST_PATIENCE);
	if (log->is_at_limit)
		study->window_ns =
			MIN(study->window_ns, (uint64_t)(burst_log_span_ns(log) * 0.8) + 1);
}

void bursts_learn(struct bursts *bursts, const struct burst_log *log, const evidence_list *evidence)
{
	const struct burst_plan *plan = &log->plan;
	struct study *study = find_study(bursts, plan->function);

	if (!study && plan->kind != BURST_CALIBRATING)
		return;

	struct turns *turns =
		plan->kind == BURST_CALIBRATING ? &bursts->calibrations : &study->turns[plan->kind];

	turns->slowed_ns = burst_log_slowed_ns(log);
	if (plan->kind == BURST_CALIBRATING) {
		turns->count += log->calls.count > 0;
		return;
	}
	turns->count++;
	turns->calls += (double)log->calls.count;
	turns->idle_count += !log->calls.count;
	vec_each(row, evidence)
		evidence_add(&study->sums, row);
	vec_each(call, &log->calls)
		study->timed_calls += call->timed_weight > 0;
	/* It follows a dense phase at once, and forgets it slowly. */
	if (plan->kind == BURST_TIMING && log->calls.count > 1)
		study->call_gap_ns = fmin(
			(vec_last(&log->calls)->began.elapsed_ns -
			 log->calls.items->began.elapsed_ns) /
				(double)log->calls.count,
			study->call_gap_ns != 0 ? 2 * study->call_gap_ns + log->hit_ns : INFINITY);
	study->last_burst_at = MAX(bursts->subjects->clocks.time, 1);
	study->observed_ns += study_relies_on_bursts(study) ? log->elapsed_ns : 0;
	if (plan->kind == BURST_COUNTING || (!study->window_ns && log->is_at_limit))
		fit_window(study, log);
	if (plan->kind == BURST_COUNTING && log->calls.count)
		study->return_address =
			log->calls.items[nrand48(bursts->seed) % log->calls.count].return_address;
	/* The first burst is all that the choice of lasting probes has to go by. */
	if (log->calls.count && study->count.calls <= 0)
		study->first_rate = (double)log->calls.count / fmax(log->end_cpu_ns, 1);
}

bool bursts_stand_in(const struct bursts *bursts, uint32_t function)
{
	const struct study *study = find_study(bursts, function);

	return study && study_relies_on_bursts(study);
}

void bursts_count(struct bursts *bursts, uint32_t function, uint64_t calls)
{
	struct study *study = find_study(bursts, function);

	study->counted_calls += calls;
	study->has_relied_on_bursts |= calls > 0;
}

void bursts_close_interval(struct bursts *bursts, struct interval *interval)
{
	settle(bursts);
	vec_each(study, &bursts->studies)
		study_close_interval(*study, interval);
	for (; bursts->studies.count && (*vec_last(&bursts->studies))->rank == SIZE_MAX;
	     bursts->studies.count--) {
		(*vec_last(&bursts->studies))->subject->study = NULL;
		free(*vec_last(&bursts->studies));
	}
}
