#include "analysis/processes/probed_set.h"

#include <math.h>

#include "base/clock.h"

#define JOIN_COST (2.0 * MILLISECOND) /* of proftop's CPU time, with the leaving */
#define JOIN_SHARE 0.3		      /* of the budget */
#define UNHURRIED_JOIN_SHARE 0.05     /* the same, while no row rests on lasting probes */
#define KEPT_FOR_SETTLED 8	      /* of the joins that can be afforded */
#define IDLE_ENOUGH (2 * SECOND)      /* to give up its place to a busy one */
#define MOST_UNPROVEN 8 /* that get automatic probes without having been seen to run */
#define PROOF_OF_WORK (5 * MILLISECOND) /* of CPU time */
#define RETRY_GAP (250 * MILLISECOND)

void probed_set_free(struct probed_set *set)
{
	vec_free(&set->list);
	map_free(&set->departed_modules);
}

static void tell_modules(const struct probed_set *set)
{
	struct map modules = { 0 };

	map_each(entry, &set->departed_modules)
		map_put(&modules, entry->key, MODULE_DEPARTED);
	vec_each(profiled, &set->list)
		regions_put_modules(&(*profiled)->probed_regions, &modules, MODULE_MAPPED);
	tracing_set_modules(set->tracer, modules);
}

static void mark_missed(const struct probed_set *set, const struct profiled *profiled)
{
	struct map modules = { 0 };

	regions_put_modules(unwinder_regions(profiled->layout->unwinder), &modules, 1);
	tracing_miss_calls(set->tracer, profiled->has_whole_layout ? &modules : NULL);
	map_free(&modules);
}

/* Code that it has loaded since may have probes in other processes, and had none here. */
static void mark_new_modules(const struct probed_set *set, const struct profiled *profiled)
{
	struct map modules = { 0 };

	regions_put_modules(unwinder_regions(profiled->layout->unwinder), &modules, 1);
	regions_put_modules(&profiled->probed_regions, &modules, 0);
	tracing_miss_calls(set->tracer, &modules);
	map_free(&modules);
}

void probed_set_follow_layout(struct probed_set *set, struct profiled *profiled)
{
	const region_list *regions = unwinder_regions(profiled->layout->unwinder);

	if (profiled->probing == PROBING_NONE || profiled->probing == PROBING_FAILED ||
	    (profiled->probing != PROBING_WANTED &&
	     regions_are_equal(regions, &profiled->probed_regions)))
		return;

	struct process_layout *layout = process_layout_make(profiled->id, regions);

	if (profiled->probing == PROBING_WANTED) {
		profiled->probing = PROBING_JOINING;
		layout->is_forked = profiled->is_forked;
		layout->forked_at = profiled->forked_at;
	} else {
		mark_new_modules(set, profiled);
	}
	effects_give(set->effects, EFFECT_PROBE_PROCESS, .data = layout);
	free(layout);
	regions_put_modules(&profiled->probed_regions, &set->departed_modules, 0);
	vec_assign(&profiled->probed_regions, regions->items, regions->count);
	tell_modules(set);
}

void probed_set_remove(struct probed_set *set, struct profiled *profiled)
{
	size_t kept = 0;

	if (profiled->probing == PROBING_NONE || profiled->probing == PROBING_FAILED)
		return;
	vec_each(other, &set->list)
		if (*other != profiled)
			set->list.items[kept++] = *other;
	set->list.count = kept;
	effects_give(set->effects, EFFECT_RELEASE_PROCESS, .process = profiled->id);
	regions_put_modules(&profiled->probed_regions, &set->departed_modules, 1);
	vec_free(&profiled->probed_regions);
	profiled->probing = PROBING_NONE;
	profiled->forked_at = 0;
	tell_modules(set);
}

void probed_set_note_result(struct probed_set *set, struct profiled *profiled,
			    const struct join_result *result)
{
	if (profiled->probing != PROBING_JOINING && profiled->probing != PROBING_ON)
		return;
	if (!result->has_probes || (profiled->probing == PROBING_JOINING && !result->missed_no_hit))
		mark_missed(set, profiled);
	profiled->probing = PROBING_ON;
	if (result->has_probes)
		return;
	probed_set_remove(set, profiled);
	profiled->probing = PROBING_FAILED;
}

void probed_set_check(struct probed_set *set, struct profiled *profiled, uint64_t cpu_time,
		      uint64_t now)
{
	if (cpu_time <= profiled->checked_cpu_time)
		return;
	profiled->checked_cpu_time = cpu_time;
	profiled->last_ran_at = now;
	if (profiled->probing != PROBING_ON)
		mark_missed(set, profiled);
}

static bool can_afford(const struct probed_set *set, double kept_back)
{
	size_t at_once = set->has_names ? set->most : MIN(set->most, MOST_UNPROVEN);

	return set->budget <= 0 ||
	       set->spent_joins + 1 + kept_back <= (double)at_once + KEPT_FOR_SETTLED;
}

bool probed_set_is_eager(const struct probed_set *set)
{
	return set->has_names && set->list.count < set->most && can_afford(set, KEPT_FOR_SETTLED);
}

static bool make_room(struct probed_set *set, const struct profiled *newcomer, uint64_t now)
{
	struct profiled *idlest = set->list.items[0];

	if (!set->has_warned) {
		char *text = string_format(
			"only %zu processes can have probes at a time, so the rest are sampled; "
			"counts that lack their calls are marked",
			set->most);

		effects_warn(set->effects, text);
		free(text);
	}
	set->has_warned = true;
	vec_each(profiled, &set->list)
		if ((*profiled)->last_ran_at < idlest->last_ran_at)
			idlest = *profiled;
	/* The first processes have not been seen to run, but are not known to be idle either. */
	if (!newcomer->last_ran_at ||
	    (idlest->last_ran_at && newcomer->last_ran_at < idlest->last_ran_at + IDLE_ENOUGH) ||
	    now > newcomer->last_ran_at + IDLE_ENOUGH)
		return false;
	probed_set_remove(set, idlest);
	return true;
}

/* Opening or closing a link visits every process that maps the file, so idle ones do without. */
static bool must_run_first(const struct probed_set *set, const struct profiled *profiled)
{
	return set->budget > 0 && !set->has_names && set->list.count >= MOST_UNPROVEN &&
	       set->list.count < set->most && !profiled->started_at &&
	       profiled->checked_cpu_time < PROOF_OF_WORK;
}

uint64_t probed_set_offer(struct probed_set *set, struct profiled *profiled, uint64_t now)
{
	bool is_settled = !profiled->started_at || now >= profiled->started_at + SETTLED_AGE;

	if (profiled->probing != PROBING_NONE)
		return UINT64_MAX;

	double share = set->has_names || set->counts_calls ? JOIN_SHARE : UNHURRIED_JOIN_SHARE;

	set->spent_joins = fmax(set->spent_joins - (double)(now - set->drained_at) * set->budget *
							   share / JOIN_COST,
				0);
	set->drained_at = now;
	if (!is_settled && !probed_set_is_eager(set))
		return profiled->started_at + SETTLED_AGE;
	if (must_run_first(set, profiled) || !can_afford(set, 0) ||
	    (set->list.count == set->most && !make_room(set, profiled, now)))
		return now + RETRY_GAP;
	set->spent_joins++;
	vec_push(&set->list, profiled);
	profiled->probing = PROBING_WANTED;
	profiled->last_ran_at = MAX(profiled->last_ran_at, profiled->started_at);
	if (profiled->has_whole_layout)
		probed_set_follow_layout(set, profiled);
	if (now < profiled->loading_until)
		follow_up_want_series(&profiled->follow_up, now);
	else if (!profiled->has_whole_layout)
		follow_up_want(&profiled->follow_up);
	return UINT64_MAX;
}
