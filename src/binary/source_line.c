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

char *source_line_find(struct module *module, uint64_t address)
{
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
	close(fd);
	return found;
}
