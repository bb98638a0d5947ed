/*
 * Finds Go's function table the way that the runtime does: through `moduledata`, a record in
 * the file's writable data. Nothing else always says where the table is and where the code
 * starts that its offsets count from. A C linker can merge the table into another section and
 * put C code ahead of Go's, and from Go 1.26 the table's header leaves the start out.
 *
 * A stripped file has no symbol for the record, so it is known by its shape, and believed only
 * if it and the table agree in everything that both of them state.
 */
#ifndef RUNTIMES_GO_MODULEDATA_H
#define RUNTIMES_GO_MODULEDATA_H

#include "binary/module.h"

#define GO_MAGIC_1_18 0xfffffff0
#define GO_MAGIC_1_20 0xfffffff1

struct go_layout {
	uint64_t address; /* of the table's header */
	uint64_t size;
	uint64_t text; /* the address that the functions' offsets count from */
	uint64_t function_count;
	uint32_t magic;
	/* Offsets of the table's parts from its header. */
	uint64_t names;
	uint64_t values;
	uint64_t functions;
};

/* False unless the file has exactly one such record. */
bool go_moduledata_find(const struct module *module, struct go_layout *layout);

#endif
