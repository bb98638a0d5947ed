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
	each_table(table, NULL)
		if (table->role == DEFINES && table != &interval_tables[TABLE_NODES])
			each_row(row, table, interval)
				map_put(&checker->known[table - interval_tables], *row_number(row),
					1);
	vec_each(info, &interval->functions)
		map_put(&checker->known[TABLE_FUNCTIONS], info->id, info->kind + 1);
	checker->last_node += interval->nodes.count;
}

static bool is_of_kind(const struct checker *checker, uint32_t function, enum row_kind kind)
{
	return map_get(&checker->known[TABLE_FUNCTIONS], function) == kind + 1;
}

static bool is_known(const struct checker *checker, const struct table_column *column,
		     uint32_t number)
{
	if (column->rule == MAY_BE_UNKNOWN || !number)
		return column->rule != MUST_EXIST;
	return column->target == TABLE_NODES ? number <= checker->last_node
					     : map_get(&checker->known[column->target], number);
}

static void check_column(void *context, const struct table_column *column, void *field)
{
	struct checker *checker = context;

	if (column->type == COLUMN_REFERENCE && !is_known(checker, column, *(uint32_t *)field))
		checker->problem = "a row belongs to nothing that it describes";
	if ((column->type == COLUMN_DURATION || column->type == COLUMN_MOMENT) &&
	    *(uint64_t *)field > MAX_TIME)
		checker->problem = "a time is impossible";
}

static bool nodes_make_a_tree(const struct interval *interval)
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

static bool definitions_agree(const struct checker *checker, const struct run_info *run,
			      const struct interval *interval)
{
	bool sound = nodes_make_a_tree(interval);

	vec_each(info, &interval->functions) {
		sound &= !kind_owns_tree(info->kind) && info->phase <= run->phases.count &&
			 info->groups.count <= MAX_NAMES;
		vec_each(group, &info->groups)
			sound &= is_of_kind(checker, *group, KIND_GROUP);
	}
	vec_each(thread, &interval->threads)
		sound &= !thread->ended_ns || thread->started_ns <= thread->ended_ns;
	vec_each(location, &interval->locations)
		sound &= !location->inlined_at || location->inlined_at > location->number;
	vec_each(chain, &interval->chains)
		sound &= chain->parent < chain->number;
	vec_each(change, &interval->split_changes)
		sound &= is_of_kind(checker, change->function, KIND_SPLIT);
	return sound;
}

static bool figures_agree(const struct run_info *run, const struct interval *interval)
{
	bool sound = true;

	vec_each(row, &interval->times)
		sound &= row->runqueue_ns <= row->wait_ns && row->idle_ns <= row->wait_ns &&
			 row->kernel_ns <= row->cpu_ns;
	vec_each(row, &interval->lines)
		sound &= row->runqueue_ns <= row->wait_ns;
	vec_each(row, &interval->calls) {
		struct histogram histogram = { 0 };

		sound &= row->counts.min_ns <= row->counts.max_ns &&
			 interval_read_histogram(interval, row, &histogram);
		histogram_free(&histogram);
	}
	vec_each(row, &interval->counters)
		sound &= row->counter < run->counters.count;
	vec_each(call, &interval->slowest)
		sound &= call->wait_ns <= call->duration_ns;
	vec_each(seen, &interval->observations)
		sound &= seen->observed_ns <= interval->length_ns && seen->state != CHANGE_LOSS;
	vec_each(row, &interval->estimates)
		sound &= row->counted_calls <= row->calls;
	vec_each(stall, &interval->stalls)
		sound &= stall->cpu_ns + stall->runqueue_ns <= stall->duration_ns;
	vec_each(row, &interval->stall_times)
		sound &= row->place < interval->stalls.count && row->runqueue_ns <= row->wait_ns;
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
	each_table(table, NULL)
		table_visit(table, (struct interval *)interval, check_column, checker);
	if (checker->problem)
		return checker->problem;
	if (!definitions_agree(checker, run, interval))
		return "its call paths, functions or threads are impossible";
	return figures_agree(run, interval) ? NULL : "some figures contradict each other";
}

void checker_free(struct checker *checker)
{
	for (int table = 0; table < TABLES; table++)
		map_free(&checker->known[table]);
}
