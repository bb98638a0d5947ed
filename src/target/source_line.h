/* Source positions from DWARF. A large program's takes seconds, so it is looked up on demand. */
#ifndef TARGET_SOURCE_LINE_H
#define TARGET_SOURCE_LINE_H

#include "target/module.h"

/* "file.c:123", or NULL without debug information. The caller frees it. */
char *source_line_find(struct module *module, uint64_t address);

#endif
