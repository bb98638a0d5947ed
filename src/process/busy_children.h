/* Notices when a batch run leaves out children that do much of the work, and says so once. */
#ifndef PROCESS_BUSY_CHILDREN_H
#define PROCESS_BUSY_CHILDREN_H

#include "base/map.h"
#include "base/memory.h"

/* All zeroes watches nothing. */
struct busy_children {
	id_list targets;
	struct map first_cpu_ns; /* by PID */
	uint64_t first_sum_ns;
	uint64_t started_at;
};

void busy_children_watch(struct busy_children *children, const id_list *targets);
/* It ends the watch once it has had something to say. */
void busy_children_check(struct busy_children *children);
void busy_children_free(struct busy_children *children);

#endif
