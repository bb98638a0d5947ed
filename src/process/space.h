/* One process's address space: which code is where. One thread owns it, and others get copies. */
#ifndef PROCESS_SPACE_H
#define PROCESS_SPACE_H

#include "binary/module_store.h"
#include "process/maps.h"
#include "process/process.h"

/* An empty function that loaders call, for debuggers, when they have mapped something. */
#define LOADER_HOOK "_dl_debug_state"

enum region_kind {
	REGION_MODULE,
	REGION_GENERATED, /* executable memory with no ELF file behind it */
	REGION_PROBES,	  /* where the kernel steps through probed instructions */
};

struct region {
	uint64_t start;
	uint64_t end;
	uint64_t bias; /* address in the process, minus address in the module */
	struct module *module;
	uint64_t inode;
	uint64_t file_stamp; /* module_file_stamp(), when the module was read */
	enum region_kind kind;
	bool is_copy; /* of the module's text, in memory of no file, where no probe can be */
};

/* The executable regions, ascending. */
typedef struct region_list {
	struct region *items;
	size_t count;
	size_t capacity;
} region_list;

const struct region *regions_find(const region_list *regions, uint64_t address);
/* Reads a module's read-only data from its file, even once the process is gone. */
size_t regions_read_constant(const region_list *regions, uint64_t address, void *to, size_t size);
/* Puts a value in a map for the address of each of their modules. */
void regions_put_modules(const region_list *regions, struct map *modules, uint64_t value);
bool regions_are_equal(const region_list *a, const region_list *b);
/* `file` is all zeroes if the mapping has none. */
struct region region_of_mapping(const struct mapping *mapping, struct stored_file file);

struct space;

/* All three must outlive the space. */
struct space *space_create(const struct process *process, const string_list *debug_dirs,
			   struct module_store *store);
void space_destroy(struct space *space);

/* Reads the mappings again and loads new modules. Returns whether the layout changed. */
bool space_refresh(struct space *space, string_list *warnings);
/*
 * Whether a refresh is likely to find something. It is far cheaper than one, for the target too,
 * but misses a change that leaves the size of the code as it was.
 */
bool space_seems_changed(const struct space *space);
const region_list *space_regions(const struct space *space);
/* The module of the process's program, or NULL if none of its code is mapped. */
struct module *space_program(const struct space *space);
/* NULL unless the dynamic loader was run as a command, with the program as its argument. */
struct module *space_loader(const struct space *space);

#endif
