#include "binary/source_line.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"

static char *search_units(Dwarf *dwarf, uint64_t address)
{
	size_t header_size;
	Dwarf_Off next;

	for (Dwarf_Off at = 0; !dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL);
	     at = next) {
		Dwarf_Die unit;
		int number;

		if (!dwarf_offdie(dwarf, at + header_size, &unit) ||
		    dwarf_haspc(&unit, address) <= 0)
			continue;

		Dwarf_Line *line = dwarf_getsrc_die(&unit, address);
		const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;

		if (file && dwarf_lineno(line, &number) == 0)
			return string_format("%s:%d", text_file_name(file), number);
	}
	return NULL;
}

/* libelf unpacks zstd from version 0.189, if it was built to. */
static bool is_packed_beyond_libelf(int fd)
{
	Elf *elf = elf_file_open(fd);
	GElf_Shdr header;
	GElf_Chdr packing;
	Elf_Scn *section = elf ? elf_file_section(elf, ".debug_abbrev", &header) : NULL;
	bool is_beyond =
		section && gelf_getchdr(section, &packing) && packing.ch_type != ELFCOMPRESS_ZLIB &&
		(packing.ch_size > ELF_MAX_SECTION_SIZE || elf_compress(section, 0, 0) < 0);

	elf_end(elf);
	return is_beyond;
}

char *source_line_find(struct module *module, uint64_t address, const char **obstacle)
{
	*obstacle = NULL;
	pthread_mutex_lock(&module->lock);

	int fd = fcntl(module->debug_fd >= 0 ? module->debug_fd : module->fd, F_DUPFD_CLOEXEC, 0);

	pthread_mutex_unlock(&module->lock);
	if (fd < 0)
		return NULL;

	Elf *elf = elf_file_open(fd);
	Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	char *found = NULL;

	if (dwarf) {
		/*
		 * libdw would open any path that .gnu_debugaltlink names, outside the target's
		 * root. File names and line numbers are never in that file, so give it a stand-in.
		 */
		dwarf_setalt(dwarf, dwarf);
		found = search_units(dwarf, address);
		dwarf_end(dwarf);
	}
	elf_end(elf);
	if (!found && is_packed_beyond_libelf(fd))
		*obstacle = "this libelf cannot unpack zstd; compress with zlib";
	close(fd);
	return found;
}
