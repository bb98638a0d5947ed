#include "process/ifunc.h"

#include <string.h>

#include "binary/dynamic.h"
#include "binary/symbols.h"

struct search {
	struct module *module;
	uint64_t bias;
	const struct process *process;
	id_list open; /* indexes of the names that are unresolved */
	bool changed;
};

/* A slot is filled either by running the resolver at `resolver`, or by looking up `symbol`. */
static void try_slot(struct search *search, uint64_t slot, uint64_t resolver, const char *symbol)
{
	struct module *module = search->module;

	vec_each(index, &search->open) {
		struct name *name = &module->names.items[*index];
		struct function *old = &module->functions.items[name->function];
		uint64_t chosen;

		if (!name->unresolved ||
		    (symbol ? strcmp(symbol, name->symbol) != 0 : old->start != resolver) ||
		    process_read(search->process, slot, &chosen, sizeof(chosen)) != sizeof(chosen))
			continue;

		const struct function *found = module_function_at(module, chosen - search->bias);

		/* A slot that is not bound yet still points into the PLT. */
		if (!found || found->start != chosen - search->bias ||
		    (found->flags & FUNCTION_IS_STUBS))
			continue;
		if (old->symbol == name->symbol)
			old->symbol = NULL;
		name->function = module_function_index(module, found);
		name->unresolved = false;
		symbols_offer_name(&module->functions.items[name->function], name->symbol);
		search->changed = true;
	}
}

static void scan_table(struct search *search, struct reader table, const struct region *region)
{
	char imported[MAX_IMPORT_LENGTH];
	Elf64_Rela entry;

	for (size_t at = 0; at + sizeof(entry) <= table.size; at += sizeof(entry)) {
		memcpy(&entry, table.bytes + at, sizeof(entry));

		uint64_t slot = region->bias + entry.r_offset;

		if (ELF64_R_TYPE(entry.r_info) == ARCH_RELOCATES_IFUNC &&
		    region->module == search->module)
			try_slot(search, slot, (uint64_t)entry.r_addend, NULL);
		else if (dynamic_import_name(region->module, &entry, imported))
			try_slot(search, slot, 0, imported);
	}
}

static void scan_region(struct search *search, const struct region *region)
{
	const struct module *module = region->module;
	const struct extent tables[] = { module->dynamic.stub_relocations,
					 module->dynamic.relocations };
	byte_list bytes = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		if (dynamic_read_table(module, tables[i], &bytes))
			scan_table(search,
				   (struct reader){ .bytes = bytes.items, .size = bytes.count },
				   region);
	vec_free(&bytes);

	/* A static program has no dynamic segment, and applies these itself. */
	Elf *elf = module->dynamic.symbols ? NULL : elf_file_open(module->fd);

	if (elf) {
		scan_table(search, elf_file_read(elf, ".rela.plt"), region);
		scan_table(search, elf_file_read(elf, ".rela.dyn"), region);
	}
	elf_end(elf);
}

bool ifunc_resolve(struct module *module, const struct process *process, const region_list *regions)
{
	struct search search = { .module = module, .process = process };
	const struct region *own = NULL, *program = NULL;

	vec_each(region, regions) {
		if (region->module == module)
			own = region;
		else if (region->module && region->module->is_main)
			program = region;
	}
	pthread_mutex_lock(&module->lock);
	for (uint32_t i = 0; i < module->names.count; i++)
		if (module->names.items[i].unresolved)
			vec_push(&search.open, i);
	if (own && search.open.count) {
		search.bias = own->bias;
		scan_region(&search, own);
		if (program)
			scan_region(&search, program);
	}
	pthread_mutex_unlock(&module->lock);
	module->revision += search.changed;
	vec_free(&search.open);
	return search.changed;
}
