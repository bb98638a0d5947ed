#include "ui/widgets/search.h"

#include <string.h>

#define CACHE_SIZE 4096

/* A function has many rows, so whether its name matches is cached. */
struct verdict {
	const struct function_record *function;
	bool matches;
};

/* Several times faster than strcasestr(), which builds a table at every call. */
bool search_matches(const char *name, const char *text)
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
		&verdicts[(uintptr_t)row->function / sizeof(*row->function) % CACHE_SIZE];

	if (!row->function || verdict->function != row->function)
		*verdict = (struct verdict){ row->function, search_matches(row_name(row), text) };
	return verdict->matches;
}

uint8_t *search_mark(const struct table *table, const char *text, const uint8_t *within)
{
	const struct row *rows = table->rows.items;
	struct verdict *verdicts = memory_zeroed(CACHE_SIZE, sizeof(*verdicts));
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
	const struct sorted_table *rows;
	const uint8_t *marks;
	uint32_t root;
	bool goes_backward;
};

/* The next child in the walk's direction from `after`, or its first if that is 0. 0 if none. */
static uint32_t next_child(const struct walk *walk, uint32_t parent, uint32_t after)
{
	uint32_t count = sorted_row(walk->rows, parent)->child_count;

	if (!(walk->marks[parent] & LEADS_TO_MATCH))
		return 0;

	const uint32_t *children = sorted_children(walk->rows, parent);

	for (uint32_t i = 0; i < count; i++) {
		uint32_t child = children[walk->goes_backward ? count - 1 - i : i];

		if (!after && (walk->marks[child] & (MATCHES | LEADS_TO_MATCH)))
			return child;
		if (child == after)
			after = 0;
	}
	return 0;
}

/* This and step_up() wrap round at the ends, passing through the root. */
static uint32_t step_down(const struct walk *walk, uint32_t at)
{
	uint32_t next = next_child(walk, at, 0);

	for (; !next && at != walk->root; at = sorted_row(walk->rows, at)->parent)
		next = next_child(walk, sorted_row(walk->rows, at)->parent, at);
	return next ? next : walk->root;
}

static uint32_t step_up(const struct walk *walk, uint32_t at)
{
	if (at != walk->root) {
		uint32_t parent = sorted_row(walk->rows, at)->parent;

		at = next_child(walk, parent, at);
		if (!at)
			return parent;
	}
	for (uint32_t child; (child = next_child(walk, at, 0));)
		at = child;
	return at;
}

const struct row *search_next(const struct sorted_table *rows, const uint8_t *marks, uint32_t root,
			      uint32_t from, enum search_direction direction)
{
	const struct walk walk = { rows, marks, root, direction == SEARCH_BACKWARD };
	uint32_t at = from;

	if (!(marks[root] & (MATCHES | LEADS_TO_MATCH)))
		return NULL;
	if (direction == SEARCH_FROM_HERE && (marks[at] & MATCHES))
		return sorted_row(rows, at);
	do
		at = walk.goes_backward ? step_up(&walk, at) : step_down(&walk, at);
	while (!(marks[at] & MATCHES));
	return sorted_row(rows, at);
}
