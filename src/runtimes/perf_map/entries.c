#include "runtimes/perf_map/entries.h"

#include <ctype.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define TREE_NODE_SIZE 64 /* with what malloc adds, roughly */

/* No two ranges in the tree overlap, so this orders them, and finds one that a new range hits. */
static int compare_ranges(const void *first, const void *second)
{
	const struct jit_code *a = first, *b = second;

	return (a->start >= b->end) - (a->end <= b->start);
}

static struct jit_code *find_overlap(const struct perf_map *map, uint64_t start, uint64_t end)
{
	struct jit_code *const *found =
		tfind(&(struct jit_code){ .start = start, .end = end }, &map->tree, compare_ranges);

	return found ? *found : NULL;
}

struct jit_code *perf_map_find(const struct perf_map *map, uint64_t address)
{
	return address == UINT64_MAX ? NULL : find_overlap(map, address, address + 1);
}

static size_t room_for(const char *label)
{
	return sizeof(struct jit_code) + strlen(label) + 1 + TREE_NODE_SIZE;
}

static void remove_overlaps(struct perf_map *map, uint64_t start, uint64_t end)
{
	for (struct jit_code *old; (old = find_overlap(map, start, end)); free(old)) {
		*map->room += room_for(old->label);
		tdelete(old, &map->tree, compare_ranges);
	}
}

void perf_map_clear(struct perf_map *map)
{
	remove_overlaps(map, 0, UINT64_MAX);
	*map = (struct perf_map){ .room = map->room };
}

/* A number, with or without 0x, and the spaces that must follow it. */
static bool take_number(const char **text, uint64_t *number)
{
	char *end;

	if (!isxdigit((unsigned char)**text))
		return false;
	*number = strtoull(*text, &end, 16);
	*text = end + strspn(end, " \t");
	return *text != end;
}

static void add_line(struct perf_map *map, const char *text)
{
	uint64_t start, size;

	if (!take_number(&text, &start) || !take_number(&text, &size) || !*text ||
	    start + size <= start)
		return;
	remove_overlaps(map, start, start + size);
	if (*map->room < room_for(text)) {
		map->is_full = true;
		return;
	}

	struct jit_code *code = memory_zeroed(1, sizeof(*code) + strlen(text) + 1);

	code->start = start;
	code->end = start + size;
	memcpy(code->label, text, strlen(text));
	*map->room -= room_for(text);
	if (!tsearch(code, &map->tree, compare_ranges))
		memory_exhausted();
}

void perf_map_add(struct perf_map *map, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] != '\n') {
			if (map->line_size < sizeof(map->line) - 1)
				map->line[map->line_size++] = bytes[i];
			continue;
		}
		if (map->line_size && map->line[map->line_size - 1] == '\r')
			map->line_size--;
		map->line[map->line_size] = '\0';
		add_line(map, map->line);
		map->line_size = 0;
	}
}

static void copy_part(char to[PERF_MAP_LINE_SIZE], const char *start, const char *end)
{
	snprintf(to, PERF_MAP_LINE_SIZE, "%.*s", (int)(end - start), start);
}

/* Removes ":123" from the end, and returns the number; 0 if it is not there. */
static uint32_t take_last_number(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
		return 0;
	*colon = '\0';
	return (uint32_t)strtoul(colon + 1, NULL, 10);
}

/* "JS:*get size /app/my list.js:12:3", where the sign after the colon is the compiler's tier. */
static bool read_v8_label(const char *label, struct jit_name *name)
{
	static const char *const kinds[] = { "JS:",   "LazyCompile:", "Function:",
					     "Eval:", "Script:",      "InterpretedFunction:" };
	const char *start = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_starts_with(label, kinds[i]))
			start = label + strlen(kinds[i]);
	if (!start)
		return false;
	start += strspn(start, "*~^+'");

	const char *space = strstr(start, " /") ? strstr(start, " /") : strrchr(start, ' ');

	copy_part(name->name, start, space ? space : strchr(start, '\0'));
	if (!*name->name)
		snprintf(name->name, sizeof(name->name), "(anonymous)");
	if (space)
		copy_part(name->file, space + 1, strchr(space, '\0'));

	uint32_t last = take_last_number(name->file), before = take_last_number(name->file);

	name->line = before ? before : last;
	return true;
}

/* "int java.lang.String.indexOf(int, int)" */
static bool read_java_label(const char *label, struct jit_name *name)
{
	const char *space = strchr(label, ' '), *bracket = strchr(label, '(');

	if (!space || !bracket || bracket < space || !text_ends_with(label, ")") ||
	    !memchr(space, '.', (size_t)(bracket - space)) ||
	    memchr(space + 1, ' ', (size_t)(bracket - space - 1)))
		return false;
	copy_part(name->name, space + 1, bracket);
	copy_part(name->signature, label, strchr(label, '\0'));
	return true;
}

static bool is_in_jdk(const char *name)
{
	static const char *const packages[] = { "java.", "javax.", "jdk.", "sun.", "com.sun." };

	for (size_t i = 0; i < ARRAY_SIZE(packages); i++)
		if (text_starts_with(name, packages[i]))
			return true;
	return false;
}

void perf_map_read_label(const char *label, struct jit_name *name)
{
	*name = (struct jit_name){ 0 };
	if (read_v8_label(label, name))
		name->is_own = *name->file && !text_starts_with(name->file, "node:") &&
			       !strstr(name->file, "/node_modules/");
	else if (read_java_label(label, name))
		name->is_own = !is_in_jdk(name->name);
	else
		copy_part(name->name, label, strchr(label, '\0'));
}
