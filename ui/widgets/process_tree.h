/* The picker's lines: processes under their parents, with the busiest families first. */
#ifndef UI_WIDGETS_PROCESS_TREE_H
#define UI_WIDGETS_PROCESS_TREE_H

#include "model/choice.h"

struct process_line {
	size_t index; /* in the census */
	uint32_t depth;
	bool matches; /* otherwise it only leads to a process that does */
};

typedef VEC(struct process_line) process_line_list;

/*
 * `shares` has each process's use of a CPU. The filter is a part of a PID, a name, a command line
 * or a user, in any case. The caller frees the list.
 */
process_line_list process_tree_lines(const process_choice_list *census, const double *shares,
				     const char *filter);

#endif
