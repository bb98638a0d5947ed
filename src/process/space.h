/*
 * The target's address space: which code is where. The space owns every module that it has ever
 * seen, so a function's ID stays valid after dlclose or exec.
 *
 * One thread refreshes it. Any thread may look up modules, and others get the layout as a copy.
 */
#ifndef PROCESS_SPACE_H
#define PROCESS_SPACE_H

#include "binary/module.h"
#include "process/process.h"

#define SPACE_MAX_MODULES 16384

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
	uint64_t file_stamp; /* space_file_stamp(), when the module was read */
	enum region_kind kind;
};

/* The executable regions, ascending. */
typedef VEC(struct region) region_list;

const struct region *regions_find(const region_list *regions, uint64_t address);

/* Changes when the file is written, as it is when a new build is copied over a plug-in. */
uint64_t space_file_stamp(const struct module *module);

struct space;

/* Function IDs start at first_id. The process and the folders must outlive the space. */
struct space *space_create(const struct process *process, const string_list *debug_dirs,
			   uint32_t first_id);
void space_destroy(struct space *space);

/* Reads the mappings again and loads new modules. Returns whether the layout changed. */
bool space_refresh(struct space *space, string_list *warnings);
/*
 * Whether a refresh is likely to find something. It is far cheaper than one, for the target too,
 * but misses a change that leaves the size of the code as it was.
 */
bool space_seems_changed(const struct space *space);
/* For the refreshing thread only. */
const region_list *space_regions(const struct space *space);

size_t space_module_count(const struct space *space);
struct module *space_module(const struct space *space, size_t index);
/* NULL for an ID below first_id. `*function` is NULL for the module's "anywhere else". */
struct module *space_find_id(const struct space *space, uint32_t id,
			     const struct function **function);

#endif
