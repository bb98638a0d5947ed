#include "binary/elf_file.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <string.h>

#define MAX_SECTIONS 4096 /* linked programs have dozens */

static Elf *checked(Elf *elf)
{
	GElf_Ehdr header;

	if (elf && gelf_getehdr(elf, &header) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
	    header.e_ident[EI_DATA] == ELFDATA2LSB && header.e_machine == ARCH_ELF_MACHINE)
		return elf;
	elf_end(elf);
	return NULL;
}

Elf *elf_file_open(int fd)
{
	elf_version(EV_CURRENT);
	return checked(elf_begin(fd, ELF_C_READ, NULL));
}

Elf *elf_file_open_memory(void *image, size_t size)
{
	elf_version(EV_CURRENT);
	return checked(elf_memory(image, size));
}

/* elf_strptr() would read a table of any size. */
const char *elf_file_string(Elf *elf, size_t table, uint64_t offset)
{
	Elf_Scn *section = elf_getscn(elf, table);
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_type != SHT_STRTAB ||
	    (header.sh_flags & SHF_COMPRESSED))
		return NULL;

	const Elf_Data *data = elf_file_data(section);

	return data ? reader_string_at(
			      &(struct reader){ .bytes = data->d_buf, .size = data->d_size },
			      offset)
		    : NULL;
}

Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (int i = 0; i < MAX_SECTIONS && (section = elf_nextscn(elf, section)); i++) {
		const char *found = gelf_getshdr(section, header)
					    ? elf_file_string(elf, names, header->sh_name)
					    : NULL;

		if (found && strcmp(found, name) == 0)
			return section;
	}
	return NULL;
}

Elf_Data *elf_file_data(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
	    header.sh_size > ELF_MAX_SECTION_SIZE)
		return NULL;

	Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf && data->d_size ? data : NULL;
}

struct reader elf_file_read(Elf *elf, const char *name)
{
	GElf_Shdr header;
	Elf_Data *data = elf_file_data(elf_file_section(elf, name, &header));

	if (!data)
		return (struct reader){ 0 };
	return (struct reader){ .bytes = data->d_buf, .size = data->d_size };
}

void elf_file_build_id(Elf *elf, char text[BUILD_ID_TEXT_SIZE])
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &id);

	text[0] = '\0';
	for (ssize_t i = 0; i < size && size * 2 < BUILD_ID_TEXT_SIZE; i++)
		snprintf(text + i * 2, 3, "%02x", ((const uint8_t *)id)[i]);
}
