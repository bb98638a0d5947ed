/* The operators that the user named, ranked among themselves. */
#include "view/build/steps.h"

static bool is_named(const struct row *row)
{
	return row->function && row->tracing.named;
}

/* Phases have a display of their own, and say nothing of which operators matter. */
static bool has_named_operators(const struct table *operators)
{
	vec_each(row, &operators->rows)
		if (is_named(row) && !row->function->info.phase)
			return true;
	return false;
}

static void copy_rows(const struct table *operators, struct table *named)
{
	vec_each(row, &operators->rows) {
		if (!is_named(row))
			continue;

		uint32_t index = table_find_or_add(named, row->key, 0, row->function);
		struct row *copy = &named->rows.items[index];

		*copy = *row;
		copy->calls = NULL;
		copy->self_ns = copy->self_cpu_ns = 0;
		copy->has_callees = false;
		row_add_calls(copy, row->calls);
		row_add_counters(copy, row);
		if (row->concurrency)
			copy->concurrency =
				memory_copy(row->concurrency, sizeof(*row->concurrency));
	}
}

static void add_self_time(struct table *named, const struct row *owner, const struct row *row)
{
	const uint32_t *ids;

	named->rows.items->cpu_ns += row->self_cpu_ns;
	named->rows.items->wait_ns += row->self_ns - row->self_cpu_ns;
	for (size_t i = 0, count = operators_of_function(&owner->function->info, &ids); i < count;
	     i++) {
		uint64_t index = map_get(&named->by_key, ids[i]);

		if (!index)
			continue;
		named->rows.items[index].self_ns += row->self_ns;
		named->rows.items[index].self_cpu_ns += row->self_cpu_ns;
	}
}

/* Each row's own time goes to the innermost named function that it is in. */
static void share_self_time(const struct table *tree, struct table *named)
{
	const struct row *rows = tree->rows.items;
	uint32_t *owners = memory_zeroed(tree->rows.count, sizeof(*owners));

	for (uint32_t i = 1; i < tree->rows.count; i++) {
		uint32_t above = owners[rows[i].parent];
		bool is_idle = rows[i].is_idle_group || rows[above].is_idle_group;

		owners[i] = rows[i].is_idle_group || (!is_idle && is_named(&rows[i])) ? i : above;
		if (owners[i] && !is_idle)
			add_self_time(named, &rows[owners[i]], &rows[i]);
	}
	free(owners);
}

static void copy_trends(const struct table *operators, struct table *named)
{
	named->trends = memory_zeroed(named->rows.count, sizeof(*named->trends));
	for (size_t i = 1; operators->trends && i < named->rows.count; i++)
		for (size_t at = 0; at < TREND_LENGTH; at++)
			named->trends[i][at] = operators->trends[map_get(
				&operators->by_key, named->rows.items[i].key)][at];
}

void profile_build_named(struct profile *profile)
{
	/* A comparison must show what changed, named or not. */
	if (!profile->baseline && has_named_operators(&profile->operators)) {
		copy_rows(&profile->operators, &profile->named);
		share_self_time(&profile->tree, &profile->named);
	}
	table_link(&profile->named);
	copy_trends(&profile->operators, &profile->named);
}
