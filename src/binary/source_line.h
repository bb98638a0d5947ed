/* Source positions from DWARF. A large program's takes seconds, so it is looked up on demand. */
#ifndef BINARY_SOURCE_LINE_H
#define BINARY_SOURCE_LINE_H

#include "binary/module.h"

/* "file.c:123", or NULL without debug information. The caller frees it. */
char *source_line_find(struct module *module, uint64_t address);

#endif
