#include "store/check.h"

#include "base/clock.h"

/* Far above what any run writes, and low enough that no sum overflows and no walk drags. */
#define MAX_DEPTH 4096
#define MAX_NAMES 4096
#define MAX_TIME ((uint64_t)10 * 365 * 24 * HOUR)

struct bounds {
	const struct history *history;
	size_t nodes;
	size_t threads;
};

const char *check_run(const struct run_info *run)
{
	return run->counters.count > MAX_NAMES || run->phases.count > MAX_NAMES
		       ? "it has too many counters or phases"
		       : NULL;
}

static bool functions_are_sound(const struct history *history, const struct interval *interval)
{
	struct map kinds = { 0 };
	bool sound = true;

	vec_each(info, &interval->functions)
		map_put(&kinds, info->id, info->kind + 1);
	vec_each(info, &interval->functions) {
		sound &= info->kind != KIND_THREAD && info->phase <= history->run.phases.count &&
			 info->groups.count <= MAX_NAMES;
		vec_each(group, &info->groups)
			sound &= map_get(&kinds, *group) == KIND_GROUP + 1;
	}
	vec_each(node, &interval->nodes)
		sound &= map_get(&kinds, node->function) != 0;
	map_free(&kinds);
	return sound;
}

static bool nodes_are_sound(const struct interval *interval)
{
	uint32_t *depths = memory_zeroed(interval->nodes.count + 1, sizeof(*depths));
	bool sound = true;

	for (size_t node = 1; node <= interval->nodes.count && sound; node++) {
		uint32_t parent = interval->nodes.items[node - 1].parent;

		sound = parent < node && (depths[node] = depths[parent] + 1) <= MAX_DEPTH;
	}
	free(depths);
	return sound;
}

static bool is_known(const struct bounds *bounds, uint32_t node, uint32_t thread)
{
	return node < bounds->nodes && thread < bounds->threads;
}

static bool calls_are_sound(const struct bounds *bounds, const struct interval *interval)
{
	bool sound = true;

	vec_each(row, &interval->calls) {
		struct histogram histogram = { 0 };

		sound &= is_known(bounds, row->node, row->thread) &&
			 row->counts.min_ns <= row->counts.max_ns &&
			 (!row->histogram_size ||
			  histogram_unpack(&histogram,
					   interval->histograms.items + row->histogram_at,
					   row->histogram_size));
		histogram_free(&histogram);
	}
	vec_each(row, &interval->counters)
		sound &= is_known(bounds, row->node, row->thread) &&
			 row->counter < bounds->history->run.counters.count;
	vec_each(call, &interval->slowest)
		sound &= call->node < bounds->nodes && call->wait_ns <= call->duration_ns &&
			 call->duration_ns <= MAX_TIME && call->start_ns <= MAX_TIME;
	return sound;
}

const char *check_interval(const struct history *history, const struct interval *interval)
{
	const struct bounds bounds = { history,
				       MAX(history->catalog.nodes.count, 1) + interval->nodes.count,
				       MAX(history->catalog.threads.count, 1) +
					       interval->threads.count };

	vec_each(thread, &interval->threads)
		if (thread->number >= bounds.threads)
			return "a thread is missing";
	if (interval->start_ns != history->since_reset.length_ns ||
	    interval->start_ns + interval->length_ns > MAX_TIME)
		return "its intervals do not follow each other";
	if (!functions_are_sound(history, interval) || !nodes_are_sound(interval))
		return "its call paths do not make a tree of known functions";
	vec_each(row, &interval->times)
		if (!is_known(&bounds, row->node, row->thread) || row->node == ROOT_NODE ||
		    row->cpu_ns + row->wait_ns > MAX_TIME)
			return "a time belongs to no call path";
	return calls_are_sound(&bounds, interval) ? NULL : "some call figures are impossible";
}
