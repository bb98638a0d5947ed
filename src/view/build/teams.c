/*
 * In a thread pool such as OpenMP's, a worker's stack does not show who gave it its work. But the
 * thread that starts a parallel region runs the region's function too, below its real callers. So
 * the workers' time in that function is shared among those paths, in proportion to their own time
 * in it.
 */
#include "view/build/steps.h"

#include <string.h>

#include "base/text.h"
#include "runtimes/runtime.h"

/* Where a row lies in its thread's stack. */
enum zone {
	ZONE_START,  /* the C library, which starts threads */
	ZONE_POOL,   /* the runtime, just below that: the thread is a worker */
	ZONE_REGION, /* the function that a worker was given */
	ZONE_BELOW_REGION,
	ZONE_OTHER,
};

struct region_sums {
	uint64_t work_ns; /* `work_ns` and `spin_ns` are the workers' */
	uint64_t spin_ns;
	uint64_t starters_ns;
};

static bool is_runtime(const struct row *row)
{
	return row->function && runtimes_have_in_pool(&row->function->info);
}

/* Or a row that is no native function at all. */
static bool is_system(const struct row *row)
{
	if (!row->function || row->kind != KIND_FUNCTION)
		return true;

	const struct function_info *info = &row->function->info;

	return info->language || strcmp(info->name, "start_thread") == 0 ||
	       strstr(info->name, "clone3") || strcmp(info->name, "__clone") == 0 ||
	       (info->module && (text_starts_with(info->module, "libc.so") ||
				 text_starts_with(info->module, "libpthread")));
}

static enum zone zone_of(const struct row *row, enum zone above)
{
	if (above == ZONE_REGION || above == ZONE_BELOW_REGION)
		return ZONE_BELOW_REGION;
	if (above == ZONE_OTHER)
		return ZONE_OTHER;
	if (is_runtime(row))
		return ZONE_POOL;
	if (is_system(row))
		return above;
	return above == ZONE_POOL ? ZONE_REGION : ZONE_OTHER;
}

/* Returns whether there is any. */
static bool add_up_spinning(struct table *tree)
{
	for (size_t i = tree->rows.count; i-- > 1;) {
		struct row *row = &tree->rows.items[i];
		const struct runtime_row *added =
			row->function ? runtime_row_of(&row->function->info) : NULL;

		if (added && added->is_spinning)
			row->spin_ns = row->cpu_ns;
		tree->rows.items[row->parent].spin_ns += row->spin_ns;
	}
	return tree->rows.items->spin_ns > 0;
}

/* By function. */
static struct map sum_regions(const struct table *tree, uint8_t *zones)
{
	struct map regions = { 0 };

	for (size_t i = 1; i < tree->rows.count; i++) {
		const struct row *row = &tree->rows.items[i];

		zones[i] = (uint8_t)zone_of(row, zones[row->parent]);
		if (zones[i] != ZONE_REGION)
			continue;
		if (!map_get(&regions, row->function->info.id))
			map_put_pointer(&regions, row->function->info.id, NEW(struct region_sums));

		struct region_sums *sums = map_get_pointer(&regions, row->function->info.id);

		sums->work_ns += row->cpu_ns - row->spin_ns;
		sums->spin_ns += row->spin_ns;
	}
	return regions;
}

static struct region_sums *region_started_at(const struct map *regions, const struct row *row,
					     enum zone zone)
{
	return zone == ZONE_OTHER && row->function
		       ? map_get_pointer(regions, row->function->info.id)
		       : NULL;
}

void profile_add_teams(struct profile *profile)
{
	struct table *tree = &profile->tree;
	struct row *rows = tree->rows.items;
	uint8_t *zones = memory_zeroed(tree->rows.count, sizeof(*zones));
	bool has_spinning = add_up_spinning(tree);
	struct map regions = sum_regions(tree, zones);
	struct region_sums *sums;

	profile->has_teams = has_spinning || regions.count;
	for (size_t i = 1; regions.count && i < tree->rows.count; i++)
		if ((sums = region_started_at(&regions, &rows[i], zones[i])))
			sums->starters_ns += rows[i].cpu_ns;
	for (size_t i = 1; regions.count && i < tree->rows.count; i++) {
		if (!(sums = region_started_at(&regions, &rows[i], zones[i])))
			continue;
		for (size_t at = i; at; at = rows[at].parent) {
			rows[at].team_ns +=
				proportion(sums->work_ns, rows[i].cpu_ns, sums->starters_ns);
			rows[at].spin_ns +=
				proportion(sums->spin_ns, rows[i].cpu_ns, sums->starters_ns);
		}
	}
	map_free_values(&regions);
	free(zones);
}
