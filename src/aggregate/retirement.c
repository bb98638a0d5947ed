#include "aggregate/retirement.h"

#include "base/clock.h"
#include "model/tables.h"

#define LEAST_UNUSED_SECONDS 30 /* so that the recent window never has a path that is retired */
#define RETIRED_PART 3		/* one in so many goes, if as many are out of use */
#define REMEMBERED_PART 8	/* one in so many stays for a long stall or a slow call */
/* A path with this share has an heir below it, and a function with it keeps its name. */
#define NOTABLE_SHARE 0.001
#define MOST_NESTED_HEIRS 3 /* traced functions inside each other, in one [other paths] */

struct times {
	double ns;
	double cpu_ns;
};

/* By a node's index before any is removed. The first three are over its descendants too. */
struct branch {
	struct times times;
	double longest_ns;
	uint32_t used_at;
	size_t parent; /* an index */
	bool is_retired;
	uint32_t home;	  /* the node whose [other paths] has the heirs of its children */
	uint32_t nesting; /* of that node, among heirs */
};

struct use {
	struct paths *paths;
	uint32_t now;
};

/* Something may have held on to a node for longer than it took to retire that. */
static void note_use(void *context, uint32_t *node)
{
	const struct use *use = context;

	if (paths_at(use->paths, *node)->number != *node)
		*node = paths_other(use->paths, ROOT_NODE, OTHER_PATHS);
	paths_at(use->paths, *node)->used_at = use->now;
}

static void add_times(struct times *sum, struct times more)
{
	sum->ns += more.ns;
	sum->cpu_ns += more.cpu_ns;
}

/* Of all time or of CPU time, whichever is more, since idle threads can have nearly all time. */
static double share_of(struct times part, struct times whole)
{
	return MAX(part.ns / (whole.ns + 1), part.cpu_ns / (whole.cpu_ns + 1));
}

static struct branch *add_up_branches(const struct paths *paths)
{
	struct branch *branches = memory_zeroed(paths->nodes.count, sizeof(*branches));

	for (size_t i = paths->nodes.count; i-- > 1;) {
		const struct path *path = &paths->nodes.items[i];
		size_t above = vec_index_of(&paths->nodes, path->info.parent);
		struct branch *own = &branches[i], *parent = &branches[above];

		own->parent = above;
		add_times(&own->times, (struct times){ path->self_ns, path->self_cpu_ns });
		own->used_at = MAX(own->used_at, path->used_at);
		/* A slow call lists its callees. */
		own->longest_ns = MAX(own->longest_ns,
				      MAX(path->longest_ns, paths->nodes.items[above].longest_ns));
		add_times(&parent->times, own->times);
		parent->used_at = MAX(parent->used_at, own->used_at);
		parent->longest_ns = MAX(parent->longest_ns, own->longest_ns);
	}
	return branches;
}

typedef VEC(double) number_list;

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

/* The number that has so many below it, or else the largest, or -1. It frees the list. */
static double take_ranked(number_list *numbers, size_t below)
{
	vec_sort(numbers, compare_numbers);
	double found = numbers->count ? numbers->items[MIN(below, numbers->count - 1)] : -1;

	vec_free(numbers);
	return found;
}

/* A child has no more than its parent by any of these measures, so it goes if that does. */
static void choose(const struct paths *paths, struct branch *branches, uint32_t unused_since)
{
	const size_t count = paths->nodes.count;
	number_list lengths = { 0 }, shares = { 0 };

	for (size_t i = 1; i < count; i++)
		vec_push(&lengths, branches[i].longest_ns);
	double most_ns = take_ranked(&lengths, count - count / REMEMBERED_PART);

	for (struct branch *branch = branches + 1; branch < branches + count; branch++) {
		branch->is_retired =
			branch->used_at <= unused_since && branch->longest_ns <= most_ns;
		if (branch->is_retired)
			vec_push(&shares, share_of(branch->times, branches->times));
	}
	double most_share = take_ranked(&shares, count / RETIRED_PART);

	for (size_t i = 1; i < count; i++) {
		struct branch *branch = &branches[i];

		branch->is_retired &=
			share_of(branch->times, branches->times) <= MIN(most_share, NOTABLE_SHARE);
		if (paths->nodes.items[i].info.function == TAIL_CALLS ||
		    paths->nodes.items[branch->parent].info.function == TAIL_CALLS)
			branch->is_retired = branches[branch->parent].is_retired;
	}
}

static void remove_retired(struct paths *paths, const struct branch *branches)
{
	size_t kept = 1;

	for (size_t i = 1; i < paths->nodes.count; i++) {
		const struct path path = paths->nodes.items[i];

		if (branches[i].is_retired)
			map_remove(&paths->by_parent_and_function,
				   map_pair(path.info.parent, path.info.function));
		else
			paths->nodes.items[kept++] = path;
	}
	paths->nodes.count = kept;
}

/* Returns a map from each function to its struct times. */
static struct map add_up_functions(const struct paths *paths)
{
	struct map sums = { 0 };

	vec_each(path, &paths->nodes) {
		struct times *sum = map_get_pointer(&sums, path->info.function);

		if (!sum)
			map_put_pointer(&sums, path->info.function, sum = NEW(struct times));
		add_times(sum, (struct times){ path->self_ns, path->self_cpu_ns });
	}
	return sums;
}

static uint32_t bequeath(struct paths *paths, const struct path *old, uint32_t home,
			 bool keeps_name, uint32_t now)
{
	struct path *heir = paths_at(
		paths, paths_other(paths, home, keeps_name ? old->info.function : OTHER_PATHS));

	heir->self_ns += old->self_ns;
	heir->self_cpu_ns += old->self_cpu_ns;
	heir->has_calls |= old->has_calls;
	heir->used_at = now;
	return heir->number;
}

/* What ran inside a traced call stays below that call or its heir, since its total was measured. */
static void retire(struct paths *paths, struct interval *interval, uint32_t now)
{
	const size_t count = paths->nodes.count;
	const double spent = paths->admission.spent;
	struct path *before = memory_copy(paths->nodes.items, count * sizeof(*before));
	struct branch *branches = add_up_branches(paths);
	struct map function_times = add_up_functions(paths);

	choose(paths, branches, now - LEAST_UNUSED_SECONDS);
	remove_retired(paths, branches);
	for (size_t i = 1; i < count; i++) {
		const struct path *path = &before[i];
		struct branch *own = &branches[i], *parent = &branches[own->parent];
		const struct times *all = map_get_pointer(&function_times, path->info.function);
		bool is_heir = own->is_retired || path->overflow;
		uint32_t node = path->number;

		if (own->is_retired) {
			node = bequeath(paths, path, parent->home,
					path->has_calls ||
						share_of(*all, branches->times) > NOTABLE_SHARE,
					now);
			vec_push(&interval->retired, { .node = path->number, .heir = node });
		}
		bool is_home = is_heir ? path->has_calls && parent->nesting < MOST_NESTED_HEIRS
				       : path->has_calls || share_of(own->times, branches->times) >
								    NOTABLE_SHARE;

		own->home = is_home ? node : parent->home;
		own->nesting = parent->nesting + (is_home && is_heir);
	}
	paths->admission.spent = spent;
	paths->retired_at = now;
	map_free_values(&function_times);
	free(branches);
	free(before);
}

static void note_length(struct paths *paths, uint32_t node, uint64_t ns)
{
	if (node != ROOT_NODE)
		paths_at(paths, node)->longest_ns =
			MAX(paths_at(paths, node)->longest_ns, (float)ns);
}

void retirement_close_interval(struct paths *paths, struct interval *interval, bool needs_room)
{
	struct use use = { paths, (uint32_t)((interval->start_ns + interval->length_ns) / SECOND) };

	interval_visit_references(interval, TABLE_NODES, note_use, &use);
	vec_each(row, &interval->times) {
		paths_at(paths, row->node)->self_ns += (float)(row->cpu_ns + row->wait_ns);
		paths_at(paths, row->node)->self_cpu_ns += (float)row->cpu_ns;
	}
	vec_each(call, &interval->slowest)
		note_length(paths, call->node, call->duration_ns);
	vec_each(stall, &interval->stalls)
		note_length(paths, stall->node, stall->duration_ns);
	vec_each(row, &interval->stall_times)
		note_length(paths, row->node, interval->stalls.items[row->place].duration_ns);
	vec_each(row, &interval->calls)
		paths_at(paths, row->node)->has_calls = true;
	for (uint32_t node = paths->reported; node < paths->next_number; node++)
		paths_at(paths, node)->used_at = use.now;
	admission_pass_time(&paths->admission, interval->length_ns);
	if ((needs_room || paths->nodes.count >= paths->max_nodes - paths->max_nodes / 4) &&
	    use.now >= paths->retired_at + LEAST_UNUSED_SECONDS)
		retire(paths, interval, use.now);
}
