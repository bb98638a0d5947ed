/* Source positions from DWARF. A large program's takes seconds, so it is looked up on demand. */
#ifndef BINARY_SOURCE_LINE_H
#define BINARY_SOURCE_LINE_H

#include "binary/module.h"

/*
 * "file.c:123", which the caller frees, or NULL. Then `*obstacle` is static text on why the debug
 * information cannot be read, or NULL if there is none.
 */
char *source_line_find(struct module *module, uint64_t address, const char **obstacle);

#endif
