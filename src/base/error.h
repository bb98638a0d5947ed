/*
 * The error convention: a function that can fail returns a negative errno (or NULL) and fills a
 * struct error with one line for the user, "cause; remedy". Only src/app prints it.
 */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/memory.h"

struct error {
	char message[512];
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Fills the message and yields -code, so that a failure is one return statement. */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), -(code))

#endif
