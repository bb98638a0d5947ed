/* -l: the functions that match, with any reason that one cannot be traced. */
#ifndef LIVE_LISTING_H
#define LIVE_LISTING_H

#include <stdio.h>

#include "analysis/selection.h"
#include "live/events.h"
#include "process/space.h"

struct listing_parts {
	const struct selection *selection;
	const struct module_store *modules;
	struct events *events;
	FILE *out;
};

int listing_print(const struct listing_parts *parts, struct error *error);

#endif
