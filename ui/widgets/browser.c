#include "ui/widgets/browser.h"

#include "ui/widgets/opening.h"
#include "ui/widgets/scroll.h"
#include "view/outline.h"

/* Where a search that is being typed began. */
struct search_origin {
	struct map openness;
	uint64_t cursor_key;
	uint64_t line_key; /* of the first row on the cursor's line */
};

struct browser {
	struct sorted_table rows;
	struct map openness; /* of enum openness, by row key */
	struct map unfolded; /* as in struct line_rules */
	bool all_open;	     /* for rows that are UNSET */
	bool is_steered;     /* by the user, so it no longer opens itself */
	char *filter;	     /* NULL if there is none */
	uint8_t *filter_marks;
	address_list zooms; /* row keys, the innermost last */
	struct search_origin search_origin;
	char *search_text;

	struct lines *lines;
	size_t top;
	size_t cursor;
	struct line at_cursor;
	uint64_t cursor_key; /* 0 until the user moves */
};

struct browser *browser_create(struct ordering ordering)
{
	struct browser *browser = NEW(struct browser);

	browser->rows.ordering = ordering;
	return browser;
}

void browser_destroy(struct browser *browser)
{
	lines_destroy(browser->lines);
	map_free(&browser->openness);
	map_free(&browser->search_origin.openness);
	vec_free(&browser->zooms);
	free(browser->filter);
	free(browser->filter_marks);
	free(browser->search_text);
	map_free(&browser->unfolded);
	free(browser);
}

static void set_cursor(struct browser *browser, size_t cursor)
{
	line_list list = { 0 };

	browser->cursor = MIN(cursor, saturating_sub(lines_count(browser->lines), 1));
	lines_get(browser->lines, browser->cursor, browser->cursor + 1, &list);
	browser->at_cursor = list.count ? list.items[0] : (struct line){ 0 };
	vec_free(&list);
}

/* Follows every change to what shows. */
static void rebuild(struct browser *browser)
{
	const struct row *row = table_find(browser->rows.table, browser->cursor_key);
	size_t old_cursor = browser->cursor, cursor = old_cursor;

	lines_destroy(browser->lines);
	browser->lines = lines_create(&(struct line_rules){
		.rows = browser->rows,
		.openness = &browser->openness,
		.unfolded = &browser->unfolded,
		.all_open = browser->all_open,
		.opens_chains = browser->is_steered,
		.filter_marks = browser->filter_marks,
		.zoom_key = browser->zooms.count ? vec_last(&browser->zooms) : NULL,
		.cursor_key = browser->cursor_key,
	});
	/* If its row is gone, the cursor keeps its place. */
	if (row)
		lines_find(browser->lines, row, &cursor);
	set_cursor(browser, cursor);
	/* In a list that scrolls, keep the cursor where it is on the screen. */
	if (browser->top)
		browser->top = saturating_sub(browser->top + browser->cursor, old_cursor);
}

void browser_show(struct browser *browser, const struct profile *profile, struct table *table)
{
	browser->rows.profile = profile;
	browser->rows.table = table;
	free(browser->filter_marks);
	browser->filter_marks = browser->filter ? search_mark(table, browser->filter, NULL) : NULL;
	rebuild(browser);
}

const struct sorted_table *browser_rows(const struct browser *browser)
{
	return &browser->rows;
}

const struct lines *browser_lines(const struct browser *browser)
{
	return browser->lines;
}

void browser_sort(struct browser *browser, struct ordering ordering)
{
	browser->rows.ordering = ordering;
	rebuild(browser);
}

size_t browser_cursor(const struct browser *browser)
{
	return browser->cursor;
}

const struct line *browser_line(const struct browser *browser)
{
	return lines_count(browser->lines) ? &browser->at_cursor : NULL;
}

const struct row *browser_selected(const struct browser *browser)
{
	return browser->at_cursor.last;
}

bool browser_has_chosen_row(const struct browser *browser)
{
	return browser->cursor_key != 0;
}

/* From now on the cursor follows the row that it is on. */
static void choose_row_at_cursor(struct browser *browser)
{
	if (!browser->at_cursor.last)
		return;
	browser->cursor_key = browser->at_cursor.last->key;
	browser->is_steered = true;
}

void browser_move(struct browser *browser, long by)
{
	set_cursor(browser, (size_t)MAX((long)browser->cursor + by, 0));
	choose_row_at_cursor(browser);
}

void browser_reveal(struct browser *browser, const struct row *row)
{
	for (uint32_t at = row->parent; at; at = sorted_row(&browser->rows, at)->parent)
		map_put(&browser->openness, sorted_row(&browser->rows, at)->key, OPEN);
	browser->cursor_key = row->key;
	browser->is_steered = true;
	rebuild(browser);
}

void browser_select(struct browser *browser, const struct row *row)
{
	for (uint32_t at = row->parent; at; at = sorted_row(&browser->rows, at)->parent) {
		const struct row *above = sorted_row(&browser->rows, at);

		if (map_get(&browser->openness, above->key) != OPEN)
			map_put(&browser->openness, above->key, PARTLY_OPEN);
	}
	browser->cursor_key = row->key;
	browser->is_steered = true;
	rebuild(browser);
}

void browser_scroll(struct browser *browser, int height)
{
	browser->top = scroll_to_cursor(browser->top, browser->cursor, lines_count(browser->lines),
					height);
}

size_t browser_top(const struct browser *browser)
{
	return browser->top;
}

void browser_open_busiest(struct browser *browser, int height)
{
	if (browser->is_steered)
		return;
	opening_choose(&browser->rows, height, &browser->openness);
	rebuild(browser);
}

static void set_openness(struct browser *browser, enum openness openness)
{
	choose_row_at_cursor(browser);
	map_put(&browser->openness, browser->cursor_key, openness);
	rebuild(browser);
}

bool browser_unfold(struct browser *browser)
{
	const struct line *line = browser_line(browser);
	const struct table *table = browser->rows.table;

	if (!line || line_start(table, line) == line->last)
		return false;
	for (const struct row *row = line_start(table, line); row != line->last;
	     row = outline_folded_child(table, row))
		map_put(&browser->unfolded, row->key, 1);
	choose_row_at_cursor(browser);
	rebuild(browser);
	return true;
}

bool browser_fold(struct browser *browser)
{
	const struct table *table = browser->rows.table;
	const struct row *row = browser_selected(browser);

	if (!row)
		return false;

	const struct row *end = outline_chain_end(table, row);
	size_t lines = lines_count(browser->lines);

	for (row = end; outline_folded_child(table, sorted_row(&browser->rows, row->parent));) {
		row = sorted_row(&browser->rows, row->parent);
		map_remove(&browser->unfolded, row->key);
	}
	browser->cursor_key = end->key;
	browser->is_steered = true;
	rebuild(browser);
	return lines_count(browser->lines) != lines;
}

bool browser_expand(struct browser *browser)
{
	const struct line *line = browser_line(browser);

	if (!line)
		return false;
	if (line->is_open &&
	    (!line->hidden || map_get(&browser->openness, line->last->key) == OPEN)) {
		if (!browser_unfold(browser))
			browser_move(browser, 1);
		return false;
	}
	if (!line->last->child_count)
		browser_unfold(browser);
	set_openness(browser, OPEN);
	return true;
}

void browser_collapse(struct browser *browser)
{
	const struct line *line = browser_line(browser);
	size_t above;

	if (line && line->is_open) {
		set_openness(browser, CLOSED);
		/* A filter can hold it open. */
		if (!line->is_open)
			return;
	}
	if (line && line->depth &&
	    lines_find(browser->lines, sorted_row(&browser->rows, line->first->parent), &above))
		browser_move(browser, (long)above - (long)browser->cursor);
}

void browser_set_all(struct browser *browser, bool open)
{
	choose_row_at_cursor(browser);
	map_clear(&browser->openness);
	map_clear(&browser->unfolded);
	browser->all_open = open;
	rebuild(browser);
	choose_row_at_cursor(browser);
}

void browser_undo_open_all(struct browser *browser)
{
	browser->all_open = false;
	rebuild(browser);
}

void browser_start_over(struct browser *browser)
{
	browser->is_steered = browser->all_open = false;
	browser->cursor = browser->cursor_key = browser->zooms.count = 0;
	map_clear(&browser->unfolded);
}

void browser_start_over_unless_all_open(struct browser *browser)
{
	bool all_open = browser->all_open;

	browser_start_over(browser);
	browser->is_steered = browser->all_open = all_open;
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

void browser_zoom_out(struct browser *browser)
{
	browser->zooms.count = saturating_sub(browser->zooms.count, 1);
	rebuild(browser);
}

bool browser_is_zoomed(const struct browser *browser)
{
	return browser->zooms.count > 0;
}

const struct row *browser_root(const struct browser *browser)
{
	return sorted_row(&browser->rows, lines_root(browser->lines));
}

void browser_set_filter(struct browser *browser, const char *text)
{
	free(browser->filter);
	browser->filter = *text ? string_copy(text) : NULL;
	browser->top = 0;
	browser_show(browser, browser->rows.profile, browser->rows.table);
}

const char *browser_filter(const struct browser *browser)
{
	return browser->filter;
}

bool browser_passes_filter(const struct browser *browser, const struct row *row)
{
	return !browser->filter_marks || browser->filter_marks[sorted_index(&browser->rows, row)];
}

void browser_widen(struct browser *browser)
{
	browser->zooms.count = 0;
	browser_set_filter(browser, "");
}

const char *browser_search_text(const struct browser *browser)
{
	return browser->search_text;
}

static void set_search_text(struct browser *browser, const char *text)
{
	free(browser->search_text);
	browser->search_text = *text ? string_copy(text) : NULL;
}

/* Starts at the top if `from` is NULL. */
static bool search(struct browser *browser, const char *text, const struct row *from,
		   enum search_direction direction)
{
	if (!lines_count(browser->lines))
		return false;

	uint32_t root = lines_root(browser->lines);
	uint8_t *marks = search_mark(browser->rows.table, text, browser->filter_marks);
	const struct row *match =
		search_next(&browser->rows, marks, root,
			    from ? sorted_index(&browser->rows, from) : root, direction);

	free(marks);
	if (match)
		browser_reveal(browser, match);
	return match != NULL;
}

static void copy_map(struct map *to, const struct map *from)
{
	map_clear(to);
	map_each(entry, from)
		map_put(to, entry->key, entry->value);
}

void browser_begin_search(struct browser *browser)
{
	struct search_origin *origin = &browser->search_origin;

	choose_row_at_cursor(browser);
	origin->cursor_key = browser->cursor_key;
	origin->line_key = browser_line(browser) ? browser->at_cursor.first->key : 0;
	copy_map(&origin->openness, &browser->openness);
}

bool browser_try_search(struct browser *browser, const char *text)
{
	const struct search_origin *origin = &browser->search_origin;
	const struct row *from = table_find(browser->rows.table, origin->line_key);

	set_search_text(browser, text);
	copy_map(&browser->openness, &origin->openness);
	browser->cursor_key = origin->cursor_key;
	if (*text && search(browser, text, from, SEARCH_FROM_HERE))
		return true;
	rebuild(browser);
	return false;
}

bool browser_search_next(struct browser *browser, const char *text, enum search_direction direction)
{
	const struct line *line = &browser->at_cursor;

	set_search_text(browser, text);
	return search(browser, text, direction == SEARCH_BACKWARD ? line->first : line->last,
		      direction);
}
