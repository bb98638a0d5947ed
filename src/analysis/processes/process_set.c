#include "analysis/processes/process_set.h"

#include <stdio.h>

#include "analysis/processes/probed_set.h"
#include "base/clock.h"

/* Most children exec or exit sooner than this, and need no sweep. */
#define SWEEP_DELAY (10 * MILLISECOND)
#define LOADING_TIME (60 * MILLISECOND)
/* Between readings of the mappings of processes that have no probes, and may soon be gone. */
#define UNPROBED_READING_GAP (10 * MILLISECOND)

struct process_set {
	struct process_set_parts parts;
	VEC(struct profiled *) all; /* oldest first */
	struct map by_pid;
	struct layouts layouts;
	struct probed_set probed;
	struct map
		unswept; /* children that may have breakpoints, to the time when a sweep is due */
	uint32_t serials;
	uint64_t next_due;
	uint64_t next_unprobed_reading;
};

struct process_set *process_set_create(const struct process_set_parts *parts)
{
	struct process_set *set = NEW(struct process_set);

	set->parts = *parts;
	set->layouts = (struct layouts){ .host = parts->unwinding };
	set->probed = (struct probed_set){ .effects = parts->effects,
					   .tracer = parts->tracer,
					   .most = parts->most_probed,
					   .budget = parts->budget,
					   .has_names = parts->has_names };
	return set;
}

static void free_profiled(struct process_set *set, struct profiled *profiled)
{
	layouts_release(&set->layouts, profiled->layout);
	vec_free(&profiled->probed_regions);
	free(profiled);
}

void process_set_destroy(struct process_set *set)
{
	vec_each(profiled, &set->all)
		free_profiled(set, *profiled);
	vec_free(&set->all);
	map_free(&set->by_pid);
	map_free(&set->unswept);
	layouts_free(&set->layouts);
	probed_set_free(&set->probed);
	free(set);
}

struct profiled *process_set_find(const struct process_set *set, uint32_t pid)
{
	return map_get_pointer(&set->by_pid, pid);
}

static struct profiled *find_by_id(const struct process_set *set, struct process_id id)
{
	struct profiled *profiled = process_set_find(set, id.pid);

	return profiled && profiled->id.serial == id.serial ? profiled : NULL;
}

struct profiled *process_set_get(struct process_set *set, uint32_t pid, uint64_t time)
{
	struct profiled *profiled = process_set_find(set, pid);

	if (profiled)
		return profiled;
	profiled = NEW(struct profiled);
	profiled->id = (struct process_id){ pid, ++set->serials };
	profiled->started_at = time;
	profiled->layout = layouts_change(&set->layouts, NULL, &(region_list){ 0 });
	map_put_pointer(&set->by_pid, pid, profiled);
	vec_push(&set->all, profiled);
	set->next_due = 0;
	return profiled;
}

size_t process_set_count(const struct process_set *set)
{
	return set->all.count;
}

void process_set_list(const struct process_set *set, id_list *pids)
{
	vec_each(profiled, &set->all)
		vec_push(pids, (*profiled)->id.pid);
}

void process_set_put_modules(const struct process_set *set, struct map *modules)
{
	vec_each(layout, &set->layouts.all)
		regions_put_modules(unwinder_regions((*layout)->unwinder), modules, 1);
}

static void check_for_missed_calls(struct process_set *set, struct profiled *profiled, uint64_t now)
{
	probed_set_check(&set->probed, profiled,
			 aggregate_process_cpu_time(set->parts.aggregate, profiled->id.pid), now);
}

static void announce_regions(const struct process_set *set, const struct profiled *profiled,
			     const region_list *regions)
{
	set->parts.on_regions(set->parts.unwinding.context, profiled->id.pid, regions);
}

static void end_process(struct process_set *set, struct profiled *profiled, uint64_t time)
{
	const struct effects *effects = set->parts.effects;
	size_t kept = 0;

	check_for_missed_calls(set, profiled, time);
	/* It may have loaded and run a library in which the others have probes. */
	if (time < profiled->loading_until && set->serials > 1)
		tracing_miss_calls(set->parts.tracer, NULL);
	aggregate_process_ends(set->parts.aggregate, profiled->id.pid, time);
	probed_set_remove(&set->probed, profiled);
	announce_regions(set, profiled, &(region_list){ 0 });
	if (profiled->is_watched)
		effects_give(effects, EFFECT_FORGET_PROCESS, .process = profiled->id);
	vec_each(other, &set->all)
		if (*other != profiled)
			set->all.items[kept++] = *other;
	set->all.count = kept;
	map_remove(&set->by_pid, profiled->id.pid);
	free_profiled(set, profiled);
}

static void expect_sweep(struct process_set *set, uint32_t pid, uint64_t time)
{
	map_put(&set->unswept, pid, time + SWEEP_DELAY);
	set->next_due = MIN(set->next_due, time + SWEEP_DELAY);
}

static void on_start(struct process_set *set, const struct record *record, uint64_t time)
{
	const struct profiled *parent =
		record->kind == RECORD_PROCESS_START ? process_set_find(set, record->parent) : NULL;
	struct profiled *profiled = process_set_find(set, record->pid);
	char name[sizeof(record->name)];

	/* A scan can find a process just before its start is announced. */
	if (profiled && time > profiled->started_at + SETTLED_AGE)
		end_process(set, profiled, time);
	profiled = process_set_get(set, record->pid, time);
	snprintf(name, sizeof(name), "%.*s", (int)sizeof(name) - 1, record->name);
	aggregate_process_starts(set->parts.aggregate, record->pid, record->parent,
				 parent ? NULL : name);
	if (!parent)
		return;
	layouts_release(&set->layouts, profiled->layout);
	profiled->layout = layout_share(parent->layout);
	announce_regions(set, profiled, unwinder_regions(profiled->layout->unwinder));
	profiled->has_whole_layout = parent->has_whole_layout;
	profiled->loading_until = parent->loading_until;
	profiled->is_forked = true;
	profiled->forked_at = parent->probing == PROBING_ON ? record->time : 0;
	expect_sweep(set, record->pid, time);
}

static void on_exec(struct process_set *set, struct profiled *profiled, uint64_t time)
{
	/* The old layout would give wrong names, so do without until the new one arrives. */
	profiled->layout = layouts_change(&set->layouts, profiled->layout, &(region_list){ 0 });
	announce_regions(set, profiled, &(region_list){ 0 });
	profiled->has_whole_layout = profiled->is_forked = false;
	profiled->forked_at = 0;
	profiled->loading_until = time + LOADING_TIME;
	if (profiled->probing != PROBING_NONE)
		follow_up_want_series(&profiled->follow_up, time);
	else if (profiled->is_watched)
		follow_up_want(&profiled->follow_up);
	set->next_due = 0;
}

static void on_found_late(struct process_set *set, uint32_t pid, uint64_t time)
{
	tracing_miss_calls(set->parts.tracer, NULL);
	expect_sweep(set, pid, time);
}

void process_set_note_record(struct process_set *set, const struct record *record, uint64_t time)
{
	struct profiled *profiled = process_set_find(set, record->pid);

	map_remove(&set->unswept, record->pid);
	if (record->kind == RECORD_PROCESS_START || record->kind == RECORD_PROCESS_JOINS)
		on_start(set, record, time);
	else if (record->kind == RECORD_CHILD_START)
		expect_sweep(set, record->pid, time);
	else if (record->kind == RECORD_EXEC)
		on_exec(set, process_set_get(set, record->pid, time), time);
	else if (record->kind == RECORD_PROCESS_END && profiled)
		end_process(set, profiled, time);
	else if (record->kind == RECORD_FOUND_LATE)
		on_found_late(set, record->pid, time);
}

void process_set_drop_missing(struct process_set *set, uint64_t time)
{
	for (size_t i = set->all.count; i-- > 0;) {
		struct profiled *profiled = set->all.items[i];

		/* One that has only just joined has not been scanned yet. */
		if (time > profiled->started_at + SETTLED_AGE &&
		    !aggregate_process_has_threads(set->parts.aggregate, profiled->id.pid))
			end_process(set, profiled, time);
	}
}

void process_set_note_unknown_code(struct process_set *set, struct profiled *profiled)
{
	follow_up_want(&profiled->follow_up);
	set->next_due = MIN(set->next_due, follow_up_due(&profiled->follow_up));
}

void process_set_note_unload(struct process_set *set, struct profiled *profiled, uint64_t time)
{
	follow_up_want_series(&profiled->follow_up, time + MILLISECOND);
	set->next_due = 0;
}

void process_set_change_layout(struct process_set *set, const struct process_layout *layout)
{
	const struct effects *effects = set->parts.effects;
	const region_list regions = process_layout_regions(layout);
	bool is_whole = layout->id.serial;
	struct profiled *profiled =
		is_whole ? find_by_id(set, layout->id) : process_set_find(set, layout->id.pid);

	if (!profiled || !regions.count)
		return;
	if (!is_whole && profiled->has_whole_layout && profiled->is_watched) {
		process_set_note_unknown_code(set, profiled);
		return;
	}
	profiled->layout = layouts_change(&set->layouts, profiled->layout, &regions);
	announce_regions(set, profiled, &regions);
	profiled->has_whole_layout = is_whole;
	if (is_whole)
		probed_set_follow_layout(&set->probed, profiled);
	else if (profiled->probing != PROBING_NONE)
		process_set_note_unknown_code(set, profiled);
	if (profiled->has_unknown_waits)
		effects_give(effects, EFFECT_RESCAN_STACKS);
	profiled->has_unknown_waits = false;
}

void process_set_change_title(struct process_set *set, const struct process_title *title)
{
	if (find_by_id(set, title->id))
		aggregate_set_title(set->parts.aggregate, title->id.pid, title->text);
}

void process_set_note_join(struct process_set *set, const struct join_result *result)
{
	struct profiled *profiled = find_by_id(set, result->id);

	if (!profiled)
		return;
	probed_set_note_result(&set->probed, profiled, result);
	if (result->has_probes)
		map_remove(&set->unswept, result->id.pid);
}

void process_set_forget_code(struct process_set *set)
{
	layouts_forget_code(&set->layouts);
}

/* Returns when it is next due. */
static uint64_t read_mappings_if_due(struct process_set *set, struct profiled *profiled,
				     uint64_t now)
{
	const struct effects *effects = set->parts.effects;
	uint64_t settles_at = profiled->started_at ? profiled->started_at + SETTLED_AGE : 0;
	bool is_paced = profiled->probing == PROBING_NONE && profiled->started_at;

	if (!profiled->is_watched && now >= settles_at)
		follow_up_want(&profiled->follow_up);

	uint64_t due =
		MAX(follow_up_due(&profiled->follow_up), is_paced ? set->next_unprobed_reading : 0);

	if (now < due)
		return profiled->is_watched || now >= settles_at ? due : MIN(due, settles_at);
	follow_up_done(&profiled->follow_up, now);
	profiled->is_watched = true;
	effects_give(effects, EFFECT_READ_PROCESS, .process = profiled->id);
	if (is_paced)
		set->next_unprobed_reading = now + UNPROBED_READING_GAP;
	return follow_up_due(&profiled->follow_up);
}

/* One sweep reaches every child. Returns when the next is due. */
static uint64_t sweep_if_due(struct process_set *set, uint64_t now)
{
	uint64_t due = UINT64_MAX;

	map_each(child, &set->unswept)
		due = MIN(due, child->value);
	if (now < due)
		return due;
	map_free(&set->unswept);
	effects_give(set->parts.effects, EFFECT_SWEEP_CHILDREN);
	return UINT64_MAX;
}

void process_set_act(struct process_set *set, uint64_t now)
{
	uint64_t next = UINT64_MAX;

	if (now < set->next_due)
		return;
	set->probed.counts_calls = tracing_counts_calls(set->parts.tracer);
	vec_each(profiled, &set->all) {
		uint64_t offer_at = probed_set_offer(&set->probed, *profiled, now);
		uint64_t read_at = read_mappings_if_due(set, *profiled, now);

		next = MIN(next, MIN(offer_at, read_at));
	}

	uint64_t sweep_at = sweep_if_due(set, now);

	set->next_due = MIN(next, sweep_at);
}

uint64_t process_set_next_due(const struct process_set *set)
{
	return set->next_due;
}

bool process_set_is_eager(const struct process_set *set)
{
	return probed_set_is_eager(&set->probed);
}

void process_set_close_interval(struct process_set *set, uint64_t now)
{
	vec_each(profiled, &set->all)
		if ((*profiled)->probing != PROBING_JOINING)
			check_for_missed_calls(set, *profiled, now);
}
