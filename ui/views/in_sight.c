#include "ui/views/in_sight.h"

#include <string.h>

#include "base/clock.h"

/* The engine takes a function to be on the screen for about twice as long. */
#define REPEAT_AFTER (5 * SECOND)

static void add_function(id_list *ids, const struct function_record *function)
{
	if (!function)
		return;
	if (function->info.kind == KIND_FUNCTION)
		vec_push(ids, function->info.id);
	else if (function->info.kind == KIND_SPLIT)
		vec_push(ids, function->info.source);
	vec_each(member, &function->members)
		vec_push(ids, *member);
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Those whose figures show: the lines of a sheet, or in any other view the selected one. */
static id_list list_functions(const struct views *views)
{
	const struct view_type *type = views_current(views);
	line_list lines = { 0 };
	id_list ids = { 0 };
	size_t kept = 0;

	if (type->draws_sheet && !type->draws_no_lines)
		sheet_drawn_lines(views_sheet(views), &lines);
	vec_each(line, &lines)
		add_function(&ids, line->last->function);
	add_function(&ids, views_selected(views));
	vec_sort(&ids, compare_ids);
	vec_each(id, &ids)
		if (!kept || ids.items[kept - 1] != *id)
			ids.items[kept++] = *id;
	ids.count = kept;
	vec_free(&lines);
	return ids;
}

static bool are_equal(const id_list *a, const id_list *b)
{
	return a->count == b->count &&
	       (!a->count || memcmp(a->items, b->items, a->count * sizeof(*a->items)) == 0);
}

/* Where the newest interval ends; 0 if there is none. */
static uint64_t time_of(const struct columns *columns)
{
	if (columns->first_row == columns->end_row)
		return 0;
	return columns_start(columns, columns->end_row - 1) +
	       columns_length(columns, columns->end_row - 1);
}

void in_sight_update(struct in_sight *sight, const struct ui_context *context,
		     const struct views *views)
{
	uint64_t now = time_of(&context->history->columns);

	if (context->is_replay || status_get(context->status, STATUS_ENDING) ||
	    now <= sight->told_at)
		return;

	id_list ids = list_functions(views);

	if (!are_equal(&ids, &sight->told) || now >= sight->told_at + REPEAT_AFTER) {
		vec_each(id, &ids)
			context_ask(context, REQUEST_ON_SCREEN, *id);
		vec_assign(&sight->told, ids.items, ids.count);
		sight->told_at = now;
	}
	vec_free(&ids);
}

void in_sight_free(struct in_sight *sight)
{
	vec_free(&sight->told);
}
