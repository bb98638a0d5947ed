/* The VALUE of --counter and --split: something to read from each call. */
#ifndef MODEL_VALUE_H
#define MODEL_VALUE_H

#include "base/error.h"

#define ARGUMENT_COUNT 6
#define MAX_TERMS 8

enum term_source {
	TERM_NUMBER,
	TERM_ARGUMENT,
	TERM_RESULT,
	TERM_STRING,
	TERM_SQL,
};

enum value_width {
	WIDTH_I64,
	WIDTH_I32,
	WIDTH_U32
};

struct term {
	enum term_source source;
	enum value_width width;
	uint32_t argument; /* from 0 */
	uint32_t offset;   /* for a string: from where its argument points */
	bool is_indirect;  /* what lies there is wanted: the integer, or the string's address */
	int64_t number;
};

/* A product, or a tuple. One term alone is either. */
struct value {
	struct term terms[MAX_TERMS];
	uint32_t count;
	bool is_tuple;
};

/* What a call's entry has read. */
struct call_arguments {
	uint64_t values[ARGUMENT_COUNT];
	uint64_t pointees[ARGUMENT_COUNT]; /* only those that some value asks for */
	uint32_t unreadable;		   /* of those, a bit for each */
};

/* The message names the wrong part, and the caller adds what it was a part of. */
int value_parse(struct value *value, const char *text, struct error *error);

bool value_equal(const struct value *a, const struct value *b);
/* NULL if it has no such term. */
const struct term *value_find(const struct value *value, enum term_source source);
/* Its str() or sql(), of which there is at most one; or NULL. */
const struct term *value_string(const struct value *value);
/* A bit for each argument whose pointee it needs. */
uint32_t value_pointees(const struct value *value);

/* Of a term that is no string. False if it could not be read. */
bool term_evaluate(const struct term *term, const struct call_arguments *arguments, uint64_t result,
		   int64_t *integer);
/* Negative if a term is, or could not be read, or if the product is too large. */
int64_t value_multiply(const struct value *value, const struct call_arguments *arguments,
		       uint64_t result);

/* The upper half of a register that holds an int is garbage. */
static inline int64_t value_narrow(enum value_width width, uint64_t raw)
{
	if (width == WIDTH_I64)
		return (int64_t)raw;
	return width == WIDTH_I32 ? (int64_t)(int32_t)raw : (int64_t)(uint32_t)raw;
}

#endif
