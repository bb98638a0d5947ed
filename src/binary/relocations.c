#include "binary/relocations.h"

#define MAX_TABLE_SIZE ((uint64_t)1 << 29)
#define BATCH 1024

static uint64_t value_of(const struct module *module, const Elf64_Rela *entry)
{
	Elf64_Sym symbol;
	uint64_t address = module->dynamic.symbols + ELF64_R_SYM(entry->r_info) * sizeof(symbol);

	if (ELF64_R_TYPE(entry->r_info) == ARCH_RELOCATES_RELATIVE)
		return (uint64_t)entry->r_addend;
	if (ELF64_R_TYPE(entry->r_info) != ARCH_RELOCATES_ABSOLUTE || !module->dynamic.symbols ||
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
static size_t apply_one(const struct module *module, const Elf64_Rela *entry,
			excerpt_list *excerpts)
{
	size_t changed = 0;

	for (size_t i = first_ending_after(excerpts, entry->r_offset);
	     i < excerpts->count && excerpts->items[i].address <= entry->r_offset; i++) {
		struct excerpt *excerpt = &excerpts->items[i];
		uint64_t within = entry->r_offset - excerpt->address;

		excerpt->words[within / 8] = within % 8 ? 0 : value_of(module, entry);
		changed++;
	}
	return changed;
}

/* Packed relocations (DT_RELR) need no work, because their values are in place. */
bool relocations_apply(const struct module *module, excerpt_list *excerpts)
{
	const struct extent table = module->dynamic.relocations;
	Elf64_Rela batch[BATCH];
	size_t changed = 0;

	if (module->dynamic.is_damaged || table.size > MAX_TABLE_SIZE)
		return false;
	for (uint64_t at = 0; at < table.size; at += sizeof(batch)) {
		size_t size = MIN(sizeof(batch), table.size - at);

		if (!module_read(module, table.address + at, batch, size))
			return false;
		for (size_t i = 0; i < size / sizeof(batch[0]); i++)
			changed += apply_one(module, &batch[i], excerpts);
		/* No linker relocates a word twice, and each change can cost a read. */
		if (changed > excerpts->count * EXCERPT_WORDS)
			return false;
	}
	return true;
}
