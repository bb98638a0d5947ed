#include "view/build/steps.h"

#include "view/frames.h"

#define LEAVING 0x80000000U

static size_t operators_of(const struct row *row, const uint32_t **ids)
{
	return row->function ? operators_of_function(&row->function->info, ids) : 0;
}

static struct row *operator_row(struct profile *profile, uint32_t id)
{
	struct table *table = &profile->operators;
	size_t known = table->rows.count;
	uint32_t index =
		table_find_or_add(table, id, 0, catalog_function(&profile->history->catalog, id));

	if (index >= known)
		table->rows.items[index].tracing = profile_tracing(profile, id);
	return &table->rows.items[index];
}

static void add_time(struct row *into, const struct row *from)
{
	into->cpu_ns += from->cpu_ns;
	into->wait_ns += from->wait_ns;
	into->idle_wait_ns += from->idle_wait_ns;
	into->runqueue_ns += from->runqueue_ns;
	into->kernel_ns += from->kernel_ns;
	into->team_ns += from->team_ns;
	into->spin_ns += from->spin_ns;
	into->measured_ns += MIN(from->measured_ns, row_total(from));
	into->covered_ns += from->covered_ns;
	into->subtracted_ns += from->subtracted_ns;
	into->missing_ns += from->missing_ns;
}

/* A split call's values are counted on its split row, and belong to the function as well. */
static void add_counters(struct profile *profile, const struct row *owner, const struct row *row)
{
	const uint32_t *ids;

	if (!row->calls || !row->calls->counters.count)
		return;
	for (size_t i = 0, count = operators_of(owner, &ids); i < count; i++)
		row_add_counters(operator_row(profile, ids[i]), row);
}

/* `open` counts each operator's rows on the path so far: nested time counts once. */
static void pass_row(struct profile *profile, const struct row *row, bool leaving, struct map *open)
{
	const uint32_t *ids;

	for (size_t i = 0, count = operators_of(row, &ids); i < count; i++) {
		uint64_t depth = map_get(open, ids[i]);

		map_put(open, ids[i], leaving ? depth - 1 : depth + 1);
		if (leaving)
			continue;

		struct row *sum = operator_row(profile, ids[i]);

		if (!depth)
			add_time(sum, row);
		sum->self_ns += row->self_ns;
		sum->self_cpu_ns += row->self_cpu_ns;
		sum->has_callees |= row->has_callees;
		row_add_calls(sum, row->calls);
	}
	if (leaving)
		return;
	add_counters(profile, row, row);
	if (row->kind == KIND_SPLIT)
		add_counters(profile, &profile->tree.rows.items[row->parent], row);
}

static void walk_tree(struct profile *profile)
{
	const struct table *tree = &profile->tree;
	struct map open = { 0 };
	id_list pending = { 0 };

	vec_push(&pending, 0);
	while (pending.count) {
		uint32_t step = pending.items[--pending.count];
		const struct row *row = &tree->rows.items[step & ~LEAVING];

		/* What idle threads sleep in would otherwise top every list. */
		if (row->is_idle_group)
			continue;
		pass_row(profile, row, step & LEAVING, &open);
		if (step & LEAVING)
			continue;
		vec_push(&pending, step | LEAVING);
		for (uint32_t i = 0; i < row->child_count; i++)
			vec_push(&pending, tree->children[row->first_child + i]);
	}
	vec_free(&pending);
	map_free(&open);
}

static bool is_absent(const struct profile *profile, const struct function_record *function)
{
	const struct row *row = table_find(&profile->operators, function->info.id);

	return !function->info.groups.count &&
	       (!row || (!row_total(row) && !row_counts(row)->calls));
}

/*
 * A traced function with no calls still has a row, so that its zero can be explained. An own
 * function that was tried with no sign that it runs has none.
 */
static void add_silent(struct profile *profile)
{
	vec_each(function, &profile->history->catalog.changed) {
		struct tracing tracing = profile_tracing(profile, (*function)->info.id);
		const struct row row = { .function = *function };
		const uint32_t *ids;

		profile->probes.traced_functions += tracing.state == STATE_TRACED;
		profile->probes.parked_functions += tracing.state == STATE_PARKED;
		profile->probes.counters_are_partial |=
			tracing.was_named && tracing.traced_ns < profile->span.elapsed_ns;
		if (tracing.named && is_absent(profile, *function) &&
		    !profile->probes.absent_functions++)
			profile->probes.first_absent = *function;
		bool is_only_tried = (*function)->info.is_own && !tracing.was_named;

		if ((tracing.traced_ns && !is_only_tried && !frames_hide(profile, *function)) ||
		    (tracing.named && tracing.state != STATE_SAMPLED))
			for (size_t i = 0, count = operators_of(&row, &ids); i < count; i++)
				operator_row(profile, ids[i]);
	}
}

static void add_trends(struct profile *profile)
{
	const struct history *history = profile->history;
	struct table *table = &profile->operators;

	table->trends = memory_zeroed(table->rows.count, sizeof(*table->trends));
	for (size_t i = 1; i < table->rows.count; i++) {
		for (uint64_t age = 0; age < TREND_LENGTH; age++) {
			uint64_t number =
				profile->span.end - 1 - age; /* wraps to a row that is not held */
			uint64_t ns = profile_sample(profile, (uint32_t)table->rows.items[i].key,
						     COLUMN_TOTAL, number);
			uint64_t length =
				ns == NO_DATA ? 0 : columns_length(&history->columns, number);

			table->trends[i][TREND_LENGTH - 1 - age] =
				length ? (float)ns / (float)length : -1;
		}
	}
}

/* The root of the operators holds the time that they are shares of. */
static void set_busy_total(struct profile *profile)
{
	const struct row *all = profile->tree.rows.items;
	const struct row *idle = table_find(&profile->tree, map_pair(IDLE_TREE, ROOT_NODE));
	struct row *root = profile->operators.rows.items;

	root->cpu_ns = all->cpu_ns - (idle ? idle->cpu_ns : 0);
	root->wait_ns = all->wait_ns - (idle ? idle->wait_ns : 0);
}

void profile_build_operators(struct profile *profile, const struct tally *tally,
			     const struct profile_options *options)
{
	struct table *table = &profile->operators;

	walk_tree(profile);
	add_silent(profile);
	if (profile->baseline)
		vec_each(row, &profile->baseline->operators.rows)
			if (row->function &&
			    map_get(&profile->history->baseline->functions, row->key))
				operator_row(
					profile,
					(uint32_t)map_get(&profile->history->baseline->functions,
							  row->key))
					->baseline = row;
	table_link(table);
	set_busy_total(profile);
	vec_each(row, &table->rows) {
		const struct concurrency *found = map_get_pointer(&tally->concurrency, row->key);

		if (found)
			row->concurrency = memory_copy(found, sizeof(*found));
		profile_estimate_operator(profile, row);
	}
	if (options->with_trends)
		add_trends(profile);
}

static bool is_in_operator(const struct row *row, uint32_t operator_id)
{
	const uint32_t *ids;

	for (size_t i = 0, count = operators_of(row, &ids); i < count; i++)
		if (ids[i] == operator_id)
			return true;
	return row->function && row->function->info.id == operator_id;
}

static void add_trend(struct table *callers, uint32_t index, const struct profile *profile,
		      const struct row *row)
{
	const struct table *tree = &profile->tree;

	for (size_t i = 0; tree->trends && i < TREND_LENGTH; i++)
		callers->trends[index][i] += tree->trends[row - tree->rows.items][i];
}

/* Every row on the way up gets the figures of the operator's calls that came by that way. */
static void add_callers(const struct profile *profile, const struct row *row, uint32_t operator_id,
			struct table *callers)
{
	const struct row *rows = profile->tree.rows.items;
	const struct function_record *function =
		catalog_function(&profile->history->catalog, operator_id);
	bool is_nested = false;
	uint32_t index = 0;
	uint64_t key = 0;

	for (const struct row *above = &rows[row->parent]; above != rows;
	     above = &rows[above->parent])
		is_nested |= is_in_operator(above, operator_id);
	for (const struct row *at = row; function;
	     at = &rows[at->parent], function = at->function) {
		key = map_mix(key) + function->info.id;
		index = table_find_or_add(callers, key, index, function);

		struct row *caller = &callers->rows.items[index];

		if (!is_nested) {
			add_time(caller, row);
			add_trend(callers, index, profile, row);
		}
		caller->self_ns += row->self_ns;
		caller->self_cpu_ns += row->self_cpu_ns;
		caller->has_callees |= row->has_callees;
		caller->tracing = row->tracing;
		caller->shares_calls |= row->shares_calls;
		row_add_calls(caller, row->calls);
		if (!is_nested)
			row_add_counters(caller, row);
	}
}

/* Each row has a share of the operator's own estimate. */
static void estimate_callers(const struct profile *profile, uint32_t operator_id,
			     struct table *callers)
{
	if (callers->rows.count < 2)
		return;

	const struct row *all = &callers->rows.items[1];
	struct row whole = { .kind = all->kind,
			     .function = catalog_function(&profile->history->catalog, operator_id),
			     .cpu_ns = all->cpu_ns,
			     .wait_ns = all->wait_ns,
			     .tracing = all->tracing,
			     .calls = all->calls };

	profile_estimate_operator(profile, &whole);
	vec_each(row, &callers->rows)
		profile_estimate_share(row, &whole);
}

void profile_callers(const struct profile *profile, uint32_t operator_id, struct table *callers)
{
	size_t most_rows = 1;

	vec_each(row, &profile->tree.rows)
		if (operator_id && is_in_operator(row, operator_id))
			for (const struct row *at = row; at->function;
			     at = &profile->tree.rows.items[at->parent])
				most_rows++;
	*callers = (struct table){ .keeps_chains = true,
				   .trends = memory_zeroed(most_rows, sizeof(*callers->trends)) };
	vec_each(row, &profile->tree.rows)
		if (operator_id && is_in_operator(row, operator_id))
			add_callers(profile, row, operator_id, callers);
	table_link(callers);
	estimate_callers(profile, operator_id, callers);
	/* The calls of the other paths would pass for all. */
	vec_each(row, &callers->rows) {
		if (!row->shares_calls)
			continue;
		call_figures_destroy(row->calls);
		row->calls = NULL;
		row->tracing = (struct tracing){ 0 };
		row->estimate = (struct call_estimate){ 0 };
	}
	if (callers->rows.count > 1)
		add_time(&callers->rows.items[0], &callers->rows.items[1]);
}
