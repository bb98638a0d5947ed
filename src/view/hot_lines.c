/* A function's own time by line of source. */
#include "view/frames.h"

#include <string.h>

#include "base/text.h"

static void index_part(struct profile *profile, uint32_t id, const struct row_part *part)
{
	id_list *parts = map_get_pointer(&profile->places.parts_by_operator, id);

	if (!parts) {
		parts = NEW(id_list);
		map_put_pointer(&profile->places.parts_by_operator, id, parts);
	}
	vec_push(parts, (uint32_t)(part - profile->places.parts.items));
}

/* The operators leave idle threads out, so their lines do too. */
static bool is_idle(const struct table *tree, const struct row *row)
{
	while (row->parent)
		row = &tree->rows.items[row->parent];
	return row->is_idle_group;
}

void frames_index_parts(struct profile *profile)
{
	vec_each(part, &profile->places.parts) {
		const struct row *row = &profile->tree.rows.items[part->row];

		if (!row->function || (profile->idle_ns && is_idle(&profile->tree, row)))
			continue;
		index_part(profile, row->function->info.id, part);
		vec_each(group, &row->function->info.groups)
			index_part(profile, *group, part);
	}
}

/* With inlined functions hidden, the line is still the innermost one, as debuggers have it. */
static const struct code_location *locate(const struct profile *profile,
					  const struct row_part *part)
{
	const struct row *rows = profile->tree.rows.items, *row = &rows[part->row];
	struct frame_cursor cursor = frame_cursor_at(&profile->history->catalog, part->place);

	while (row->kind == KIND_SPLIT ||
	       (row->function && function_is_in(&row->function->info, INLINE_LANGUAGE)))
		row = &rows[row->parent];
	return frame_cursor_take(&cursor, row);
}

static int compare_lines(const void *first, const void *second, void *context)
{
	const struct hot_line *a = first, *b = second;
	enum sizing time = *(const enum sizing *)context;
	uint64_t a_ns = time_of_kind(time, a->self_cpu_ns, a->self_ns - a->self_cpu_ns);
	uint64_t b_ns = time_of_kind(time, b->self_cpu_ns, b->self_ns - b->self_cpu_ns);

	if (a_ns != b_ns)
		return COMPARE(b_ns, a_ns);
	return a->line != b->line ? COMPARE(a->line, b->line) : strcmp(a->file, b->file);
}

uint64_t frames_hot_lines(const struct profile *profile, uint32_t id, hot_line_list *lines)
{
	const id_list *parts = map_get_pointer(&profile->places.parts_by_operator, id);
	struct map places = { 0 }; /* by file and line, to an index plus one */
	enum sizing time = profile->time;
	uint64_t whole = 0;

	lines->count = 0;
	for (size_t i = 0; parts && i < parts->count; i++) {
		const struct row_part *part = &profile->places.parts.items[parts->items[i]];
		const struct code_location *location = locate(profile, part);

		whole += time_of_kind(time, part->cpu_ns, part->wait_ns);
		/* Line 0 is a compiler's mark for code that belongs to no one line. */
		if (!location || !location->file || !location->line)
			continue;

		uint64_t key = text_hash(location->file, strlen(location->file), location->line);

		if (!map_get(&places, key)) {
			vec_push(lines, { .file = location->file, .line = location->line });
			map_put(&places, key, lines->count);
		}

		struct hot_line *line = &lines->items[map_get(&places, key) - 1];

		line->self_ns += part->cpu_ns + part->wait_ns;
		line->self_cpu_ns += part->cpu_ns;
	}
	if (lines->count)
		qsort_r(lines->items, lines->count, sizeof(*lines->items), compare_lines, &time);
	map_free(&places);
	return whole;
}
