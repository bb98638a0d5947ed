#include "ui/browser.h"

#include <string.h>

#include "history/outline.h"

enum {
	MATCHES = 1,
	LEADS_TO_MATCH = 2,
	UNDER_MATCH = 4
};

#define SORTED_LEADERS 2 /* children that a partly open row shows whatever their weight */

struct pending {
	uint32_t row;
	uint32_t depth;
};

typedef VEC(struct pending) pending_list;

void browser_free(struct browser *browser)
{
	map_free(&browser->openness);
	vec_free(&browser->zooms);
	vec_free(&browser->lines);
	free(browser->filter);
	free(browser->filter_marks);
}

static uint32_t index_of(const struct browser *browser, const struct row *row)
{
	return (uint32_t)(row - browser->table->rows.items);
}

static const struct row *parent_of(const struct browser *browser, const struct row *row)
{
	return &browser->table->rows.items[row->parent];
}

static bool row_matches(const struct row *row, const char *text)
{
	return strcasestr(row_name(row), text);
}

static void mark_matches(struct browser *browser)
{
	const struct row *rows = browser->table->rows.items;
	size_t count = browser->table->rows.count;

	free(browser->filter_marks);
	browser->filter_marks = NULL;
	if (!browser->filter)
		return;

	uint8_t *marks = memory_zeroed(count, 1);

	for (size_t i = 1; i < count; i++)
		marks[i] = (row_matches(&rows[i], browser->filter) ? MATCHES : 0) |
			   (marks[rows[i].parent] ? UNDER_MATCH : 0);
	for (size_t i = count; i-- > 1;)
		if (marks[i] & (MATCHES | LEADS_TO_MATCH))
			marks[rows[i].parent] |= LEADS_TO_MATCH;
	browser->filter_marks = marks;
}

static enum openness openness_of(const struct browser *browser, const struct row *row)
{
	enum openness openness = (enum openness)map_get(&browser->openness, row->key);

	if (browser->filter_marks &&
	    (browser->filter_marks[index_of(browser, row)] & LEADS_TO_MATCH))
		return openness == OPEN ? OPEN : PARTLY_OPEN;
	if (openness == UNSET)
		return browser->all_open ? OPEN : CLOSED;
	return openness;
}

static bool shows(const struct browser *browser, uint32_t child, uint32_t place,
		  enum openness openness)
{
	const struct row *row = &browser->table->rows.items[child];
	bool by_weight = strcmp(browser->ordering.field.measure->key, "total") == 0 &&
			 !browser->ordering.inverted;

	if (browser->filter_marks)
		return browser->filter_marks[child] &
		       (openness == OPEN ? ~0 : MATCHES | LEADS_TO_MATCH);
	return openness == OPEN || row->key == browser->cursor_key ||
	       browser_is_weighty(browser, row) || map_get(&browser->openness, row->key) == OPEN ||
	       (!by_weight && place < SORTED_LEADERS);
}

/* Returns how many it left out. */
static uint32_t push_children(struct browser *browser, uint32_t row, uint32_t depth,
			      enum openness openness, pending_list *pending)
{
	const uint32_t *children =
		table_sorted_children(browser->profile, browser->table, row, browser->ordering);
	uint32_t hidden = 0;

	for (uint32_t i = browser->table->rows.items[row].child_count; i-- > 0;) {
		if (shows(browser, children[i], i, openness))
			vec_push(pending, { children[i], depth });
		else
			hidden++;
	}
	return hidden;
}

static void add_line(struct browser *browser, struct pending at, pending_list *pending)
{
	struct line line = { .first = &browser->table->rows.items[at.row], .depth = at.depth };

	/* If the chain comes apart later, what could be seen of it should still be. */
	line.last = line.first;
	for (const struct row *next; (next = outline_folded_child(browser->table, line.last));
	     line.last = next)
		if (browser->is_steered)
			map_put(&browser->openness, line.last->key, OPEN);

	enum openness openness = openness_of(browser, line.last);

	line.is_open = openness != CLOSED && line.last->child_count;
	if (line.is_open)
		line.hidden = push_children(browser, index_of(browser, line.last), at.depth + 1,
					    openness, pending);
	vec_push(&browser->lines, line);
}

static bool line_holds(const struct browser *browser, const struct line *line,
		       const struct row *row)
{
	const struct row *at = line->last;

	while (at != row && at != line->first)
		at = parent_of(browser, at);
	return at == row;
}

/* On its row, or on the nearest ancestor that shows. If the row is gone, it keeps its place. */
static void place_cursor(struct browser *browser)
{
	const struct row *row = table_find(browser->table, browser->cursor_key);
	struct map ranks = { 0 };
	uint64_t best = UINT64_MAX;

	for (uint64_t rank = 1; row && index_of(browser, row); row = parent_of(browser, row))
		map_put(&ranks, row->key, rank++);
	for (size_t i = 0; ranks.count && i < browser->lines.count; i++) {
		uint64_t rank = map_get(&ranks, browser->lines.items[i].first->key);

		if (rank && rank < best) {
			best = rank;
			browser->cursor = i;
		}
	}
	map_free(&ranks);
	browser->cursor = MIN(browser->cursor, saturating_sub(browser->lines.count, 1));
}

static uint32_t zoom_root(const struct browser *browser)
{
	const struct row *row = browser->zooms.count
					? table_find(browser->table, *vec_last(&browser->zooms))
					: NULL;

	return row ? index_of(browser, row) : 0;
}

void browser_rebuild(struct browser *browser)
{
	pending_list pending = { 0 };
	size_t old_cursor = browser->cursor;

	browser->lines.count = 0;
	if (zoom_root(browser))
		vec_push(&pending, { zoom_root(browser), 0 });
	else if (!browser->zooms.count)
		push_children(browser, 0, 0, OPEN, &pending);
	while (pending.count)
		add_line(browser, pending.items[--pending.count], &pending);
	vec_free(&pending);
	place_cursor(browser);
	/* In a list that scrolls, keep the cursor where it is on the screen. */
	if (browser->top)
		browser->top = saturating_sub(browser->top + browser->cursor, old_cursor);
}

void browser_show(struct browser *browser, const struct profile *profile, struct table *table)
{
	browser->profile = profile;
	browser->table = table;
	mark_matches(browser);
	browser_rebuild(browser);
}

const struct line *browser_line(const struct browser *browser)
{
	return browser->lines.count ? &browser->lines.items[browser->cursor] : NULL;
}

void browser_move(struct browser *browser, long by)
{
	if (!browser->lines.count)
		return;
	browser->cursor =
		(size_t)MIN(MAX((long)browser->cursor + by, 0), (long)browser->lines.count - 1);
	browser->cursor_key = browser_line(browser)->last->key;
	browser->is_steered = true;
}

static void set_openness(struct browser *browser, enum openness openness)
{
	browser_move(browser, 0);
	map_put(&browser->openness, browser->cursor_key, openness);
	browser_rebuild(browser);
}

bool browser_expand(struct browser *browser)
{
	const struct line *line = browser_line(browser);

	if (!line)
		return false;
	if (line->is_open &&
	    (!line->hidden || map_get(&browser->openness, line->last->key) == OPEN)) {
		browser_move(browser, 1);
		return false;
	}
	set_openness(browser, OPEN);
	return true;
}

void browser_collapse(struct browser *browser)
{
	const struct line *line = browser_line(browser);

	if (line && line->is_open) {
		set_openness(browser, CLOSED);
		if (!browser_line(browser)->is_open)
			return;
		line = browser_line(browser); /* a filter holds it open */
	}
	for (const struct line *above = line;
	     line && line->depth && above > browser->lines.items;) {
		if ((--above)->depth < line->depth) {
			browser_move(browser, above - line);
			return;
		}
	}
}

void browser_set_all(struct browser *browser, bool open)
{
	browser_move(browser, 0);
	map_clear(&browser->openness);
	browser->all_open = open;
	browser_rebuild(browser);
	browser_move(browser, 0);
}

void browser_zoom_in(struct browser *browser)
{
	const struct line *line = browser_line(browser);

	if (!line || (browser->zooms.count && !browser->cursor))
		return;
	vec_push(&browser->zooms, line->first->key);
	browser->top = 0;
	set_openness(browser, OPEN);
}

bool browser_zoom_out(struct browser *browser)
{
	if (!browser->zooms.count)
		return false;
	browser->zooms.count--;
	browser_rebuild(browser);
	return true;
}

void browser_set_filter(struct browser *browser, const char *text)
{
	free(browser->filter);
	browser->filter = *text ? string_copy(text) : NULL;
	browser->top = 0;
	browser_show(browser, browser->profile, browser->table);
}

void browser_reveal(struct browser *browser, const struct row *row)
{
	for (const struct row *at = parent_of(browser, row); index_of(browser, at);
	     at = parent_of(browser, at))
		map_put(&browser->openness, at->key, OPEN);
	browser->cursor_key = row->key;
	browser->is_steered = true;
	browser_rebuild(browser);
}

bool browser_search(struct browser *browser, const char *text, int direction)
{
	const struct row *rows = browser->table->rows.items, *first = NULL, *last = NULL,
			 *before = NULL, *after = NULL;
	const struct line *line = browser_line(browser);
	pending_list pending = { 0 };
	bool passed = false;

	vec_push(&pending, { zoom_root(browser), 0 });
	while (line && pending.count && !(after && direction >= 0)) {
		uint32_t index = pending.items[--pending.count].row;
		const struct row *row = &rows[index];

		passed |= row == line->first;
		push_children(browser, index, 0, OPEN, &pending);
		if (!index || !row_matches(row, text))
			continue;
		first = first ? first : row;
		last = row;
		if (!passed)
			before = row;
		else if (!after && (!direction || !line_holds(browser, line, row)))
			after = row;
	}
	vec_free(&pending);

	const struct row *found = direction < 0 ? before : after;

	if (!found)
		found = direction < 0 ? last : first;
	if (found)
		browser_reveal(browser, found);
	return found;
}
