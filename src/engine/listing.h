/* -l: the functions that match, with any reason that one cannot be traced. */
#ifndef ENGINE_LISTING_H
#define ENGINE_LISTING_H

#include <stdio.h>

#include "engine/events.h"
#include "engine/selection.h"
#include "process/space.h"

struct listing_parts {
	const struct selection *selection;
	const struct module_store *modules;
	struct events *events;
	FILE *out;
};

int listing_print(const struct listing_parts *parts, struct error *error);

#endif
