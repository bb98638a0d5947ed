#include "binary/relocations.h"

#define MAX_DYNAMIC_ENTRIES 4096
#define MAX_TABLE_SIZE ((uint64_t)1 << 29)
#define BATCH 1024

struct tables {
	uint64_t relocations;
	uint64_t size; /* of the relocations, in bytes */
	uint64_t symbols;
};

static bool read_dynamic(const struct module *module, uint64_t address, struct tables *tables)
{
	Elf64_Dyn entry;

	for (uint64_t i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
		if (!module_read(module, address + i * sizeof(entry), &entry, sizeof(entry)))
			return false;
		if (entry.d_tag == DT_NULL)
			return true;
		if (entry.d_tag == DT_RELA)
			tables->relocations = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_RELASZ)
			tables->size = entry.d_un.d_val;
		else if (entry.d_tag == DT_SYMTAB)
			tables->symbols = entry.d_un.d_ptr;
	}
	return false;
}

/* Packed relocations (DT_RELR) need no work, because their values are in place. */
static bool find_tables(const struct module *module, struct tables *tables)
{
	GElf_Phdr header;

	for (int i = 0; i < MODULE_MAX_SEGMENTS && gelf_getphdr(module->elf, i, &header); i++)
		if (header.p_type == PT_DYNAMIC)
			return read_dynamic(module, header.p_vaddr, tables);
	return true;
}

static uint64_t value_of(const struct module *module, const struct tables *tables,
			 const Elf64_Rela *entry)
{
	Elf64_Sym symbol;
	uint64_t address = tables->symbols + ELF64_R_SYM(entry->r_info) * sizeof(symbol);

	if (ELF64_R_TYPE(entry->r_info) == R_X86_64_RELATIVE)
		return (uint64_t)entry->r_addend;
	if (ELF64_R_TYPE(entry->r_info) != R_X86_64_64 || !tables->symbols ||
	    !module_read(module, address, &symbol, sizeof(symbol)) || symbol.st_shndx == SHN_UNDEF)
		return 0;
	return symbol.st_value + (uint64_t)entry->r_addend;
}

static size_t first_ending_after(const excerpt_list *excerpts, uint64_t address)
{
	size_t low = 0, high = excerpts->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct excerpt *excerpt = &excerpts->items[middle];

		if (excerpt->address + sizeof(excerpt->words) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Returns how many words it changed. Excerpts can overlap. */
static size_t apply_one(const struct module *module, const struct tables *tables,
			const Elf64_Rela *entry, excerpt_list *excerpts)
{
	size_t changed = 0;

	for (size_t i = first_ending_after(excerpts, entry->r_offset);
	     i < excerpts->count && excerpts->items[i].address <= entry->r_offset; i++) {
		struct excerpt *excerpt = &excerpts->items[i];
		uint64_t within = entry->r_offset - excerpt->address;

		excerpt->words[within / 8] = within % 8 ? 0 : value_of(module, tables, entry);
		changed++;
	}
	return changed;
}

bool relocations_apply(const struct module *module, excerpt_list *excerpts)
{
	struct tables tables = { 0 };
	Elf64_Rela batch[BATCH];
	size_t changed = 0;

	if (!find_tables(module, &tables) || tables.size > MAX_TABLE_SIZE)
		return false;
	for (uint64_t at = 0; at < tables.size; at += sizeof(batch)) {
		size_t size = MIN(sizeof(batch), tables.size - at);

		if (!module_read(module, tables.relocations + at, batch, size))
			return false;
		for (size_t i = 0; i < size / sizeof(batch[0]); i++)
			changed += apply_one(module, &tables, &batch[i], excerpts);
		/* No linker relocates a word twice, and each change can cost a read. */
		if (changed > excerpts->count * EXCERPT_WORDS)
			return false;
	}
	return true;
}
