/* Which CPython a file holds, and where that version keeps the fields that are read. */
#ifndef RUNTIMES_PYTHON_LAYOUT_H
#define RUNTIMES_PYTHON_LAYOUT_H

#include "binary/module.h"
#include "bpf/runtimes/python/records.h"

/* The function that runs bytecode, which even a stripped interpreter exports; or NULL. */
const struct function *python_find_evaluator(struct module *module);
/*
 * For a module that has one. The layout's addresses are the file's own. Returns NULL, or else a
 * warning of why its frames cannot be read, which the caller frees.
 */
char *python_layout_find(struct module *module, struct python_layout *layout);

#endif
