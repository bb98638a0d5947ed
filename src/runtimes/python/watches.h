/* Chooses the data by which a function's calls are seen. bpf/runtimes/python/calls.h says why. */
#ifndef RUNTIMES_PYTHON_WATCHES_H
#define RUNTIMES_PYTHON_WATCHES_H

#include "analysis/scripts/watch_order.h"
#include "runtimes/python/objects.h"

struct watch_plan python_plan_watches(const struct python_memory *memory,
				      const struct python_code_head *head);

#endif
