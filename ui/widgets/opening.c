#include "ui/widgets/opening.h"

#include "view/outline.h"

#define WEIGHTY 0.03
#define STICKINESS 1.3 /* keeps rows near the limit from opening and closing by turns */

/* Under wall time, CPU time counts most, or a server's busiest path would lead to its sleep. */
static double weight_of(const struct sorted_table *rows, const struct row *row)
{
	const struct profile *profile = rows->profile;
	const struct row *root = rows->table->rows.items;
	double cpu = (double)row->cpu_ns / (double)MAX(root->cpu_ns, 1);
	double size = (double)row_size(row, profile) /
		      (double)MAX(saturating_sub(row_size(root, profile), profile->idle_ns), 1);

	if (profile->baseline && row->baseline)
		cpu = MAX(cpu, (double)row->baseline->cpu_ns /
				       (double)MAX(profile->baseline->tree.rows.items->cpu_ns, 1));
	if (profile->time == SIZE_BY_WAIT)
		return size + row->has_named_calls;
	return MAX(cpu, size / 2) + row->has_named_calls;
}

bool opening_is_weighty(const struct sorted_table *rows, const struct row *row)
{
	return weight_of(rows, row) >= WEIGHTY;
}

struct candidate {
	const struct row *first;
	double weight;
};

typedef VEC(struct candidate) candidate_list;

static const struct row *child_of(const struct table *table, const struct row *row, uint32_t place)
{
	return &table->rows.items[table->children[row->first_child + place]];
}

static int count_weighty_children(const struct sorted_table *rows, const struct row *row)
{
	int count = 0;

	for (uint32_t i = 0; i < row->child_count; i++)
		count += opening_is_weighty(rows, child_of(rows->table, row, i));
	return count;
}

static void offer_children(const struct sorted_table *rows, const struct map *before,
			   const struct row *row, candidate_list *candidates)
{
	for (uint32_t i = 0; i < row->child_count; i++) {
		const struct row *child = child_of(rows->table, row, i),
				 *last = outline_chain_end(rows->table, child);

		if (!child->is_idle_group && opening_is_weighty(rows, child))
			vec_push(candidates,
				 { child, weight_of(rows, last) *
						  (map_get(before, last->key) ? STICKINESS : 1) });
	}
}

static const struct row *take_heaviest(candidate_list *candidates)
{
	struct candidate *best = candidates->items;

	vec_each(candidate, candidates)
		if (candidate->weight > best->weight)
			best = candidate;

	const struct row *row = best->first;

	*best = candidates->items[--candidates->count];
	return row;
}

void opening_choose(const struct sorted_table *rows, int height, struct map *openness)
{
	const struct row *root = rows->table->rows.items;
	struct map before = *openness;
	candidate_list candidates = { 0 };
	int room = MAX(height - (int)root->child_count, height / 2);

	*openness = (struct map){ 0 };
	offer_children(rows, &before, root, &candidates);
	while (candidates.count) {
		const struct row *last = outline_chain_end(rows->table, take_heaviest(&candidates));
		int lines = count_weighty_children(rows, last);

		/* The way to a function that the user named opens even if it needs scrolling. */
		if (!lines || (lines > room && !(last->has_named_calls && room > -height)))
			continue;
		room -= lines;
		map_put(openness, last->key, PARTLY_OPEN);
		offer_children(rows, &before, last, &candidates);
	}
	vec_free(&candidates);
	map_free(&before);
}
