/* Recognising a CPython interpreter in a file, from the symbols that even a stripped one exports.
 */
#ifndef RUNTIMES_PYTHON_INTERPRETER_H
#define RUNTIMES_PYTHON_INTERPRETER_H

#include "binary/module.h"

#define PYTHON_VERSION(major, minor) ((uint32_t)(major) << 24 | (uint32_t)(minor) << 16)
#define PYTHON_MAJOR(version) ((version) >> 24)
#define PYTHON_MINOR(version) ((version) >> 16 & 255)

/* Fills in module->python. The addresses are those of _PyRuntime and Py_Version, or 0. */
void python_runtime_find(struct module *module, uint64_t runtime, uint64_t version);
/* Whether the function with this ID is a part of the module's interpreter. */
bool python_runtime_owns(const struct module *module, uint32_t id);

#endif
