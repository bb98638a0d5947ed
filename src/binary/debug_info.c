#include "binary/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system/files.h"
#include "base/system/mapped_bytes.h"
#include "base/text.h"
#include "binary/module_files.h"
#include "binary/names.h"

/* libelf reads whole sections, so a larger file is mapped. */
#define MAX_READ_SIZE (32 << 20)
#define MAX_UNPACKED_SIZE ((uint64_t)4 << 30)
#define MAX_REFERENCES 8 /* from an inlined call to the declaration that has its name */
#define MAX_NESTING 512
/* Distributions move what several debug files have in common to a file under this. */
#define SHARED_FOLDER "/usr/lib/debug"

struct dwarf_file {
	int fd;
	struct mapped_bytes *mapped; /* NULL if it is read */
	Elf *elf;
	Dwarf *dwarf;
	Elf_Data entries; /* of .debug_info */
};

struct debug_info {
	struct dwarf_file own;
	struct dwarf_file shared;
};

static void close_file(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	mapped_bytes_close(file->mapped);
	if (file->fd >= 0)
		close(file->fd);
	*file = (struct dwarf_file){ .fd = -1 };
}

/* libdw unpacks every section as it opens a file. */
static const char *check_sections(Elf *elf)
{
	uint64_t unpacked = 0;
	GElf_Shdr header;
	GElf_Chdr packing;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED) &&
		    gelf_getchdr(section, &packing))
			unpacked += MIN(packing.ch_size, MAX_UNPACKED_SIZE);
	if (unpacked >= MAX_UNPACKED_SIZE)
		return "its debug information unpacks to 4 GiB or more; store it uncompressed";

	Elf_Scn *section = elf_file_section(elf, ".debug_abbrev", &header);

	/* libelf unpacks zstd from version 0.189, if it was built to. */
	if (section && gelf_getchdr(section, &packing) && packing.ch_type != ELFCOMPRESS_ZLIB &&
	    elf_compress(section, 0, 0) < 0)
		return "this libelf cannot unpack zstd; compress with zlib";
	return NULL;
}

/*
 * Finds the entries, once they are unpacked. False if a table's last string has no end, since libdw
 * 0.188 would read on past it.
 */
static bool inspect_sections(struct dwarf_file *file)
{
	Elf *elf = file->elf;
	size_t names;
	GElf_Shdr header;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		bool has_strings =
			name &&
			((strstr(name, "debug_str") && !strstr(name, "debug_str_offsets")) ||
			 strstr(name, "debug_line_str"));
		const Elf_Data *data = has_strings || (name && text_ends_with(name, "debug_info"))
					       ? elf_getdata(section, NULL)
					       : NULL;

		if (!data || !data->d_buf || !data->d_size)
			continue;
		if (!has_strings)
			file->entries = *data;
		else if (((const char *)data->d_buf)[data->d_size - 1])
			return false;
	}
	return true;
}

/* Takes the descriptor. Returns what stands in the way, or NULL. */
static const char *open_file(struct dwarf_file *file, int fd)
{
	struct stat status;

	*file = (struct dwarf_file){ .fd = fd };
	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size > MAX_READ_SIZE)
		file->mapped = mapped_bytes_open(fd, (size_t)status.st_size);
	file->elf = file->mapped ? elf_file_open_memory(mapped_bytes_start(file->mapped),
							(size_t)status.st_size)
				 : elf_file_open(fd);

	const char *obstacle = file->elf ? check_sections(file->elf) : NULL;

	if (file->elf && !obstacle)
		file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (file->dwarf && inspect_sections(file))
		return NULL;
	if (file->dwarf)
		obstacle = "its debug information is damaged; rebuild or reinstall it";
	close_file(file);
	return obstacle ? obstacle : "no debug information; build with -g, or give --debug-dir";
}

static void open_shared_file(struct debug_info *info)
{
	const char *path = NULL;
	const void *wanted = NULL, *found = NULL;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->own.dwarf, &path, &wanted);
	const char *rest = size > 0 ? strstr(path, "/.dwz/") : NULL;

	if (rest && !open_file(&info->shared, open_regular_file_in(SHARED_FOLDER, rest)) &&
	    (dwelf_elf_gnu_build_id(info->shared.elf, &found) != size ||
	     memcmp(found, wanted, (size_t)size) != 0))
		close_file(&info->shared);
	/* Without a stand-in, libdw would open whatever path the file names. */
	if (info->shared.dwarf)
		dwarf_setalt(info->shared.dwarf, info->shared.dwarf);
	dwarf_setalt(info->own.dwarf, info->shared.dwarf ? info->shared.dwarf : info->own.dwarf);
}

struct debug_info *debug_info_open(struct module *module, const char **obstacle)
{
	struct debug_info info = { .shared.fd = -1 };
	int fd = module_open_debug_source(module);

	*obstacle = fd < 0 ? "its file has been deleted or changed since a process last ran it"
			   : open_file(&info.own, fd);
	if (*obstacle)
		return NULL;
	open_shared_file(&info);
	return memory_copy(&info, sizeof(info));
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	close_file(&info->own);
	close_file(&info->shared);
	free(info);
}

/* dwarf_get_units() would open the .dwo files that a unit names. */
bool debug_info_next_unit(const struct debug_info *info, Dwarf_Off *offset, Dwarf_Die *unit)
{
	Dwarf *dwarf = info->own.dwarf;
	Dwarf_Off start = *offset;
	size_t header_size;

	return dwarf_nextcu(dwarf, start, offset, &header_size, NULL, NULL, NULL) == 0 &&
	       *offset > start && dwarf_offdie(dwarf, start + header_size, unit);
}

/* One that points into a shared file that is missing would be read from the stand-in. */
static bool find_own_attribute(const struct debug_info *info, Dwarf_Die *entry, unsigned name,
			       Dwarf_Attribute *attribute)
{
	if (!dwarf_attr(entry, name, attribute))
		return false;

	unsigned form = dwarf_whatform(attribute);

	return info->shared.dwarf ||
	       (form != DW_FORM_GNU_ref_alt && form != DW_FORM_GNU_strp_alt &&
		form != DW_FORM_ref_sup4 && form != DW_FORM_ref_sup8 && form != DW_FORM_strp_sup);
}

bool debug_info_attribute(const struct debug_info *info, Dwarf_Die *entry, unsigned name,
			  Dwarf_Attribute *attribute)
{
	Dwarf_Die at = *entry;

	for (int i = 0; i < MAX_REFERENCES; i++) {
		if (find_own_attribute(info, &at, name, attribute))
			return true;
		if ((!find_own_attribute(info, &at, DW_AT_abstract_origin, attribute) &&
		     !find_own_attribute(info, &at, DW_AT_specification, attribute)) ||
		    !dwarf_formref_die(attribute, &at))
			break;
	}
	return false;
}

/* A string can lie within its entry, and libdw does not check that it ends there either. */
static bool ends_in_entries(const struct dwarf_file *file, const unsigned char *text)
{
	size_t at = (uintptr_t)text - (uintptr_t)file->entries.d_buf;

	return at < file->entries.d_size && memchr(text, 0, file->entries.d_size - at);
}

const char *debug_info_text(const struct debug_info *info, Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;

	if (!debug_info_attribute(info, entry, name, &attribute) ||
	    (dwarf_whatform(&attribute) == DW_FORM_string &&
	     !ends_in_entries(&info->own, attribute.valp) &&
	     !ends_in_entries(&info->shared, attribute.valp)))
		return NULL;
	return dwarf_formstring(&attribute);
}

char *debug_info_name(const struct debug_info *info, Dwarf_Die *function)
{
	const char *symbol = debug_info_text(info, function, DW_AT_linkage_name);

	if (!symbol)
		symbol = debug_info_text(info, function, DW_AT_MIPS_linkage_name);
	/* A C function's symbol can be a library's private spelling of its name. */
	if (symbol && names_is_mangled(symbol))
		return names_plain(symbol);
	return string_copy_if_any(debug_info_text(info, function, DW_AT_name));
}

static bool can_hold_code(int tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
	       tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
}

struct walk_level {
	Dwarf_Die entry;
	Dwarf_Die *function; /* the one that it is in */
};

bool debug_info_walk(Dwarf_Die *unit, entry_visitor *visit, void *context)
{
	struct walk_level levels[MAX_NESTING] = { 0 }, *level = levels;
	const char *reached = unit->addr;

	if (dwarf_child(unit, &level->entry) != 0)
		return true;
	/* Entries come in order. Siblings that said otherwise could make the walk endless. */
	while ((const char *)level->entry.addr > reached) {
		int tag = dwarf_tag(&level->entry);

		reached = level->entry.addr;
		if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
		    !visit(context, &level->entry, level->function))
			return false;
		if (can_hold_code(tag) && level + 1 < levels + MAX_NESTING &&
		    dwarf_child(&level->entry, &level[1].entry) == 0) {
			level[1].function =
				tag == DW_TAG_subprogram ? &level->entry : level->function;
			level++;
			continue;
		}
		while (dwarf_siblingof(&level->entry, &level->entry) != 0) {
			if (level == levels)
				return true;
			level--;
		}
	}
	return true;
}
