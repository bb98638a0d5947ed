/*
 * Turns what a module's tables say into one list of functions. Bounds come from .eh_frame or
 * a runtime's table where they exist, because a symbol's size can include data and a stripped file
 * has no symbols. For src/binary and the runtimes.
 */
#ifndef BINARY_SYMBOLS_H
#define BINARY_SYMBOLS_H

#include "binary/module.h"

/* A stretch of code, from any source. Symbols have a name, and unwind tables have flags. */
struct symbol {
	uint64_t start;
	uint64_t size;
	const char *name;
	uint32_t flags; /* enum function_flag */
	uint32_t frame_sizes;
	uint32_t source_file; /* tells statics of one name apart; 0 for a global */
	bool indirect;
	bool is_global;
	bool reaches_next; /* it has no size, so it may end where the next one starts */
};

struct symbol_table {
	VEC(struct symbol) symbols;
	uint32_t source_files;
	VEC(struct variable) variables;
};

/* Adds a symbol unless it lies outside the module's code. */
void symbols_add(const struct module *module, struct symbol_table *table, struct symbol symbol);
/* Add .symtab, and the loader's symbols. The module keeps the strings. False if damaged. */
bool symbols_read(struct module *module, Elf *elf, struct symbol_table *table);
bool symbols_read_exported(struct module *module, struct symbol_table *table);
void symbols_build_functions(struct module *module, struct symbol_table *table);
void symbols_name_functions(struct module *module, struct symbol_table *table);
/* Makes the symbol the function's shown name if a person would prefer it to the present one. */
void symbols_offer_name(struct function *function, const char *symbol);
void symbols_free(struct symbol_table *table);

#endif
