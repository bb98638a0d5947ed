/*
 * A file that a report goes to. It is written beside its final name and renamed over it, so a
 * failure never harms an older file. Under sudo it belongs to the invoking user.
 */
#ifndef BASE_SYSTEM_OUTPUT_H
#define BASE_SYSTEM_OUTPUT_H

#include <stdio.h>

#include "base/error.h"

/* The stream points back here, so an open output must not be moved. */
struct output {
	FILE *stream;
	int fd;		 /* -1 for a named pipe that has had no reader yet */
	char *path;	 /* NULL for standard output */
	int failure;	 /* the errno of the first write that failed */
	bool is_staged;	 /* it is a file with no name yet */
	char *temporary; /* its name, where the file system cannot do without one */
};

/*
 * NULL is standard output. A device or a pipe is written directly. Opening never waits. A write
 * waits for a slow reader, but fails if that has stalled and the user wants proftop to end.
 */
int output_open(struct output *output, const char *path, struct error *error);
/* False once any write has failed. */
bool output_flush(struct output *output);
/* Both close it. */
int output_commit(struct output *output, struct error *error);
void output_discard(struct output *output);

/* Call first of all. Otherwise some other file would take a closed standard stream's number. */
void output_reserve_standard_streams(void);

#endif
