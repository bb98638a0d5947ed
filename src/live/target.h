/* Getting a target's code loaded, and telling the user what is odd about it. */
#ifndef LIVE_TARGET_H
#define LIVE_TARGET_H

#include "kernel/links.h"
#include "live/events.h"
#include "process/launch.h"
#include "process/space.h"

/* Reads the mappings again, and passes on any warnings. Returns whether the layout changed. */
bool target_refresh(struct space *space, struct events *events);
/* Lets a command that is held after its exec load its libraries, and holds it at its entry point.
 */
void target_run_to_entry(struct launch *launch, const struct process *process, struct space *space,
			 const struct kernel *kernel, struct link_closer *closer,
			 struct events *events);
void target_warn_of_oddities(const struct process *process, const struct space *space,
			     struct events *events);

#endif
