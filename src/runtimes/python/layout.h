/* Where each version of CPython keeps the fields that the BPF programs read. */
#ifndef RUNTIMES_PYTHON_LAYOUT_H
#define RUNTIMES_PYTHON_LAYOUT_H

#include "binary/module.h"
#include "bpf/python_records.h"

/*
 * For a module that has an interpreter. The layout's addresses are the file's own. Returns NULL, or
 * else a warning of why its frames cannot be read, which the caller frees.
 */
char *python_layout_find(const struct module *module, struct python_layout *layout);

#endif
