#include "binary/debug_frame.h"

#include <stddef.h>
#include <string.h>

#define SECTION_NAME ".debug_frame"
#define MAX_TABLE_SIZE ((uint64_t)256 << 20) /* unpacked */

struct image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[3]; /* none, the names, the table */
	char names[16];
	uint8_t table[];
};

static const Elf_Data *read_table(Elf *elf)
{
	GElf_Shdr header;
	GElf_Chdr packed;
	Elf_Scn *section = elf_file_section(elf, SECTION_NAME, &header);

	if (!section || header.sh_size > MAX_TABLE_SIZE)
		return NULL;
	if ((header.sh_flags & SHF_COMPRESSED) &&
	    (!gelf_getchdr(section, &packed) || packed.ch_size > MAX_TABLE_SIZE ||
	     elf_compress(section, 0, 0) < 0))
		return NULL;
	return elf_file_data(section);
}

static struct image *make_image(const Elf_Data *table)
{
	struct image *image = memory_zeroed(1, sizeof(*image) + table->d_size);

	*image = (struct image){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_EXEC,
			    .e_machine = ARCH_ELF_MACHINE,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct image, sections),
			    .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = ARRAY_SIZE(image->sections),
			    .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct image, names),
				 .sh_size = sizeof(image->names) },
		.sections[2] = { .sh_name = 1,
				 .sh_type = SHT_PROGBITS,
				 .sh_offset = offsetof(struct image, table),
				 .sh_size = table->d_size },
		.names = "\0" SECTION_NAME,
	};
	memcpy(image->table, table->d_buf, table->d_size);
	return image;
}

bool debug_frame_open(struct debug_frame *frame, int fd)
{
	Elf *file = elf_file_open(fd);
	const Elf_Data *table = file ? read_table(file) : NULL;

	*frame = (struct debug_frame){ 0 };
	if (table) {
		frame->image = make_image(table);
		frame->elf =
			elf_file_open_memory(frame->image, sizeof(struct image) + table->d_size);
	}
	elf_end(file);
	if (frame->elf)
		frame->dwarf = dwarf_begin_elf(frame->elf, DWARF_C_READ, NULL);
	if (frame->dwarf)
		frame->cfi = dwarf_getcfi(frame->dwarf);
	if (!frame->cfi)
		debug_frame_close(frame);
	return frame->cfi;
}

void debug_frame_close(struct debug_frame *frame)
{
	dwarf_end(frame->dwarf);
	elf_end(frame->elf);
	free(frame->image);
	*frame = (struct debug_frame){ 0 };
}
