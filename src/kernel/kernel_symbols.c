#include "kernel/kernel_symbols.h"

#include <stdio.h>
#include <string.h>

#include "base/bytes.h"
#include "base/text.h"

/* The list has no sizes. Code further than this from a name was loaded later. */
#define MAX_FUNCTION_SIZE 65536

struct kernel_symbol {
	uint64_t address;
	uint32_t name; /* an offset in `names` */
	bool is_code;
};

struct kernel_symbols {
	VEC(struct kernel_symbol) all;
	byte_list names;
};

/* A line is an address, a letter for the kind, a name, and perhaps a module in brackets. */
static void add_line(struct kernel_symbols *symbols, const char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (!address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return;

	const char *name = rest + 3;
	size_t length = strcspn(name, ". \t\n");
	bool is_code = strchr("tTwW", rest[1]);

	/* Every function has a second symbol, for the padding before it. */
	if (!length || text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_"))
		return;
	vec_push(&symbols->all, { address, (uint32_t)symbols->names.count, is_code });
	bytes_append(&symbols->names, name, is_code ? length : 0);
	vec_push(&symbols->names, '\0');
}

/* Of several names for one address, the last is used: markers of sections come before it. */
static int compare_symbols(const void *first, const void *second)
{
	const struct kernel_symbol *a = first, *b = second;

	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	return a->is_code != b->is_code ? COMPARE(a->is_code, b->is_code)
					: COMPARE(a->name, b->name);
}

struct kernel_symbols *kernel_symbols_read(const char *path)
{
	struct kernel_symbols *symbols = NEW(struct kernel_symbols);
	FILE *file = fopen(path, "re");
	char *line = NULL;
	size_t room = 0;

	if (!file)
		return symbols;
	while (getline(&line, &room, file) > 0)
		add_line(symbols, line);
	free(line);
	fclose(file);
	vec_sort(&symbols->all, compare_symbols);
	return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	vec_free(&symbols->all);
	vec_free(&symbols->names);
	free(symbols);
}

bool kernel_symbols_are_hidden(const struct kernel_symbols *symbols)
{
	return !symbols || !symbols->all.count;
}

const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address)
{
	size_t low = 0, high = symbols ? symbols->all.count : 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols->all.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}

	const struct kernel_symbol *symbol = low ? &symbols->all.items[low - 1] : NULL;

	return symbol && symbol->is_code && address - symbol->address < MAX_FUNCTION_SIZE
		       ? (const char *)symbols->names.items + symbol->name
		       : NULL;
}
