/*
 * Go programs have no .eh_frame for their Go code. The runtime's own table, .gopclntab, survives
 * stripping and gives each function's bounds, name and frame size at every instruction.
 * This reads the layouts of Go 1.18 and later.
 */
#ifndef TARGET_GOLANG_H
#define TARGET_GOLANG_H

#include "target/symbols.h"

/* Adds the Go functions, if there are any. False if the table is damaged or too old. */
bool golang_read(struct module *module, struct symbol_table *table);

/* How far the return address is above the stack pointer at an address, or -1. */
int64_t golang_frame_size(const struct module *module, const struct function *function,
			  uint64_t address);

#endif
