/*
 * The functions and locations whose source is still to be found. Finding it takes time, so that is
 * left until someone wants it. The answers come as new definitions, of those and of the functions
 * that were inlined there. All zeroes is empty.
 */
#ifndef HISTORY_SOURCE_INDEX_H
#define HISTORY_SOURCE_INDEX_H

#include "base/map.h"
#include "model/source_finder.h"

struct source_index {
	struct map modules;    /* by number, to its questions */
	struct map functions;  /* by ID: a copy of each description that lacks its line */
	struct map inlined;    /* by the hash of a name and its definition, to a function's ID */
	struct map calls;      /* by the hash of an inlined call, to its location */
	uint32_t inlined_used; /* how many numbers of each kind are taken */
	uint32_t calls_used;
	_Atomic size_t waiting; /* questions that have not been tried; any thread may read it */
};

/* Takes note of what an interval defines. The index's own answers need not be shown to it. */
void source_index_note(struct source_index *index, const struct interval *interval);
/* Tries about this many questions, and adds the answers to `definitions`. */
void source_index_find(struct source_index *index, struct source_finder finder, size_t most,
		       struct interval *definitions);
/* Why a module has no lines, or NULL. Another thread may ask while answers are being found. */
const char *source_index_obstacle(const struct source_index *index, uint32_t module_number);
void source_index_free(struct source_index *index);

#endif
