/* -l: the functions that match, with any reason that one cannot be traced. */
#ifndef LIVE_LISTING_H
#define LIVE_LISTING_H

#include <stdio.h>

#include "analysis/selection.h"
#include "live/events.h"
#include "process/space.h"

/* All zeroes is empty. */
struct script_list {
	VEC(struct function_info) functions;
	struct map keys;
};

/* Adds those of a process's scripts that it lacks. */
void script_list_add(struct script_list *list, const struct process *process,
		     const region_list *regions);
void script_list_free(struct script_list *list);

struct listing_parts {
	const struct selection *selection;
	const struct module_store *modules;
	struct events *events;
	FILE *out;
	struct script_list *scripts;
};

int listing_print(const struct listing_parts *parts, struct error *error);

#endif
