/* Finding rows by name, for the filter and the search. */
#include "ui/browser.h"

#include <string.h>

#define REMEMBERED 4096 /* functions, so that a name is seldom read twice */

struct verdict {
	const struct function_record *function;
	bool matches;
};

/* Several times faster than strcasestr(), which builds a table at every call. */
static bool contains(const char *name, const char *text)
{
	size_t length = strlen(text);

	for (; *name; name++)
		if ((*name | 0x20) == (*text | 0x20) && strncasecmp(name, text, length) == 0)
			return true;
	return !length;
}

static bool row_matches(const struct row *row, const char *text, struct verdict *verdicts)
{
	struct verdict *verdict =
		&verdicts[(uintptr_t)row->function / sizeof(*row->function) % REMEMBERED];

	if (!row->function || verdict->function != row->function)
		*verdict = (struct verdict){ row->function, contains(row_name(row), text) };
	return verdict->matches;
}

uint8_t *search_mark(const struct table *table, const char *text, const uint8_t *within)
{
	const struct row *rows = table->rows.items;
	struct verdict *verdicts = memory_zeroed(REMEMBERED, sizeof(*verdicts));
	uint8_t *marks = memory_zeroed(table->rows.count, 1);

	for (size_t i = 1; i < table->rows.count; i++) {
		if (marks[rows[i].parent] & (MATCHES | UNDER_MATCH))
			marks[i] = UNDER_MATCH;
		if ((within && !within[i]) || !row_matches(&rows[i], text, verdicts))
			continue;
		marks[i] |= MATCHES;
		for (size_t at = i; at && !(marks[rows[at].parent] & LEADS_TO_MATCH);
		     at = rows[at].parent)
			marks[rows[at].parent] |= LEADS_TO_MATCH;
	}
	free(verdicts);
	return marks;
}

/* A walk in the order of the screen, through only the rows that match or lead to a match. */
struct walk {
	struct browser *browser;
	const uint8_t *marks;
	int direction;
};

/* The next child in the walk's direction from `after`, or its first if that is 0. 0 if none. */
static uint32_t next_child(const struct walk *walk, uint32_t parent, uint32_t after)
{
	uint32_t count = browser_row(walk->browser, parent)->child_count;

	if (!(walk->marks[parent] & LEADS_TO_MATCH))
		return 0;

	const uint32_t *children = browser_children(walk->browser, parent);

	for (uint32_t i = 0; i < count; i++) {
		uint32_t child = children[walk->direction < 0 ? count - 1 - i : i];

		if (!after && (walk->marks[child] & (MATCHES | LEADS_TO_MATCH)))
			return child;
		if (child == after)
			after = 0;
	}
	return 0;
}

/* Both steps go round, by way of the root. */
static uint32_t step_down(const struct walk *walk, uint32_t at)
{
	uint32_t next = next_child(walk, at, 0);

	for (; !next && at != walk->browser->root; at = browser_row(walk->browser, at)->parent)
		next = next_child(walk, browser_row(walk->browser, at)->parent, at);
	return next ? next : walk->browser->root;
}

static uint32_t step_up(const struct walk *walk, uint32_t at)
{
	if (at != walk->browser->root) {
		uint32_t parent = browser_row(walk->browser, at)->parent;

		at = next_child(walk, parent, at);
		if (!at)
			return parent;
	}
	for (uint32_t child; (child = next_child(walk, at, 0));)
		at = child;
	return at;
}

bool browser_search(struct browser *browser, const char *text, const struct row *from,
		    int direction)
{
	uint8_t *marks = search_mark(browser->table, text, browser->filter_marks);
	const struct walk walk = { browser, marks, direction };
	bool found = browser->line_count && (marks[browser->root] & (MATCHES | LEADS_TO_MATCH));

	if (found) {
		uint32_t at = from ? browser_index(browser, from) : browser->root;

		for (bool moves = direction; moves || !(marks[at] & MATCHES); moves = false)
			at = direction < 0 ? step_up(&walk, at) : step_down(&walk, at);
		browser_reveal(browser, browser_row(browser, at));
	}
	free(marks);
	return found;
}
