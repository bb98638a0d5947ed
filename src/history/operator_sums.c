#include "history/operator_sums.h"

/* A node that is on a path with a row. Branch 0 is the root, and parents come first. */
struct branch {
	const struct function_info *function;
	uint32_t parent;
	uint32_t first_child;
	uint32_t next_sibling;
	uint64_t total_ns;
};

struct summer {
	const struct catalog *catalog;
	VEC(struct branch) branches;
	struct node_index branch_of; /* by node, all under owner 0 */
	id_list missing;
	operator_sum_list sums;
	struct map places; /* operator to its place in `sums`, plus one */
};

/* Adds the node and its ancestors if they are new, which moves the branches. */
static struct branch *find_branch(struct summer *summer, uint32_t node)
{
	uint32_t index = 0;

	for (; node != ROOT_NODE; node = catalog_node(summer->catalog, node).parent) {
		index = node_index_get(&summer->branch_of, (struct node_key){ 0, node });
		if (index)
			break;
		vec_push(&summer->missing, node);
	}
	while (summer->missing.count) {
		uint32_t parent = index;

		node = summer->missing.items[--summer->missing.count];
		index = (uint32_t)summer->branches.count;
		vec_push(&summer->branches,
			 { .function =
				   &catalog_function(summer->catalog,
						     catalog_node(summer->catalog, node).function)
					    ->info,
			   .parent = parent,
			   .next_sibling = summer->branches.items[parent].first_child });
		summer->branches.items[parent].first_child = index;
		node_index_add(&summer->branch_of, (struct node_key){ 0, node }, index);
	}
	return &summer->branches.items[index];
}

static size_t operators_of(const struct branch *branch, const uint32_t **ids)
{
	return branch->function ? operators_of_function(branch->function, ids) : 0;
}

static struct operator_sum *find_sum(struct summer *summer, uint32_t id)
{
	size_t place = map_get(&summer->places, id);

	if (!place) {
		vec_push(&summer->sums, { .id = id });
		place = summer->sums.count;
		map_put(&summer->places, id, place);
	}
	return &summer->sums.items[place - 1];
}

static struct call_figures *find_calls(struct summer *summer, uint32_t id)
{
	struct operator_sum *sum = find_sum(summer, id);

	if (!sum->calls)
		sum->calls = NEW(struct call_figures);
	return sum->calls;
}

static void add_counter(struct summer *summer, const struct branch *branch,
			const struct counter_row *row)
{
	const uint32_t *ids;

	for (size_t i = 0, count = operators_of(branch, &ids); i < count; i++)
		call_figures_add_counter(find_calls(summer, ids[i]), row->counter, row->total);
}

static void add_calls(struct summer *summer, const struct interval *interval)
{
	vec_each(row, &interval->calls) {
		const struct branch *branch = find_branch(summer, row->node);
		const uint32_t *ids;

		for (size_t i = 0, count = operators_of(branch, &ids); i < count; i++)
			call_figures_add_row(find_calls(summer, ids[i]), interval, row);
	}
	vec_each(row, &interval->counters) {
		const struct branch *branch = find_branch(summer, row->node);

		add_counter(summer, branch, row);
		/* A split call's values belong to the function that was split as well. */
		if (branch->function && branch->function->kind == KIND_SPLIT)
			add_counter(summer, &summer->branches.items[branch->parent], row);
	}
}

static void enter(struct summer *summer, const struct branch *branch)
{
	const uint32_t *ids;

	for (size_t i = 0, count = operators_of(branch, &ids); i < count; i++) {
		struct operator_sum *sum = find_sum(summer, ids[i]);

		if (!sum->nesting++)
			sum->total_ns += branch->total_ns;
	}
}

static void leave(struct summer *summer, const struct branch *branch)
{
	const uint32_t *ids;

	for (size_t i = 0, count = operators_of(branch, &ids); i < count; i++)
		find_sum(summer, ids[i])->nesting--;
}

static void add_totals(struct summer *summer)
{
	struct branch *branches = summer->branches.items;

	for (size_t i = summer->branches.count; i-- > 1;)
		branches[branches[i].parent].total_ns += branches[i].total_ns;
	for (uint32_t at = branches->first_child; at;) {
		uint32_t next = branches[at].first_child;

		enter(summer, &branches[at]);
		for (; !next && at; at = branches[at].parent) {
			leave(summer, &branches[at]);
			next = branches[at].next_sibling;
		}
		at = next;
	}
}

operator_sum_list operator_sums_of(const struct catalog *catalog, const struct interval *interval)
{
	struct summer summer = { .catalog = catalog };

	vec_push(&summer.branches, { 0 });
	vec_each(row, &interval->times)
		find_branch(&summer, row->node)->total_ns += row->cpu_ns + row->wait_ns;
	add_calls(&summer, interval);
	add_totals(&summer);
	vec_free(&summer.branches);
	vec_free(&summer.missing);
	node_index_free(&summer.branch_of);
	map_free(&summer.places);
	return summer.sums;
}

void operator_sums_store(const operator_sum_list *sums, struct columns *columns)
{
	vec_each(sum, sums) {
		const struct call_figures *calls = sum->calls;

		columns_set(columns, sum->id, COLUMN_TOTAL, sum->total_ns);
		if (!calls)
			continue;
		columns_set(columns, sum->id, COLUMN_CALLS, calls->counts.calls);
		/* Plus one, to tell a very short call from none. */
		if (call_figures_know_percentile(calls, 99))
			columns_set(columns, sum->id, COLUMN_P99,
				    call_figures_percentile(calls, 99) + 1);
		for (uint32_t i = 0; i < calls->counters.count; i++)
			columns_set(columns, sum->id, COLUMN_COUNTERS + i,
				    calls->counters.items[i].sum);
	}
}

void operator_sums_free(operator_sum_list *sums)
{
	vec_each(sum, sums)
		call_figures_destroy(sum->calls);
	vec_free(sums);
}
