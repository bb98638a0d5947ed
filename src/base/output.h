/*
 * A file that a report goes to. It is written beside its final name and renamed over it, so a
 * failure never harms an older file. Under sudo it belongs to the invoking user.
 */
#ifndef BASE_OUTPUT_H
#define BASE_OUTPUT_H

#include <stdio.h>

#include "base/error.h"

struct output {
	FILE *stream;
	char *path;	 /* NULL for standard output */
	int failure;	 /* the errno of the first write that failed */
	bool is_staged;	 /* the stream is a file with no name yet */
	char *temporary; /* its name, where the file system cannot do without one */
};

/* NULL is standard output. A device or a pipe is written directly. */
int output_open(struct output *output, const char *path, struct error *error);
/* False once any write has failed. */
bool output_flush(struct output *output);
/* Both close it. */
int output_commit(struct output *output, struct error *error);
void output_discard(struct output *output);

void output_give_to_invoker(int fd);

#endif
