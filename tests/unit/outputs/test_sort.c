/* The order of rows, against plain comparisons of each row with the next. */
#include "tests/unit/support/support.h"

#include <math.h>
#include <string.h>

#include "view/measures/measures.h"

static const double figures[] = { 0, 1e-9, 0.5, 1, -1, 1 + 1e-15, -7, 255, 256, 1e18, NAN };

static double figure_of(const struct cell *cell)
{
	return figures[cell->row->self_ns];
}

static const struct measure by_figure = { .style = STYLE_TIME_CHANGE, .value = figure_of };
static const struct measure by_name = { .style = STYLE_NAME };

/* Many begin alike, end at a multiple of eight bytes, or differ only in case. */
static char *random_name(uint64_t *seed)
{
	static const char *const parts[] = { "", "a", "A", "_", "é", "std::vec", "STD::VEC" };
	const char *chosen[4];

	for (size_t i = 0; i < ARRAY_SIZE(chosen); i++)
		chosen[i] = parts[random_below(seed, ARRAY_SIZE(parts))];
	return string_format("%s%s%s%s", chosen[0], chosen[1], chosen[2], chosen[3]);
}

/* Each of the root's children is followed by one of its own, if `nested`. */
static struct table random_table(uint64_t *seed, uint32_t count, bool nested)
{
	struct table table = { 0 };

	for (uint32_t i = 1; i <= count; i++) {
		uint32_t index = table_find_or_add(&table, i, 0, NULL);
		struct row *row = &table.rows.items[index];

		row->label = random_name(seed);
		row->self_ns = random_below(seed, ARRAY_SIZE(figures));
		row->cpu_ns = random_below(seed, 3);
		row->is_idle_group = i == count / 2;
		if (nested)
			table_find_or_add(&table, count + i, index, NULL);
	}
	table_link(&table);
	return table;
}

static int compare_rows(const struct row *a, const struct row *b, struct ordering ordering)
{
	double x = fabs(figures[a->self_ns]), y = fabs(figures[b->self_ns]);
	int order = COMPARE(y, x);

	if (a->is_idle_group || b->is_idle_group)
		return COMPARE(a->is_idle_group, b->is_idle_group);
	if (ordering.field.measure == &by_name)
		order = strcasecmp(a->label, b->label);
	else if (isnan(x) != isnan(y))
		return isnan(x) ? 1 : -1;
	if (order)
		return ordering.inverted ? -order : order;
	if (a->cpu_ns != b->cpu_ns)
		return COMPARE(b->cpu_ns, a->cpu_ns);
	order = strcmp(a->label, b->label);
	return order ? order : COMPARE(a->key, b->key);
}

static void assert_sorts(struct table *table, struct ordering ordering)
{
	const struct row *rows = table->rows.items;
	const uint32_t *children = table_sorted_children(NULL, table, 0, ordering);

	for (uint32_t i = 1; i < rows->child_count; i++) {
		assert_int_equal(rows[children[i]].parent, 0);
		assert_true(compare_rows(&rows[children[i - 1]], &rows[children[i]], ordering) < 0);
	}
}

TEST(rows_are_in_order_however_many_they_are)
{
	static const uint32_t counts[] = { 2, 3, 48, 49, 64, 65, 1000, 20000 };
	uint64_t seed = 3;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(counts); i++) {
		struct table table = random_table(&seed, counts[i / 2], i % 2);

		for (int inverted = 0; inverted < 2; inverted++) {
			assert_sorts(&table, (struct ordering){ { &by_figure, 0 }, inverted });
			assert_sorts(&table, (struct ordering){ { &by_name, 0 }, inverted });
		}
		table_free(&table);
	}
}
