/*
 * Bounds-checked reading of little-endian data that cannot be trusted. A read past the end
 * yields 0 and sets `failed` for good, so a parser checks once after a group of reads.
 */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include "base/memory.h"

struct reader {
	const uint8_t *bytes;
	size_t size;
	size_t at;
	bool failed;
};

/* An unsigned integer of 1 to 8 bytes. */
uint64_t reader_integer(struct reader *reader, size_t width);
uint64_t reader_integer_at(struct reader *reader, uint64_t offset, size_t width);
/* Unsigned LEB128. */
uint64_t reader_varint(struct reader *reader);
/* The string at an offset, or NULL if it does not end inside the data. */
const char *reader_string_at(const struct reader *reader, uint64_t offset);

void bytes_append(byte_list *out, const void *bytes, size_t size);
void bytes_put_varint(byte_list *out, uint64_t value);

#endif
