#include "aggregate/pools.h"

#include <math.h>

#include "base/clock.h"

/*
 * Samples stand for no more than this many times their own weight. Chance seldom leaves that few,
 * so more time than that went by while nobody was looking.
 */
#define MAX_STRETCH 4
#define MAX_BRIEF_STRETCH 10 /* scans see as few as a third of the brief waits */
/* Known waits are weak evidence for others, which matters where there is no better. */
#define KNOWN_WAITS_PER_WEIGHT 256
/* The time of brief waits is weak evidence for their number, too. */
#define BRIEF_PER_FRESH 64
#define MOST_CPU_PER_WAKE (30 * MICROSECOND)
#define SAMPLES_TO_SHOW_A_SHORTFALL 8

struct pool *pools_find(struct pool_set *set, uint32_t node)
{
	struct pool *pool = map_get_pointer(&set->by_node, node);

	if (!pool) {
		pool = NEW(struct pool);
		pool->set = set;
		pool->node = node;
		map_put_pointer(&set->by_node, node, pool);
		vec_push(&set->pools, pool);
	}
	return pool;
}

struct evidence *pool_evidence(struct pool *pool, uint32_t node)
{
	uint64_t place = map_get(&pool->evidence_by_node, node);

	if (place)
		return &pool->evidence.items[place - 1];
	vec_push(&pool->evidence, { .node = node });
	map_put(&pool->evidence_by_node, node, pool->evidence.count);
	return vec_last(&pool->evidence);
}

void pool_count(struct pool *pool, uint32_t counter, struct counter_total total)
{
	while (pool->counters.count <= counter)
		vec_push(&pool->counters, { 0 });
	counter_total_add(&pool->counters.items[counter], total);
}

bool pools_have_open_calls(const struct pool_set *set)
{
	vec_each(pool, &set->pools)
		if ((*pool)->node != ROOT_NODE && (*pool)->users)
			return true;
	return false;
}

static void free_pool(struct pool *pool)
{
	histogram_free(&pool->latencies);
	vec_free(&pool->counters);
	vec_free(&pool->evidence);
	map_free(&pool->evidence_by_node);
	free(pool);
}

void pools_free(struct pool_set *set)
{
	vec_each(pool, &set->pools)
		free_pool(*pool);
	vec_free(&set->pools);
	map_free(&set->by_node);
	map_free(&set->depths);
	vec_free(&set->burst_evidence);
}

void time_sheet_add(struct time_sheet *sheet, uint32_t node, enum time_kind kind, uint64_t ns)
{
	if (!ns)
		return;

	uint64_t place = map_get(&sheet->by_node, node);

	if (!place) {
		vec_push(&sheet->rows, { .node = node });
		place = sheet->rows.count;
		map_put(&sheet->by_node, node, place);
	}

	struct time_row *row = &sheet->rows.items[place - 1];

	*(kind == TIME_CPU ? &row->cpu_ns : &row->wait_ns) += ns;
	if (kind == TIME_PREEMPTED || kind == TIME_WAKING)
		row->runqueue_ns += ns;
}

typedef uint64_t weigher(const struct evidence *evidence);

static uint64_t cpu_weight(const struct evidence *evidence)
{
	return evidence->cpu_weight;
}

static uint64_t known_wait(const struct evidence *evidence)
{
	return evidence->known_wait_ns;
}

static uint64_t wait_weight(const struct evidence *evidence)
{
	return (uint64_t)MAX(evidence->wait_weight, 0) +
	       evidence->known_wait_ns / KNOWN_WAITS_PER_WEIGHT;
}

static uint64_t brief_weight(const struct evidence *evidence)
{
	return MIN(evidence->brief_weight, (uint64_t)MAX(evidence->wait_weight, 0));
}

/* How many brief waits there were. Where no fresh ones were seen, their time stands in. */
static uint64_t count_weight(const struct evidence *evidence)
{
	uint64_t brief = brief_weight(evidence);

	return MIN(evidence->fresh_weight, brief) + (brief + BRIEF_PER_FRESH - 1) / BRIEF_PER_FRESH;
}

static uint64_t waking_weight(const struct evidence *evidence)
{
	return evidence->waking_weight;
}

static uint64_t sum_weights(const struct pool *pool, weigher *weigh)
{
	uint64_t sum = 0;

	vec_each(evidence, &pool->evidence)
		sum += weigh(evidence);
	return sum;
}

/* In proportion to the weights, and to the last nanosecond. */
static void share(struct pool *pool, struct time_sheet *sheet, weigher *weigh, enum time_kind kind,
		  uint64_t ns)
{
	uint64_t weight_left = ns ? sum_weights(pool, weigh) : 0;

	pool->time.ns[kind] -= ns;
	for (const struct evidence *evidence = pool->evidence.items; weight_left; evidence++) {
		uint64_t weight = weigh(evidence), part = proportion(ns, weight, weight_left);

		time_sheet_add(sheet, evidence->node, kind, part);
		ns -= part;
		weight_left -= weight;
	}
}

/* Shares a kind of time as far as its evidence reaches, and as much of the run queue's with it. */
static void share_by_samples(struct pool *pool, struct time_sheet *sheet, weigher *weigh,
			     enum time_kind kind, enum time_kind queued)
{
	uint64_t whole = pool->time.ns[kind], weights = sum_weights(pool, weigh);
	uint64_t part = MIN(whole, weights * MAX_STRETCH);

	if (!weights)
		return;
	share(pool, sheet, weigh, kind, part);
	share(pool, sheet, weigh, queued,
	      whole ? proportion(pool->time.ns[queued], part, whole) : pool->time.ns[queued]);
}

/*
 * A scan misses a wait that ends while it is copying the stack: the same few microseconds of each.
 * So blocked time that the samples fall short of goes first to the brief waits, by their number.
 */
static void share_missed_waits(struct pool *pool, struct time_sheet *sheet)
{
	uint64_t whole = pool->time.ns[TIME_BLOCKED];
	uint64_t missed = MIN(saturating_sub(whole, sum_weights(pool, wait_weight)),
			      sum_weights(pool, brief_weight) * MAX_BRIEF_STRETCH);

	if (!missed)
		return;
	share(pool, sheet, count_weight, TIME_BLOCKED, missed);
	share(pool, sheet, count_weight, TIME_WAKING,
	      proportion(pool->time.ns[TIME_WAKING], missed, whole));
}

/*
 * The kernel counts a CPU's way out of idle as CPU time of the thread that it wakes for, and no
 * timer can sample that. In a virtual machine it takes tens of microseconds. So CPU time that the
 * samples fall short of, by more than chance would usually explain, belongs to the brief waits.
 */
static void share_waking_cpu(struct pool *pool, struct time_sheet *sheet)
{
	uint64_t whole = pool->time.ns[TIME_CPU], sample_ns = pool->set->sample_ns;
	uint64_t chance = (uint64_t)sqrt((double)whole * (double)sample_ns) / 2;
	uint64_t missed = saturating_sub(whole, sum_weights(pool, cpu_weight) + chance);

	if (sample_ns && whole >= SAMPLES_TO_SHOW_A_SHORTFALL * sample_ns &&
	    sum_weights(pool, brief_weight))
		share(pool, sheet, count_weight, TIME_CPU,
		      MIN(missed, pool->wakes * MOST_CPU_PER_WAKE));
}

static void take_out_slowing(struct pool *pool)
{
	uint64_t ns = MIN(pool->slowed_ns, pool->time.ns[TIME_CPU]);

	pool->time.ns[TIME_CPU] -= ns;
	pool->counts.subtracted_ns += ns;
	pool->slowed_ns = 0;
}

void pools_share_time(struct pool_set *set, struct time_sheet *sheet, struct time_sheet *suspended)
{
	vec_each(place, &set->pools) {
		struct pool *pool = *place;

		take_out_slowing(pool);
		share(pool, sheet, known_wait, TIME_BLOCKED,
		      MIN(sum_weights(pool, known_wait), pool->time.ns[TIME_BLOCKED]));
		share(pool, sheet, waking_weight, TIME_WAKING,
		      MIN(sum_weights(pool, waking_weight), pool->time.ns[TIME_WAKING]));
		share_missed_waits(pool, sheet);
		share_by_samples(pool, sheet, wait_weight, TIME_BLOCKED, TIME_WAKING);
		share_waking_cpu(pool, sheet);
		share_by_samples(pool, sheet, cpu_weight, TIME_CPU, TIME_PREEMPTED);
		for (int kind = 0; kind < TIME_KINDS; kind++)
			time_sheet_add(sheet, pool->node, kind, pool->time.ns[kind]);
		time_sheet_add(suspended, pool->node, TIME_BLOCKED, pool->suspended_ns);
		pool->time = (struct time_split){ 0 };
		pool->suspended_ns = pool->evidence.count = pool->wakes = 0;
		map_clear(&pool->evidence_by_node);
	}
}

void pools_merge_untraced_cpu(struct pool_set *set, struct pool_set *into)
{
	struct pool *pool = pools_find(set, ROOT_NODE), *sum = pools_find(into, ROOT_NODE);

	take_out_slowing(pool);
	for (int kind = TIME_CPU; kind <= TIME_PREEMPTED; kind++) {
		sum->time.ns[kind] += pool->time.ns[kind];
		pool->time.ns[kind] = 0;
	}
	vec_each(evidence, &pool->evidence)
		if (evidence->cpu_weight)
			pool_evidence(sum, evidence->node)->cpu_weight += evidence->cpu_weight;
}

static bool has_calls(const struct pool *pool)
{
	const struct call_counts *counts = &pool->counts;

	return counts->calls || counts->finished || counts->unwound || counts->cut ||
	       counts->running || counts->measured_ns || counts->subtracted_ns;
}

/* A pool that was in use is kept for one more interval, in which it is likely to be used again. */
static void clear_calls(struct pool_set *set)
{
	size_t kept = 0;

	vec_each(place, &set->pools) {
		struct pool *pool = *place;

		if (!pool->users && !has_calls(pool)) {
			map_remove(&set->by_node, pool->node);
			free_pool(pool);
			continue;
		}
		histogram_clear(&pool->latencies);
		pool->counts = (struct call_counts){ 0 };
		pool->counters.count = pool->slow_floor = 0;
		set->pools.items[kept++] = pool;
	}
	set->pools.count = kept;
	set->burst_evidence.count = 0;
}

void pools_merge_calls(struct pool_set *set, struct pool_set *into)
{
	vec_each(pool, &set->pools) {
		if (!has_calls(*pool))
			continue;

		struct pool *sum = pools_find(into, (*pool)->node);

		call_counts_add(&sum->counts, &(*pool)->counts);
		histogram_merge(&sum->latencies, &(*pool)->latencies);
		for (uint32_t i = 0; i < (*pool)->counters.count; i++)
			pool_count(sum, i, (*pool)->counters.items[i]);
	}
	vec_each(row, &set->burst_evidence)
		vec_push(&into->burst_evidence, *row);
	clear_calls(set);
}

static void report_pool(const struct pool *pool, uint32_t thread, struct interval *interval)
{
	size_t at = interval->histograms.count;

	histogram_pack(&pool->latencies, &interval->histograms);
	vec_push(&interval->calls,
		 { .node = pool->node,
		   .thread = thread,
		   .counts = pool->counts,
		   .histogram.at = (uint32_t)at,
		   .histogram.size = (uint32_t)(interval->histograms.count - at) });
	for (uint32_t i = 0; i < pool->counters.count; i++)
		if (pool->counters.items[i].sum || pool->counters.items[i].errors)
			vec_push(&interval->counters,
				 { pool->node, thread, i, pool->counters.items[i] });
}

void pools_report_calls(struct pool_set *set, uint32_t thread, struct interval *interval)
{
	vec_each(pool, &set->pools)
		if (has_calls(*pool))
			report_pool(*pool, thread, interval);
	vec_each(row, &set->burst_evidence) {
		row->thread = thread;
		vec_push(&interval->evidence, *row);
	}
	clear_calls(set);
}

void time_sheet_report(struct time_sheet *sheet, uint32_t thread, struct interval *interval)
{
	vec_each(row, &sheet->rows) {
		row->thread = thread;
		vec_push(&interval->times, *row);
		/* Clearing the whole map would cost each small thread as much as the largest. */
		map_remove(&sheet->by_node, row->node);
	}
	places_report(&sheet->places, interval, sheet->rows.count);
	sheet->rows.count = 0;
}

void time_sheet_free(struct time_sheet *sheet)
{
	vec_free(&sheet->rows);
	map_free(&sheet->by_node);
	places_free(&sheet->places);
}
