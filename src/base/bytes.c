#include "base/bytes.h"

#include <string.h>

uint64_t reader_integer(struct reader *reader, size_t width)
{
	uint64_t value = 0;

	if (reader->at > reader->size || width > reader->size - reader->at) {
		reader->failed = true;
		return 0;
	}
	memcpy(&value, reader->bytes + reader->at, width);
	reader->at += width;
	return value;
}

uint64_t reader_integer_at(struct reader *reader, uint64_t offset, size_t width)
{
	reader->at = offset;
	return reader_integer(reader, width);
}

uint64_t reader_varint(struct reader *reader)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = reader_integer(reader, 1);

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	reader->failed = true;
	return 0;
}

const char *reader_string_at(const struct reader *reader, uint64_t offset)
{
	if (offset >= reader->size || !memchr(reader->bytes + offset, 0, reader->size - offset))
		return NULL;
	return (const char *)reader->bytes + offset;
}

void bytes_append(byte_list *out, const void *bytes, size_t size)
{
	if (!size)
		return;
	vec_reserve(out, out->count + size);
	memcpy(out->items + out->count, bytes, size);
	out->count += size;
}

void bytes_put_varint(byte_list *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		vec_push(out, (uint8_t)(value | 0x80));
	vec_push(out, (uint8_t)value);
}
