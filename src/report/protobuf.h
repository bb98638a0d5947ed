/* As much of the protobuf encoding as pprof's format needs. Private to src/report. */
#ifndef REPORT_PROTOBUF_H
#define REPORT_PROTOBUF_H

#include "base/bytes.h"

static inline void put_number(byte_list *out, uint64_t field, uint64_t value)
{
	bytes_put_varint(out, field << 3);
	bytes_put_varint(out, value);
}

static inline void put_bytes(byte_list *out, uint64_t field, const void *bytes, size_t size)
{
	bytes_put_varint(out, field << 3 | 2);
	bytes_put_varint(out, size);
	bytes_append(out, bytes, size);
}

/* Frees the message. */
static inline void put_message(byte_list *out, uint64_t field, byte_list *message)
{
	put_bytes(out, field, message->items, message->count);
	vec_free(message);
}

#endif
