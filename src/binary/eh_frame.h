/* Function bounds from .eh_frame, which even stripped programs keep. Private to src/binary. */
#ifndef BINARY_EH_FRAME_H
#define BINARY_EH_FRAME_H

#include "binary/symbols.h"

/* Adds a nameless symbol for each entry and opens module->cfi. False if the table is damaged. */
bool eh_frame_read(struct module *module, struct symbol_table *table);
/* The same for module->debug_frame, whose format is nearly the same, if it is open. */
bool eh_frame_read_debug(struct module *module, struct symbol_table *table);

#endif
