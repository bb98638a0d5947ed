#include "ui/widgets/lines.h"

#include <string.h>

#include "ui/widgets/opening.h"
#include "ui/widgets/search.h"
#include "view/outline.h"

#define SORTED_LEADERS 2 /* children that a partly open row shows whatever their weight */
#define LOOK_AHEAD 16	 /* rows to prefetch, because each is a cache miss */

struct lines {
	struct line_rules rules;
	struct map cursor_path; /* a set of row indices, only while the lines are being found */
	uint32_t root;
	uint32_t *spans; /* by row: the lines that it and its subtree take, if it starts a line */
	size_t count;
};

const struct row *line_start(const struct table *table, const struct line *line)
{
	const struct row *start = outline_chain_start(table, line->first);

	/* A parent comes before its children, so this line ends among the start-up frames. */
	return start > line->last ? line->last : start;
}

static enum openness openness_of(const struct line_rules *rules, const struct row *row)
{
	enum openness openness = (enum openness)map_get(rules->openness, row->key);

	if (rules->filter_marks &&
	    (rules->filter_marks[sorted_index(&rules->rows, row)] & LEADS_TO_MATCH))
		return openness == OPEN ? OPEN : PARTLY_OPEN;
	if (openness == UNSET)
		return rules->all_open || outline_folded_child(rules->rows.table, row) ? OPEN
										       : CLOSED;
	return openness;
}

/* The next row on the same line, or NULL. */
static const struct row *next_in_chain(const struct line_rules *rules, const struct row *row)
{
	const struct row *child = outline_folded_child(rules->rows.table, row);

	/* A split's name and figures include its function's. */
	if (!child || child->kind == KIND_SPLIT)
		return child;
	return row->key == rules->cursor_key || map_get(rules->unfolded, row->key) ? NULL : child;
}

static const struct row *chain_end(const struct line_rules *rules, const struct row *row)
{
	for (const struct row *next; (next = next_in_chain(rules, row));)
		row = next;
	return row;
}

static bool shows(const struct lines *lines, uint32_t child, enum openness openness)
{
	const struct line_rules *rules = &lines->rules;
	const struct row *row = sorted_row(&rules->rows, child);

	if (rules->filter_marks)
		return rules->filter_marks[child] &
		       (openness == OPEN ? ~0 : MATCHES | LEADS_TO_MATCH);
	return openness == OPEN || map_get(&lines->cursor_path, child) ||
	       opening_is_weighty(&rules->rows, row) || map_get(rules->openness, row->key) == OPEN;
}

/* The first row of a line, and that of the line which it is under. */
struct found {
	uint32_t row;
	uint32_t under;
};

typedef VEC(struct found) found_list;

static void find_children(const struct lines *lines, struct found parent, enum openness openness,
			  found_list *found)
{
	const struct line_rules *rules = &lines->rules;
	const struct row *row = sorted_row(&rules->rows, parent.row);
	bool has_leaders = openness == PARTLY_OPEN && !rules->filter_marks &&
			   (strcmp(rules->rows.ordering.field.measure->key, "total") != 0 ||
			    rules->rows.ordering.inverted);
	const uint32_t *children = has_leaders ? sorted_children(&rules->rows, parent.row)
					       : rules->rows.table->children + row->first_child;

	for (uint32_t i = 0; openness != CLOSED && i < row->child_count; i++)
		if ((has_leaders && i < SORTED_LEADERS) || shows(lines, children[i], openness))
			vec_push(found, { children[i], parent.under });
}

static void open_line(const struct lines *lines, uint32_t first, found_list *found)
{
	const struct line_rules *rules = &lines->rules;
	const struct row *last = sorted_row(&rules->rows, first);

	for (const struct row *next; (next = next_in_chain(rules, last)); last = next)
		if (rules->opens_chains)
			map_put(rules->openness, last->key, OPEN);
	if (last->child_count)
		find_children(lines, (struct found){ sorted_index(&rules->rows, last), first },
			      openness_of(rules, last), found);
}

struct lines *lines_create(const struct line_rules *rules)
{
	const struct sorted_table *rows = &rules->rows;
	const struct row *zoom = rules->zoom_key ? table_find(rows->table, *rules->zoom_key) : NULL;
	struct lines *lines = NEW(struct lines);
	found_list found = { 0 };

	lines->rules = *rules;
	for (uint32_t at = (uint32_t)map_get(&rows->table->by_key, rules->cursor_key); at;
	     at = sorted_row(rows, at)->parent)
		map_put(&lines->cursor_path, at, 1);
	lines->root = zoom ? sorted_index(rows, zoom) : 0;
	lines->spans = memory_zeroed(rows->table->rows.count, sizeof(*lines->spans));
	if (zoom)
		vec_push(&found, { lines->root, 0 });
	else if (!rules->zoom_key)
		find_children(lines, (struct found){ 0 }, OPEN, &found);
	for (size_t i = 0; i < found.count; i++) {
		__builtin_prefetch(
			sorted_row(rows, found.items[MIN(i + LOOK_AHEAD, found.count - 1)].row));
		open_line(lines, found.items[i].row, &found);
	}
	for (size_t i = found.count; i-- > 0;)
		lines->spans[found.items[i].under] += ++lines->spans[found.items[i].row];
	lines->count = found.count;
	map_free(&lines->cursor_path);
	vec_free(&found);
	return lines;
}

void lines_destroy(struct lines *lines)
{
	if (lines)
		free(lines->spans);
	free(lines);
}

size_t lines_count(const struct lines *lines)
{
	return lines->count;
}

uint32_t lines_root(const struct lines *lines)
{
	return lines->root;
}

static struct line make_line(const struct lines *lines, uint32_t first, uint32_t depth)
{
	const struct sorted_table *rows = &lines->rules.rows;
	const struct row *last = chain_end(&lines->rules, sorted_row(rows, first));
	struct line line = { .first = sorted_row(rows, first),
			     .last = last,
			     .depth = depth,
			     .is_open = last->child_count &&
					openness_of(&lines->rules, last) != CLOSED };

	for (uint32_t i = 0; line.is_open && i < last->child_count; i++)
		line.hidden += !lines->spans[rows->table->children[last->first_child + i]];
	return line;
}

struct siblings {
	const uint32_t *next;
	const uint32_t *end;
};

static struct siblings children_of(const struct sorted_table *rows, const struct row *row)
{
	const uint32_t *children = sorted_children(rows, sorted_index(rows, row));

	return (struct siblings){ children, children + row->child_count };
}

void lines_get(const struct lines *lines, size_t from, size_t end, line_list *list)
{
	const struct sorted_table *rows = &lines->rules.rows;
	VEC(struct siblings) levels = { 0 };
	size_t at = 0;

	list->count = 0;
	vec_push(&levels, lines->root ? (struct siblings){ &lines->root, &lines->root + 1 }
				      : children_of(rows, sorted_row(rows, 0)));
	while (levels.count && at < end) {
		struct siblings *level = vec_last(&levels);

		if (level->next == level->end) {
			levels.count--;
			continue;
		}

		uint32_t row = *level->next++, span = lines->spans[row];

		if (!span || at + span <= from) {
			at += span;
			continue;
		}

		struct line line = make_line(lines, row, (uint32_t)levels.count - 1);

		if (at++ >= from)
			vec_push(list, line);
		if (span > 1 && at < end)
			vec_push(&levels, children_of(rows, line.last));
	}
	vec_free(&levels);
}

bool lines_find(const struct lines *lines, const struct row *row, size_t *number)
{
	const struct sorted_table *rows = &lines->rules.rows;
	uint32_t at = sorted_index(rows, row);
	size_t starts = 0, above = 0;

	for (; at; at = sorted_row(rows, at)->parent) {
		if (!lines->spans[at])
			continue;
		starts++;
		if (at == lines->root)
			break;
		for (const uint32_t *sibling = sorted_children(rows, sorted_row(rows, at)->parent);
		     *sibling != at; sibling++)
			above += lines->spans[*sibling];
	}
	if (starts)
		*number = above + starts - 1;
	return starts;
}
