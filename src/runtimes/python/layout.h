/* Which CPython a file holds, and where that version keeps the fields that are read. */
#ifndef RUNTIMES_PYTHON_LAYOUT_H
#define RUNTIMES_PYTHON_LAYOUT_H

#include "binary/module.h"
#include "bpf/runtimes/python/records.h"

struct python_build {
	struct python_layout layout;
	uint32_t minor;
	uint32_t code_bytecode; /* from 3.11, when that lies in the code object itself */
};

/* The addresses of types in one process. */
struct python_types {
	uint64_t code;
	uint64_t frame;
	uint64_t string;
	uint64_t generator;
	uint64_t coroutine;
	uint64_t async_generator;
	/* These two are 0 where a stripped build does not export them. */
	uint64_t coroutine_wrapper;
	uint64_t async_send;
};

/* The function that runs bytecode, which even a stripped interpreter exports; or NULL. */
const struct function *python_find_evaluator(struct module *module);
/*
 * For a module that has one. The layout's addresses are the file's own. Returns NULL, or else a
 * warning of why its frames cannot be read, which the caller frees.
 */
char *python_layout_find(struct module *module, struct python_build *build);
struct python_types python_types_find(const struct module *module, uint64_t bias);

#endif
