/* Where the names of a stripped module may be kept on this machine. */
#ifndef BINARY_DEBUG_FILE_H
#define BINARY_DEBUG_FILE_H

#include "binary/module.h"

/*
 * Searches by build ID and by .gnu_debuglink: in the target's root, in ours, and in the user's
 * folders. A file from another build gets a warning and is passed over. Returns a descriptor or -1.
 */
int debug_file_find(const struct module *module, const struct module_options *options);

/* Whether the file belongs to this very build of the module. */
bool debug_file_matches(const struct module *module, int fd);

/* Unpacks .gnu_debugdata, a small compressed ELF file of symbols. */
bool debug_file_unpack_embedded(Elf *elf, byte_list *image);

#endif
