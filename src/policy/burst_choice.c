#include "policy/burst_choice.h"

#include <math.h>

#define USUAL_HIT_NS 1500.0
#define DEAR_HIT_NS 2500.0
#define LIGHT_LOAD 0.3 /* probes' cost over the process's own time, at which that can be told */
#define CLEAR_LOAD 0.1 /* and at which it can be told well */
#define GOOD_ERROR 0.25
#define WANTED_ROOT_ERROR 0.14
#define ROOT_LOAD 0.15
#define FEWEST_ROOT_CALLS 30
#define WANTED_ERROR 0.1
#define FIRST_BURSTS 4 /* that a function gets before its error means anything */
#define CLOSE_RATIO 10
#define WANTED_PERIODS 6
#define FEWEST_HITS 400.0
#define HITS_PER_PROBE 20 /* about what it costs to place and remove one */
#define MOST_HITS 2000.0
#define TIMED_CALLS 150.0
#define TIMED_COST 5 /* of a call, in entries */
#define MOST_HOT_FUNCTIONS 26
#define MOST_TIMED_FUNCTIONS 8
#define FIRST_CPU_NS (1.0 * MILLISECOND)
#define MOST_CPU_NS (16.0 * MILLISECOND)
#define LONGEST (50.0 * MILLISECOND)
#define USEFUL_ANCHOR_GAP (2.0 * MILLISECOND)

struct candidate {
	struct rate *rate;
	enum turn turn;
	double need;
	double load;
	bool is_taken;
};

struct choice {
	const struct rates *rates;
	const struct burst_outlook *outlook;
	struct observed_burst *burst;
	VEC(struct candidate) candidates; /* the neediest first */
	double load;			  /* these two are of those that have been taken */
	double rate;
};

static double load_of(const struct rate *rate)
{
	return rate_for_planning(rate) * (rate->hit_ns ? rate->hit_ns : USUAL_HIT_NS);
}

static enum turn turn_of(const struct rates *rates, const struct rate *rate)
{
	const struct rate *anchor = map_get_pointer(&rates->by_function, rate->anchor);
	const struct ratio *ratio = map_get_pointer(&rate->ratios, rate->anchor);

	if (rate_is_unseen(rate) || (rate->anchor >= ANCHOR_READS && rate->error <= GOOD_ERROR))
		return TURN_SHARED;
	/* Its ratio to another function is good, or only needs more bursts. */
	if (anchor && ratio &&
	    (load_of(rate) > LIGHT_LOAD || load_of(anchor) <= 2 * load_of(rate)) &&
	    (ratio_error(ratio) <= GOOD_ERROR ||
	     (!rate->hot_turns && ratio_value(ratio) < CLOSE_RATIO &&
	      rate->bursts < 2 * FIRST_BURSTS && ratio->weight < FIRST_BURSTS - 1)))
		return TURN_SHARED;
	return load_of(rate) <= LIGHT_LOAD || rate->bursts >= 2 ? TURN_LONE : TURN_SHARED;
}

/*
 * More bursts do little for one whose figure is good already, or for a tight loop's bound. Hot
 * functions soon have ratios to each other, so a figure for one gives figures for all. The least
 * hot is the easiest, and once it has been started on it goes first.
 */
static double urgency_of(const struct rate *rate, enum turn turn)
{
	const struct ratio *ratio = map_get_pointer(&rate->ratios, rate->anchor);
	double error = turn == TURN_SHARED && ratio ? ratio_error(ratio) : rate->error;

	if (ratio && ratio->is_suspect)
		return 10;
	if (turn != TURN_LONE || load_of(rate) <= LIGHT_LOAD || rate->error <= GOOD_ERROR)
		return fmin(fmax(error / WANTED_ERROR, 0.5), 3);
	if (rate->hot_turns >= FIRST_BURSTS)
		return rate->error > MOST_ERROR ? 0.3 : 3;
	return rate->hot_turns ? 100 : 2 + 1 / load_of(rate);
}

bool burst_counting_is_urgent(const struct rates *rates)
{
	vec_each(place, &rates->all) {
		const struct rate *rate = *place;

		if (rate->importance >= 1 && !function_state_has_probes(rate->subject->state) &&
		    !rate->subject->is_worth_a_trial && !rate->refused_until[0] &&
		    (rate->is_suspect ||
		     (rate->bursts < 2 * FIRST_BURSTS && rate->error > GOOD_ERROR)))
			return true;
	}
	return false;
}

/* The error of the function at the end of its chain of anchors. */
static double find_root_error(const struct rates *rates, const struct rate *rate)
{
	for (int link = 0; link < 4 && map_get(&rates->by_function, rate->anchor); link++)
		rate = map_get_pointer(&rates->by_function, rate->anchor);
	return rate->error;
}

static int compare_candidates(const void *first, const void *second)
{
	const struct candidate *a = first, *b = second;

	return a->need != b->need ? COMPARE(b->need, a->need)
				  : COMPARE(a->rate->subject->function, b->rate->subject->function);
}

static void list_candidates(struct choice *choice)
{
	const struct burst_outlook *outlook = choice->outlook;
	double least_importance = burst_counting_is_urgent(choice->rates) ? 0.5 : 0.01;

	vec_each(place, &choice->rates->all) {
		struct rate *rate = *place;
		const struct subject *subject = rate->subject;
		bool is_traced = function_state_has_probes(subject->state);
		enum turn turn = outlook->is_timed ? TURN_TIMED : turn_of(choice->rates, rate);
		double need =
			rate->importance * (double)(outlook->now + SECOND - rate->last_turn[turn]);

		if (outlook->now < rate->refused_until[outlook->is_timed] ||
		    rate->importance < least_importance)
			continue;
		if (!outlook->is_timed && !is_traced)
			vec_push(&choice->candidates, { rate, turn, need * urgency_of(rate, turn),
							.load = load_of(rate) });
		else if (!outlook->is_timed && rate->value * USEFUL_ANCHOR_GAP >= 1)
			vec_push(&choice->candidates,
				 { rate, TURN_LONE, 0, .load = load_of(rate) });
		else if (outlook->is_timed && subject->wants_figures && load_of(rate) > 0 &&
			 (!subject->is_hidden || rate->importance > 1) &&
			 (subject->state == FUNCTION_PARKED ||
			  (is_traced && subject->is_only_counted)))
			vec_push(&choice->candidates,
				 { rate, turn, need, .load = load_of(rate) * TIMED_COST });
	}
	vec_sort(&choice->candidates, compare_candidates);
}

static void take(struct choice *choice, struct candidate *candidate)
{
	if (candidate->is_taken || choice->burst->count == MAX_BURST_FUNCTIONS)
		return;
	candidate->is_taken = true;
	choice->burst->functions[choice->burst->count++] = candidate->rate;
	choice->load += candidate->load;
	choice->rate += rate_for_planning(candidate->rate);
}

static void take_anchor(struct choice *choice, const struct rate *rate)
{
	vec_each(candidate, &choice->candidates)
		if (candidate->rate->subject->function == rate->anchor)
			take(choice, candidate);
}

/* Those that are called seldom enough to disturb little, and so may be anchors too. */
static void take_light(struct choice *choice, double most_load, size_t most)
{
	for (int pass = 0; pass < 2; pass++)
		vec_each(candidate, &choice->candidates)
			if ((pass || candidate->turn != TURN_SHARED) &&
			    !candidate->rate->subject->seems_idle &&
			    (!rate_is_unseen(candidate->rate) || !candidate->need ||
			     choice->outlook->is_timed) &&
			    choice->burst->count < most && candidate->load <= LIGHT_LOAD &&
			    choice->load + candidate->load <= most_load)
				take(choice, candidate);
}

/* The CPU time from one tick of its anchor to the next; 0 if that is unknown. */
static double period_of(const struct rate *rate)
{
	const struct ratio *ratio = map_get_pointer(&rate->ratios, rate->anchor);

	return ratio && rate->anchor >= ANCHOR_READS && rate->value > 0
		       ? ratio_value(ratio) / rate->value
		       : 0;
}

static bool is_better_root(const struct rate *rate, const struct rate *other)
{
	return rate->root_turns != other->root_turns ? rate->root_turns > other->root_turns
						     : rate->subject->heat > other->subject->heat;
}

/*
 * Where nothing that the kernel counts will do as an anchor, every chain of ratios ends in CPU
 * time. The root is one function that is called seldom enough to measure that well, in long windows
 * of its own. They are cheap, because most of a burst's cost is in placing its probes. May be NULL.
 */
static struct candidate *find_root(const struct choice *choice)
{
	struct candidate *best = NULL;

	vec_each(candidate, &choice->candidates) {
		const struct rate *rate = candidate->rate;

		if (candidate->need &&
		    candidate->load <= (rate->root_turns ? LIGHT_LOAD : ROOT_LOAD) &&
		    rate_for_planning(rate) * MOST_CPU_NS >= FEWEST_ROOT_CALLS &&
		    (!best || is_better_root(rate, best->rate)))
			best = candidate;
	}
	return best;
}

/* Each of these returns how many calls the burst is to see. */
static double choose_shared(struct choice *choice, struct rate *leader)
{
	double span = period_of(leader) * WANTED_PERIODS;

	take_anchor(choice, leader);
	vec_each(candidate, &choice->candidates) {
		if (candidate->turn != TURN_SHARED || !candidate->need ||
		    period_of(candidate->rate) >
			    2 * fmax(period_of(leader),
				     FEWEST_HITS / WANTED_PERIODS / choice->rate) ||
		    choice->burst->count >=
			    (leader->bursts ? MOST_HOT_FUNCTIONS : MAX_BURST_FUNCTIONS) ||
		    (choice->rate + rate_for_planning(candidate->rate)) * span > MOST_HITS / 2)
			continue;
		take(choice, candidate);
		take_anchor(choice, candidate->rate);
	}
	take_light(choice, choice->load * 1.25 + LIGHT_LOAD, MAX_BURST_FUNCTIONS);
	return fmax(choice->rate * span,
		    leader->bursts && !span
			    ? MOST_HITS / 2
			    : fmax(FEWEST_HITS, HITS_PER_PROBE * (double)choice->burst->count));
}

static double choose_lone(struct choice *choice, struct rate *leader)
{
	bool is_hot = choice->load > LIGHT_LOAD;
	struct candidate *root = find_root(choice);
	bool has_root = root && root->rate->root_turns && root->rate->error <= GOOD_ERROR;

	if (is_hot && has_root)
		take(choice, root);
	if (is_hot)
		take_light(choice, choice->load * 1.1 + LIGHT_LOAD, MAX_BURST_FUNCTIONS);
	else if (leader->error > WANTED_ERROR && leader->bursts >= 2 * FIRST_BURSTS &&
		 leader->bursts % 2)
		take_light(choice, fmin(3 * choice->load, CLEAR_LOAD),
			   MAX_BURST_FUNCTIONS); /* for longer */
	else
		take_light(choice, fmax(CLEAR_LOAD, 1.2 * choice->load), MAX_BURST_FUNCTIONS);
	leader->hot_turns += is_hot;
	choice->burst->lone_count = is_hot ? 1 : choice->burst->count;
	choice->burst->has_samples = choice->load <= 2 * LIGHT_LOAD;
	/* It may need a long window to take in a whole period of some anchor. */
	return is_hot && leader->error > GOOD_ERROR
		       ? FEWEST_HITS * (1 + leader->hot_turns % FIRST_BURSTS)
		       : FEWEST_HITS;
}

/* Returns NULL unless most functions lack a good anchor, and the root could give them one. */
static struct candidate *find_needy_root(const struct choice *choice)
{
	struct candidate *root = find_root(choice);
	size_t wanting = 0, all = 0;

	if (!root || root->rate->error <= WANTED_ROOT_ERROR || choice->outlook->is_timed)
		return NULL;
	vec_each(candidate, &choice->candidates) {
		if (!candidate->need || !candidate->rate->bursts ||
		    candidate->rate->subject->seems_idle)
			continue;
		all++;
		wanting += find_root_error(choice->rates, candidate->rate) > WANTED_ROOT_ERROR;
	}

	double chance = root->rate->root_turns < FIRST_BURSTS ? 0.8 : 0.4;

	return 2 * wanting >= all && choice->outlook->chance < chance ? root : NULL;
}

static double choose_root(struct choice *choice, struct rate *root)
{
	root->root_turns++;
	choice->burst->lone_count = 1;
	choice->burst->has_samples = true;
	return FEWEST_HITS;
}

static void set_length(const struct choice *choice, double calls, struct burst_plan *plan)
{
	const struct burst_outlook *outlook = choice->outlook;
	const struct observed_burst *burst = choice->burst;
	/* An entry that must be single-stepped can cost ten times as much, so it gets fewer hits.
	 */
	double thrift = outlook->is_timed || !choice->load
				? 1
				: fmin(DEAR_HIT_NS * choice->rate / choice->load, 1);
	double own_ns;

	calls = fmin(calls, outlook->most_cost_ns / USUAL_HIT_NS);
	calls = fmin(fmax(calls, TIMED_CALLS), MOST_HITS) * (0.75 + outlook->chance / 2) * thrift;
	own_ns = fmin(calls / fmax(choice->rate, 1e-9), MOST_CPU_NS / (1 + choice->load));
	for (size_t i = 0; i < burst->count; i++)
		if (!burst->functions[i]->bursts && burst->functions[i]->error > 0 &&
		    !outlook->is_timed)
			own_ns = fmin(own_ns, FIRST_CPU_NS / (1 + choice->load));
	*plan = (struct burst_plan){
		.length_ns = (uint64_t)fmin(own_ns * (1 + choice->load) / outlook->busy, LONGEST),
		.most_hits = (uint32_t)(outlook->is_timed ? 6 * calls
							  : 2 * calls + FEWEST_HITS * thrift),
		.is_timed = outlook->is_timed,
		.is_heavy = choice->load > 2 * LIGHT_LOAD || !burst->functions[0]->bursts,
		.count = burst->count
	};
	for (size_t i = 0; i < burst->count; i++) {
		uint64_t *last = burst->functions[i]->last_turn;

		if (outlook->is_timed)
			last[TURN_TIMED] = outlook->now + SECOND;
		else if (!i || 2 * own_ns >= WANTED_PERIODS * period_of(burst->functions[i]))
			last[TURN_SHARED] = outlook->now + SECOND;
		if (i < burst->lone_count)
			last[TURN_LONE] = outlook->now + SECOND;
		plan->functions[i].function = burst->functions[i]->subject->function;
		plan->functions[i].is_shown = burst->functions[i]->subject->wants_figures;
		plan->functions[i].expected_hits =
			(uint32_t)ceil(rate_for_planning(burst->functions[i]) * own_ns);
	}
}

bool burst_choose(const struct rates *rates, const struct burst_outlook *outlook,
		  struct burst_plan *plan, struct observed_burst *burst)
{
	struct choice choice = { .rates = rates, .outlook = outlook, .burst = burst };
	double calls = TIMED_CALLS;

	list_candidates(&choice);

	struct candidate *leader = choice.candidates.items;

	if (!leader || !leader->need) {
		vec_free(&choice.candidates);
		return false;
	}

	struct candidate *root = find_needy_root(&choice);

	take(&choice, root ? root : leader);
	if (root)
		calls = choose_root(&choice, root->rate);
	else if (leader->turn == TURN_TIMED)
		take_light(&choice, LIGHT_LOAD, MOST_TIMED_FUNCTIONS);
	else
		calls = (leader->turn == TURN_LONE ? choose_lone : choose_shared)(&choice,
										  leader->rate);
	set_length(&choice, calls, plan);
	vec_free(&choice.candidates);
	return true;
}
