/*
 * Puts inlined functions and the kernel's into a tree. An old row has a copy under each chain of
 * inlined calls that led to it, and its parts move down from there.
 */
#include "view/frames.h"

#define MAX_KERNEL_DEPTH 256

/* A row of the new tree that stands for an old one. */
struct copy {
	uint32_t old;
	uint32_t row;
	uint64_t seen_ns; /* the time of the parts that passed through it */
};

struct old_row {
	uint32_t home; /* its largest copy, which gets what cannot be divided; 0 if it has none */
	uint64_t home_ns;
	uint64_t seen_ns; /* of the copies that are still to get their share */
	uint32_t copies;
};

/* One row on the way to a part. */
struct step {
	const struct function_record *function;
	uint32_t old; /* 0 if it is an inlined function or the kernel's */
};

struct expander {
	struct profile *profile;
	const struct catalog *catalog;
	struct table old;
	struct old_row *old_rows;
	VEC(struct copy) copies;
	struct map copy_of_row; /* to an index plus one */
	VEC(struct step) steps; /* innermost first */
};

/* It has the old row's identity, and no figures yet. */
static void copy_identity(struct row *row, const struct row *old)
{
	row->node = old->node;
	row->kind = old->kind;
	row->pid = old->pid;
	row->tid = old->tid;
	row->label = string_copy_if_any(old->label);
	row->tracing = old->tracing;
	row->is_idle_group = old->is_idle_group;
}

/* A row keeps its key unless an inlined function lies above it, so that the cursor can stay. */
static struct copy *find_copy(struct expander *expander, uint32_t parent, uint32_t index)
{
	struct table *tree = &expander->profile->tree;
	const struct row *old = &expander->old.rows.items[index];
	uint32_t row = tree->rows.items[parent].key == expander->old.rows.items[old->parent].key
			       ? table_find_or_add(tree, old->key, parent, old->function)
			       : table_find_or_add_child(tree, parent, old->function);

	if (!map_get(&expander->copy_of_row, row)) {
		copy_identity(&tree->rows.items[row], old);
		vec_push(&expander->copies, { index, row, 0 });
		map_put(&expander->copy_of_row, row, expander->copies.count);
		expander->old_rows[index].copies++;
	}
	return &expander->copies.items[map_get(&expander->copy_of_row, row) - 1];
}

static void add_step(struct expander *expander, uint32_t function)
{
	vec_push(&expander->steps, { catalog_function(expander->catalog, function), 0 });
}

/* A split row comes between its function and what was inlined into that. */
static void list_steps(struct expander *expander, const struct row_part *part)
{
	const struct catalog *catalog = expander->catalog;
	const struct row *rows = expander->old.rows.items;
	struct frame_cursor cursor = frame_cursor_at(catalog, part->place);
	unsigned frames = expander->profile->frames;
	bool is_split = false;

	expander->steps.count = 0;
	for (uint32_t chain = part->place.kernel;
	     (frames & FRAMES_KERNEL) && chain && expander->steps.count < MAX_KERNEL_DEPTH;
	     chain = catalog_chain(catalog, chain).parent)
		add_step(expander, catalog_location(catalog, catalog_chain(catalog, chain).location)
					   ->function);
	for (uint32_t at = part->row; at; at = rows[at].parent) {
		const struct row *owner =
			rows[at].kind == KIND_SPLIT ? &rows[rows[at].parent] : &rows[at];
		const struct code_location *location = (frames & FRAMES_INLINE) && !is_split
							       ? frame_cursor_take(&cursor, owner)
							       : NULL;

		for (int depth = 0; location && location->inlined_at && depth < MAX_INLINE_DEPTH;
		     depth++, location = catalog_location(catalog, location->inlined_at))
			add_step(expander, location->function);
		vec_push(&expander->steps, { rows[at].function, at });
		is_split = rows[at].kind == KIND_SPLIT;
	}
}

static uint64_t move(uint64_t *from, uint64_t *to, uint64_t amount)
{
	*from -= amount;
	*to += amount;
	return amount;
}

/* No more than the row has, whatever a recording says. */
static void move_time(struct row *from, struct row *to, struct row_part *part)
{
	uint64_t queued = MIN(part->runqueue_ns, from->runqueue_ns);
	uint64_t blocked =
		MIN(part->wait_ns - part->runqueue_ns, from->wait_ns - from->runqueue_ns);

	move(&from->idle_wait_ns, &to->idle_wait_ns,
	     proportion(from->idle_wait_ns, queued + blocked, from->wait_ns));
	part->runqueue_ns = move(&from->runqueue_ns, &to->runqueue_ns, queued);
	part->wait_ns = move(&from->wait_ns, &to->wait_ns, queued + blocked);
	part->cpu_ns = move(&from->cpu_ns, &to->cpu_ns,
			    MIN(part->cpu_ns, part->place.kernel ? from->kernel_ns
								 : from->cpu_ns - from->kernel_ns));
	move(&from->kernel_ns, &to->kernel_ns, part->place.kernel ? part->cpu_ns : 0);
	to->self_cpu_ns = to->cpu_ns;
	to->self_ns = row_total(to);
}

static void place_part(struct expander *expander, struct row_part *part)
{
	struct table *tree = &expander->profile->tree;
	uint32_t row = 0;

	list_steps(expander, part);
	for (size_t i = expander->steps.count; i-- > 0;) {
		const struct step *step = &expander->steps.items[i];
		struct copy *copy = step->old ? find_copy(expander, row, step->old) : NULL;

		if (copy)
			copy->seen_ns += part->cpu_ns + part->wait_ns + 1;
		row = copy ? copy->row : table_find_or_add_child(tree, row, step->function);
	}
	move_time(&expander->old.rows.items[part->row], &tree->rows.items[row], part);
	part->row = row;
}

/* A row that no sample passed through goes straight under its parent. */
static void choose_homes(struct expander *expander)
{
	vec_each(copy, &expander->copies) {
		struct old_row *old = &expander->old_rows[copy->old];

		old->seen_ns += copy->seen_ns;
		if (copy->seen_ns > old->home_ns) {
			old->home_ns = copy->seen_ns;
			old->home = copy->row;
		}
	}
	for (uint32_t i = 1; i < expander->old.rows.count; i++) {
		struct old_row *old = &expander->old_rows[i];

		if (old->home)
			continue;

		struct copy *copy = find_copy(
			expander, expander->old_rows[expander->old.rows.items[i].parent].home, i);

		old->seen_ns = copy->seen_ns = 1;
		old->home = copy->row;
	}
}

/* What no sample placed is shared among the copies, as what samples did place was. */
static void give_share(struct expander *expander, const struct copy *copy)
{
	struct row *from = &expander->old.rows.items[copy->old];
	struct row *to = &expander->profile->tree.rows.items[copy->row];
	struct old_row *old = &expander->old_rows[copy->old];
	uint64_t seen = copy->seen_ns, whole = old->seen_ns;
	uint64_t queued = proportion(from->runqueue_ns, seen, whole);
	uint64_t blocked = proportion(from->wait_ns - from->runqueue_ns, seen, whole);

	move_time(from, to,
		  &(struct row_part){
			  .cpu_ns = proportion(from->cpu_ns - from->kernel_ns, seen, whole),
			  .wait_ns = queued + blocked,
			  .runqueue_ns = queued });
	move_time(from, to,
		  &(struct row_part){ .place.kernel = 1,
				      .cpu_ns = proportion(from->kernel_ns, seen, whole) });
	move(&from->measured_ns, &to->measured_ns, proportion(from->measured_ns, seen, whole));
	move(&from->subtracted_ns, &to->subtracted_ns,
	     proportion(from->subtracted_ns, seen, whole));
	old->seen_ns -= seen;
	to->shares_calls = old->copies > 1;
	if (copy->row != old->home)
		return;
	to->calls = from->calls;
	to->counter_coverage = from->counter_coverage;
	from->calls = NULL;
}

uint32_t *frames_expand(struct profile *profile)
{
	size_t count = profile->tree.rows.count;
	struct expander expander = { .profile = profile,
				     .catalog = &profile->history->catalog,
				     .old = profile->tree,
				     .old_rows = memory_zeroed(count, sizeof(struct old_row)) };
	uint32_t *homes = memory_zeroed(count, sizeof(*homes));

	profile->tree = (struct table){ 0 };
	vec_push(&profile->tree.rows, expander.old.rows.items[0]);
	vec_each(part, &profile->places.parts)
		place_part(&expander, part);
	choose_homes(&expander);
	vec_each(copy, &expander.copies)
		give_share(&expander, copy);
	for (size_t i = 0; i < count; i++)
		homes[i] = expander.old_rows[i].home;
	expander.old.rows.items[0] = (struct row){ 0 };
	table_free(&expander.old);
	free(expander.old_rows);
	vec_free(&expander.copies);
	vec_free(&expander.steps);
	map_free(&expander.copy_of_row);
	return homes;
}

/* Counters go to the nearest caller that was not inlined, which all the copies are under. */
void frames_drop_shared_calls(struct profile *profile)
{
	struct table *table = &profile->tree;

	for (size_t i = table->rows.count; i-- > 1;) {
		struct row *row = &table->rows.items[i], *heir = &table->rows.items[row->parent];

		if (!row->shares_calls)
			continue;
		while (heir->function && frames_are_added(heir->function))
			heir = &table->rows.items[heir->parent];
		row->shares_calls = row_was_traced(row);
		if (!row->shares_calls && !row->calls)
			continue;
		profile->holdups.shared_slow_calls +=
			row->kind == KIND_SPLIT ? 0 : row_counts(row)->slow;
		row_add_counters(heir, row);
		call_figures_destroy(row->calls);
		row->calls = NULL;
		row->tracing = (struct tracing){ 0 };
		row->estimate = (struct call_estimate){ 0 };
	}
}
