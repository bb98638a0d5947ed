/*
 * Every module of a run, each parsed once however many processes map it. A module stays until the
 * run ends, so a function's ID is still valid after dlclose, exec or exit.
 *
 * One thread adds to the store. Any thread may look up the modules that are in it.
 */
#ifndef BINARY_MODULE_STORE_H
#define BINARY_MODULE_STORE_H

#include "base/map.h"
#include "binary/module.h"

#define MAX_MODULES (1 << 18)

struct module_store;

struct module_store *module_store_create(const struct runtime *const *known);
void module_store_destroy(struct module_store *store);

/* As fstat() gives them, because btrfs's subvolumes all look alike in a list of mappings. */
struct file_key {
	uint64_t device;
	uint64_t inode;
};

struct stored_file {
	struct module *module; /* NULL if the file is no usable ELF file */
	uint64_t stamp;	       /* module_file_stamp(), when it was read */
};

/* NULL if the file is not known, or has been written since it was read, or has been let go. */
const struct stored_file *module_store_find_file(const struct module_store *store,
						 struct file_key key);
/* Takes the descriptor, which is -1 to remember that the file cannot be opened. */
const struct stored_file *module_store_add_file(struct module_store *store, struct file_key key,
						int fd, const char *path,
						const struct module_options *options);

/* Changes when the file is written, as it is when a new build is copied over a plug-in. */
uint64_t module_file_stamp(const struct module *module);

typedef VEC(struct module *) module_list;

/* Appends the modules that hold a file, and whose addresses are not in the map. */
void module_store_list_unused(const struct module_store *store, const struct map *used,
			      module_list *unused);

/* Modules are numbered from 0, in the order in which they were added. */
size_t module_store_count(const struct module_store *store);
struct module *module_store_at(const struct module_store *store, size_t index);
/* NULL for an ID of no module. `*function` is NULL for the module's "anywhere else". */
struct module *module_store_find_id(const struct module_store *store, uint32_t id,
				    const struct function **function);

#endif
