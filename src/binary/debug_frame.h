/*
 * .debug_frame, the unwind table of code that was built with -g and without .eh_frame. libdw would
 * read and unpack all of a file's debug information to get at it, so it is given a file in memory
 * that has no other section.
 */
#ifndef BINARY_DEBUG_FRAME_H
#define BINARY_DEBUG_FRAME_H

#include <elfutils/libdw.h>

#include "binary/elf_file.h"

/* All zeroes is empty. */
struct debug_frame {
	void *image;
	Elf *elf;
	Dwarf *dwarf;
	Dwarf_CFI *cfi;
};

/* False, and empty, if the file has no such section that can be read. */
bool debug_frame_open(struct debug_frame *frame, int fd);
void debug_frame_close(struct debug_frame *frame);

#endif
