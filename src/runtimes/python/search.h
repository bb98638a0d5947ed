/*
 * Finds a process's code objects by their type, in all of its heap. That needs no knowledge of
 * modules, classes or decorators, and finds what only a closure or a table of routes refers to.
 */
#ifndef RUNTIMES_PYTHON_SEARCH_H
#define RUNTIMES_PYTHON_SEARCH_H

#include "analysis/scripts/watch_order.h"
#include "runtimes/python/objects.h"

void python_search(const struct python_build *build, struct python_types types,
		   const struct code_search *search);

#endif
