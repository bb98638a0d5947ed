/*
 * Lets go of a module's files once no target maps it, because an open file that has been deleted
 * keeps its space on the disk, and any open file keeps its file system mounted. The module's names
 * and unwind tables stay. What else is wanted of it is read from the same path, if it is still
 * there.
 */
#ifndef BINARY_MODULE_FILES_H
#define BINARY_MODULE_FILES_H

#include "binary/module.h"

/* These three are for the thread that adds to the module's store. */
void module_let_go(struct module *module);
/* For one that has been let go. After a while it gives up its descriptor too. */
void module_tidy(struct module *module);
/* If this is the file that the module let go, takes the descriptor and returns true. */
bool module_take_back(struct module *module, int fd);

/* A new descriptor of the file that has the module's debug information, or -1. */
int module_open_debug_source(struct module *module);

#endif
