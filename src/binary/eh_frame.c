#include "binary/eh_frame.h"

#include <dwarf.h>
#include <sys/stat.h>

#include "base/map.h"

/* What a common entry says about the entries that refer to it. */
struct common {
	uint8_t address_encoding;
	uint32_t flags;
};

struct section {
	const uint8_t *bytes;
	uint64_t address;
};

/* libdw finds the entries but leaves their pointers encoded. */
static uint64_t read_encoded(struct reader *reader, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return reader_integer(reader, 8);
	case DW_EH_PE_udata4:
		return reader_integer(reader, 4);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)reader_integer(reader, 4);
	case DW_EH_PE_udata2:
		return reader_integer(reader, 2);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)reader_integer(reader, 2);
	case DW_EH_PE_uleb128:
		return reader_varint(reader);
	default:
		reader->failed = true;
		return 0;
	}
}

static struct common *read_common(const Dwarf_CIE *entry)
{
	struct common common = { .flags = FUNCTION_HAS_FRAME_INFO };
	struct reader data = { .bytes = entry->augmentation_data,
			       .size = entry->augmentation_data_size };

	for (const char *letter = entry->augmentation; *letter && !data.failed; letter++) {
		if (*letter == 'R') {
			common.address_encoding = (uint8_t)reader_integer(&data, 1);
		} else if (*letter == 'P') {
			read_encoded(&data, (uint8_t)reader_integer(&data, 1));
		} else if (*letter == 'L') {
			reader_integer(&data, 1);
			common.flags |= FUNCTION_HAS_LANDING_PADS;
		} else if (*letter == 'S') {
			common.flags |= FUNCTION_IS_SIGNAL_RETURN;
		} else if (*letter != 'z') {
			data.failed = true;
		}
	}
	return data.failed ? NULL : memory_copy(&common, sizeof(common));
}

static bool read_range(const struct section *section, const Dwarf_FDE *entry,
		       const struct common *common, struct symbol *symbol)
{
	if (!common || entry->end < entry->start)
		return false;

	struct reader reader = { .bytes = entry->start,
				 .size = (size_t)(entry->end - entry->start) };
	uint8_t base = common->address_encoding & 0xf0;

	symbol->start = read_encoded(&reader, common->address_encoding);
	symbol->size = read_encoded(&reader, common->address_encoding);
	symbol->flags = common->flags;
	if (base == DW_EH_PE_pcrel)
		symbol->start += section->address + (uint64_t)(entry->start - section->bytes);
	return !reader.failed && (base == DW_EH_PE_pcrel || base == DW_EH_PE_absptr);
}

/* `address` is 0 for .debug_frame, which is not loaded. */
static bool read_entries(struct module *module, Elf_Data *data, uint64_t address,
			 struct symbol_table *table)
{
	const struct section section = { .bytes = data->d_buf, .address = address };
	const unsigned char *ident = (const unsigned char *)elf_getident(module->elf, NULL);
	struct map commons = { 0 };
	bool sound = true;

	for (Dwarf_Off at = 0, next = 0; at < data->d_size; at = next) {
		Dwarf_CFI_Entry entry;
		struct symbol symbol = { 0 };
		int status = dwarf_next_cfi(ident, data, address != 0, at, &next, &entry);

		if (status || next <= at) {
			sound &= status > 0;
			break;
		}
		if (dwarf_cfi_cie_p(&entry))
			map_put_pointer(&commons, at, read_common(&entry.cie));
		else if (!read_range(&section, &entry.fde,
				     map_get_pointer(&commons, entry.fde.CIE_pointer), &symbol))
			sound = false;
		else if (symbol.start) /* the linker leaves 0 for code that it has dropped */
			symbols_add(module, table, symbol);
	}
	map_free_values(&commons);
	return sound;
}

/* A file with no section table still has .eh_frame_hdr, which points at .eh_frame. */
static Elf_Data *find_by_segment(const struct module *module, uint64_t *address)
{
	GElf_Phdr header;
	uint8_t bytes[12];
	struct reader reader = { .bytes = bytes, .size = sizeof(bytes), .at = 4 };

	for (int i = 0; i < 256 && gelf_getphdr(module->elf, i, &header); i++) {
		if (header.p_type != PT_GNU_EH_FRAME ||
		    !module_read(module, header.p_vaddr, bytes, sizeof(bytes)) ||
		    (bytes[1] & 0xf0) != DW_EH_PE_pcrel)
			continue;
		*address = header.p_vaddr + 4 + read_encoded(&reader, bytes[1]);
		vec_each(segment, &module->segments) {
			uint64_t within = *address - segment->address;

			if (within < segment->size && segment->size <= ELF_MAX_SECTION_SIZE)
				return elf_getdata_rawchunk(module->elf,
							    (int64_t)(segment->offset + within),
							    segment->size - within, ELF_T_BYTE);
		}
	}
	return NULL;
}

/*
 * Without the section, libdw reads the whole file. So bound that, and do it first on a new handle,
 * because libelf would lose the sections that the old one has read.
 */
static bool read_whole_file(struct module *module)
{
	struct stat status;

	if (fstat(module->fd, &status) != 0 || (uint64_t)status.st_size > ELF_MAX_SECTION_SIZE)
		return false;

	Elf *whole = elf_file_open(module->fd);

	if (!whole || !elf_rawfile(whole, NULL)) {
		elf_end(whole);
		return false;
	}
	elf_end(module->elf);
	module->elf = whole;
	return true;
}

bool eh_frame_read(struct module *module, struct symbol_table *table)
{
	GElf_Shdr header = { 0 };
	Elf_Scn *section = elf_file_section(module->elf, ".eh_frame", &header);

	if (!section && !find_by_segment(module, &header.sh_addr))
		return true;
	if (!section && !read_whole_file(module))
		return false;

	Elf_Data *data =
		section ? elf_file_data(section) : find_by_segment(module, &header.sh_addr);

	if (!data)
		return !header.sh_size;
	module->cfi = dwarf_getcfi_elf(module->elf);
	return read_entries(module, data, header.sh_addr, table);
}

bool eh_frame_read_debug(struct module *module, struct symbol_table *table)
{
	GElf_Shdr header;
	Elf *elf = module->debug_frame.elf;
	Elf_Data *data = elf ? elf_file_data(elf_file_section(elf, ".debug_frame", &header)) : NULL;

	return !data || read_entries(module, data, 0, table);
}
