/*
 * The names that a JIT compiler has given to its code, from lines of "START SIZE NAME" with the
 * numbers in hexadecimal. Addresses are used again, so a line ends every earlier one that it
 * overlaps.
 */
#ifndef RUNTIMES_PERF_MAP_ENTRIES_H
#define RUNTIMES_PERF_MAP_ENTRIES_H

#include "analysis/describer.h"

#define PERF_MAP_LINE_SIZE 1024 /* a longer line is cut */

struct jit_code {
	uint64_t start;
	uint64_t end;
	struct name_ticket ticket; /* for the caller */
	char label[];
};

/* All zeroes but for the room is empty. */
struct perf_map {
	size_t *room; /* the bytes that it may still take, which several maps can share */
	void *tree;
	bool is_full; /* some lines were left out */
	size_t line_size;
	char line[PERF_MAP_LINE_SIZE]; /* the last one, while it has no end */
};

/* Takes the next bytes of the file. Lines that are not in the format are skipped. */
void perf_map_add(struct perf_map *map, const char *bytes, size_t size);
/* NULL if no line covers it. The result is valid until the map is next changed. */
struct jit_code *perf_map_find(const struct perf_map *map, uint64_t address);
void perf_map_clear(struct perf_map *map);

/* A label, less what differs between compilations of one function. */
struct jit_name {
	char name[PERF_MAP_LINE_SIZE];
	char signature[PERF_MAP_LINE_SIZE]; /* `signature` and `file` may be empty */
	char file[PERF_MAP_LINE_SIZE];
	uint32_t line;
	bool is_own;
};

void perf_map_read_label(const char *label, struct jit_name *name);

#endif
