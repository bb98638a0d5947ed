/*
 * An IFUNC's symbol, such as strlen, points at a resolver that runs once and picks the
 * implementation for this CPU. Its choice is in the target's relocated slots.
 */
#ifndef PROCESS_IFUNC_H
#define PROCESS_IFUNC_H

#include "process/space.h"

#define UNRESOLVED_IFUNC "it is an IFUNC, and the process has not picked its implementation"

/* Moves the module's IFUNC names to the chosen implementations. Returns whether any moved. */
bool ifunc_resolve(struct module *module, const struct process *process,
		   const region_list *regions);

#endif
