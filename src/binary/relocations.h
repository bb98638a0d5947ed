/*
 * Pointers in a position-independent file are filled in by the loader, and the file may hold
 * zeroes in their place. This works them out as if the file were loaded at its own addresses.
 * It goes by the dynamic segment, as the loader does, and so needs no section table.
 */
#ifndef BINARY_RELOCATIONS_H
#define BINARY_RELOCATIONS_H

#include "binary/module.h"

#define EXCERPT_WORDS 24

/* A copy of a few words of a file's data. */
struct excerpt {
	uint64_t address;
	uint64_t words[EXCERPT_WORDS];
};

typedef VEC(struct excerpt) excerpt_list;

/*
 * Relocates excerpts, whose addresses must rise. A pointer that the file alone does not decide
 * becomes 0. False if the relocations are damaged or too many.
 */
bool relocations_apply(const struct module *module, excerpt_list *excerpts);

#endif
