#include "aggregate/retirement.h"

#include "base/clock.h"
#include "model/tables.h"

#define LEAST_UNUSED_SECONDS 30 /* so that the recent window never has a path that is retired */
#define RETIRED_PART 3		/* one in so many goes, if as many are out of use */
/* A path with this share of all time has an heir below it, and a function with it keeps its name.
 */
#define NOTABLE_SHARE 0.001

/* By a node's index. Each is over its descendants too. */
struct branch {
	double total_ns;
	uint32_t used_at;
	bool is_retired;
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

static size_t parent_index(const struct paths *paths, size_t index)
{
	return vec_index_of(&paths->nodes, paths->nodes.items[index].info.parent);
}

static struct branch *add_up_branches(const struct paths *paths)
{
	struct branch *branches = memory_zeroed(paths->nodes.count, sizeof(*branches));

	for (size_t i = paths->nodes.count; i-- > 1;) {
		struct branch *own = &branches[i], *parent = &branches[parent_index(paths, i)];

		own->total_ns += paths->nodes.items[i].self_ns;
		own->used_at = MAX(own->used_at, paths->nodes.items[i].used_at);
		parent->total_ns += own->total_ns;
		parent->used_at = MAX(parent->used_at, own->used_at);
	}
	return branches;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

/* A child has no more time than its parent, and no later use, so it goes if that does. */
static void choose(const struct paths *paths, struct branch *branches, uint32_t unused_since)
{
	VEC(double) times = { 0 };

	for (size_t i = 1; i < paths->nodes.count; i++)
		if (branches[i].used_at <= unused_since)
			vec_push(&times, branches[i].total_ns);
	vec_sort(&times, compare_times);
	double most = times.count
			      ? times.items[MIN(paths->nodes.count / RETIRED_PART, times.count - 1)]
			      : -1;

	most = MIN(most, branches->total_ns * NOTABLE_SHARE);
	for (size_t i = 1; i < paths->nodes.count; i++) {
		size_t parent = parent_index(paths, i);
		bool is_note = paths->nodes.items[i].info.function == TAIL_CALLS ||
			       paths->nodes.items[parent].info.function == TAIL_CALLS;

		branches[i].is_retired = is_note ? branches[parent].is_retired
						 : branches[i].used_at <= unused_since &&
							   branches[i].total_ns <= most;
	}
	vec_free(&times);
}

struct bequest {
	struct path path;
	uint32_t caller; /* the nearest that is notable, and under no marker */
};

typedef VEC(struct bequest) bequest_list;

static bequest_list remove_retired(struct paths *paths, const struct branch *branches)
{
	uint32_t *callers = memory_zeroed(paths->nodes.count, sizeof(*callers));
	bequest_list bequests = { 0 };
	size_t kept = 1;

	for (size_t i = 1; i < paths->nodes.count; i++) {
		const struct path *path = &paths->nodes.items[i];
		bool is_notable = !path->overflow &&
				  branches[i].total_ns > branches->total_ns * NOTABLE_SHARE;

		callers[i] = is_notable ? path->number : callers[parent_index(paths, i)];
	}
	for (size_t i = 1; i < paths->nodes.count; i++) {
		const struct path path = paths->nodes.items[i];

		if (!branches[i].is_retired) {
			paths->nodes.items[kept++] = path;
			continue;
		}
		map_remove(&paths->by_parent_and_function,
			   map_pair(path.info.parent, path.info.function));
		vec_push(&bequests, { path, callers[i] });
	}
	paths->nodes.count = kept;
	free(callers);
	return bequests;
}

static void retire(struct paths *paths, struct interval *interval, uint32_t now)
{
	struct branch *branches = add_up_branches(paths);
	double notable_ns = branches->total_ns * NOTABLE_SHARE, spent = paths->admission.spent;
	struct map function_times = { 0 };

	vec_each(path, &paths->nodes)
		map_add(&function_times, path->info.function, (uint64_t)path->self_ns);
	choose(paths, branches, now - LEAST_UNUSED_SECONDS);
	bequest_list bequests = remove_retired(paths, branches);

	vec_each(bequest, &bequests) {
		const struct path *old = &bequest->path;
		bool keeps_name = old->has_calls ||
				  (double)map_get(&function_times, old->info.function) > notable_ns;
		uint32_t heir = paths_other(paths, bequest->caller,
					    keeps_name ? old->info.function : OTHER_PATHS);

		paths_at(paths, heir)->self_ns += old->self_ns;
		paths_at(paths, heir)->has_calls |= old->has_calls;
		paths_at(paths, heir)->used_at = now;
		vec_push(&interval->retired, { .node = old->number, .heir = heir });
	}
	paths->admission.spent = spent;
	paths->retired_at = now;
	vec_free(&bequests);
	map_free(&function_times);
	free(branches);
}

void retirement_close_interval(struct paths *paths, struct interval *interval, bool needs_room)
{
	struct use use = { paths, (uint32_t)((interval->start_ns + interval->length_ns) / SECOND) };

	interval_visit_references(interval, TABLE_NODES, note_use, &use);
	vec_each(row, &interval->times)
		paths_at(paths, row->node)->self_ns += (float)(row->cpu_ns + row->wait_ns);
	vec_each(row, &interval->calls)
		paths_at(paths, row->node)->has_calls = true;
	for (uint32_t node = paths->reported; node < paths->next_number; node++)
		paths_at(paths, node)->used_at = use.now;
	admission_pass_time(&paths->admission, interval->length_ns);
	if ((needs_room || paths->nodes.count >= paths->max_nodes - paths->max_nodes / 4) &&
	    use.now >= paths->retired_at + LEAST_UNUSED_SECONDS)
		retire(paths, interval, use.now);
}
