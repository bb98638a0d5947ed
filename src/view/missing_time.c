#include "view/missing_time.h"

#include "view/frames.h"

/* If one part in this many of a function's time has no value, the values' shares mislead. */
#define UNSPLIT_SHARE 5

/* Whether probes followed every call that began in the window to its end. */
static bool was_followed(const struct profile *profile, struct tracing tracing, uint64_t cut)
{
	return tracing_method(tracing) == METHOD_TIMED && !tracing.has_bursts && !tracing.lossy &&
	       tracing.traced_ns >= profile->span.elapsed_ns && !cut;
}

/* A named function, on all its paths. */
struct split_sum {
	uint64_t total_ns;
	uint64_t split_ns; /* in the rows of its values */
	uint64_t cut;
	bool is_split;
};

static void add_up_splits(const struct catalog *catalog, const struct tally *tally,
			  const struct map *sums)
{
	uint64_t *totals = memory_zeroed(catalog->nodes.count, sizeof(*totals));

	vec_each(entry, &tally->entries) {
		struct split_sum *sum =
			entry->calls
				? map_get_pointer(sums, catalog_node(catalog, entry->node).function)
				: NULL;

		totals[catalog_node_index(catalog, entry->node)] += entry->cpu_ns + entry->wait_ns;
		if (sum)
			sum->cut += entry->calls->counts.cut;
	}
	for (size_t node = catalog->nodes.count; node-- > 1;) {
		const struct node_info info = catalog->nodes.items[node].info;
		struct split_sum *own = map_get_pointer(sums, info.function);
		struct split_sum *above =
			map_get_pointer(sums, catalog_node(catalog, info.parent).function);

		totals[catalog_node_index(catalog, info.parent)] += totals[node];
		if (own)
			own->total_ns += totals[node];
		if (above && catalog_function(catalog, info.function)->info.kind == KIND_SPLIT) {
			above->split_ns += totals[node];
			above->is_split = true;
		}
	}
	free(totals);
}

void missing_time_find_splits(struct profile *profile, const struct tally *tally)
{
	const struct catalog *catalog = &profile->history->catalog;
	struct map sums = { 0 }; /* by function */

	vec_each(function, &catalog->changed)
		if (catalog_tracing(catalog, (*function)->info.id, 0, UINT64_MAX).was_named)
			map_put_pointer(&sums, (*function)->info.id, NEW(struct split_sum));
	if (sums.count)
		add_up_splits(catalog, tally, &sums);
	map_each(entry, &sums) {
		const struct split_sum *sum = entry->pointer;

		if (sum->is_split &&
		    saturating_sub(sum->total_ns, sum->split_ns) > sum->total_ns / UNSPLIT_SHARE &&
		    !was_followed(profile, profile_tracing(profile, (uint32_t)entry->key),
				  sum->cut))
			map_put(&profile->places.untimed_splits, entry->key, 1);
	}
	map_free_values(&sums);
}

static struct row *child_of(const struct table *tree, const struct row *row, uint32_t place)
{
	return &tree->rows.items[tree->children[row->first_child + place]];
}

/* Any one value may be the owner of all the function's time that has no value. */
static void note_unsplit_time(const struct table *tree, const struct row *row)
{
	uint64_t unsplit_ns = row_total(row);

	for (uint32_t i = 0; i < row->child_count; i++)
		if (child_of(tree, row, i)->kind == KIND_SPLIT)
			unsplit_ns -= row_total(child_of(tree, row, i));
	for (uint32_t i = 0; i < row->child_count; i++)
		if (child_of(tree, row, i)->kind == KIND_SPLIT)
			child_of(tree, row, i)->missing_ns = unsplit_ns + row->missing_ns;
}

/*
 * The notes of aggregate_note_tail_calls(), by a row's node and the callee. A node that has any has
 * one for NO_FUNCTION too.
 */
static struct map list_tail_calls(const struct profile *profile)
{
	const struct catalog *catalog = &profile->history->catalog;
	struct map notes = { 0 };

	vec_each(note, &catalog->nodes) {
		if (catalog_node(catalog, note->info.parent).function != TAIL_CALLS)
			continue;

		uint32_t node = catalog_node(catalog, note->info.parent).parent,
			 shown = frames_shown_node(profile, node);

		if (catalog_node(catalog, shown).function != catalog_node(catalog, node).function)
			continue;
		map_put(&notes, map_pair(shown, note->info.function), 1);
		map_put(&notes, map_pair(shown, NO_FUNCTION), 1);
	}
	return notes;
}

/* A jump that can lead anywhere counts only once a probe has seen a call leave by one. */
static void note_tail_time(const struct table *tree, struct row *row, const struct map *notes)
{
	const struct row *parent = &tree->rows.items[row->parent];
	bool jumps_anywhere =
		row_counts(row)->cut && map_get(notes, map_pair(row->node, UNKNOWN_CODE));

	for (uint32_t i = 0; i < parent->child_count; i++) {
		const struct row *other = child_of(tree, parent, i);

		if (other != row && other->function &&
		    (jumps_anywhere ||
		     map_get(notes, map_pair(row->node, other->function->info.id))))
			row->missing_ns += row_total(other);
	}
}

void missing_time_note(struct profile *profile)
{
	struct map tail_calls = list_tail_calls(profile);

	vec_each(row, &profile->tree.rows) {
		if (row->kind != KIND_FUNCTION || !row_was_traced(row) ||
		    (was_followed(profile, row->tracing, row_counts(row)->cut) &&
		     !map_get(&profile->places.untimed_splits, row->function->info.id)))
			continue;
		if (map_get(&tail_calls, map_pair(row->node, NO_FUNCTION)))
			note_tail_time(&profile->tree, row, &tail_calls);
		note_unsplit_time(&profile->tree, row);
	}
	map_free(&tail_calls);
}
