#include "aggregate/state.h"

struct pool *pools_find(struct thread *thread, uint32_t node)
{
	struct pool *pool = map_get_pointer(&thread->pools_by_node, node);

	if (!pool) {
		pool = NEW(struct pool);
		pool->thread = thread;
		pool->node = node;
		map_put_pointer(&thread->pools_by_node, node, pool);
		vec_push(&thread->pools, pool);
	}
	return pool;
}

static void free_pool(struct pool *pool)
{
	histogram_free(&pool->latencies);
	free(pool->counters);
	map_free(&pool->samples);
	map_free(&pool->waits);
	map_free(&pool->sampling_costs);
	free(pool);
}

void pools_free(struct thread *thread)
{
	vec_each(pool, &thread->pools)
		free_pool(*pool);
	vec_free(&thread->pools);
	map_free(&thread->pools_by_node);
}

static void forget_old_samples(struct pool *pool)
{
	if (pool->samples_are_old)
		map_clear(&pool->samples);
	pool->samples_are_old = false;
}

static void forget_old_waits(struct thread *thread)
{
	if (!thread->waits_are_old)
		return;
	vec_each(pool, &thread->pools)
		map_clear(&(*pool)->waits);
	thread->waits_are_old = false;
}

void pools_forget_old(struct thread *thread)
{
	forget_old_waits(thread);
	vec_each(pool, &thread->pools)
		forget_old_samples(*pool);
	if (thread->current == &thread->base)
		thread->last_node = ROOT_NODE;
}

void pools_add_sample(struct pool *pool, uint32_t node, uint64_t weight)
{
	forget_old_samples(pool);
	map_add(&pool->samples, node, weight);
}

void pools_add_wait(struct pool *pool, uint32_t node, uint64_t ns)
{
	forget_old_waits(pool->thread);
	map_add(&pool->waits, node, ns);
}

static uint64_t sum_values(const struct map *map)
{
	uint64_t sum = 0;

	map_each(entry, map)
		sum += entry->value;
	return sum;
}

/* Collects one thread's rows, so that each node gets one. */
struct sharing {
	struct aggregate *aggregate;
	struct interval *interval;
	struct thread *thread;
	size_t first_row; /* in interval->times */
};

static void give(struct sharing *sharing, uint32_t node, uint64_t ns, bool waiting)
{
	struct interval *interval = sharing->interval;

	if (!ns)
		return;
	if (node == ROOT_NODE)
		node = paths_child(&sharing->aggregate->paths, ROOT_NODE, NOT_OBSERVED);

	uint32_t *index = &sharing->aggregate->paths.nodes.items[node].time_row;

	/* The place may be left from another thread or interval. */
	if (*index < sharing->first_row || *index >= interval->times.count ||
	    interval->times.items[*index].node != node) {
		*index = (uint32_t)interval->times.count;
		vec_push(&interval->times, { .node = node, .thread = sharing->thread->number });
	}

	struct time_row *row = &interval->times.items[*index];

	*(waiting ? &row->wait_ns : &row->cpu_ns) += ns;
}

/* In proportion to the weights, and to the last nanosecond. */
static void share(struct sharing *sharing, const struct map *weights, uint64_t ns, bool waiting)
{
	uint64_t weight_left = sum_values(weights);

	map_each(entry, weights) {
		uint64_t part =
			(uint64_t)((unsigned __int128)ns * entry->value / MAX(weight_left, 1));

		give(sharing, (uint32_t)entry->key, part, waiting);
		ns -= part;
		weight_left -= entry->value;
	}
}

/* The cost is an estimate, so a node always keeps a part of its samples. */
static void discount_samples(struct pool *pool)
{
	if (!pool->samples_are_old)
		map_each(entry, &pool->samples)
			entry->value -= MIN(map_get(&pool->sampling_costs, entry->key),
					    entry->value / 10 * 9);
	map_clear(&pool->sampling_costs);
}

static void report_time(struct sharing *sharing, const struct pool *pool, double wait_scale)
{
	uint64_t waiting = (uint64_t)((double)sum_values(&pool->waits) * wait_scale);

	waiting = MIN(waiting, pool->time_ns);

	uint64_t running = pool->time_ns - waiting;

	share(sharing, &pool->waits, waiting, true);
	give(sharing, pool->node, pool->away_ns, true);
	if (pool->samples.count)
		share(sharing, &pool->samples, running, false);
	else if (pool->node != ROOT_NODE)
		give(sharing, pool->node, running, false);
	else if (pool->waits.count)
		share(sharing, &pool->waits, running, false);
	else
		give(sharing, pool->thread->last_node, running, false);
}

static bool has_calls(const struct call_counts *counts)
{
	return counts->calls || counts->finished || counts->unwound || counts->running ||
	       counts->measured_ns || counts->subtracted_ns;
}

static void report_calls(struct interval *interval, const struct pool *pool)
{
	size_t at = interval->histograms.count;

	if (!has_calls(&pool->counts))
		return;
	histogram_pack(&pool->latencies, &interval->histograms);
	vec_push(&interval->calls,
		 { .node = pool->node,
		   .thread = pool->thread->number,
		   .counts = pool->counts,
		   .histogram_at = (uint32_t)at,
		   .histogram_size = (uint32_t)(interval->histograms.count - at) });
}

static void report_counters(struct interval *interval, struct pool *pool, uint32_t count)
{
	for (uint32_t i = 0; pool->counters && i < count; i++) {
		if (pool->counters[i].sum || pool->counters[i].errors)
			vec_push(&interval->counters,
				 { pool->node, pool->thread->number, i, pool->counters[i] });
		pool->counters[i] = (struct counter_total){ 0 };
	}
}

/*
 * When only some switches were seen, the thread's CPU time still tells how long it waited in
 * all. The waits that were seen then stand for the rest.
 */
static double wait_scale(const struct thread *thread)
{
	uint64_t seen = 0;

	if (!thread->missed_switches)
		return !thread->waits_are_old;
	vec_each(pool, &thread->pools)
		seen += sum_values(&(*pool)->waits);

	uint64_t waited = saturating_sub(thread->clock - thread->interval_start,
					 thread->cpu_time - thread->interval_cpu_time);

	return seen ? (double)waited / (double)seen : 0;
}

void pools_report(struct aggregate *aggregate, struct thread *thread, struct interval *interval)
{
	struct sharing sharing = { aggregate, interval, thread, interval->times.count };
	double scale = wait_scale(thread);
	size_t kept = 0;

	vec_each(place, &thread->pools) {
		struct pool *pool = *place;
		bool is_used = pool->users || pool->time_ns || has_calls(&pool->counts);

		discount_samples(pool);
		report_time(&sharing, pool, scale);
		report_calls(interval, pool);
		report_counters(interval, pool, aggregate->options.counters);
		histogram_clear(&pool->latencies);
		pool->counts = (struct call_counts){ 0 };
		pool->time_ns = pool->away_ns = pool->slow_floor = 0;
		pool->samples_are_old = true;
		if (is_used) {
			thread->pools.items[kept++] = pool;
		} else {
			map_remove(&thread->pools_by_node, pool->node);
			free_pool(pool);
		}
	}
	thread->pools.count = kept;
	thread->waits_are_old = true;
}
