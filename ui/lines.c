/*
 * Which rows show, and on which lines. Counting them needs no order, so only the rows on the way
 * to the lines that are asked for are ever sorted. That keeps a key quick in a huge open tree.
 */
#include "ui/browser.h"

#include <string.h>

#include "view/outline.h"

#define SORTED_LEADERS 2 /* children that a partly open row shows whatever their weight */
#define LOOK_AHEAD 16	 /* rows, each of which is a cache miss */

static enum openness openness_of(const struct browser *browser, const struct row *row)
{
	enum openness openness = (enum openness)map_get(&browser->openness, row->key);

	if (browser->filter_marks &&
	    (browser->filter_marks[browser_index(browser, row)] & LEADS_TO_MATCH))
		return openness == OPEN ? OPEN : PARTLY_OPEN;
	if (openness == UNSET)
		return browser->all_open ? OPEN : CLOSED;
	return openness;
}

static bool shows(const struct browser *browser, uint32_t child, enum openness openness)
{
	const struct row *row = browser_row(browser, child);

	if (browser->filter_marks)
		return browser->filter_marks[child] &
		       (openness == OPEN ? ~0 : MATCHES | LEADS_TO_MATCH);
	return openness == OPEN || row->key == browser->cursor_key ||
	       browser_is_weighty(browser, row) || map_get(&browser->openness, row->key) == OPEN;
}

/* The first row of a line, and that of the line which it is under. */
struct found {
	uint32_t row;
	uint32_t under;
};

typedef VEC(struct found) found_list;

static void find_children(struct browser *browser, struct found parent, enum openness openness,
			  found_list *found)
{
	const struct row *row = browser_row(browser, parent.row);
	bool has_leaders = openness == PARTLY_OPEN && !browser->filter_marks &&
			   (strcmp(browser->ordering.field.measure->key, "total") != 0 ||
			    browser->ordering.inverted);
	const uint32_t *children = has_leaders ? browser_children(browser, parent.row)
					       : browser->table->children + row->first_child;

	for (uint32_t i = 0; openness != CLOSED && i < row->child_count; i++)
		if ((has_leaders && i < SORTED_LEADERS) || shows(browser, children[i], openness))
			vec_push(found, { children[i], parent.under });
}

static void open_line(struct browser *browser, uint32_t first, found_list *found)
{
	const struct row *last = browser_row(browser, first);

	/* If the chain comes apart later, what could be seen of it should still be. */
	for (const struct row *next; (next = outline_folded_child(browser->table, last));
	     last = next)
		if (browser->is_steered)
			map_put(&browser->openness, last->key, OPEN);
	if (last->child_count)
		find_children(browser, (struct found){ browser_index(browser, last), first },
			      openness_of(browser, last), found);
}

void lines_count(struct browser *browser)
{
	const struct row *zoom = browser->zooms.count
					 ? table_find(browser->table, *vec_last(&browser->zooms))
					 : NULL;
	found_list found = { 0 };

	free(browser->spans);
	browser->spans = memory_zeroed(browser->table->rows.count, sizeof(*browser->spans));
	browser->root = zoom ? browser_index(browser, zoom) : 0;
	if (zoom)
		vec_push(&found, { browser->root, 0 });
	else if (!browser->zooms.count)
		find_children(browser, (struct found){ 0 }, OPEN, &found);
	for (size_t i = 0; i < found.count; i++) {
		__builtin_prefetch(browser_row(
			browser, found.items[MIN(i + LOOK_AHEAD, found.count - 1)].row));
		open_line(browser, found.items[i].row, &found);
	}
	for (size_t i = found.count; i-- > 0;)
		browser->spans[found.items[i].under] += ++browser->spans[found.items[i].row];
	browser->line_count = found.count;
	vec_free(&found);
}

static struct line make_line(const struct browser *browser, uint32_t first, uint32_t depth)
{
	const struct row *last = outline_chain_end(browser->table, browser_row(browser, first));
	struct line line = { .first = browser_row(browser, first),
			     .last = last,
			     .depth = depth,
			     .is_open = last->child_count && openness_of(browser, last) != CLOSED };

	for (uint32_t i = 0; line.is_open && i < last->child_count; i++)
		line.hidden += !browser->spans[browser->table->children[last->first_child + i]];
	return line;
}

struct siblings {
	const uint32_t *next;
	const uint32_t *end;
};

static struct siblings children_of(struct browser *browser, const struct row *row)
{
	const uint32_t *children = browser_children(browser, browser_index(browser, row));

	return (struct siblings){ children, children + row->child_count };
}

void lines_get(struct browser *browser, size_t from, size_t end, line_list *lines)
{
	VEC(struct siblings) levels = { 0 };
	size_t at = 0;

	lines->count = 0;
	vec_push(&levels, browser->root ? (struct siblings){ &browser->root, &browser->root + 1 }
					: children_of(browser, browser_row(browser, 0)));
	while (levels.count && at < end) {
		struct siblings *level = vec_last(&levels);

		if (level->next == level->end) {
			levels.count--;
			continue;
		}

		uint32_t row = *level->next++, span = browser->spans[row];

		if (!span || at + span <= from) {
			at += span;
			continue;
		}

		struct line line = make_line(browser, row, (uint32_t)levels.count - 1);

		if (at++ >= from)
			vec_push(lines, line);
		if (span > 1 && at < end)
			vec_push(&levels, children_of(browser, line.last));
	}
	vec_free(&levels);
}

bool lines_find(struct browser *browser, const struct row *row, size_t *line)
{
	uint32_t at = browser_index(browser, row);
	size_t starts = 0, above = 0;

	for (; at; at = browser_row(browser, at)->parent) {
		if (!browser->spans[at])
			continue;
		starts++;
		if (at == browser->root)
			break;
		for (const uint32_t *sibling =
			     browser_children(browser, browser_row(browser, at)->parent);
		     *sibling != at; sibling++)
			above += browser->spans[*sibling];
	}
	if (starts)
		*line = above + starts - 1;
	return starts;
}
