#include "binary/dynamic.h"

#include <string.h>

#define MAX_DYNAMIC_ENTRIES 4096
#define MAX_TABLE_SIZE ((uint64_t)1 << 29)
#define MAX_CHAIN_LENGTH 65536
#define MAX_SLOT_DISPLACEMENT 64
#define STUB_SIZE 16
#define LARGEST_STUB_HEADER 32

struct marks {
	bool has_interpreter;
	bool has_library_name;
	bool is_pie;
};

static void note_entry(struct dynamic *dynamic, struct marks *marks, const Elf64_Dyn *entry)
{
	const struct {
		int64_t tag;
		uint64_t *field;
	} fields[] = {
		{ DT_SYMTAB, &dynamic->symbols },
		{ DT_STRTAB, &dynamic->strings.address },
		{ DT_STRSZ, &dynamic->strings.size },
		{ DT_RELA, &dynamic->relocations.address },
		{ DT_RELASZ, &dynamic->relocations.size },
		{ DT_JMPREL, &dynamic->stub_relocations.address },
		{ DT_PLTRELSZ, &dynamic->stub_relocations.size },
		{ DT_HASH, &dynamic->hash },
		{ DT_GNU_HASH, &dynamic->gnu_hash },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (fields[i].tag == entry->d_tag)
			*fields[i].field = entry->d_un.d_val;
	marks->has_library_name |= entry->d_tag == DT_SONAME;
	marks->is_pie |= entry->d_tag == DT_FLAGS_1 && (entry->d_un.d_val & DF_1_PIE);
}

static bool read_entries(struct module *module, uint64_t address, struct marks *marks)
{
	Elf64_Dyn entry;

	for (uint64_t i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
		if (!module_read(module, address + i * sizeof(entry), &entry, sizeof(entry)))
			return false;
		if (entry.d_tag == DT_NULL)
			return true;
		note_entry(&module->dynamic, marks, &entry);
	}
	return false;
}

void dynamic_read(struct module *module)
{
	struct marks marks = { 0 };
	uint64_t address = 0;
	GElf_Phdr segment;
	GElf_Ehdr header;

	for (int i = 0; i < MODULE_MAX_SEGMENTS && gelf_getphdr(module->elf, i, &segment); i++) {
		marks.has_interpreter |= segment.p_type == PT_INTERP;
		if (segment.p_type == PT_DYNAMIC)
			address = segment.p_vaddr;
		if (segment.p_type == PT_GNU_RELRO)
			module->dynamic.read_only =
				(struct extent){ segment.p_vaddr, segment.p_memsz };
	}
	module->dynamic.is_damaged = address && !read_entries(module, address, &marks);
	/* Older linkers do not mark a PIE, and libc has an interpreter so that it can be run. */
	module->dynamic.is_program =
		(gelf_getehdr(module->elf, &header) && header.e_type == ET_EXEC) || marks.is_pie ||
		(marks.has_interpreter && !marks.has_library_name);
}

bool dynamic_read_table(const struct module *module, struct extent table, byte_list *bytes)
{
	uint8_t last;

	bytes->count = 0;
	/* The last byte first, so that a false size takes no memory. */
	if (!table.size || table.size > MAX_TABLE_SIZE ||
	    !module_read(module, table.address + table.size - 1, &last, 1))
		return false;
	vec_reserve(bytes, table.size);
	if (module_read(module, table.address, bytes->items, table.size))
		bytes->count = table.size;
	return bytes->count;
}

/* Each bucket starts a chain of symbols, and the chain that starts last ends with the table. */
static uint64_t count_by_gnu_hash(const struct module *module, uint64_t address)
{
	struct {
		uint32_t buckets;
		uint32_t first_symbol;
		uint32_t filter_words;
		uint32_t shift;
	} header;
	byte_list bytes = { 0 };
	uint64_t last = 0;
	uint32_t word;

	if (!module_read(module, address, &header, sizeof(header)))
		return 0;

	const struct extent buckets = { address + sizeof(header) + header.filter_words * 8ULL,
					header.buckets * 4ULL };

	dynamic_read_table(module, buckets, &bytes);
	for (size_t at = 0; at < bytes.count; at += sizeof(word)) {
		memcpy(&word, bytes.items + at, sizeof(word));
		last = MAX(last, word);
	}
	vec_free(&bytes);
	for (uint64_t i = last; i >= header.first_symbol && i < last + MAX_CHAIN_LENGTH; i++) {
		if (!module_read(module,
				 buckets.address + buckets.size + (i - header.first_symbol) * 4,
				 &word, sizeof(word)))
			break;
		if (word & 1)
			return i + 1;
	}
	return 0;
}

uint64_t dynamic_count_symbols(const struct module *module)
{
	const struct dynamic *dynamic = &module->dynamic;
	uint32_t count;

	if (dynamic->hash && module_read(module, dynamic->hash + 4, &count, sizeof(count)))
		return count;
	return dynamic->gnu_hash ? count_by_gnu_hash(module, dynamic->gnu_hash) : 0;
}

static bool read_stub_relocation(const struct module *module, uint64_t index, Elf64_Rela *entry)
{
	const struct extent table = module->dynamic.stub_relocations;

	return index < table.size / sizeof(*entry) &&
	       module_read(module, table.address + index * sizeof(*entry), entry, sizeof(*entry));
}

/* Linkers list the slots in order, but for those of IFUNCs, which they put last. */
bool dynamic_find_slot(const struct module *module, uint64_t slot, Elf64_Rela *entry)
{
	if (!read_stub_relocation(module, 0, entry))
		return false;

	uint64_t index = (slot - entry->r_offset) / sizeof(slot);

	for (uint64_t i = 0; i <= MIN(index, MAX_SLOT_DISPLACEMENT); i++)
		if (read_stub_relocation(module, index - i, entry) && entry->r_offset == slot)
			return true;
	return false;
}

bool dynamic_is_fixed(const struct module *module, uint64_t slot)
{
	const struct extent read_only = module->dynamic.read_only;
	Elf64_Rela entry;

	return slot && (slot - read_only.address < read_only.size ||
			dynamic_find_slot(module, slot, &entry));
}

/* Where the slot of one of the PLT's relocations points at first; 0 unless that is in code. */
static uint64_t unbound_target(const struct module *module, uint64_t index)
{
	Elf64_Rela entry;
	uint64_t target;

	if (!read_stub_relocation(module, index, &entry) ||
	    !module_read(module, entry.r_offset, &target, sizeof(target)) ||
	    !module_code_segment(module, target))
		return 0;
	return target;
}

struct extent dynamic_find_stubs(const struct module *module)
{
	uint64_t count = module->dynamic.stub_relocations.size / sizeof(Elf64_Rela);
	uint64_t first = count ? unbound_target(module, 0) : 0;
	uint64_t last = count ? unbound_target(module, count - 1) : 0;

	/* mold points every slot at the header. Other linkers point each into its own stub. */
	if (first && first == last && count > 1)
		return (struct extent){ first, LARGEST_STUB_HEADER + count * STUB_SIZE };
	if (first < STUB_SIZE || last - first != (count - 1) * STUB_SIZE)
		return (struct extent){ 0 };
	return (struct extent){ first / STUB_SIZE * STUB_SIZE - STUB_SIZE,
				(count + 1) * STUB_SIZE };
}

bool dynamic_import_name(const struct module *module, const Elf64_Rela *relocation,
			 char name[MAX_IMPORT_LENGTH])
{
	const struct dynamic *dynamic = &module->dynamic;
	uint64_t type = ELF64_R_TYPE(relocation->r_info);
	Elf64_Sym symbol;

	if ((type != ARCH_RELOCATES_JUMP_SLOT && type != ARCH_RELOCATES_GLOBAL) ||
	    !module_read(module,
			 dynamic->symbols + ELF64_R_SYM(relocation->r_info) * sizeof(symbol),
			 &symbol, sizeof(symbol)) ||
	    symbol.st_name >= dynamic->strings.size)
		return false;

	size_t size = MIN(MAX_IMPORT_LENGTH, dynamic->strings.size - symbol.st_name);

	return module_read(module, dynamic->strings.address + symbol.st_name, name, size) &&
	       memchr(name, '\0', size);
}
