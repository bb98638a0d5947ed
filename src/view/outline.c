#include "view/outline.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "view/frames.h"
#include "view/latencies.h"
#include "view/missing_time.h"

#define NEGLIGIBLE_SELF 50 /* one part in this many */

static bool has_figures(const struct row *row)
{
	return row_is_timed_in_part(row) ? row->estimate.is_known && row->estimate.calls > 0
					 : row_counts(row)->finished;
}

static double rate_of(const struct row *row)
{
	return (double)row_counts(row)->calls / (double)MAX(row->tracing.traced_ns, 1);
}

/* Whether the child's figures say all that the row's would: it is a wrapper. */
static bool is_called_alike(const struct row *row, const struct row *child)
{
	if (!has_figures(child))
		return false;
	if (row->estimate.is_known && child->estimate.is_known)
		return fabs(row->estimate.calls - child->estimate.calls) <=
		       row->estimate.calls * fmax(0.1, row->estimate.error);
	return !row_is_timed_in_part(row) && !row_is_timed_in_part(child) &&
	       fabs(rate_of(row) - rate_of(child)) <= rate_of(row) / 10;
}

const struct row *outline_folded_child(const struct table *table, const struct row *row)
{
	if (row->child_count != 1 || !row->function || table->keeps_chains)
		return NULL;

	const struct row *child = &table->rows.items[table->children[row->first_child]];
	const struct call_counts *counts = row_counts(row);

	/* A split's name includes its function's, and its figures are the same. */
	if (child->kind == KIND_SPLIT && row_counts(child)->calls == counts->calls &&
	    row_total_kind(child) == TOTAL_IS_FIGURE)
		return child;
	/* A chain does not run on into inlined code or the kernel, whose rows have no calls. */
	if (child->function && frames_are_added(child->function) &&
	    !function_is_in(&row->function->info, child->function->info.language))
		return NULL;
	if (row->baseline && row->baseline->self_ns * NEGLIGIBLE_SELF > row_total(row->baseline))
		return NULL;
	if (row->tracing.named || counts->unwound ||
	    (has_figures(row) && !is_called_alike(row, child)))
		return NULL;
	return row->self_ns * NEGLIGIBLE_SELF <= row_total(row) ? child : NULL;
}

const struct row *outline_chain_end(const struct table *table, const struct row *row)
{
	for (const struct row *next; (next = outline_folded_child(table, row));)
		row = next;
	return row;
}

/* Only the outermost frames are asked about, so "in libc or unnamed" is a safe test. */
static bool is_start_up(const struct function_info *info, bool is_outermost)
{
	static const char *const names[] = {
		"_start",
		"__libc_start_main",
		"__libc_start_call_main",
		"start_thread",
		"clone",
		"clone3",
		"__clone",
		"runtime.goexit",
		"runtime.main",
		"execute_native_thread_routine",
	};

	if (info->kind != KIND_FUNCTION)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(info->name, names[i]) == 0)
			return true;
	return (is_outermost && !info->symbol) ||
	       (info->module && text_starts_with(info->module, "libc.so") &&
		(!info->symbol || text_starts_with(info->name, "__")));
}

const struct row *outline_chain_start(const struct table *table, const struct row *row)
{
	const struct row *end = outline_chain_end(table, row);
	bool at_top = !table->rows.items[row->parent].function;

	for (bool first = true; at_top && row != end && is_start_up(&row->function->info, first);
	     first = false)
		row = outline_folded_child(table, row);
	return end->kind == KIND_SPLIT && outline_folded_child(table, row) == end ? end : row;
}

void outline_nodes(const struct profile *profile, uint32_t node, id_list *nodes)
{
	nodes->count = 0;
	for (; (node = frames_shown_node(profile, node)) != ROOT_NODE;
	     node = catalog_node(&profile->history->catalog, node).parent)
		vec_push(nodes, node);
}

char *outline_path(const struct profile *profile, uint32_t node, const char *separator)
{
	const struct catalog *catalog = &profile->history->catalog;
	id_list nodes = { 0 };
	id_list functions = { 0 };
	char *text = NULL;
	size_t size, first = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		memory_exhausted();
	outline_nodes(profile, node, &nodes);
	while (nodes.count)
		vec_push(&functions, catalog_node(catalog, nodes.items[--nodes.count]).function);
	while (first + 1 < functions.count &&
	       is_start_up(&catalog_function(catalog, functions.items[first])->info, !first))
		first++;
	for (size_t i = first; i < functions.count; i++)
		fprintf(out, "%s%s", i > first ? separator : "",
			catalog_function(catalog, functions.items[i])->info.name);
	fclose(out);
	vec_free(&nodes);
	vec_free(&functions);
	return text;
}

int outline_level(float value, float most)
{
	if (value <= 0 || most <= 0)
		return 0;
	return MAX((int)lroundf(fminf(value / most, 1) * (OUTLINE_LEVELS - 1)), 1);
}
