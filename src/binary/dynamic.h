/*
 * A file as the loader sees it: through its program headers and dynamic segment. These are there
 * even when the section table has been removed.
 */
#ifndef BINARY_DYNAMIC_H
#define BINARY_DYNAMIC_H

#include "binary/module.h"

#define MAX_IMPORT_LENGTH 4096

/* Fills in module->dynamic. */
void dynamic_read(struct module *module);
/* Replaces the bytes. False if the table is empty, too large or not all in the file. */
bool dynamic_read_table(const struct module *module, struct extent table, byte_list *bytes);
/* Only the hash tables tell how many symbols there are. 0 if they are missing or damaged. */
uint64_t dynamic_count_symbols(const struct module *module);
/* The PLT, by where its slots point until they are bound. Empty if they do not tell. */
struct extent dynamic_find_stubs(const struct module *module);
/* Finds the relocation of one of the PLT's slots. */
bool dynamic_find_slot(const struct module *module, uint64_t slot, Elf64_Rela *entry);
/* Whether only the loader ever writes the pointer at this address. */
bool dynamic_is_fixed(const struct module *module, uint64_t slot);
/* The name that a relocation imports. False if there is none, or it is too long. */
bool dynamic_import_name(const struct module *module, const Elf64_Rela *relocation,
			 char name[MAX_IMPORT_LENGTH]);

#endif
