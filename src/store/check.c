#include "store/check.h"

#include "base/clock.h"

/* Far above what any run writes, and low enough that no sum overflows and no walk drags. */
#define MAX_DEPTH 4096
#define MAX_NAMES 4096
#define MAX_TIME ((uint64_t)10 * 365 * 24 * HOUR)

const char *check_run(const struct run_info *run)
{
	return run->counters.count > MAX_NAMES || run->phases.count > MAX_NAMES
		       ? "it has too many counters or phases"
		       : NULL;
}

static void learn_definitions(struct checker *checker, const struct interval *interval)
{
	vec_each(info, &interval->functions)
		map_put(&checker->kinds, info->id, info->kind + 1);
	vec_each(thread, &interval->threads)
		map_put(&checker->threads, thread->number, 1);
	vec_each(process, &interval->processes)
		map_put(&checker->processes, process->number, 1);
	vec_each(module, &interval->modules)
		map_put(&checker->modules, module->number, 1);
	vec_each(location, &interval->locations)
		map_put(&checker->locations, location->number, 1);
	vec_each(chain, &interval->chains)
		map_put(&checker->chains, chain->number, 1);
	checker->last_node += interval->nodes.count;
}

static bool is_zero_or_in(const struct map *set, uint32_t number)
{
	return !number || map_get(set, number);
}

static bool is_function(const struct checker *checker, uint32_t id)
{
	return map_get(&checker->kinds, id);
}

static bool is_node(const struct checker *checker, uint32_t node)
{
	return node <= checker->last_node;
}

static bool is_known(const struct checker *checker, uint32_t node, uint32_t thread)
{
	return is_node(checker, node) && is_zero_or_in(&checker->threads, thread);
}

static bool functions_are_sound(const struct checker *checker, const struct run_info *run,
				const struct interval *interval)
{
	bool sound = true;

	vec_each(info, &interval->functions) {
		sound &= !kind_owns_tree(info->kind) && info->phase <= run->phases.count &&
			 info->groups.count <= MAX_NAMES &&
			 is_zero_or_in(&checker->modules, info->module_number);
		vec_each(group, &info->groups)
			sound &= map_get(&checker->kinds, *group) == KIND_GROUP + 1;
	}
	vec_each(node, &interval->nodes)
		sound &= is_function(checker, node->function);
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

static bool calls_are_sound(const struct checker *checker, const struct run_info *run,
			    const struct interval *interval)
{
	bool sound = true;

	vec_each(row, &interval->calls) {
		struct histogram histogram = { 0 };

		sound &= is_known(checker, row->node, row->thread) &&
			 row->counts.min_ns <= row->counts.max_ns &&
			 (!row->histogram_size ||
			  histogram_unpack(&histogram,
					   interval->histograms.items + row->histogram_at,
					   row->histogram_size));
		histogram_free(&histogram);
	}
	vec_each(row, &interval->counters)
		sound &= is_known(checker, row->node, row->thread) &&
			 row->counter < run->counters.count;
	vec_each(call, &interval->slowest)
		sound &= is_node(checker, call->node) && call->wait_ns <= call->duration_ns &&
			 call->duration_ns <= MAX_TIME && call->start_ns <= MAX_TIME;
	return sound;
}

static bool threads_are_sound(const struct checker *checker, const struct interval *interval)
{
	bool sound = true;

	vec_each(thread, &interval->threads)
		sound &= is_zero_or_in(&checker->processes, thread->process) &&
			 (!thread->ended_ns || thread->started_ns <= thread->ended_ns);
	vec_each(row, &interval->process_times)
		sound &= map_get(&checker->processes, row->process) && row->cpu_ns <= MAX_TIME;
	return sound;
}

static bool times_are_sound(const struct checker *checker, const struct interval *interval)
{
	bool sound = true;

	vec_each(row, &interval->times)
		sound &= is_known(checker, row->node, row->thread) && row->node != ROOT_NODE &&
			 row->cpu_ns + row->wait_ns <= MAX_TIME &&
			 row->runqueue_ns <= row->wait_ns && row->kernel_ns <= row->cpu_ns;
	return sound;
}

static bool observations_are_sound(const struct checker *checker, const struct interval *interval)
{
	bool sound = true;

	vec_each(seen, &interval->observations)
		sound &= seen->observed_ns <= interval->length_ns && seen->state != CHANGE_LOSS;
	vec_each(row, &interval->estimates)
		sound &= is_function(checker, row->function) && row->counted_calls <= row->calls &&
			 row->observed_ns <= MAX_TIME;
	vec_each(row, &interval->evidence)
		sound &= is_function(checker, row->function) &&
			 is_zero_or_in(&checker->kinds, row->anchor) &&
			 is_zero_or_in(&checker->threads, row->thread);
	vec_each(change, &interval->split_changes)
		sound &= map_get(&checker->kinds, change->function) == KIND_SPLIT + 1;
	return sound;
}

static bool lines_are_sound(const struct checker *checker, const struct interval *interval)
{
	bool sound = true;

	vec_each(location, &interval->locations)
		sound &= is_zero_or_in(&checker->modules, location->module_number) &&
			 is_function(checker, location->function) &&
			 (!location->inlined_at || location->inlined_at > location->number) &&
			 is_zero_or_in(&checker->locations, location->inlined_at);
	vec_each(chain, &interval->chains)
		sound &= chain->parent < chain->number &&
			 is_zero_or_in(&checker->chains, chain->parent) &&
			 map_get(&checker->locations, chain->location);
	vec_each(row, &interval->lines)
		sound &= is_known(checker, row->node, row->thread) && row->node != ROOT_NODE &&
			 is_zero_or_in(&checker->locations, row->place.location) &&
			 is_zero_or_in(&checker->chains, row->place.callers) &&
			 is_zero_or_in(&checker->chains, row->place.kernel) &&
			 row->cpu_ns + row->wait_ns <= MAX_TIME && row->runqueue_ns <= row->wait_ns;
	return sound;
}

static bool stalls_are_sound(const struct checker *checker, const struct interval *interval)
{
	bool sound = true;

	vec_each(stall, &interval->stalls)
		sound &= is_known(checker, stall->node, stall->thread) &&
			 stall->start_ns <= MAX_TIME && stall->duration_ns <= MAX_TIME &&
			 stall->cpu_ns + stall->runqueue_ns <= stall->duration_ns;
	vec_each(row, &interval->stall_times)
		sound &= row->place < interval->stalls.count && is_node(checker, row->node) &&
			 row->cpu_ns + row->wait_ns <= MAX_TIME && row->runqueue_ns <= row->wait_ns;
	vec_each(row, &interval->blockers)
		sound &= is_node(checker, row->waiter) && is_node(checker, row->holder) &&
			 row->wait_ns <= MAX_TIME;
	return sound;
}

const char *check_interval(struct checker *checker, const struct run_info *run,
			   const struct interval *interval)
{
	if (interval->start_ns != checker->end_ns ||
	    interval->start_ns + interval->length_ns > MAX_TIME)
		return "its intervals do not follow each other";
	checker->end_ns += interval->length_ns;
	learn_definitions(checker, interval);
	if (!functions_are_sound(checker, run, interval) || !nodes_are_sound(interval))
		return "its call paths do not make a tree of known functions";
	if (!threads_are_sound(checker, interval))
		return "a thread or a process is impossible";
	if (!times_are_sound(checker, interval))
		return "a time is impossible, or belongs to no call path";
	if (!calls_are_sound(checker, run, interval) || !observations_are_sound(checker, interval))
		return "some call figures are impossible";
	if (!lines_are_sound(checker, interval))
		return "a line belongs to no known code";
	return stalls_are_sound(checker, interval) ? NULL : "a stall or a blocker is impossible";
}

void checker_free(struct checker *checker)
{
	map_free(&checker->kinds);
	map_free(&checker->threads);
	map_free(&checker->processes);
	map_free(&checker->modules);
	map_free(&checker->locations);
	map_free(&checker->chains);
}
