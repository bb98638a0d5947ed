/* A module's DWARF, opened so that libdw follows no path that the target wrote. For one thread. */
#ifndef BINARY_DEBUG_INFO_H
#define BINARY_DEBUG_INFO_H

#include "binary/module.h"

struct debug_info;

/* It does not need the module afterwards. On failure `*obstacle` is static text on why. */
struct debug_info *debug_info_open(struct module *module, const char **obstacle);
/* NULL is fine. */
void debug_info_close(struct debug_info *info);

/* Moves to the unit at `*offset`, which starts at 0, and on past it. False after the last. */
bool debug_info_next_unit(const struct debug_info *info, Dwarf_Off *offset, Dwarf_Die *unit);

/* An attribute of an entry, or of the declaration that it stands for. False if there is none. */
bool debug_info_attribute(const struct debug_info *info, Dwarf_Die *entry, unsigned name,
			  Dwarf_Attribute *attribute);
/* NULL if there is no such text. It lasts until the closing. */
const char *debug_info_text(const struct debug_info *info, Dwarf_Die *entry, unsigned name);
/* A function's name as its row would have it, or NULL. The caller frees it; it is not safe text. */
char *debug_info_name(const struct debug_info *info, Dwarf_Die *function);

/* Is given each entry, and the function that it is in or NULL. False ends the walk. */
typedef bool entry_visitor(void *context, Dwarf_Die *entry, Dwarf_Die *function);
/* Visits a unit's functions and inlined calls, at any depth. False if the visitor ended it. */
bool debug_info_walk(Dwarf_Die *unit, entry_visitor *visit, void *context);

#endif
