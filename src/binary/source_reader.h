/*
 * From an address to its line, and the functions that were inlined there. Only the units that are
 * asked about are parsed, each once. For one thread.
 */
#ifndef BINARY_SOURCE_READER_H
#define BINARY_SOURCE_READER_H

#include "binary/module.h"
#include "model/source_finder.h"

struct source_reader;

/* It does not need the module afterwards. On failure `*obstacle` is static text on why. */
struct source_reader *source_reader_open(struct module *module, const char **obstacle);
/* NULL is fine. */
void source_reader_close(struct source_reader *reader);

/* Appends the frames, if any are known. */
void source_reader_find(struct source_reader *reader, uint64_t address, bool is_function_start,
			source_frame_list *frames);
/* How many rows of line tables it holds, which is what its memory grows with. */
size_t source_reader_size(const struct source_reader *reader);

#endif
