#include "ui/browser.h"

void browser_free(struct browser *browser)
{
	map_free(&browser->openness);
	vec_free(&browser->zooms);
	free(browser->spans);
	free(browser->filter);
	free(browser->filter_marks);
}

static void set_cursor(struct browser *browser, size_t cursor)
{
	line_list lines = { 0 };

	browser->cursor = MIN(cursor, saturating_sub(browser->line_count, 1));
	lines_get(browser, browser->cursor, browser->cursor + 1, &lines);
	browser->at_cursor = lines.count ? lines.items[0] : (struct line){ 0 };
	vec_free(&lines);
}

void browser_rebuild(struct browser *browser)
{
	const struct row *row = table_find(browser->table, browser->cursor_key);
	size_t old_cursor = browser->cursor, cursor = old_cursor;

	lines_count(browser);
	/* If its row is gone, the cursor keeps its place. */
	if (row)
		lines_find(browser, row, &cursor);
	set_cursor(browser, cursor);
	/* In a list that scrolls, keep the cursor where it is on the screen. */
	if (browser->top)
		browser->top = saturating_sub(browser->top + browser->cursor, old_cursor);
}

void browser_show(struct browser *browser, const struct profile *profile, struct table *table)
{
	browser->profile = profile;
	browser->table = table;
	free(browser->filter_marks);
	browser->filter_marks = browser->filter ? search_mark(table, browser->filter, NULL) : NULL;
	browser_rebuild(browser);
}

void browser_start_over(struct browser *browser)
{
	browser->is_steered = browser->all_open = false;
	browser->cursor = browser->cursor_key = browser->zooms.count = 0;
}

const struct line *browser_line(const struct browser *browser)
{
	return browser->line_count ? &browser->at_cursor : NULL;
}

void browser_move(struct browser *browser, long by)
{
	set_cursor(browser, (size_t)MAX((long)browser->cursor + by, 0));
	if (!browser->at_cursor.last)
		return;
	browser->cursor_key = browser->at_cursor.last->key;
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
	size_t above;

	if (line && line->is_open) {
		set_openness(browser, CLOSED);
		/* A filter can hold it open. */
		if (!line->is_open)
			return;
	}
	if (line && line->depth &&
	    lines_find(browser, browser_row(browser, line->first->parent), &above))
		browser_move(browser, (long)above - (long)browser->cursor);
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
	for (uint32_t at = row->parent; at; at = browser_row(browser, at)->parent)
		map_put(&browser->openness, browser_row(browser, at)->key, OPEN);
	browser->cursor_key = row->key;
	browser->is_steered = true;
	browser_rebuild(browser);
}
