/*
 * Guarded access to ELF files through libelf. Files are read, never mapped: their owner could
 * truncate one, and touching the lost part of a mapping would kill proftop.
 */
#ifndef BINARY_ELF_FILE_H
#define BINARY_ELF_FILE_H

#include "arch/abi.h"

#include <gelf.h>

#include "base/bytes.h"

#define ELF_MAX_SECTION_SIZE ((uint64_t)1 << 30)
#define BUILD_ID_TEXT_SIZE 129

/* NULL unless it is a 64-bit ELF file for this CPU. The caller calls elf_end(). */
Elf *elf_file_open(int fd);
Elf *elf_file_open_memory(void *image, size_t size);

/* From the string table with this section index; NULL if it is not there. */
const char *elf_file_string(Elf *elf, size_t table, uint64_t offset);
Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header);
/* NULL if the section is missing, empty, unreadable or too large. The Elf owns the data. */
Elf_Data *elf_file_data(Elf_Scn *section);
/* Empty where elf_file_data() would give NULL. */
struct reader elf_file_read(Elf *elf, const char *name);
/* In hexadecimal; "" if there is none. */
void elf_file_build_id(Elf *elf, char text[BUILD_ID_TEXT_SIZE]);

#endif
