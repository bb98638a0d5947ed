/* How a report learns where functions are defined, without knowing how binaries are read. */
#ifndef MODEL_SOURCE_FINDER_H
#define MODEL_SOURCE_FINDER_H

#include "model/interval.h"

struct source_place {
	uint64_t offset;  /* of an instruction in its module's file */
	const char *file; /* NULL if unknown; it lasts as long as the finder */
	uint32_t line;
};

struct source_finder {
	/* Fills in the places' files and lines. It may take seconds. For any thread. */
	void (*find)(void *context, const struct module_info *module, struct source_place *places,
		     size_t count);
	void *context;
};

#endif
