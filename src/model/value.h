/* The VALUE of --counter and --split: something to read from each call. */
#ifndef MODEL_VALUE_H
#define MODEL_VALUE_H

#include "base/error.h"

enum value_source {
	VALUE_ONE,
	VALUE_ARGUMENT,
	VALUE_RESULT,
	VALUE_STRING,
};

enum value_width {
	WIDTH_I64,
	WIDTH_I32,
	WIDTH_U32
};

struct value {
	enum value_source source;
	enum value_width width;
	uint32_t argument; /* from 0 */
	uint32_t offset;   /* of a string from where its argument points */
};

/* The message names the wrong part, and the caller adds what it was a part of. */
int value_parse(struct value *value, const char *text, struct error *error);

/* The upper half of a register that holds an int is garbage. */
static inline int64_t value_narrow(enum value_width width, uint64_t raw)
{
	if (width == WIDTH_I64)
		return (int64_t)raw;
	return width == WIDTH_I32 ? (int64_t)(int32_t)raw : (int64_t)(uint32_t)raw;
}

#endif
