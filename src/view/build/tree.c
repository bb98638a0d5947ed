#include "view/build/steps.h"

#include "view/build/idle_threads.h"
#include "view/build/owners.h"
#include "view/frames.h"
#include "view/missing_time.h"

struct known_owner {
	struct owner owner;
	bool is_set;
};

struct builder {
	struct profile *profile;
	const struct catalog *catalog;
	const struct profile_options *options;
	struct known_owner *owners; /* beside the catalog's threads */
	struct map thread_verdicts;
	id_list missing;
	struct node_index rows;
};

static const struct owner *owner_of(const struct builder *builder, uint32_t thread)
{
	struct known_owner *known = &builder->owners[catalog_thread(builder->catalog, thread) -
						     builder->catalog->threads.items];
	struct owner *owner = &known->owner;

	if (known->is_set)
		return owner;
	known->is_set = true;
	*owner = owner_of_thread(builder->profile, thread);
	owner->is_idle = map_get(&builder->thread_verdicts, thread) == THREAD_IS_IDLE;
	/* A thread keeps its rows' keys when it goes idle, so the cursor can follow it. */
	if (owner->is_idle && owner->kind != KIND_THREAD)
		owner->tree = owner->name ? owner->tree | IDLE_PART : IDLE_TREE;
	return owner;
}

static uint32_t idle_row(struct builder *builder)
{
	struct table *tree = &builder->profile->tree;
	uint32_t index = table_find_or_add(tree, map_pair(IDLE_TREE, ROOT_NODE), 0, NULL);
	struct row *row = &tree->rows.items[index];
	size_t count = 0;

	if (row->is_idle_group)
		return index;
	map_each(verdict, &builder->thread_verdicts)
		count += verdict->value == THREAD_IS_IDLE;
	row->label = string_format("%zu idle thread%s", count, count == 1 ? "" : "s");
	row->is_idle_group = true;
	return index;
}

static uint32_t top_row(struct builder *builder, const struct owner *owner)
{
	struct table *tree = &builder->profile->tree;
	uint32_t index = owner->is_idle ? idle_row(builder) : 0;

	if (!owner->name)
		return index;
	index = table_find_or_add(tree, map_pair(owner->tree, ROOT_NODE), index, NULL);

	struct row *row = &tree->rows.items[index];

	if (!row->label)
		row->label = string_copy(owner->name);
	row->kind = owner->kind;
	row->pid = owner->pid;
	row->tid = owner->tid;
	return index;
}

/* The row of the node or of its nearest ancestor that has one, or 0. */
static uint32_t nearest_row(struct builder *builder, uint32_t tree, uint32_t node)
{
	builder->missing.count = 0;
	for (;; node = catalog_node(builder->catalog, node).parent) {
		node = frames_shown_node(builder->profile, node);
		if (node == ROOT_NODE)
			return (uint32_t)map_get(&builder->profile->tree.by_key,
						 map_pair(tree, node));

		uint32_t index = node_index_get(&builder->rows, (struct node_key){ tree, node });

		if (index)
			return index;
		vec_push(&builder->missing, node);
	}
}

static struct row *row_for(struct builder *builder, const struct owner *owner, uint32_t node)
{
	struct table *tree = &builder->profile->tree;
	uint32_t index = nearest_row(builder, owner->tree, node);

	if (!index)
		index = top_row(builder, owner);
	while (builder->missing.count) {
		node = builder->missing.items[--builder->missing.count];

		uint32_t function = catalog_node(builder->catalog, node).function;

		index = table_find_or_add(tree, map_pair(owner->tree, node), index,
					  catalog_function(builder->catalog, function));
		node_index_add(&builder->rows, (struct node_key){ owner->tree, node }, index);
		tree->rows.items[index].node = node;
		tree->rows.items[index].tracing = profile_tracing(builder->profile, function);
	}
	return &tree->rows.items[index];
}

/* `row` is that of the function, which has the value's time. Adding moves the rows. */
static void add_untimed_split(struct builder *builder, const struct row *row,
			      const struct tally_entry *entry)
{
	struct table *tree = &builder->profile->tree;
	uint32_t function = catalog_node(builder->catalog, entry->node).function;
	uint32_t index = table_find_or_add_child(tree, (uint32_t)(row - tree->rows.items),
						 catalog_function(builder->catalog, function));
	struct row *split = &tree->rows.items[index];

	split->node = entry->node;
	split->tracing = profile_tracing(builder->profile, function);
	row_add_calls(split, entry->calls);
	call_figures_add_counters(split->calls, entry->calls);
}

static void add_entry(struct builder *builder, const struct tally_entry *entry)
{
	struct row *row = row_for(builder, owner_of(builder, entry->thread), entry->node);

	row->cpu_ns += entry->cpu_ns;
	row->wait_ns += entry->wait_ns;
	row->runqueue_ns += entry->runqueue_ns;
	row->kernel_ns += entry->kernel_ns;
	row->self_ns += entry->cpu_ns + entry->wait_ns;
	row->self_cpu_ns += entry->cpu_ns;
	if (!thread_is_shared(entry->thread) &&
	    !catalog_thread(builder->catalog, entry->thread)->tid)
		row->suspended_ns += entry->wait_ns;
	if (builder->options->basis &&
	    map_get(&builder->options->basis->idle_threads, entry->thread))
		row->idle_wait_ns += entry->wait_ns;
	if (!entry->calls)
		return;
	row->subtracted_ns += entry->calls->counts.subtracted_ns;

	uint32_t function = catalog_node(builder->catalog, entry->node).function;

	/* The calls of a function that is folded away are not its caller's. */
	if (row->function && row->function->info.id != function) {
		if (frames_fold_split(builder->profile,
				      catalog_function(builder->catalog, function)))
			add_untimed_split(builder, row, entry);
		return;
	}
	row_add_calls(row, entry->calls);
	call_figures_add_counters(row->calls, entry->calls);
	row->measured_ns += entry->calls->counts.measured_ns;
}

static void add_parts(struct builder *builder, const struct tally *tally)
{
	struct profile *profile = builder->profile;

	vec_each(line, &tally->lines.rows) {
		const struct row *row =
			row_for(builder, owner_of(builder, line->thread), line->node);

		vec_push(&profile->places.parts,
			 { (uint32_t)(row - profile->tree.rows.items), line->place, line->cpu_ns,
			   line->wait_ns, line->runqueue_ns });
	}
	if (!(profile->frames & (FRAMES_KERNEL | FRAMES_INLINE)))
		return;

	uint32_t *homes = frames_expand(profile);

	vec_each(slot, &builder->rows.firsts)
		slot->value = homes[slot->value];
	map_each(entry, &builder->rows.others)
		entry->value = homes[entry->value];
	free(homes);
}

/* Each of the earlier run's rows goes with the one of that function under its parent's match. */
static void add_baseline(struct builder *builder)
{
	struct profile *profile = builder->profile;
	const struct map *functions = &profile->history->baseline->functions;
	const struct table *earlier = &profile->baseline->tree;
	struct table *tree = &profile->tree;
	uint32_t *matches = memory_zeroed(earlier->rows.count, sizeof(*matches));
	struct map children = { 0 }; /* by parent and function */

	for (size_t i = 1; i < tree->rows.count; i++)
		if (tree->rows.items[i].function)
			map_put(&children,
				map_pair(tree->rows.items[i].parent,
					 tree->rows.items[i].function->info.id),
				i);
	tree->rows.items->baseline = earlier->rows.items;
	for (size_t i = 1; i < earlier->rows.count; i++) {
		const struct row *row = &earlier->rows.items[i];
		uint32_t id =
			row->function ? (uint32_t)map_get(functions, row->function->info.id) : 0;

		if (!row->function) {
			const struct owner owner = owner_of_earlier_row(profile, row);

			matches[i] = top_row(builder, &owner);
		} else if (!(matches[i] = (uint32_t)map_get(&children,
							    map_pair(matches[row->parent], id)))) {
			matches[i] = table_find_or_add_child(
				tree, matches[row->parent], catalog_function(builder->catalog, id));
			tree->rows.items[matches[i]].tracing = profile_tracing(profile, id);
		}
		tree->rows.items[matches[i]].baseline = row;
	}
	map_free(&children);
	free(matches);
}

static void add_up(struct table *tree)
{
	for (size_t i = tree->rows.count; i-- > 1;) {
		struct row *row = &tree->rows.items[i], *parent = &tree->rows.items[row->parent];

		row->covered_ns = MIN(MAX(row->covered_ns, row->measured_ns), row_total(row));
		parent->cpu_ns += row->cpu_ns;
		parent->wait_ns += row->wait_ns;
		parent->idle_wait_ns += row->idle_wait_ns;
		parent->runqueue_ns += row->runqueue_ns;
		parent->kernel_ns += row->kernel_ns;
		parent->suspended_ns += row->suspended_ns;
		parent->covered_ns += row->covered_ns;
		parent->subtracted_ns += row->subtracted_ns;
		parent->has_callees = true;
		row->has_named_calls |= row->tracing.named && row->calls;
		parent->has_named_calls |= row->has_named_calls;
	}
}

static bool is_shown(const struct builder *builder, uint32_t thread)
{
	uint32_t process = builder->options->process;

	return !process || process_of_thread(catalog_thread(builder->catalog, thread)) == process;
}

static void add_trends(struct builder *builder)
{
	const struct history *history = builder->profile->history;
	struct table *tree = &builder->profile->tree;
	uint64_t known = MIN(builder->profile->span.end - history->first, TREND_LENGTH);
	struct interval *interval = NEW(struct interval);

	tree->trends = memory_zeroed(tree->rows.count, sizeof(*tree->trends));
	for (uint64_t age = 0; age < known; age++) {
		interval_unpack_table(
			history_interval(history, builder->profile->span.end - 1 - age),
			TABLE_TIMES, interval);
		if (interval->length_ns)
			vec_each(time, &interval->times)
				if (is_shown(builder, time->thread))
					tree->trends[nearest_row(
						builder, owner_of(builder, time->thread)->tree,
						time->node)][TREND_LENGTH - 1 - age] +=
						(float)time_of_kind(builder->profile->time,
								    time->cpu_ns, time->wait_ns) /
						(float)interval->length_ns;
	}
	interval_destroy(interval);
	for (size_t i = tree->rows.count; i-- > 1;) {
		const struct row *row = &tree->rows.items[i];
		/* Trends are of paths, which inlined functions and the kernel's only divide. */
		bool has_trend =
			!row->shares_calls && !(row->function && frames_are_added(row->function));

		for (size_t at = 0; at < TREND_LENGTH; at++) {
			tree->trends[tree->rows.items[i].parent][at] += tree->trends[i][at];
			if (at < TREND_LENGTH - known || !has_trend)
				tree->trends[i][at] = -1;
		}
	}
}

void profile_build_tree(struct profile *profile, const struct tally *tally,
			const struct profile_options *options)
{
	const struct catalog *catalog = &profile->history->catalog;
	struct builder builder = {
		.profile = profile,
		.catalog = catalog,
		.options = options,
		.owners = memory_zeroed(catalog->threads.count, sizeof(struct known_owner)),
	};

	vec_reserve(&profile->tree.rows, MIN(tally->entries.count, catalog->nodes.count));
	vec_push(&profile->tree.rows, { .kind = KIND_OTHER });
	/* A thread can be idle in one run and not in the other. */
	if (options->groups_idle_threads && !profile->baseline)
		builder.thread_verdicts = idle_threads_judge(catalog, tally);
	missing_time_find_splits(profile, tally);
	frames_fold(profile);
	vec_each(entry, &tally->entries)
		add_entry(&builder, entry);
	add_parts(&builder, tally);
	if (profile->baseline)
		add_baseline(&builder);
	add_up(&profile->tree);
	table_link(&profile->tree);
	missing_time_note(profile);

	const struct row *idle = table_find(&profile->tree, map_pair(IDLE_TREE, ROOT_NODE));

	profile->idle_ns = idle ? row_size(idle, profile) : 0;
	if (options->with_trends)
		add_trends(&builder);
	vec_free(&builder.missing);
	node_index_free(&builder.rows);
	map_free(&builder.thread_verdicts);
	free(builder.owners);
}
