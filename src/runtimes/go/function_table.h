/*
 * Go programs have no .eh_frame for their Go code. The runtime's own table, .gopclntab, survives
 * stripping and gives each function's bounds, name and frame size at every instruction.
 * This reads the layouts of Go 1.18 and later.
 */
#ifndef RUNTIMES_GO_FUNCTION_TABLE_H
#define RUNTIMES_GO_FUNCTION_TABLE_H

#include "binary/symbols.h"

/* Adds the Go functions. False, with none added, if the file is Go but its table is in doubt. */
bool go_table_read(struct module *module, struct symbol_table *table);
/* How far the return address is above the stack pointer at an address, or -1. */
int64_t go_table_frame_size(const struct module *module, const struct function *function,
			    uint64_t address);

#endif
