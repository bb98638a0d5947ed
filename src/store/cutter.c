#include "store/cutter.h"

#include "base/map.h"
#include "base/numbered.h"
#include "model/tables.h"

#include <string.h>

/* One kind of definition. */
struct registry {
	struct map known;    /* a number to the newest definition */
	struct map in_piece; /* the set of those that the piece has introduced */
};

struct cutter {
	struct registry kinds[TABLES]; /* of the tables that DEFINE, but for nodes */
	VEC(struct numbered_node) nodes;
	uint32_t last_node;
	uint32_t piece_nodes;
	struct map node_numbers; /* from the run's to the piece's, which have no gaps */
	id_list missing_nodes;
	id_list tail_call_notes;   /* nodes */
	struct map observations;   /* by function: the last, unless it left it merely sampled */
	struct interval *interval; /* the one being rewritten */
	uint64_t origin_ns;
	bool is_at_start;
};

static void forget(struct map *known, enum table_id table, uint64_t number)
{
	void *row = map_get_pointer(known, number);

	if (row)
		row_release(&interval_tables[table], row);
	free(row);
	map_remove(known, number);
}

static void forget_all(struct map *known, enum table_id table)
{
	map_each(entry, known)
		row_release(&interval_tables[table], entry->pointer);
	map_free_values(known);
}

static const struct node_info *node_at(const struct cutter *cutter, uint32_t node)
{
	return &cutter->nodes.items[vec_index_of(&cutter->nodes, node)].info;
}

struct cutter *cutter_create(void)
{
	struct cutter *cutter = NEW(struct cutter);

	vec_push(&cutter->nodes, { 0 });
	cutter->is_at_start = true;
	return cutter;
}

void cutter_destroy(struct cutter *cutter)
{
	if (!cutter)
		return;
	for (int table = 0; table < TABLES; table++) {
		forget_all(&cutter->kinds[table].known, table);
		map_free(&cutter->kinds[table].in_piece);
	}
	forget_all(&cutter->observations, TABLE_OBSERVATIONS);
	vec_free(&cutter->nodes);
	vec_free(&cutter->missing_nodes);
	vec_free(&cutter->tail_call_notes);
	map_free(&cutter->node_numbers);
	free(cutter);
}

/* Threads and processes come and go for weeks. One that has gone is kept for a piece longer. */
static void forget_the_departed(struct cutter *cutter)
{
	struct map has_threads = { 0 }, departed = { 0 };
	id_list threads = { 0 }, processes = { 0 };

	map_each(entry, &cutter->kinds[TABLE_THREADS].known) {
		const struct thread_info *thread = entry->pointer;

		if (thread->ended_ns && thread->ended_ns < cutter->origin_ns)
			vec_push(&threads, thread->number);
		else if (thread->tid)
			map_put(&has_threads, thread->process, 1);
	}
	map_each(entry, &cutter->kinds[TABLE_PROCESSES].known) {
		const struct process_info *process = entry->pointer;

		/* The stand-in for a program is introduced only once, and may be idle for long. */
		if (process->pid && !map_get(&has_threads, entry->key) &&
		    !map_get(&cutter->kinds[TABLE_PROCESSES].in_piece, entry->key)) {
			vec_push(&processes, (uint32_t)entry->key);
			map_put(&departed, entry->key, 1);
		}
	}
	map_each(entry, &cutter->kinds[TABLE_THREADS].known) {
		const struct thread_info *thread = entry->pointer;

		if (!thread->tid && map_get(&departed, thread->process))
			vec_push(&threads, thread->number);
	}
	vec_each(number, &threads)
		forget(&cutter->kinds[TABLE_THREADS].known, TABLE_THREADS, *number);
	vec_each(number, &processes)
		forget(&cutter->kinds[TABLE_PROCESSES].known, TABLE_PROCESSES, *number);
	vec_free(&threads);
	vec_free(&processes);
	map_free(&has_threads);
	map_free(&departed);
}

void cutter_cut(struct cutter *cutter)
{
	forget_the_departed(cutter);
	for (int table = 0; table < TABLES; table++)
		map_clear(&cutter->kinds[table].in_piece);
	map_clear(&cutter->node_numbers);
	cutter->piece_nodes = 0;
	cutter->is_at_start = true;
}

static void rewrite_column(void *context, const struct table_column *column, void *field);

/* Has the piece introduce a definition, if it has yet to, and all that this refers to. */
static void need(struct cutter *cutter, enum table_id id, uint32_t number)
{
	const struct interval_table *table = &interval_tables[id];
	struct registry *kind = &cutter->kinds[id];
	const void *known = map_get_pointer(&kind->known, number);
	struct interval one = { 0 };

	if (!known || map_get(&kind->in_piece, number))
		return;
	map_put(&kind->in_piece, number, 1);
	void *copy = memcpy(table_add_row(table, &one), known, table->row_size);

	row_unshare(table, copy);
	table_visit(table, &one, rewrite_column, cutter);
	if (id == TABLE_THREADS && ((const struct thread_info *)known)->ended_ns)
		one.threads.items->ended_ns = MAX(one.threads.items->ended_ns, 1);
	memcpy(table_add_row(table, cutter->interval), copy, table->row_size);
	free(copy);
}

static void need_node(struct cutter *cutter, uint32_t *node)
{
	struct map *numbers = &cutter->node_numbers;

	for (uint32_t at = *node; at != ROOT_NODE && !map_get(numbers, at);
	     at = node_at(cutter, at)->parent)
		vec_push(&cutter->missing_nodes, at);
	while (cutter->missing_nodes.count) {
		uint32_t at = cutter->missing_nodes.items[--cutter->missing_nodes.count];
		const struct node_info *info = node_at(cutter, at);

		vec_push(&cutter->interval->nodes,
			 { (uint32_t)map_get(numbers, info->parent), info->function });
		map_put(numbers, at, ++cutter->piece_nodes);
		need(cutter, TABLE_FUNCTIONS, info->function);
	}
	*node = (uint32_t)map_get(numbers, *node);
}

/* A note on a function's tail calls is a path with no rows, so nothing else would bring it along.
 */
static void need_tail_call_notes(struct cutter *cutter)
{
	vec_each(note, &cutter->tail_call_notes) {
		uint32_t node = *note, marker = node_at(cutter, node)->parent;

		if (marker && map_get(&cutter->node_numbers, node_at(cutter, marker)->parent))
			need_node(cutter, &node);
	}
}

static void need_reference(struct cutter *cutter, enum table_id table, uint32_t *number)
{
	struct map *known = &cutter->kinds[table].known;
	bool is_forgotten = *number && table != TABLE_NODES && !map_get(known, *number);
	/* It had no thread of its own, and did nothing for a piece. */
	if (is_forgotten && table == TABLE_PROCESSES) {
		struct process_info *process = NEW(struct process_info);

		*process = (struct process_info){ *number, .command = string_copy("[unknown]") };
		map_put_pointer(known, *number, process);
	}
	if (is_forgotten && table == TABLE_THREADS)
		*number = OTHER_THREADS;
	else if (table == TABLE_NODES)
		need_node(cutter, number);
	else
		need(cutter, table, *number);
}

static void rewrite_column(void *context, const struct table_column *column, void *field)
{
	struct cutter *cutter = context;

	/* What began in an earlier piece is placed at the start of this one. */
	if (column->type == COLUMN_MOMENT)
		*(uint64_t *)field = saturating_sub(*(uint64_t *)field, cutter->origin_ns);
	else if (column->type == COLUMN_REFERENCE)
		need_reference(cutter, column->target, field);
}

/* Moves a table's rows into its registry, and notes those that the piece must be told of again. */
static void learn(struct cutter *cutter, enum table_id id, id_list *revised)
{
	const struct interval_table *table = &interval_tables[id];
	struct registry *kind = &cutter->kinds[id];

	each_row(row, table, cutter->interval) {
		uint32_t number = *row_number(row);

		forget(&kind->known, id, number);
		map_put_pointer(&kind->known, number, memory_copy(row, table->row_size));
		if (map_get(&kind->in_piece, number))
			vec_push(revised, number);
		map_remove(&kind->in_piece, number);
	}
	table_rows(table, cutter->interval)->count = 0;
}

void cutter_rewrite_definitions(struct cutter *cutter, struct interval *definitions)
{
	id_list revised[TABLES] = { 0 };

	cutter->interval = definitions;
	vec_each(node, &definitions->nodes) {
		if (node_at(cutter, node->parent)->function == TAIL_CALLS)
			vec_push(&cutter->tail_call_notes, cutter->last_node + 1);
		vec_push(&cutter->nodes, { ++cutter->last_node, *node });
	}
	definitions->nodes.count = 0;
	each_table(table, NULL)
		if (table->role == DEFINES)
			learn(cutter, table - interval_tables, &revised[table - interval_tables]);
	for (int table = 0; table < TABLES; table++) {
		vec_each(number, &revised[table])
			need(cutter, table, *number);
		vec_free(&revised[table]);
	}
}

/* A piece's first interval says how each function stands, as if that had just changed. */
static void repeat_observations(struct cutter *cutter, struct interval *interval)
{
	vec_each(seen, &interval->observations)
		forget(&cutter->observations, TABLE_OBSERVATIONS, seen->function);
	map_each(entry, &cutter->observations) {
		struct observation seen = *(const struct observation *)entry->pointer;
		bool is_traced = seen.state == CHANGE_TRACED;

		if (!is_traced)
			seen.method = METHOD_SAMPLES;
		seen.observed_ns = is_traced ? interval->length_ns : 0;
		seen.lossy = false;
		seen.lost_calls = 0;
		seen.reason = string_copy_if_any(seen.reason);
		vec_push(&interval->observations, seen);
	}
}

static void note_observations(struct cutter *cutter, const struct interval *interval)
{
	vec_each(seen, &interval->observations) {
		forget(&cutter->observations, TABLE_OBSERVATIONS, seen->function);
		if (seen->state == CHANGE_DROPPED && !seen->named)
			continue;
		void *copy = memory_copy(seen, sizeof(*seen));

		row_unshare(&interval_tables[TABLE_OBSERVATIONS], copy);
		map_put_pointer(&cutter->observations, seen->function, copy);
	}
}

/* A piece is short, so it keeps all its paths, and is not told of this. */
static void forget_retired(struct cutter *cutter, struct interval *interval)
{
	struct map nodes = { 0 };
	size_t kept = 0;

	vec_each(row, &interval->retired) {
		map_put(&nodes, row->node, row->node != ROOT_NODE);
		forget(&cutter->kinds[TABLE_FUNCTIONS].known, TABLE_FUNCTIONS, row->function);
	}
	interval->retired.count = 0;
	if (!nodes.count)
		return;
	vec_each(node, &cutter->nodes)
		if (!map_get(&nodes, node->number))
			cutter->nodes.items[kept++] = *node;
	cutter->nodes.count = kept;
	kept = 0;
	vec_each(note, &cutter->tail_call_notes)
		if (!map_get(&nodes, *note))
			cutter->tail_call_notes.items[kept++] = *note;
	cutter->tail_call_notes.count = kept;
	map_free(&nodes);
}

void cutter_rewrite(struct cutter *cutter, struct interval *interval)
{
	if (cutter->is_at_start) {
		cutter->origin_ns = interval->start_ns;
		repeat_observations(cutter, interval);
	}
	cutter->is_at_start = false;
	interval->start_ns -= cutter->origin_ns;
	cutter_rewrite_definitions(cutter, interval);
	note_observations(cutter, interval);
	forget_retired(cutter, interval);
	each_table(table, NULL)
		if (table->role != DEFINES)
			table_visit(table, interval, rewrite_column, cutter);
	need_tail_call_notes(cutter);
}
