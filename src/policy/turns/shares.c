#include "policy/turns/shares.h"

#include <math.h>

#define STEPS 24	    /* of a bisection */
#define MOST_FACTOR 1e6	    /* that one looks for, and its inverse the least */
#define LASTING_DUTY 0.7    /* from which a watch becomes lasting */
#define STAYING_DUTY 0.4    /* down to which it stays so */
#define LOAD_MARGIN 1.25    /* that it must fit with, to become so */
#define OVERBOOKING 1.3	    /* of the room. Turns come late, and wait while it is overspent. */
#define KEPT_FOR_OTHERS 0.3 /* registers that own code leaves to libraries and bursts */
/* Calls come in clumps, so more than these in a second tell no more. */
#define MOST_TELLING_RATE 40.0
#define LEAST_TELLING_RATE 2.0
#define SILENCE (150 * MILLISECOND) /* of watching, after which one with no calls gives way */
#define LEAST_WORTH 0.2 /* that of a function with no time is that of this share of a thread */
#define ANONYMOUS_WORTH 0.5
#define SILENT_WEIGHT 0.002
#define SHORT_CALLS_DUTY 0.3
#define HOT_DUTY 0.0005 /* enough to notice that it has cooled */

struct claim {
	struct contender *contender;
	double weight;
	double load;
	double most_duty;
	bool may_last;
};

struct allotment {
	VEC(struct claim) claims; /* of one tier, but for those that have a lasting watch */
	double registers;
	double room;
	unsigned free_registers; /* of lasting watches */
};

static double find_weight(const struct contender *contender, const struct subjects *subjects)
{
	const struct subject *subject = contender->subject;

	if (!subject)
		return 1 / sqrt(LEAST_TELLING_RATE);

	double rate = contender->watched_ns > 0 ? contender->calls / contender->watched_ns * SECOND
						: MOST_TELLING_RATE;
	/* No sample sees a call that is suspended. */
	double share = fmin(fmax(subject->wall_ns / (subjects->elapsed_ns + 1),
				 rate * contender_mean_ns(contender) / SECOND),
			    1);
	double worth = (LEAST_WORTH + share) * (subject->is_hidden ? ANONYMOUS_WORTH : 1);

	if (MAX(subject->on_screen_until, subject->expanded_until) > subjects->clocks.time)
		worth *= 2;
	/* The main loop's function is never called again, but a sample can show that another is. */
	if (contender->calls < 0.1 && contender->watched_ns >= SILENCE &&
	    subject->beginnings < 0.5 && !subject->named)
		worth *= SILENT_WEIGHT;
	return sqrt(worth / fmin(fmax(rate, LEAST_TELLING_RATE), MOST_TELLING_RATE));
}

static struct claim make_claim(struct contender *contender, const struct subjects *subjects,
			       const struct share_terms *terms, double most_duty)
{
	double load = contender_load(contender);

	if (isinf(terms->named_room))
		return (struct claim){ contender, find_weight(contender, subjects), 0, 1,
				       contender->subject };
	if (load > MOST_TURN_LOAD * fmax(terms->busy_cpus, 1))
		most_duty = fmin(most_duty, HOT_DUTY);
	/* A comprehension that came and went as an anchor would spoil its callees' turns. */
	if (contender_is_short(contender) || !contender->subject ||
	    (contender->subject->is_hidden && contender->tier != TIER_NAMED))
		most_duty = fmin(most_duty, SHORT_CALLS_DUTY);
	return (struct claim){ contender, find_weight(contender, subjects), load, most_duty,
			       most_duty >= 1 && terms->now >= contender->may_last_from };
}

/* Duties go by weight, and so do the most loads that they may bring. */
struct levels {
	double duty;
	double load;
};

struct use {
	double registers;
	double load;
};

static struct use apply(const struct allotment *allotment, struct levels levels, bool with_arming)
{
	struct use use = { 0 };

	vec_each(claim, &allotment->claims) {
		struct contender *contender = claim->contender;
		double load = claim->load +
			      (contender->subject && with_arming ? contender->arming_load : 0);

		contender->duty = fmin(claim->weight * levels.duty, claim->most_duty);
		if (load > 0)
			contender->duty = fmin(contender->duty, claim->weight * levels.load / load);
		if (contender->registers > allotment->free_registers)
			contender->duty = 0;
		use.registers += contender->duty * contender->registers;
		use.load += contender->duty * load;
	}
	return use;
}

/* Raises one of the levels as far as the registers and the room allow. */
static void raise_level(const struct allotment *allotment, struct levels *levels, double *level,
			bool with_arming)
{
	double low = 1 / MOST_FACTOR, high = MOST_FACTOR;

	for (int i = 0; i < STEPS; i++) {
		*level = sqrt(low * high);

		const struct use use = apply(allotment, *levels, with_arming);

		if (level == &levels->duty ? use.registers <= allotment->registers
					   : use.load <= allotment->room)
			low = *level;
		else
			high = *level;
	}
	*level = low;
}

static struct use solve(const struct allotment *allotment, bool with_arming)
{
	struct levels levels = { MOST_FACTOR, MOST_FACTOR };

	/* Dear functions leave registers over, which the second round gives to the others. */
	for (int round = 0; round < 2; round++) {
		raise_level(allotment, &levels, &levels.duty, with_arming);
		raise_level(allotment, &levels, &levels.load, with_arming);
	}
	return apply(allotment, levels, with_arming);
}

/* It must leave each of the others enough registers for a turn. */
static bool can_last(const struct allotment *allotment, const struct claim *claim, unsigned kept)
{
	const struct contender *contender = claim->contender;
	unsigned wanted = 0;

	vec_each(other, &allotment->claims) {
		wanted += other->contender->registers;
		if (other != claim && other->contender->duty > 0)
			kept = MAX(kept, other->contender->registers);
	}
	if (!claim->may_last || contender->registers + kept > allotment->free_registers)
		return false;
	/* While all named ones fit, each keeps its watch until that has really cost too much. */
	if (contender->is_lasting && contender->tier == TIER_NAMED &&
	    wanted <= allotment->free_registers)
		return true;
	return contender->duty >= (contender->is_lasting ? STAYING_DUTY : LASTING_DUTY) &&
	       claim->load * (contender->is_lasting ? 1 : LOAD_MARGIN) <= allotment->room;
}

/* One that has such a watch gives it up only to one that is clearly better. */
static double rank_for_lasting(const struct claim *claim)
{
	return claim->weight * (claim->contender->is_lasting ? 1.5 : 1);
}

static bool grant_lasting_watch(struct allotment *allotment, unsigned kept)
{
	struct claim *best = NULL;

	vec_each(claim, &allotment->claims)
		if (can_last(allotment, claim, kept) &&
		    (!best || rank_for_lasting(claim) > rank_for_lasting(best)))
			best = claim;
	if (!best)
		return false;
	best->contender->duty = 1;
	best->contender->is_to_last = true;
	allotment->free_registers -= best->contender->registers;
	allotment->registers = fmax(allotment->registers - best->contender->registers,
				    allotment->free_registers / 2.0);
	allotment->room -= best->load;
	*best = allotment->claims.items[--allotment->claims.count];
	return true;
}

/* The most registers that a turn of a later tier needs, or 0 if there is none. */
static unsigned count_kept(const contender_list *contenders, enum tier tier)
{
	unsigned kept = 0;

	vec_each(contender, contenders)
		if (tier == TIER_OWN && (*contender)->tier == TIER_OTHER &&
		    !(*contender)->is_leaving)
			kept = MAX(kept, (*contender)->subject ? 1 : (*contender)->registers);
	return kept;
}

void shares_allot(const contender_list *contenders, const struct subjects *subjects,
		  const struct share_terms *terms)
{
	struct allotment allotment = { .free_registers = TURN_REGISTERS };
	double spent = 0, registers = TURN_REGISTERS;
	unsigned for_earlier = 0; /* the most registers that a turn of an earlier tier needs */

	for (enum tier tier = 0; tier < TIERS; tier++) {
		double room = tier == TIER_NAMED ? terms->named_room : terms->automatic_room;
		/* Where being watched at all is dear, the turns come together, and then none. */
		double armed = fmin(room / 2 / fmax(terms->armed_load, 1e-9), 1);
		unsigned kept = count_kept(contenders, tier);
		double left = fmax(registers * armed - (kept ? KEPT_FOR_OTHERS * armed : 0), 0);

		allotment.claims.count = 0;
		allotment.registers = left;
		allotment.room = room = room - spent - terms->armed_load * armed;
		vec_each(contender, contenders) {
			if ((*contender)->tier != tier)
				continue;
			(*contender)->duty = 0;
			(*contender)->is_to_last = false;
			if (!(*contender)->is_leaving)
				vec_push(&allotment.claims,
					 make_claim(*contender, subjects, terms, armed));
		}
		if (!allotment.claims.count)
			continue;

		unsigned before = allotment.free_registers;

		/* Lasting watches are armed only once, so they are chosen without that cost. */
		do
			solve(&allotment, false);
		while (grant_lasting_watch(&allotment, MAX(kept, for_earlier)));

		double spare = allotment.room;

		allotment.room *= OVERBOOKING;

		const struct use use = solve(&allotment, true);

		vec_each(claim, &allotment.claims)
			if (claim->contender->duty > 0)
				for_earlier = MAX(for_earlier, claim->contender->registers);
		spent += isinf(room) ? 0 : room - spare + use.load;
		registers = fmax(registers - (before - allotment.free_registers) - use.registers,
				 kept ? KEPT_FOR_OTHERS : 0);
	}
	vec_free(&allotment.claims);
}
