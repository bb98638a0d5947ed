#include "view/measures/measures.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/keyed.h"

/* Keys that come last whichever way the order goes. */
#define NO_VALUE (UINT64_MAX - 1)
#define IDLE_GROUP UINT64_MAX

#define BATCH 64

static int compare_ties(const void *first, const void *second, void *rows)
{
	const struct row *a = (const struct row *)rows + *(const uint32_t *)first;
	const struct row *b = (const struct row *)rows + *(const uint32_t *)second;

	if (row_total(a) != row_total(b))
		return COMPARE(row_total(b), row_total(a));

	int names = strcmp(row_name(a), row_name(b));

	return names ? names : COMPARE(a->key, b->key);
}

static void rank_ties(struct table *table, uint32_t *children, uint32_t count)
{
	qsort_r(children, count, sizeof(*children), compare_ties, table->rows.items);
	for (uint32_t i = 0; i < count; i++)
		table->rows.items[children[i]].tie_rank = i;
}

/* From the first eight bytes, without case. */
static uint64_t name_key(const char *name, bool inverted)
{
	uint64_t key = 0;

	for (size_t i = 0; i < sizeof(key); i++)
		key = key << 8 | (*name ? (uint8_t)tolower((uint8_t)*name++) : 0);
	key = MIN(key, NO_VALUE);
	return inverted ? NO_VALUE - key : key;
}

static uint64_t sort_key(const struct cell *cell, struct ordering ordering)
{
	if (cell->row->is_idle_group)
		return IDLE_GROUP;
	if (ordering.field.measure->style == STYLE_NAME)
		return name_key(row_name(cell->row), ordering.inverted);

	/* The bits of a number that is not negative rise with it. */
	const union {
		double value;
		uint64_t bits;
	} size = { field_weight(ordering.field, cell) };

	if (isnan(size.value))
		return NO_VALUE;
	return ordering.inverted ? size.bits : INT64_MAX - size.bits;
}

/* Items that are sorted by their names' first bytes. */
struct span {
	struct keyed *items;
	size_t count;
	size_t bytes;
};

static size_t count_alike(const struct keyed *items, size_t count)
{
	size_t alike = 1;

	while (alike < count && items[alike].key == items[0].key)
		alike++;
	return alike;
}

/* A name is three cache misses away. In a loop of their own, those of many rows overlap. */
static void rekey(const struct row *rows, struct span span, bool inverted)
{
	for (size_t first = 0; first < span.count; first += BATCH) {
		struct keyed *items = span.items + first;
		size_t count = MIN(span.count - first, BATCH);
		const char *names[BATCH];

		for (size_t i = 0; i < count; i++) {
			names[i] = row_name(&rows[items[i].value]) + span.bytes;
			__builtin_prefetch(names[i]);
		}
		for (size_t i = 0; i < count; i++)
			items[i].key = name_key(names[i], inverted);
	}
}

/* Sorts each group of names that begin alike by their next bytes, until they differ or end. */
static void finish_names(const struct row *rows, struct span all, bool inverted)
{
	VEC(struct span) spans = { 0 };

	vec_push(&spans, all);
	while (spans.count) {
		struct span *span = vec_last(&spans);
		struct keyed *items = span->items;
		size_t alike = count_alike(items, span->count), bytes = span->bytes;

		span->items += alike;
		span->count -= alike;
		spans.count -= !span->count;
		if (alike == 1 || strnlen(row_name(&rows[items->value]), bytes) < bytes)
			continue;
		rekey(rows, (struct span){ items, alike, bytes }, inverted);
		keyed_sort(items, alike);
		vec_push(&spans, { items, alike, bytes + sizeof(uint64_t) });
	}
	vec_free(&spans);
}

const uint32_t *table_sorted_children(const struct profile *profile, struct table *table,
				      uint32_t row, struct ordering ordering)
{
	struct row *parent = &table->rows.items[row];
	uint32_t *children = table->children + parent->first_child;

	if (!field_equal(ordering.field,
			 (struct field){ table->sort_measure, table->sort_counter }) ||
	    ordering.inverted != table->sort_inverted) {
		table->sort_measure = ordering.field.measure;
		table->sort_counter = ordering.field.counter;
		table->sort_inverted = ordering.inverted;
		table->sort_number++;
	}
	if (parent->sorted_by == table->sort_number || parent->child_count < 2)
		return children;
	if (!parent->sorted_by)
		rank_ties(table, children, parent->child_count);

	/* A table of one level can be read straight through, which spares the cache misses. */
	if (parent->child_count == table->rows.count - 1)
		for (uint32_t i = 0; i < parent->child_count; i++)
			children[i] = i + 1;

	struct keyed *items = memory_resize(NULL, parent->child_count, sizeof(*items));

	/* The sort is stable, so they start in the order of ties. */
	for (uint32_t i = 0; i < parent->child_count; i++) {
		const struct cell cell = { profile, table, &table->rows.items[children[i]],
					   ordering.field.counter };

		items[cell.row->tie_rank] =
			(struct keyed){ sort_key(&cell, ordering), children[i] };
	}
	keyed_sort(items, parent->child_count);
	if (ordering.field.measure->style == STYLE_NAME)
		finish_names(table->rows.items,
			     (struct span){ items, parent->child_count, sizeof(uint64_t) },
			     ordering.inverted);
	for (uint32_t i = 0; i < parent->child_count; i++)
		children[i] = items[i].value;
	free(items);
	parent->sorted_by = table->sort_number;
	return children;
}
