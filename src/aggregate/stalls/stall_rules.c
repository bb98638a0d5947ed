#include "aggregate/stalls/stall_rules.h"

#include "base/clock.h"

/*
 * When the load changes, a path can get most samples at once, and a loop can keep step with the
 * timer until its period is next varied. Neither is likely to give a path this many.
 */
#define LEAST_SAMPLES_IN_A_ROW 48
/* A caller takes over the stalls inside it only if the rest of its stay is this unusual too. */
#define REMAINDER_FACTOR 12
#define MOST_HOME_CREDIT 63 /* waits elsewhere that it takes to move a home */
/* What a turn that no sample fell in is taken to have lasted. */
#define UNSAMPLED_TURN (MILLISECOND / 2)

void stall_rules_free(struct stall_rules *rules)
{
	map_free_values(&rules->histories);
}

void stall_rules_forget(struct stall_rules *rules, uint32_t node)
{
	free(map_get_pointer(&rules->histories, node));
	map_remove(&rules->histories, node);
}

static uint32_t parent_of(const struct stall_rules *rules, uint32_t node)
{
	return paths_at(rules->paths, node)->info.parent;
}

static uint32_t depth_of(const struct stall_rules *rules, uint32_t node)
{
	return paths_at(rules->paths, node)->depth;
}

static struct path_history *history_of(struct stall_rules *rules, uint32_t node)
{
	struct path_history *history = map_get_pointer(&rules->histories, node);

	if (!history)
		map_put_pointer(&rules->histories, node, history = NEW(struct path_history));
	return history;
}

static bool leads_home(const struct stall_rules *rules, const struct stays *stays, uint32_t node)
{
	uint32_t depth = depth_of(rules, node);

	return stays_have_home(stays) && depth && depth <= stays->home.path.count &&
	       stays->home.path.items[depth - 1] == node;
}

/* A loop waits for work near its top, so a shallower wait is preferred to a more frequent one. */
void stall_rules_note_wait(const struct stall_rules *rules, struct stays *stays, uint32_t node)
{
	struct home *home = &stays->home;
	uint32_t depth = depth_of(rules, node);

	if (home->credit && *vec_last(&home->path) == node) {
		home->credit = MIN(2 * home->credit + 1, MOST_HOME_CREDIT);
		usual_add_stay(&stays->turns, UNSAMPLED_TURN, 0);
	} else if (home->credit > 1) {
		home->credit = depth < home->path.count ? home->credit / 2 : home->credit - 1;
	} else if (depth) {
		vec_reserve(&home->path, depth);
		home->path.count = depth;
		home->credit = 1;
		for (; depth; node = parent_of(rules, node))
			home->path.items[--depth] = node;
	}
}

/*
 * What a stay is compared with: its path's earlier stays. While those are few, its caller's stand
 * in for them, or the turns of the loop that called it.
 */
static struct usual *usual_for(struct stall_rules *rules, struct stays *stays,
			       const struct stay *stay)
{
	uint32_t parent = parent_of(rules, stay->node);
	struct path_history *history = history_of(rules, stay->node);
	struct usual *own =
		stay->is_timed && history->timed.count > 0 ? &history->timed : &history->sampled;
	struct usual *callers = &history_of(rules, parent)->sampled;

	if (own->count >= WELL_KNOWN)
		return own;
	if (leads_home(rules, stays, parent))
		return &stays->turns;
	return callers->count >= WELL_KNOWN ? callers : own;
}

bool stall_rules_can_judge(struct stall_rules *rules, struct stays *stays, const struct stay *stay)
{
	if (stay->node == ROOT_NODE)
		return stays->pulse.silences.count >= WELL_KNOWN;
	return !leads_home(rules, stays, stay->node) && usual_for(rules, stays, stay)->count > 0;
}

/*
 * A wait on others may be a wait for work. It is known not to be one only if the thread waits for
 * that elsewhere, and this call is more than a wrapper of the wait.
 */
static uint64_t counted_time(const struct stays *stays, const struct stay *stay,
			     const struct usual *usual)
{
	const uint64_t *now = stays->spent.ns, *before = stay->before.ns;
	uint64_t ns = now[SPENT_BUSY] - before[SPENT_BUSY];

	if (!stays_have_home(stays) || usual_is_mostly_waiting(usual))
		return ns;
	ns += now[SPENT_ON_PEER] - before[SPENT_ON_PEER];
	/* Runtimes park a thread in more than one way. */
	return usual == &stays->turns ? ns : ns + now[SPENT_ON_EVENT] - before[SPENT_ON_EVENT];
}

static bool exceeds(const struct stall_rules *rules, const struct stays *stays,
		    const struct stay *stay, const struct usual *usual)
{
	uint64_t ns = counted_time(stays, stay, usual);
	uint64_t least = stay->is_timed ? rules->slow_ns : MAX(rules->slow_ns, LEAST_SAMPLED_STALL);
	uint64_t claimed = incidents_claim_since(&stays->incidents, stay->start, stay->is_timed);

	if (ns < least || !usual_is_far_exceeded(usual, ns))
		return false;
	return !claimed ||
	       saturating_sub(ns, claimed) > MAX(REMAINDER_FACTOR * usual_length(usual), ns / 20);
}

/* Whether a run of samples may be many short calls, in a loop that has not stalled at all. */
static bool may_be_many_calls(const struct stays *stays, const struct stay *stay, bool is_common)
{
	const struct spent *now = &stays->spent, *before = &stay->before;
	uint64_t ns = spent_total(now) - spent_total(before);

	/* Blocked time is measured, and so is a traced call. */
	if (stay->is_timed || ns - (now->cpu_ns - before->cpu_ns) >= LEAST_SAMPLED_STALL)
		return false;
	/* The loop went on reading or writing, and no sample found the stay itself doing that. */
	if (!stay->has_io && now->pulsing_ns - before->pulsing_ns > ns / 8)
		return true;
	return is_common && now->samples - before->samples < LEAST_SAMPLES_IN_A_ROW;
}

struct usual *stall_rules_judge(struct stall_rules *rules, struct stays *stays,
				const struct stay *stay)
{
	if (spent_total(&stays->spent) - spent_total(&stay->before) < rules->slow_ns ||
	    !stay->is_watched || leads_home(rules, stays, stay->node))
		return NULL;

	struct usual *usual = usual_for(rules, stays, stay);
	bool is_common = usual == &history_of(rules, stay->node)->sampled;

	return !may_be_many_calls(stays, stay, is_common) && exceeds(rules, stays, stay, usual)
		       ? usual
		       : NULL;
}

bool stall_rules_is_long_silence(const struct stall_rules *rules, const struct stays *stays,
				 uint64_t ns)
{
	return ns >= MAX(rules->slow_ns, LEAST_SAMPLED_STALL) &&
	       usual_is_far_exceeded(&stays->pulse.silences, ns);
}

bool stall_rules_is_in_the_loop(struct stall_rules *rules, const struct stays *stays, uint32_t node)
{
	return node < stays->pulse.loop_nodes &&
	       history_of(rules, node)->sampled.count >= WELL_KNOWN;
}

bool stall_rules_is_idling(struct stall_rules *rules, const struct stays *stays, uint32_t node)
{
	if (stays->wait_kind != WAIT_FOR_TIME)
		return stays->wait_kind != WAIT_FOR_LOCK && stays->wait_kind != WAIT_FOR_DISK;
	return leads_home(rules, stays, node) &&
	       history_of(rules, node)->sampled.count >= WELL_KNOWN;
}

void stall_rules_learn(struct stall_rules *rules, struct stays *stays, const struct stay *stay)
{
	struct path_history *history = history_of(rules, stay->node);
	uint64_t ns = spent_total(&stays->spent) - stay->first_total;
	uint64_t waited = spent_total(&stays->spent) - spent_total(&stay->before) -
			  (stays->spent.ns[SPENT_BUSY] - stay->before.ns[SPENT_BUSY]);

	if (stay->is_spoiled || incidents_claim_since(&stays->incidents, stay->start, false))
		return;
	usual_add_stay(stay->is_timed ? &history->timed : &history->sampled, ns, waited);
	if (!stay->is_timed && leads_home(rules, stays, parent_of(rules, stay->node)) &&
	    !leads_home(rules, stays, stay->node))
		usual_add_stay(&stays->turns, ns - waited, 0);
}
